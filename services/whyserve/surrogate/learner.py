"""Learns a set of clauses: it covers the positives clause by clause, with ever wider beams, and keeps the best set.

A program costs its literals plus its mistakes, which is the length of a description of the labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from whyserve.core.errors import InvalidArgument
from whyserve.core.logic import Clause
from whyserve.core.rules import size_of
from whyserve.surrogate.beam import Beam, Budget, Demands, fingerprint
from whyserve.surrogate.selection import choose
from whyserve.surrogate.spaces import Space, Window

_EXACT_SLACK = 15  # literals that a program without mistakes may cost more, since labels are often clean
_NEVER = 1e9
_RETRIES = 6
_POOL_BYTES = 2**28
_WIDTHS = 16, 64, 256, 1024, 4096
_DEARER = 3  # what the next width takes, by the last
_HOPELESS = (
    1.2  # the mistakes of clauses that cover no negative, by the best program's, from which the labels are noisy
)
_PATIENCE, _CURIOSITY = 80_000_000, 15_000_000  # steps, while mistakes remain and once none does


@dataclass(frozen=True, eq=False)
class Tested:
    clause: Clause
    cover: np.ndarray


Program = list[Tested]


@dataclass
class Learner:
    """`labels` are 1 and -1, and 0 for an example to leave out. The `given` clauses are in every program."""

    space: Space
    labels: np.ndarray
    budget: Budget
    demands: Demands
    most: int
    seed: int = 0
    given: Sequence[Clause] = ()
    _pool: dict[int, Tested | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._given = [Tested(clause, self.space.covers(clause, self.budget.work)) for clause in self.given]
        self._order = np.random.default_rng(self.seed).permutation(len(self.labels))
        self._may_be_clean = True
        self._hard = np.zeros(len(self.labels), bool)
        """Negatives that a clause covered after a sample had shown it clean."""

    def covered(self, program: Program) -> np.ndarray:
        return np.logical_or.reduce([np.zeros(len(self.labels), bool), *(one.cover for one in self._given + program)])

    def mistakes(self, program: Program) -> int:
        return int(np.count_nonzero(np.where(self.covered(program), self.labels < 0, self.labels > 0)))

    def cost(self, program: Program) -> int:
        return self.mistakes(program) + size_of(one.clause for one in program)

    def _test(self, clause: Clause) -> Tested | None:
        if (key := fingerprint(clause)) not in self._pool:
            self.budget.steps += 4 * len(self.labels)
            if len(self._pool) * len(self.labels) > _POOL_BYTES:
                del self._pool[next(iter(self._pool))]
            try:
                self._pool[key] = Tested(clause, self.space.covers(clause, self.budget.work))
            except InvalidArgument:  # it has too many ways to match
                self._pool[key] = None
        return self._pool[key]

    def _window(self, open_: np.ndarray) -> Window:
        parts = [
            self._order[own[self._order]] for own in (open_ > 0, (open_ < 0) & ~self._hard, (open_ < 0) & self._hard)
        ]
        samples = [own[: self.space.sample] for own in parts]
        weights = [
            np.full(len(sample), len(own) / max(len(sample), 1)) for own, sample in zip(parts, samples, strict=True)
        ]
        return Window(positions := np.concatenate(samples), open_[positions] > 0, np.concatenate(weights))

    def _next(self, beam: Beam, others: Program) -> Tested | None:
        """The clause that gains most beside the others, if any gains."""
        open_ = self.labels * ~self.covered(others)
        positive, negative = open_ > 0, open_ < 0

        def gain(one: Tested) -> float:
            p, n = np.count_nonzero(one.cover & positive), np.count_nonzero(one.cover & negative)
            return p - beam.penalty * n - beam.price * one.clause.size

        best = max(filter(None, self._pool.values()), key=gain, default=None)
        for _ in range(_RETRIES if positive.any() else 0):
            window, bar = self._window(open_), 0.0
            if best and gain(best) > 0:
                worth = window.weights * np.where(window.positive, 1, -beam.penalty)
                bar = max(worth @ best.cover[window.positions] - beam.price * best.clause.size, 0)
            found = list(filter(None, map(self._test, beam.search(window, bar))))
            best = max([*[best] * bool(best), *found], key=lambda one: gain(one) if one else 0, default=None)
            if not found or (found[0] is best and gain(best) > 0):
                break
            unseen = found[0].cover & negative
            unseen[window.positions] = False
            if not unseen.any() or (beam.penalty < _NEVER and (found[0].cover & negative)[window.positions].sum() > 5):
                break
            self._hard[self._order[unseen[self._order]][: self.space.sample // 8]] = True
        if not best or gain(best) <= 0:
            return None
        while True:  # literals that the search passed through may no longer be needed
            body = best.clause.body
            shorter = (Clause(best.clause.head, body[:at] + body[at + 1 :]) for at in range(len(body)))
            fitting = (one for one in shorter if one.body and self.space.allows(one) and not self.demands.missing(one))
            if (rival := max([best, *filter(None, map(self._test, fitting))], key=gain)) is best:
                return best
            best = rival

    def _cover(self, beam: Beam, program: Program, ceiling: float = np.inf, wary: bool = False) -> Program:
        """With a `ceiling` on its size, it gives up once the program looks set to leave positives uncovered.

        Where most examples are positive, a clause that covers them all gains most. A `wary` cover weighs the
        negatives so that it gains nothing.
        """
        program, open_ = list(program), self.labels * ~self.covered(program)
        while (room := self.most - len(program) - len(self._given)) > 0:
            before = np.count_nonzero(open_ > 0)
            odds = max(before / (np.count_nonzero(open_ < 0) + 1), 1) if wary else beam.penalty
            if not (found := self._next(replace(beam, penalty=odds), program)):
                break
            program.append(found)
            left = np.count_nonzero((open_ := open_ * ~found.cover) > 0)
            more, size = left / (before - left), size_of(one.clause for one in program)
            if ceiling < np.inf and (more > room or size + more * found.clause.size / 2 > ceiling):
                break
        return program

    def _select(self, program: Program, exact: bool) -> Program:
        """The solver's choice among the program's clauses and the best others."""
        if len(program) < 2:
            return program
        worth = np.where(self.labels > 0, 1.0, self.labels * (1000.0 if exact else 1.0)) * ~self.covered([])
        others = [
            (worth @ one.cover - one.clause.size, one)
            for one in filter(None, self._pool.values())
            if one not in program
        ]
        offered = program + [one for gain, one in sorted(others, key=lambda pair: -pair[0]) if gain > -one.clause.size]
        covers, sizes = np.array([one.cover for one in offered[:64]]), np.array([one.clause.size for one in offered])
        self.budget.steps += 500_000
        chosen = [
            offered[at] for at in choose(covers, sizes, worth * (100 if exact else 1), self.most - len(self._given))
        ]
        return min(program, chosen, key=lambda one: (exact * self.mistakes(one), self.cost(one)))

    def _polish(self, beam: Beam, program: Program) -> Program:
        """Each clause was chosen without knowing the later ones, so each is looked for again."""
        for one in list(program) if len(program) > 1 else ():
            others = [other for other in program if other is not one]
            program = [*others, found] if (found := self._next(beam, others)) else others
        return program

    def merit(self, program: Program, noisy: bool | None = None) -> tuple[int, int]:
        """Lower is better."""
        mistakes = self.mistakes(program)
        return mistakes * (noisy is False), self.cost(program) - _EXACT_SLACK * (noisy is None and not mistakes)

    def _refine(self, beam: Beam, program: Program, exact: bool) -> Program:
        return self._select(self._cover(beam, self._polish(beam, self._select(program, exact))), exact)

    def attempt(self, width: int, noisy: bool | None, best: Program) -> Program:
        merit = partial(self.merit, noisy=noisy)
        beam = Beam(self.space, self.demands, self.budget, width, 1, 1)
        best = min(best, self._refine(beam, self._cover(beam, [], wary=True), False), key=merit)
        if self.mistakes(best) and (noisy is False or (noisy is None and self._may_be_clean)):
            beam = Beam(self.space, self.demands, self.budget, width, _NEVER, 1e-3)
            program = self._cover(beam, [], self.cost(best) + _EXACT_SLACK if noisy is None else np.inf)
            self._may_be_clean = self.mistakes(program) < _HOPELESS * self.mistakes(best) + _EXACT_SLACK
            if noisy is False or not self.mistakes(program):
                best = min(best, self._refine(beam, program, True), key=merit)
        return best

    def learn(self, noisy: bool | None, effort: float, known: Program | None = None) -> Program:
        """Without knowing whether the labels are `noisy`, it prefers a program without mistakes unless that is long."""
        best, start = known or [], self.budget.steps
        self._pool |= {fingerprint(one.clause): one for one in best}
        for width in _WIDTHS:
            steps, before, best = self.budget.steps, best, self.attempt(width, noisy, best)
            patience = (_PATIENCE if self.mistakes(best) else _CURIOSITY) * effort
            improved = self.merit(best, noisy) < self.merit(before, noisy) and width > _WIDTHS[0]
            foreseen = self.budget.steps - start + _DEARER * (self.budget.steps - steps)
            if self.budget.spent or foreseen > patience * (1.5 if improved else 1):
                break
        return best
