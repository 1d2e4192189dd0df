"""Clauses over relations. One walk through a clause's solutions scores every literal that could be added to it.

For that, all modes that take the same types share a table from values to a bit for each mode that holds.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from whyserve.core import limits
from whyserve.core.logic import COMPARISONS, Clause, Literal
from whyserve.core.work import Work
from whyserve.models.jit import compiled
from whyserve.models.logic import joins
from whyserve.models.logic.datalog import unsafety
from whyserve.models.logic.facts import Facts, Plan, distinct
from whyserve.surrogate.language import Language, Mode, modes
from whyserve.surrogate.spaces import Children, Node, Window, packed

_FUEL = 2_000  # steps for one example; what lies further is not seen until the clause is tested in full
_TIE = 1e-5  # by which a negated literal loses to a plain one that fits as well
_BITS, _WORDS, _FIRST, _LAST_VARIABLE = range(joins.STEP, joins.STEP + 4)
_ONE, _ALL = np.uint64(1), ~np.uint64(0)


@compiled()
def _survey(
    memory: np.ndarray,
    numbers: np.ndarray,
    plan: np.ndarray,
    values: np.ndarray,
    slots: np.ndarray,
    bound_at: np.ndarray,
    probes: np.ndarray,
    bits: np.ndarray,
    usable: np.ndarray,
    examples: np.ndarray,
    weights: np.ndarray,
    chosen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The useful choices, their positives and negatives, the examples that the clause covers, and the steps taken.

    A probe looks some variables up. Choice 2b is the literal of bit b, and 2b + 1 its negation. `usable` has the
    bits of the literals that bring variables, of those that do not, and of those that may be negated.
    """
    words, steps, count = usable.shape[1], 0, 0
    some, every, always = np.empty(words, np.uint64), np.empty(words, np.uint64), np.full(words, _ALL)
    totals, covered = np.zeros((words * 128, 2)), np.empty_like(chosen)
    rows, variables = np.zeros(len(plan) + 1, np.int64), np.zeros(len(slots), np.int32)
    for example in chosen:
        for column in range(examples.shape[1]):
            values[column] = examples[example, column]
        rows[-1], fresh = _FUEL, True
        some[:], every[:] = 0, _ALL
        changed = joins.advance(memory, numbers, plan, values, rows, True)
        while changed >= 0:
            for variable in range(len(slots)):
                variables[variable] = values[slots[variable]]
            for probe in range(len(probes)):
                if fresh or bound_at[probes[probe, _LAST_VARIABLE]] >= changed:
                    row, size = joins.first_row(memory, probes, probe, variables), probes[probe, _WORDS]
                    for word in range(size):
                        found = bits[probes[probe, _BITS] + row * size + word] if row >= 0 else np.uint64(0)
                        some[probes[probe, _FIRST] + word] |= found
                        every[probes[probe, _FIRST] + word] &= found
                    steps += 1
            fresh, changed = False, joins.advance(memory, numbers, plan, values, rows, False)
        steps += _FUEL - rows[-1] + words
        if not fresh:
            covered[count], count = example, count + 1
            side, weight = int(weights[example] < 0), abs(weights[example])
            for word in range(words):
                always[word] &= every[word]
                for negated in range(2):
                    left = (
                        ~every[word] & usable[2, word] if negated else some[word] & (usable[0, word] | usable[1, word])
                    )
                    while left:
                        totals[128 * word + 2 * np.int64(trailing_zeros(left)) + negated, side] += weight
                        left &= left - _ONE
    choices, useful = np.empty(len(totals), np.int64), 0
    for choice in range(len(totals)):
        word, bit = choice // 128, _ONE << np.uint64(choice // 2 % 64)
        idle = totals[choice - 1].sum() == 0 if choice % 2 else always[word] & usable[1, word] & bit != 0
        if totals[choice, 0] > 0 and not idle:
            choices[useful], useful = choice, useful + 1
    return choices[:useful], totals[choices[:useful]], covered[:count], steps


class _Menu(NamedTuple):
    """The literals over some variables, one a bit."""

    probes: np.ndarray
    usable: np.ndarray
    literals: list[tuple[Mode, tuple[int, ...]] | None]
    growth: np.ndarray


class _State(NamedTuple):
    types: tuple[str, ...]
    menu: _Menu
    plan: Plan
    slots: np.ndarray
    bound_at: np.ndarray
    weights: np.ndarray
    """Of all examples; a negative one's is negative."""
    chosen: np.ndarray


class Relations:
    sample = 400

    def __init__(self, facts: Facts, language: Language, examples: np.ndarray, banned: Collection[str] = ()) -> None:
        """`examples` are instances of the head. No literal has a predicate or a constant that is `banned`."""
        self._facts, self._language, self._examples = facts, language, np.ascontiguousarray(examples)
        self.head = Literal(language.head[0], tuple(range(language.head[1])))
        groups = defaultdict(list)
        for mode, keys in modes(facts, language, examples):
            if not {mode.name, *mode.roles} & {*banned}:
                groups[mode.takes].append((mode, keys))
        self._tables: dict[tuple[str, ...], tuple[list[Mode], list[int], int]] = {}
        tables, size = [np.zeros(0, np.uint64)], 0
        for takes, own in groups.items():
            keys = np.concatenate([keys for _, keys in own])
            firsts, kinds = distinct(keys)
            words = -(-len(own) // 64)
            limits.require_at_most(
                8 * (size + len(firsts) * words), limits.INDEX_BYTES, "bytes of indexes", "narrow the bias", "bias"
            )
            table, ends = np.zeros((len(firsts), words), np.uint64), np.cumsum([len(keys) for _, keys in own])
            for at, rows in enumerate(np.split(kinds, ends[:-1])):
                table[rows, at // 64] |= np.uint64(1 << at % 64)
            facts.add(name := (f"modes {facts.memory.size} {len(list(facts))}", len(takes)), keys[firsts])
            self._tables[takes] = [mode for mode, _ in own], facts.index(name, 2 ** len(takes) - 1)[0], size
            tables.append(table.ravel())
            size += table.size
        self._bits, self._menus = np.concatenate(tables), dict[tuple[str, ...], _Menu]()
        self._mentions: dict[tuple[tuple[str, ...], str], np.ndarray] = {}

    def _menu(self, types: tuple[str, ...]) -> _Menu:
        if types not in self._menus:
            probes, literals = [], list[tuple[Mode, tuple[int, ...]] | None]()
            for length in sorted({len(takes) for takes in self._tables}):
                for bound in permutations(range(len(types)), length):
                    if table := self._tables.get(tuple(types[at] for at in bound)):
                        own, fields, start = table
                        places = start, -(-len(own) // 64), len(literals) // 64, max(bound)
                        probes.append([joins.LOOK_UP, 0, *fields, *bound, *[0] * (limits.ARITY - length), *places])
                        literals += [(mode, bound) for mode in own] + [None] * (-len(own) % 64)
            gives = np.array([len(one[0].gives) if one else -1 for one in literals], int)
            negates = [bool(one and self._language.negation and one[0].name not in COMPARISONS[:4]) for one in literals]
            flags = np.array(
                [(gives > 0) & (gives <= self._language.variables - len(types)), gives == 0, negates], bool
            )
            growth = np.array(
                [(one[0].fan_out * bool(one[0].gives) if one else 0, 0) for one in literals], float
            ).ravel()
            self._menus[types] = _Menu(
                np.array(probes, np.int64).reshape(-1, joins.STEP + 4), packed(flags), literals, growth
            )
        return self._menus[types]

    def _node(self, clause: Clause, types: tuple[str, ...], weights: np.ndarray, chosen: np.ndarray) -> Node:
        plan = self._facts.plan(clause)
        slots, steps = (
            [plan.slots[variable] for variable in range(len(types))],
            plan.steps[:, joins.ARGUMENTS :].tolist(),
        )
        bound_at = [-1] * len(self.head.arguments)
        bound_at += [next(at for at, step in enumerate(steps) if slot in step) for slot in slots[len(bound_at) :]]
        return Node(
            clause, _State(types, self._menu(types), plan, np.array(slots), np.array(bound_at), weights, chosen)
        )

    def root(self, window: Window) -> Node:
        weights = np.zeros(len(self._examples))
        weights[window.positions] = np.where(window.positive, window.weights, -window.weights)
        return self._node(Clause(self.head), self._language.types[self._language.head], weights, window.positions)

    def expand(self, node: Node) -> Children:
        _, menu, plan, slots, bound_at, weights, chosen = node.state
        clause = self._facts.memory, self._facts.numbers, plan.steps, plan.values, slots, bound_at
        choices, totals, covered, steps = _survey(
            *clause, menu.probes, self._bits, menu.usable, self._examples, weights, chosen
        )
        positives = totals[:, 0] - _TIE * (choices % 2)
        return Children(choices, positives, totals[:, 1], menu.growth[choices], covered, steps)

    def literal(self, node: Node, choice: int) -> Literal | None:
        state, negated = node.state, bool(choice % 2)
        mode, bound = state.menu.literals[choice // 2]
        # A negated literal's own variables stay out of the clause's numbering.
        literal = mode.literal(bound, -limits.ARITY * node.clause.size if negated else len(state.types), negated)
        if mode.gives and mode.fan_out == 1:
            for other in node.clause.body:
                pairs = zip(other.arguments, literal.arguments, mode.roles, strict=False)
                if other.predicate == literal.predicate and all(a == b or role == 1 for a, b, role in pairs):
                    return None
        return literal

    def child(self, node: Node, children: Children, choice: int, literal: Literal) -> Node:
        state = node.state
        types = state.types + (() if literal.negated else state.menu.literals[choice // 2][0].gives)
        return self._node(Clause(self.head, (*node.clause.body, literal)), types, state.weights, children.state)

    def mentions(self, node: Node, choices: np.ndarray, name: str) -> np.ndarray:
        if (key := (node.state.types, name)) not in self._mentions:
            self._mentions[key] = np.array(
                [bool(one) and name in (one[0].name, *one[0].roles) for one in node.state.menu.literals]
            )
        return self._mentions[key][choices // 2]

    def allows(self, clause: Clause) -> bool:
        bound = set(clause.head.variables)
        for literal in clause.body:
            musts = zip(literal.arguments, self._language.inputs.get(literal.predicate, ()), strict=False)
            if bound.isdisjoint(literal.variables) or any(
                must and term not in bound for term, must in musts if isinstance(term, int)
            ):
                return False
            if literal.negated and any(term >= 0 and term not in bound for term in literal.variables):
                return False
            bound.update(() if literal.negated else literal.variables)
        return not unsafety(clause, clause.head.variables)

    def covers(self, clause: Clause, work: Work) -> np.ndarray:
        return self._facts.covers(clause, self._examples, work)
