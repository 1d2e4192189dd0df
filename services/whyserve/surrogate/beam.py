"""The search for one clause: a beam that grows a literal at a time, cut off where no longer clause could win."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from whyserve.core.logic import Clause, Literal, subsumes
from whyserve.core.work import Work
from whyserve.surrogate.spaces import Children, Node, Space, Window

_PROPOSED = 4  # of each length
_NODE_STEPS = 8_000  # what Python takes for a node
_SHARED_STEPS = 20_000  # of a node, from which a second thread helps
_MOST_GROWTH = 500
_SORTED_FIRST = 256


def mentions(literal: Literal, name: str) -> bool:
    return name == literal.name or name in literal.arguments


def fingerprint(clause: Clause) -> int:
    """The same for clauses that differ in the order of their literals and the numbers of their own variables."""
    uses: dict[object, int] = defaultdict(int)
    for name, terms, negated in clause.body:
        for at, term in enumerate(terms):
            uses[term] += hash((name, at, negated))
    uses.update({term: term for term in clause.head.variables})
    return sum(
        hash((name, negated, *[term if isinstance(term, str) else uses[term] for term in terms]))
        for name, terms, negated in clause.body
    )


def _in_order(some: np.ndarray, rough: np.ndarray, *keys: np.ndarray) -> Iterator[int]:
    """As `lexsort` orders them by the keys, which `rough` never contradicts. Most are never asked for, nor sorted."""
    own = rough[some]
    early = own <= (np.partition(own, _SORTED_FIRST)[_SORTED_FIRST] if len(own) > _SORTED_FIRST else np.inf)
    for part in (some[early], some[~early]):
        yield from part[np.lexsort([key[part] for key in keys])].tolist()


@dataclass(frozen=True)
class Demands:
    """What the user wants of each clause."""

    literals: int = 6
    names: Sequence[str] = ()
    banned: Sequence[Clause] = ()

    def forbids(self, clause: Clause) -> bool:
        """A banned clause with more literals is banned too."""
        return any(subsumes((one.head, *one.body), (clause.head, *clause.body), {}) for one in self.banned)

    def missing(self, clause: Clause) -> list[str]:
        return [name for name in self.names if not any(mentions(literal, name) for literal in clause.body)]


@dataclass
class Budget:
    """Effort is counted in steps, so that the answer does not depend on the machine unless time runs out."""

    work: Work
    seconds: float
    steps: int = 0
    timed_out: bool = False
    _started: float = field(default_factory=time.monotonic)

    @property
    def spent(self) -> bool:
        self.work.check()
        self.timed_out = self.timed_out or time.monotonic() - self._started > self.seconds
        return self.timed_out


@dataclass
class Beam:
    """A clause gains its positives, less `penalty` for each negative, less `price` for each literal."""

    space: Space
    demands: Demands
    budget: Budget
    width: int
    penalty: float
    price: float

    def _expand(self, nodes: list[Node], heavy: bool) -> list[Children]:
        found: dict[int, Children] = {}

        def step(at: int) -> None:
            if not self.budget.spent:
                found[at] = self.space.expand(nodes[at])

        self.budget.work.each(step, range(len(nodes))) if heavy else list(map(step, range(len(nodes))))
        self.budget.steps += sum(one.steps + _NODE_STEPS for one in found.values())
        return [] if len(found) < len(nodes) else [found[at] for at in range(len(nodes))]

    def _missing(self, node: Node, children: Children) -> np.ndarray:
        missing = np.zeros(len(children.choices), int)
        for name in self.demands.missing(node.clause):
            missing += ~self.space.mentions(node, children.choices, name)
        return missing

    def search(self, window: Window, best: float) -> list[Clause]:
        """Promising clauses, the best first. It looks only for those that gain more than `best`."""
        nodes, growths, proposed, heavy = (
            [self.space.root(window)],
            np.ones(1),
            list[tuple[float, int, Clause]](),
            False,
        )
        prior = window.weights[window.positive].sum() / window.weights.sum()
        for size in range(2, self.demands.literals + 2):
            if not (families := self._expand(nodes, heavy)):
                break
            heavy = sum(one.steps for one in families) > _SHARED_STEPS * len(families)
            choices, p, n, growth = (np.concatenate([one[at] for one in families]) for at in range(4))
            parents = np.repeat(np.arange(len(nodes)), [len(one.choices) for one in families])
            missing = (
                np.concatenate(list(map(self._missing, nodes, families, strict=True)))
                if self.demands.names
                else 0 * parents
            )
            seen: set[int] = set()

            def each(order: Iterator[int]) -> Iterator[tuple[int, Clause]]:
                for at in order:
                    node = nodes[parents[at]]  # noqa: B023 (it is used up within the round)
                    if literal := self.space.literal(node, int(choices[at])):  # noqa: B023
                        clause = Clause(node.clause.head, (*node.clause.body, literal))
                        if (key := fingerprint(clause)) not in seen and not self.demands.forbids(clause):  # noqa: B023
                            seen.add(key)  # noqa: B023
                            yield at, clause

            gains = p - self.penalty * n - self.price * size
            leading = np.flatnonzero((gains > best / 2) & (missing == 0))
            for at, clause in islice(each(_in_order(leading, -gains, -gains)), _PROPOSED):
                proposed.append((-gains[at], len(proposed), clause))
                best = max(best, gains[at])
            if size > self.demands.literals:
                break
            seen.clear()
            total = growths[parents] * np.maximum(growth, 1)
            hopeful = (p - self.price * (size + 1) > best + 1e-6) & ((n > 0) | (missing > 0)) & (total <= _MOST_GROWTH)
            hopeful &= missing <= self.demands.literals + 1 - size
            promise = p * np.log((p + prior) / (p + n + 1) / prior)
            kept = []
            # A literal that brings a variable seldom gains anything by itself, so those have a lane of their own.
            for lane in (growth == 0, growth > 0):
                own = _in_order(np.flatnonzero(hopeful & lane), 1e12 * missing - promise, total, -promise, missing)
                kept += self._take(each(own), p + 1j * n, self.width // 2 if (growth > 0).any() else self.width)
            nodes = [
                self.space.child(nodes[parents[at]], families[parents[at]], int(choices[at]), one.body[-1])
                for at, one in kept
            ]
            growths = total[[at for at, _ in kept]]
        return [clause for *_, clause in sorted(proposed)]

    def _take(self, ordered: Iterator[tuple[int, Clause]], scores: np.ndarray, count: int) -> list[tuple[int, Clause]]:
        """Clauses that score alike are mostly one idea, so they get only part of the beam while there are others."""
        kept, spare, alike = list[tuple[int, Clause]](), list[tuple[int, Clause]](), Counter[complex]()
        for at, clause in ordered:
            alike[score := scores[at]] += 1
            (kept if alike[score] <= max(count // 3, 2) else spare).append((at, clause))
            if len(kept) == count or len(spare) > 3 * count:
                break
        return (kept + spare)[:count]
