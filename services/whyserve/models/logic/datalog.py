"""Background rules: checked, and turned into facts from the bottom up."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from whyserve.core import limits
from whyserve.core.logic import COMPARISONS, Clause, Literal, Predicate, indicator
from whyserve.core.work import Work
from whyserve.models.logic.facts import Facts, Plan
from whyserve.models.logic.reader import Source

_START = Literal("start", ())


def _called(clause: Clause) -> list[Literal]:
    return [literal for literal in clause.body if literal.name not in COMPARISONS]


def unsafety(clause: Clause, given: Collection[int] = ()) -> str:
    """Why Prolog's answer would depend on how it is called, if it would. The `given` variables come bound."""
    counts, bound = Counter(term for literal in (clause.head, *clause.body) for term in literal.variables), {*given}
    for literal in clause.body:
        compares = literal.name in COMPARISONS
        if not literal.negated and not compares:
            bound.update(literal.variables)
        elif any(term not in bound and (compares or counts[term] > 1) for term in literal.variables):
            return f"{literal.write(clause.names)} has a variable that no literal before it binds"
    return "" if bound.issuperset(clause.head.variables) else "a variable of the head is not bound by the body"


def require_datalog(source: Source, known: Collection[Predicate] | None, given: Predicate | None = None) -> None:
    """With `known`, a rule may call only those and the source's own. The arguments of `given` come bound."""
    defined = {*source.facts, *source.declared, *(clause.head.predicate for clause, _ in source.rules), *(known or ())}
    for clause, position in source.rules:
        for literal in _called(clause) if known is not None else ():
            if literal.predicate not in defined:
                problem = f"{indicator(literal.predicate)} has no facts or rules here, and built-ins are not run"
                raise source.error(position, problem)
        if problem := unsafety(clause, clause.head.variables if clause.head.predicate == given else ()):
            raise source.error(position, f"this is not Datalog: {problem}")
    for stratum in strata([clause for clause, _ in source.rules]):
        heads = {clause.head.predicate for clause in stratum}
        for clause in stratum:
            if any(one.predicate in heads and (one.negated or one.predicate == given) for one in clause.body):
                problem = f"this recursion of {indicator(clause.head.predicate)} is not supported"
                raise source.error(dict(source.rules)[clause], problem)


def needed(rules: Sequence[Clause], wanted: Iterable[Predicate]) -> set[Predicate]:
    """Those predicates, and all that their rules call."""
    calls: dict[Predicate, list[Predicate]] = defaultdict(list)
    for clause in rules:
        calls[clause.head.predicate] += [literal.predicate for literal in _called(clause)]
    found, waiting = set(), list(wanted)
    while waiting:
        found.add(predicate := waiting.pop())
        waiting += calls.pop(predicate, ())
    return found


def strata(rules: Sequence[Clause]) -> list[list[Clause]]:
    """Groups of rules that call each other, each after those that it calls."""
    numbers = {head: at for at, head in enumerate(dict.fromkeys(clause.head.predicate for clause in rules))}
    calls = [(one.head, called) for one in rules for called in (one.head, *one.body) if called.predicate in numbers]
    if not calls:
        return []
    ends = np.array([[numbers[literal.predicate] for literal in call] for call in calls])
    _, groups = connected_components(coo_array((np.ones(len(ends)), tuple(ends.T))), connection="strong")
    sorter, members = TopologicalSorter[int](), defaultdict(list)
    for caller, called in groups[ends].tolist():
        sorter.add(caller, *[called] * (called != caller))
    for clause in rules:
        members[groups[numbers[clause.head.predicate]]].append(clause)
    return [members[group] for group in sorter.static_order()]


@dataclass
class Derivations:
    """How each derived fact was first found, which is never by way of itself."""

    facts: Facts
    _first: dict[Predicate, dict[tuple[int, ...], tuple[Clause, Plan, np.ndarray, int] | None]] = field(
        default_factory=dict
    )

    def body(self, fact: Literal) -> list[Literal]:
        """Empty for a fact that was given."""
        way = self._first.get(fact.predicate, {}).get(tuple(self.facts.code(str(term)) for term in fact.arguments))
        if way is None:
            return []
        clause, plan, solutions, at = way
        values = self.facts.values_of(clause, plan, solutions[at].tolist())
        return [literal.given(values) for literal in clause.body]

    def _apply(self, clause: Clause, query: Clause, starts: np.ndarray, work: Work) -> list[tuple[int, ...]]:
        plan, known, new = self.facts.plan(query), self._first[clause.head.predicate], list[tuple[int, ...]]()
        for solutions in self.facts.solutions(query, plan, starts, work, every=True):
            heads = np.zeros((len(solutions), len(clause.head.arguments)), np.int32)
            for column, term in zip(heads.T, clause.head.arguments, strict=True):
                column[:] = self.facts.code(term) if isinstance(term, str) else solutions[:, 1 + plan.slots[term]]
            fresh = {head: at for at, head in enumerate(map(tuple, heads.tolist())) if head not in known}
            kept = solutions[list(fresh.values())]
            known.update({head: (clause, plan, kept, at) for at, head in enumerate(fresh)})
            new += fresh
            count = sum(map(len, self._first.values()))
            limits.require_at_most(count, limits.DERIVED_FACTS, "facts of rules", "write narrower rules", "facts")
        return new

    def derive(self, stratum: Sequence[Clause], work: Work) -> None:
        """After the first round, a rule is tried only on the facts that the last one found."""
        for head in {clause.head.predicate for clause in stratum}:
            self._first[head] = dict.fromkeys(map(tuple, self.facts.table(head).tolist()))
        queries = [(clause, Clause(_START, clause.body), np.zeros((1, 0), np.int32)) for clause in stratum]
        while queries:
            found: dict[Predicate, list[tuple[int, ...]]] = defaultdict(list)
            for clause, query, starts in queries:
                found[clause.head.predicate] += self._apply(clause, query, starts, work)
            latest = {
                head: np.array(rows, np.int32).reshape(len(rows), head[1]) for head, rows in found.items() if rows
            }
            for head, rows in latest.items():
                self.facts.add(head, rows)
            queries = [
                (clause, Clause(literal, clause.body[:at] + clause.body[at + 1 :]), latest[literal.predicate])
                for clause in stratum
                for at, literal in enumerate(clause.body)
                if literal.predicate in latest
            ]


def saturate(facts: Facts, rules: Sequence[Clause], work: Work) -> Derivations:
    """Adds all that follows from the rules."""
    derivations = Derivations(facts)
    for stratum in strata(rules):
        derivations.derive(stratum, work)
    return derivations
