"""Learning programs from facts, and serving them."""

import re

import numpy as np
import pytest

import whyserve
from loadtests.bench.puzzles import trains, zendo

FAMILY = """
parent(ann, bob). parent(bob, cy). parent(bob, di). parent(cy, ed). parent(flo, gus).
ancestor(X, Y) :- parent(X, Y).
ancestor(X, Z) :- parent(X, Y), ancestor(Y, Z).
"""


def learn(client, puzzle, **options):
    return client.learn_program(facts=puzzle.facts, examples=puzzle.examples, bias=puzzle.bias, **options).result()


def labelled(truths):
    return "".join(f"{'pos' if truth else 'neg'}(f(e{at})).\n" for at, truth in enumerate(truths))


def mistakes(swipl, facts, program, examples):
    goal = "aggregate_all(count, (pos(G), \\+ G ; neg(G), once(G)), N), print(N)"
    return int(*swipl(":- style_check(-discontiguous).\n" + facts + program.prolog + examples, goal))


@pytest.mark.parametrize("flipped", [0, 0.1])
@pytest.mark.parametrize(("make", "rule", "size"), [(trains, "two clauses", 12), (zendo, "two clauses", 13)])
def test_planted_rules_are_recovered(client, swipl, make, rule, size, flipped):
    program = learn(client, puzzle := make(rule, 600, flipped))
    assert (len(program.clauses), program.size, program.timed_out) == (2, size, False)
    assert mistakes(swipl, puzzle.facts, program, puzzle.held_out) == 0
    assert (
        mistakes(swipl, puzzle.facts, program, puzzle.examples) == 600 * flipped == round(600 * (1 - program.accuracy))
    )


def test_a_rare_counterexample_among_many_is_found(client):
    facts = "".join(f"a(e{at}).\n" * (at < 230) + f"b(e{at}).\n" * (at < 200 or at > 500) for at in range(20_000))
    assert client.learn_program(facts, labelled(np.arange(20_000) < 200)).result().prolog in (
        "f(A) :- a(A), b(A).\n",
        "f(A) :- b(A), a(A).\n",
    )


def test_constants_thresholds_and_negation(client, swipl):
    random = np.random.default_rng(0)
    ages, towns, banned = (
        random.integers(20, 45, 400),
        random.choice(["oslo", "'São Paulo'", "lima"], 400),
        random.random(400) < 0.3,
    )
    facts = "".join(
        f"age(e{at}, {ages[at]}). town(e{at}, {towns[at]}). " + f"banned(e{at})." * int(banned[at]) + "\n"
        for at in range(400)
    )
    examples = labelled((ages >= 30) & (towns == "'São Paulo'") & ~banned)
    program = client.learn_program(facts, examples).result()
    assert sorted(re.findall(r"\\\+ \w+|town\(.*?\)|B >= \d+", program.prolog)) == [
        "B >= 30",
        "\\+ banned",
        "town(A, 'São Paulo')",
    ]
    assert mistakes(swipl, facts, program, examples) == 0
    plain = client.learn_program(facts, examples, negation=False, constants=False, thresholds=False).result()
    assert plain.prolog == "f(_) :- fail.\n" and mistakes(swipl, facts, plain, examples) == plain.false_negatives > 0


def test_forbidding_and_requiring(client):
    puzzle = trains("one clause", 200, held_out=0)
    best = learn(client, puzzle)
    assert best.accuracy == 1 and "closed" in best.prolog and learn(client, puzzle).prolog == best.prolog
    assert "closed" not in learn(client, puzzle, forbid="closed", effort=0.1).prolog
    assert all("heavy" in one.prolog for one in learn(client, puzzle, require="heavy", effort=0.1).clauses)
    without = learn(client, puzzle, forbid="east(T) :- has_car(T, C), closed(C), long(C).", effort=0.1)
    assert without.clauses and not re.search(r"closed\((\w)\).*long\(\1\)|long\((\w)\).*closed\(\2\)", without.prolog)
    given = "east(A) :- has_car(A, B), peaked(B), short(B)."
    assert learn(client, puzzle, require=given, effort=0.1).clauses[0].prolog == given
    with pytest.raises(whyserve.InvalidArgument, match="did you mean 'closed'"):
        learn(client, puzzle, forbid="clsed")


def test_when_time_runs_out_it_gives_what_it_has(client):
    program = learn(client, zendo("three clauses", 200, 0.2, 0), seconds=0.3, effort=1000)
    assert program.timed_out and program.size == sum(one.prolog.count("(") for one in program.clauses)


def test_a_bias_may_have_rules_and_leave_out_types(client):
    facts = "cell(e0, a). cell(e1, b). cell(e2, a). cell(e3, c). a(a). b(b). c(c)."
    bias = "constant(a, mark). constant(b, mark).\nhead_pred(f, 1). body_pred(cell, 2).\n"
    bias += "body_pred(C, 1) :- constant(C, _).\ntype(C, (T,)) :- constant(C, T).\nmax_body(2)."
    assert client.learn_program(facts, labelled([1, 0, 1, 0]), bias).result().prolog == "f(A) :- cell(A, B), a(B).\n"


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("facts", "p(a).\n:- shell('touch ran').", "facts, line 2: directives are not run"),
        ("facts", "p(a).\n\nq(X) :- p(X), shell(X).", "line 3: shell/1 has no facts or rules"),
        ("facts", "p(1).\nq(Y) :-\n  p(X),\n  Y is X + 1.", "line 4: arithmetic is not supported"),
        ("facts", "p(a).\nq(X) :- p(X) ; r(X).", "line 2: disjunction"),
        ("facts", "p(a).\nq(X) :- p(X), !.", "line 2: the cut"),
        ("facts", "head([H|_], H).", "line 1: taking a list apart"),
        ("facts", "p(a).\nsame(X, X).", "line 2: this is not Datalog"),
        ("facts", "p(a).\nq(X) :- p(X), \\+ q(X).", "line 2: this recursion of q/1"),
        ("facts", "p(a).\np(b)\np(c).", "line 3: cannot read 'p(c)'"),
        ("facts", "p(a).\np(b)", "line 2: the last statement has no full stop"),
        ("facts", "p(a).\nf(a).", "line 2: f/1 is what is learned"),
        ("facts", "p(a,b,c,d,e,f,g).", "line 1: p has 7 arguments"),
        ("facts", "% p(a).\n", "facts: there are none"),
        ("examples", "pos(f(a)).\nneg(g(b)).", "examples, line 2: expected pos(...) or neg(...) of f/1"),
        ("examples", "pos(f(X)).", "line 1: expected pos"),
        ("examples", "neg(f(a)).", "one or more as pos"),
        ("bias", "head_pred(f,1).\nenable_recursion.", "bias, line 2: recursion is not supported"),
        ("bias", "head_pred(f,1).\n\n:- body_literal(_,p,_,_).", "line 3: only constraints that allow one variable"),
        ("bias", "head_pred(f,1).\nmax_bdy(3).", "line 2: max_bdy/1 is not supported"),
        ("bias", "head_pred(f,1).\nmax_body(many).", "line 2: max_body takes a whole number"),
        ("bias", "#script (python)\nimport os\n#end.", "line 1: directives are not run"),
    ],
)
def test_what_is_not_supported_is_named_with_its_line(client, file, text, words):
    with pytest.raises(whyserve.InvalidArgument, match=re.escape(words)):
        client.learn_program(**{"facts": "p(a).", "examples": "pos(f(a)).", "bias": ""} | {file: text}).result()


def test_a_program_is_served_with_proofs_down_to_facts(client, repo):
    examples = "pos(old(ann)). pos(old(bob)). neg(old(cy)). neg(old(flo)). neg(old(ed)). neg(old(hal))."
    program = client.learn_program(
        FAMILY + "young(di). parent(hal, flo).", examples, "body_pred(ancestor, 2). body_pred(young, 1)."
    ).result()
    assert program.prolog == "old(A) :- ancestor(A, B), young(B).\n"
    assert whyserve.add_model(repo, "old", program).modality == "facts"
    inputs = ["old(ann)", "old(flo). parent(gus, di).", "neg(old(flo)).", "parent(a, b).", "old(nobody)."]
    assert client.predict("old", inputs, errors="collect").labels == [True, True, False, None, False]
    proved = client.explain_rules("old", inputs, errors="collect")
    assert str(proved[0].proof).split("\n") == [
        "old(ann)",
        "  ancestor(ann, di)",
        "    parent(ann, bob)",
        "    ancestor(bob, di)",
        "      parent(bob, di)",
        "  young(di)",
    ]
    assert proved[2].text == "No rule fires for old(flo). The nearest rule, 1, needs young(gus)." and list(
        proved.errors
    ) == [3]
    for ask in (client.explain, client.robustness, client.find_clusters, client.learn_rules):
        with pytest.raises(whyserve.WhyserveError, match=r"program|rules need"):
            ask("old", ["old(ann)"])


def test_rules_are_found_where_nearly_all_examples_are_positive(client, swipl):
    program = learn(client, puzzle := trains("two clauses", 1000, 0.1, cars=(12, 16)), noisy=True)
    assert puzzle.held_out.count("pos(") > 450 and mistakes(swipl, puzzle.facts, program, puzzle.held_out) == 0
