"""Rules for all classes, in an order. One class needs none to be decided; its rules come last, and only explain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyserve.core.logic import Clause
from whyserve.surrogate.beam import Budget, Demands
from whyserve.surrogate.learner import Learner
from whyserve.surrogate.spaces import Space

_EXPLAINING = 5  # one rule in so many is kept for the class that needs none


@dataclass(frozen=True)
class RuleList:
    labels: list[int]
    clauses: list[Clause]
    otherwise: int

    def decide(self, covers: np.ndarray) -> np.ndarray:
        return np.array([*self.labels, self.otherwise])[first_fired(covers)]


def first_fired(covers: np.ndarray) -> np.ndarray:
    """The count of rules where none fires."""
    return np.vstack([covers, np.ones((1, covers.shape[1]), bool)]).argmax(axis=0)


@dataclass
class Lister:
    """`demands` and `given` are for each class that gets rules."""

    space: Space
    budget: Budget
    demands: dict[int, Demands]
    given: dict[int, list[Clause]]
    most: int
    effort: float

    def _learn(
        self, label: int, labels: np.ndarray, seen: np.ndarray, seed: int
    ) -> tuple[int, list[tuple[float, int, Clause, np.ndarray]]]:
        """The program's cost, and its clauses, each with what it gains beside the better ones."""
        signs, most = (np.where(labels == label, 1, -1) * seen).astype(np.int8), self.most - self.most // _EXPLAINING
        learner = Learner(self.space, signs, self.budget, self.demands[label], most, seed, self.given[label])
        left = learner.learn(True, self.effort)
        cost, open_ = learner.cost(left), signs * ~learner.covered([])
        ranked = [(np.inf, label, clause, self.space.covers(clause, self.budget.work)) for clause in self.given[label]]
        while left:
            best = left.pop(int(np.argmax([open_[one.cover].sum() for one in left])))
            ranked.append((open_[best.cover].sum(), label, best.clause, best.cover))
            open_ = open_ * ~best.cover
        return cost, ranked

    def learn(self, labels: np.ndarray, seen: np.ndarray, seed: int, otherwise: int | None = None) -> RuleList:
        """Of two classes, the one that is harder to describe needs no rules. Of more, the commonest."""
        programs = {label: self._learn(label, labels, seen, seed) for label in self.demands}
        counts = np.bincount(labels[seen], minlength=max(programs) + 1)
        if otherwise is None:
            otherwise = max(
                programs, key=lambda one: (not self.given[one], programs[one][0] * (len(programs) == 2), counts[one])
            )
        explaining = programs.pop(otherwise)[1] if otherwise in programs else []
        every = sorted((rule for _, own in programs.values() for rule in own), key=lambda rule: -rule[0])
        deciding = _best(every, self.most - min(len(explaining), self.most // _EXPLAINING))
        if len(programs) > 1:
            deciding.sort(
                key=lambda rule: -((rule[3] & seen & (labels == rule[1])).sum() + 1) / ((rule[3] & seen).sum() + 2)
            )
        rules = deciding + _best(explaining, self.most - len(deciding))
        return RuleList([rule[1] for rule in rules], [rule[2] for rule in rules], otherwise)


def _best(
    rules: Sequence[tuple[float, int, Clause, np.ndarray]], count: int
) -> list[tuple[float, int, Clause, np.ndarray]]:
    """One that the user gave is never left out."""
    return [rule for at, rule in enumerate(rules) if at < count or rule[0] == np.inf]
