"""What feedback says about a version's reference data: which rows its rules cover, and what is to be ignored."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from whyserve.concepts.data import Data, Study
from whyserve.core import limits
from whyserve.core.card import find_label
from whyserve.core.decoding import raise_first
from whyserve.core.logic import Clause, Literal, name_of
from whyserve.core.rules import CLASS, HEAD
from whyserve.feedback.knowledge import read_knowledge
from whyserve.models.inputs import decode
from whyserve.models.model import TableModel
from whyserve.models.reference import sample_rows
from whyserve.surrogate.cases import Cases
from whyserve.surrogate.tables import Rows
from whyserve.surrogate.wishes import Wishes
from whyserve.v1 import concepts_pb2
from whyserve.v1 import feedback_pb2 as pb

_CALIBRATED = 200


class Lessons:
    def __init__(self, study: Study, concepts: Sequence[concepts_pb2.Concept]) -> None:
        self.study, self.card, self.concepts = study, study.card, concepts
        self.data = Data(study, concepts_pb2.Examples())
        self.everything = np.arange(self.data.count)
        truths = study.model.reference.truths if isinstance(study.model, TableModel) else self.data.truths
        self.truths = truths.copy() if len(truths) else np.full(self.data.count, np.nan)

    @cached_property
    def scores(self) -> np.ndarray:
        model, work = self.study.model, self.study.work

        def score() -> np.ndarray:
            return np.concatenate([model.link.scores(model.run(rows, work)) for _, rows in self.data.batches()])

        return model.prepared.get("scores of the reference data", score)

    def terms(self) -> Any:
        from whyserve.surrogate import sightings  # loads torch

        return sightings.vocabulary(self.data, self.concepts, sample_rows(self.data.count, _CALIBRATED), self.card)

    def cases(self, terms: Any = None) -> Cases:
        """The reference data as rules see it."""
        if not self.card.image:
            return Rows(self.card, self.data.rows(self.everything))
        from whyserve.surrogate.scenes import Scenes
        from whyserve.surrogate.sightings import Eyes

        eyes = Eyes(terms := terms or self.terms(), self.card.image.shape[1:], False)
        return Scenes(
            [one for batch in self.data.passes(eyes.step, eyes.layers) for one in batch], terms, self.study.work
        )

    @cached_property
    def _scenes(self) -> Cases:
        return self.cases()

    def columns(self, feedback: pb.Feedback) -> tuple[int, ...]:
        """Those of the feature that it is about."""
        return self.card.features[self.card.find_feature(feedback.about, "about")].columns

    def example(self, feedback: pb.Feedback) -> np.ndarray:
        """The row that a label is given for."""
        if feedback.HasField("index"):
            return self.data.rows(np.array([feedback.index]))[0]
        decoded = decode(self.study.model.version, feedback.inputs, 0, self.study.work)
        raise_first(decoded.errors)
        limits.require_at_most(len(decoded.rows), 1, "inputs for one label", "give each its own")
        return decoded.rows[0]

    def label(self, feedback: pb.Feedback) -> int:
        return find_label(self.card.labels, feedback.label, "label")

    def ruled(self, feedback: pb.Feedback) -> list[tuple[int, np.ndarray]]:
        """For each of its rules, the class, and the examples that it covers."""
        if not self.card.image:
            knowledge = read_knowledge(feedback.rule, self.card.columns, self.card.labels, "rule")
            covers = knowledge.covers(self.data.rows(self.everything)).T
            return [(rule.label, covered) for rule, covered in zip(knowledge.rules, covers, strict=True)]
        scenes = self._scenes

        def standard(literal: Literal, is_head: bool) -> Literal | None:
            named = literal.predicate == (CLASS, 2) and isinstance(literal.arguments[1], str)
            return scenes.standard(literal) if not is_head else literal if named else None

        return [
            (
                find_label(self.card.labels, name_of(str(head.arguments[1])), "rule"),
                scenes.covers([Clause(HEAD, body)])[0],
            )
            for head, body in Wishes.read([feedback.rule], "rule", scenes.find, standard).clauses
        ]
