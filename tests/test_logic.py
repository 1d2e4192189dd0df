"""Reading and writing Prolog, and joins, against SWI-Prolog and brute force."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some

import whyserve
from whyserve.core.logic import Clause, Literal, atom, name_of
from whyserve.core.thresholds import roundest
from whyserve.core.work import Work
from whyserve.models.logic.datalog import require_datalog, saturate
from whyserve.models.logic.facts import Facts
from whyserve.models.logic.reader import read
from whyserve.surrogate.selection import choose

NAMES = [
    "it's",
    "a\\",
    "'). :- halt(1). x('",
    "line\nbreak",
    "dynamic",
    "Upper",
    "紅",
    "é\\",
    "[]",
    "1",
    "",
    "%",
    "/*",
    "\U0001f600\0",
]


def rows(facts, predicate):
    return sorted(facts.fact(predicate, row).arguments for row in facts.table(predicate))


@given(some.lists(some.text(), min_size=1, max_size=3))
def test_any_name_is_read_back(names):
    facts = Facts().extend(read(Literal("p", tuple(map(atom, names))).write() + ".", "facts").facts)
    assert [list(map(name_of, row)) for row in rows(facts, ("p", len(names)))] == [names]


def test_swi_prolog_reads_names_as_they_were(swipl):
    text = "".join(f"p({atom(name)}).\n" for name in NAMES)
    assert swipl(text, "forall(p(X), (atom_codes(X, C), print(C), nl))") == [
        str(list(map(ord, name))).replace(" ", "") for name in NAMES
    ]


@given(some.text("pq(),.:- \n'\"\\%/*+[]|aX_1<=#", max_size=30))
def test_noise_is_read_or_refused_with_a_line(text):
    try:
        require_datalog(read(text, "facts"), ())
    except whyserve.InvalidArgument as error:
        assert error.message.startswith("facts, line ")


def test_a_constant_has_one_spelling():
    text = "\ufeff% c.\r\np('a', 007, 1.50).\r\np( a ,7, 1.5 ). /* p(b, 1, 1). */ p(a,\r\n 7, 15e-1)."
    text += "\r\np(f('x',[ 1,b ]), -3, 2.0)."
    assert rows(Facts().extend(read(text, "facts").facts), ("p", 3)) == [
        ("a", "7", "1.5"),
        ("f(x, [1, b])", "-3", "2.0"),
    ]


def test_background_rules_give_what_swi_prolog_does(swipl):
    edges = np.random.default_rng(0).integers(0, 14, (18, 2))
    text = (
        "".join(f"edge({a}, {b}).\n" for a, b in edges)
        + """
        path(X, Y) :- edge(X, Y).
        path(X, Z) :- path(X, Y), path(Y, Z).
        loop(X, yes) :- path(X, X).
        stuck(X, Y) :- edge(X, Y), \\+ edge(Y, _), X \\= Y.
        up(X, Y) :- path(X, Y), not(loop(X, yes)), X < Y, Y =< 11.
    """
    )
    source = read(text, "facts")
    saturate(facts := Facts().extend(source.facts), [clause for clause, _ in source.rules], Work())
    for name in ("path", "loop", "stuck", "up"):
        theirs = swipl(":- table path/2.\n" + text, f"forall({name}(X, Y), (print(X-Y), nl))")
        assert theirs and list(map("-".join, rows(facts, (name, 2)))) == sorted(
            set(theirs), key=lambda one: one.split("-")
        )


TERMS = some.sampled_from([0, 1, 2, "0", "1"])


@given(
    some.sets(some.tuples(*[some.sampled_from("012")] * 2), min_size=1),
    some.lists(some.tuples(TERMS, TERMS), min_size=1, max_size=4),
)
def test_coverage_equals_brute_force(pairs, body):
    facts, clause = (
        Facts().extend({("p", 2): [one for pair in sorted(pairs) for one in pair]}),
        Clause(Literal("f", (0,)), tuple(Literal("p", terms) for terms in body)),
    )
    ways = [
        values
        for values in product("012", repeat=3)
        if all(one.given(dict(enumerate(values))).arguments in pairs for one in clause.body)
    ]
    assert facts.covers(clause, facts.encode(list("012"), 1), Work()).tolist() == [
        any(way[0] == first for way in ways) for first in "012"
    ]


def test_rules_that_would_fill_the_memory_are_refused():
    source = read("".join(f"p({at}).\n" for at in range(300)) + "q(A, B, C, D) :- p(A), p(B), p(C), p(D).", "facts")
    with pytest.raises(whyserve.InvalidArgument, match=r"too many ways|limit is"):
        saturate(Facts().extend(source.facts), [source.rules[0][0]], Work())


@pytest.mark.parametrize("seed", range(5))
def test_the_solver_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    covers, prices, worth = random.random((7, 30)) < 0.25, random.integers(1, 3, 7), random.choice([1.0, 1.0, -1.0], 30)

    def gain(chosen):
        return worth @ covers[chosen].any(axis=0) - prices[chosen].sum()

    assert gain(choose(covers, prices, worth, 3)) == max(
        gain(np.array(on)) for on in product([False, True], repeat=7) if sum(on) <= 3
    )


@given(some.floats(-1e300, 1e300), some.floats(-1e300, 1e300))
def test_a_round_cut_parts_its_neighbours(first, second):
    low, high = sorted([first, second])
    assert low == high or low <= roundest(low, high) < high
