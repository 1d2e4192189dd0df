"""A version's reference examples as cases. What is worked out about them stays with the loaded model."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from cachetools import LRUCache

from whyserve.attribution.service import usual_values
from whyserve.core import limits
from whyserve.core.cases import NO, YES
from whyserve.core.logic import Clause
from whyserve.core.rule_text import Words
from whyserve.core.rules import HEAD, unpack_clause
from whyserve.core.work import Work, spans
from whyserve.dialogue.distances import Space
from whyserve.internal.v1.case_question_pb2 import CaseQuestion
from whyserve.models.model import Model
from whyserve.models.once import Once
from whyserve.models.reference import sample_rows
from whyserve.surrogate.cases import Cases
from whyserve.surrogate.lists import first_fired
from whyserve.v1 import common_pb2, surrogate_pb2
from whyserve.v1 import dialogue_pb2 as pb

_VIEWS = 8  # that a model keeps
_PIECES = 16


@lru_cache(maxsize=64)
def _sampled(count: int, most: int) -> np.ndarray:
    return np.sort(sample_rows(count, most))


@dataclass(frozen=True)
class View:
    """One way to see the examples. Equal keys give equal vectors."""

    key: Hashable
    space: type[Space]
    vectors: Callable[[np.ndarray], Any]
    """Of decoded inputs."""
    most: int
    """The examples that it can afford to look at."""


@dataclass(frozen=True)
class Pair:
    """An input and an example of another class, in that order."""

    rows: np.ndarray
    labels: tuple[int, int]
    at: int
    """The example's position in the gallery."""
    place: Any
    """What decoding told of the input."""


class Gallery:
    """`positions` are those of its examples in the reference data. All other positions are among these."""

    def __init__(self, model: Model, question: CaseQuestion, work: Work, most: int, truths: np.ndarray) -> None:
        self.model, self.card, self.question, self.work = model, model.card, question, work
        self.positions = _sampled(model.card.reference_rows, most)
        self.truths = model.prepared.get(
            "truths", lambda: truths[self.positions] if len(truths) else np.full(len(self.positions), np.nan)
        )
        self.memory = model.prepared.get("views", lambda: Once(LRUCache(_VIEWS)))

    def rows(self, some: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def view(self, by: str, target: int) -> View:
        raise NotImplementedError

    def show(self, at: int) -> common_pb2.Inputs:
        raise NotImplementedError

    def contrast(self, pair: Pair, case: pb.Case) -> None:
        """Fills in what tells them apart."""
        raise NotImplementedError

    def gathered[T](self, kept: Once, most: int, compute: Callable[[np.ndarray], Any], join: Callable[[Any], T]) -> T:
        """It keeps each piece, so that a caller whose deadline passes has not waited in vain."""

        def piece(some: np.ndarray) -> Any:
            self.work.check()
            return compute(self.rows(some))

        def whole() -> T:
            among = self.among(most)
            size = min(max(len(among) // _PIECES, _PIECES), limits.CELLS // self.card.row_width)
            return join([kept.get(one.start, partial(piece, among[one])) for one in spans(len(among), size)])

        return kept.get("whole", whole)

    def among(self, most: int) -> np.ndarray:
        return _sampled(len(self.positions), most)

    def space(self, view: View) -> Space:
        return self.gathered(self.memory.get(view.key, Once), view.most, view.vectors, view.space)

    def score(self, rows: np.ndarray) -> np.ndarray:
        return self.model.link.scores(self.model.run(rows, self.work))

    @cached_property
    def scores(self) -> np.ndarray:
        kept = self.model.prepared.get("reference scores", Once)
        return self.gathered(kept, len(self.positions), self.score, np.concatenate)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.model.prepared.get("reference labels", lambda: self.decide(self.scores))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """-1 where the model fails. A regressor's value is high above its median on the examples."""
        if self.card.task == "regression":
            labels = scores[:, 0] > self.model.prepared.get("median", lambda: np.nanmedian(self.scores[:, 0]))
        else:
            labels = self.model.decide(scores)
        return np.where(np.isfinite(scores).all(axis=1), labels, -1)

    def score_of(self, scores: np.ndarray, label: int) -> np.ndarray:
        return scores[:, 0 if self.card.task == "regression" else label]

    def reaches(self, rows: np.ndarray, label: int) -> tuple[np.ndarray, np.ndarray]:
        """Whether the model gives each row the label, and how close it comes."""
        scores, sign = self.score(rows), -1 if self.card.task == "regression" and not label else 1
        return self.decide(scores) == label, sign * self.score_of(scores, label)

    def attributions(self, target: int, rows: np.ndarray) -> np.ndarray:
        return usual_values(self.model, rows, target, self.work)

    @cached_property
    def rules(self) -> surrogate_pb2.RuleSet:
        return surrogate_pb2.RuleSet.FromString(self.question.rules)

    @cached_property
    def clauses(self) -> Sequence[Clause]:
        return [Clause(HEAD, unpack_clause(rule.clause).body) for rule in self.rules.rules]

    def contrast_in_rules(self, both: Cases, case: pb.Case) -> None:
        """The conditions of the input's rule that the example fails, or else the other way round."""
        words = Words(self.card, self.rules, self.question.names)
        for side, fired in enumerate(first_fired(both.covers(self.clauses)).tolist()):
            if fired < len(self.clauses) and (failed := both.failures(self.clauses[fired], 1 - side, words)):
                for step in failed:
                    case.differences.add(name=step.text, own=(YES, NO)[side], other=(NO, YES)[side])
                case.rule_length, case.minimal = len(self.clauses[fired].body), True
                return
