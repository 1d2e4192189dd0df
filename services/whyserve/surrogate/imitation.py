"""Learns rules that imitate a model's labels, and judges them on inputs that were held out."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from whyserve.concepts.data import Study
from whyserve.core import limits
from whyserve.core.card import find_label
from whyserve.core.errors import InvalidArgument
from whyserve.core.job_settings import SurrogateSettings
from whyserve.core.logic import Clause, Literal, name_of
from whyserve.core.rules import CLASS, FEWEST_INPUTS, HEAD, pack_clause, rule_of, size_of
from whyserve.surrogate import measures
from whyserve.surrogate.beam import Budget, Demands
from whyserve.surrogate.cases import Cases
from whyserve.surrogate.lists import Lister, RuleList, first_fired
from whyserve.surrogate.wishes import Wishes
from whyserve.v1 import surrogate_pb2 as pb

_RULES, _LITERALS = 15, 5
_EFFORT = 0.25  # of a lone program's, since it is spent on each class of each resample
_FEWEST = 3  # inputs of a class, for it to get rules


def split(count: int, held_out: float, seed: int) -> np.ndarray:
    """Which inputs may be learned from."""
    if count < FEWEST_INPUTS:
        raise InvalidArgument("TOO_FEW_EXAMPLES", f"inputs: it takes {FEWEST_INPUTS} or more; got {count}", "inputs")
    return np.random.default_rng(seed).permutation(count) >= round(count * held_out)


@dataclass
class Imitation:
    """`labels` are positions in those of `result`."""

    study: Study
    request: pb.LearnRulesRequest
    settings: SurrogateSettings
    cases: Cases
    labels: np.ndarray
    seen: np.ndarray
    result: pb.RuleSet

    def __post_init__(self) -> None:
        self.forbidden, self._required = (
            Wishes.read(getattr(self.request, field), field, self.cases.find, self._standard)
            for field in ("forbid", "require")
        )

    def _standard(self, literal: Literal, is_head: bool) -> Literal | None:
        if not is_head:
            return self.cases.standard(literal)
        return literal if literal.predicate == (CLASS, 2) and literal.arguments[0] == 0 else None

    def _about(self, wishes: Wishes, label: int, field: str) -> list[Clause]:
        """A variable for the class means every class."""
        classes = [(one, one.head.arguments[1]) for one in wishes.clauses]
        names = tuple(self.study.card.labels if self.study.card.task != "regression" else self.result.labels)
        return [
            Clause(HEAD, one.body)
            for one, own in classes
            if isinstance(own, int) or names[find_label(names, name_of(own), field)] == self.result.labels[label]
        ]

    def _lister(self) -> Lister:
        settings, counts = self.settings, np.bincount(self.labels[self.seen], minlength=len(self.result.labels))
        given = {label: self._about(self._required, label, "require") for label in range(len(counts))}
        classes = [
            label
            for label in np.argsort(-counts, kind="stable")[: limits.RULE_CLASSES].tolist()
            if counts[label] >= _FEWEST or given[label]
        ]
        if len(classes) < 2:
            given_most = f"{self.result.labels[counts.argmax()]!r} to {counts.max()} of {counts.sum()}"
            problem = f"rules need {_FEWEST} or more to learn from in each of two classes; the model gives {given_most}"
            raise InvalidArgument("TOO_FEW_EXAMPLES", f"inputs: {problem}", "inputs")
        demands = {
            label: Demands(
                settings.max_literals or _LITERALS, self._required.names, self._about(self.forbidden, label, "forbid")
            )
            for label in classes
        }
        space = self.cases.space(self.labels, self.seen, settings.negation is not False, self.forbidden.names)
        most = settings.max_rules or max(_RULES, 2 * len(classes))
        return Lister(space, Budget(self.study.work, settings.seconds), demands, given, most, settings.effort * _EFFORT)

    def rule(self, label: int, body: tuple[Literal, ...], cover: np.ndarray) -> pb.Rule:
        name, right = self.result.labels[label], self.labels[cover & ~self.seen] == label
        return pb.Rule(
            label=name,
            clause=pack_clause(rule_of(name, body)),
            coverage=measures.share(cover[~self.seen]),
            precision=measures.share(right),
            stability=np.nan,
        )

    def _resample(self, lister: Lister, rules: RuleList, covers: np.ndarray) -> None:
        """Each is two thirds of the inputs that may be seen, about what a bootstrap would draw."""
        overlaps, agreements = [], []
        for number in range(1, self.settings.resamples + 1):
            self.study.reach(number / (self.settings.resamples + 1))
            some = self.seen & (np.random.default_rng([self.request.seed, number]).random(len(self.seen)) < 2 / 3)
            other = lister.learn(self.labels, some, number, rules.otherwise)
            if lister.budget.spent:
                break
            other_covers = self.cases.covers(other.clauses)
            overlaps.append(measures.overlaps(rules, covers, other, other_covers))
            agreements.append((other.decide(other_covers) == rules.decide(covers))[~self.seen].mean())
        each, weights = np.mean(overlaps, axis=0) if overlaps else np.full(len(covers), np.nan), covers.sum(axis=1)
        for rule, stability in zip(self.result.rules, each, strict=True):
            rule.stability = stability
        self.result.stability = each @ weights / weights.sum() if weights.any() else np.nan
        self.result.agreement = measures.share(np.array(agreements))

    def run(self) -> RuleList:
        result, labels, unseen, seed = self.result, self.labels, ~self.seen, self.request.seed
        self.study.begin("learning the rules", 0.6)
        rules = (lister := self._lister()).learn(labels, self.seen, seed)
        result.timed_out = lister.budget.timed_out
        covers = self.cases.covers(rules.clauses)
        result.rules.extend(
            self.rule(label, clause.body, cover)
            for label, clause, cover in zip(rules.labels, rules.clauses, covers, strict=True)
        )
        result.otherwise.CopyFrom(self.rule(rules.otherwise, (), first_fired(covers) == len(covers)))
        chances, given = measures.firing_chances(self.cases, rules, covers), rules.decide(covers)
        shares = measures.fit_probabilities(chances[self.seen], labels[self.seen], len(result.labels))
        for rule, own in zip((*result.rules, result.otherwise), shares, strict=True):
            rule.probabilities.extend(own)
        result.calibration_error = measures.calibration_error(chances[unseen] @ shares, given[unseen], labels[unseen])
        test = binomtest(int((given == labels)[unseen].sum()), int(unseen.sum()))
        result.fidelity, (result.fidelity_low, result.fidelity_high) = test.statistic, test.proportion_ci()
        result.baseline = measures.share(labels[unseen] == np.bincount(labels[self.seen]).argmax())
        result.size, result.inputs, result.seed = size_of(rules.clauses), self.cases.count, seed
        result.held_out.extend(np.flatnonzero(unseen))
        result.clusters.extend(measures.clusters(self.cases, covers, given == labels))
        self.study.begin("learning them again on resamples", 0.9)
        self._resample(lister, rules, covers)
        return rules
