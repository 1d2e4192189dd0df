"""The input that a dialogue is about, and what the model says of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.cases import as_inputs, spoken
from whyserve.core.columns import find_names
from whyserve.core.errors import InvalidArgument, WhyserveError, choices, quote
from whyserve.core.tensors import unpack
from whyserve.core.wording import join, show_cell, show_number
from whyserve.gateway.dialogue.suppositions import word_pattern
from whyserve.gateway.scope import Caller
from whyserve.v1 import common_pb2, concepts_pb2, inference_pb2
from whyserve.v1 import dialogue_pb2 as pb


def _unfit(problem: str) -> InvalidArgument:
    return InvalidArgument("INVALID_PARAMETER", f"changes: {problem}", "changes")


@dataclass(frozen=True)
class Topic:
    """`given` is the input as it came, and `changes` are supposed of it."""

    card: ModelCard
    given: common_pb2.Inputs
    call: Caller
    since: float
    """When the dialogue began."""
    transcript: Callable[[], Sequence[pb.Turn]] = tuple
    changes: Sequence[pb.Change] = ()

    def supposing(self, changes: Sequence[pb.Change]) -> Topic:
        same = list(changes) == list(self.changes)
        return self if same else replace(self, changes=changes)

    def further(self, changes: Sequence[pb.Change]) -> Topic:
        """Changes to the input as it is supposed."""
        return replace(self, given=self.inputs, changes=changes)

    @cached_property
    def original(self) -> Topic:
        return self.supposing(())

    def ask(self, rpc: str, kind: Any, /, **fields: Any) -> Any:
        """A call about this input, whose own failure is raised."""
        response = self.call(rpc, kind(model=self.card.ref, inputs=self.inputs, **fields))
        for error in response.errors:
            raise WhyserveError.of(error.code, error.reason, error.message, "inputs")
        return response

    @cached_property
    def inputs(self) -> common_pb2.Inputs:
        if not self.changes:
            return self.given
        if self.card.text:
            text = self.original.text
            for change in self.changes:
                if not change.column.strip() or not word_pattern(change.column).search(text):
                    raise _unfit(f"the text does not say {quote(change.column)}")
                text = word_pattern(change.column).sub(change.category.replace("\\", r"\\"), text)
            return common_pb2.Inputs(texts={"texts": [text]})
        if self.card.modality != "table":
            raise _unfit("only a row's cells and a text's words can be supposed otherwise")
        inputs = as_inputs(self.card, self.original.row)
        names = [column.name for column in inputs.table.columns]
        for change in self.changes:
            if (at := find_names([change.column], names)[0]) is None:
                raise _unfit(f"there is no column {quote(change.column)}; {choices(change.column, names)}")
            cell = {"numbers": [change.number]} if change.HasField("number") else {"texts": [change.category]}
            inputs.table.columns[at].CopyFrom(common_pb2.Column(name=names[at], **cell))
        return inputs

    @cached_property
    def row(self) -> np.ndarray:
        return self.card.decoder.decode(self.inputs.table)[0][0]

    @property
    def text(self) -> str:
        return self.inputs.texts.texts[0]

    @cached_property
    def prediction(self) -> inference_pb2.PredictResponse:
        return self.ask("Predict", inference_pb2.PredictRequest)

    @property
    def scores(self) -> np.ndarray:
        return unpack(self.prediction.scores)[0]

    @property
    def regresses(self) -> bool:
        return self.card.task == "regression"

    @property
    def label(self) -> str:
        """A regressor's is its first target."""
        return self.card.labels[0 if self.regresses else self.prediction.label_indices[0]]

    @property
    def runner_up(self) -> str:
        ranked = (self.card.labels[at] for at in np.argsort(-self.scores, kind="stable"))
        return next((label for label in ranked if label != self.label), self.label)

    def name(self, label: str | None = None) -> str:
        return spoken(self.card, self.label if label is None else label)

    def told(self, label: str, score: float, expert: bool) -> str:
        if self.regresses:
            return show_number(score)
        if expert or self.card.score_scale != "probability":
            return f"{self.name(label)} ({self.card.score_scale} {score:.4g})"
        share = "over 99%" if score > 0.99 else "under 1%" if score < 0.01 else f"{score:.0%}"
        return f"{self.name(label)} ({share} likely)"

    def outcome(self, expert: bool, label: str | None = None) -> str:
        label = self.label if label is None else label
        return self.told(label, float(self.scores[self.card.labels.index(label)]), expert)

    @property
    def supposition(self) -> str:
        """The changes as they were taken, so that a misread one shows."""

        def clause(change: pb.Change) -> str:
            if self.card.text:
                return f"“{change.column}” were " + (f"“{change.category}”" if change.category else "left out")
            at = find_names([change.column], [column.name for column in self.card.columns])[0] or 0
            name = next((one.display_name for one in self.card.features if one.columns == (at,)), change.column)
            new, old = (show_cell(self.card.columns[at].value(topic.row[at])) for topic in (self, self.original))
            return f"{name} were {new}" + f" instead of {old}" * (new != old)

        return join(list(map(clause, self.changes)))

    @cached_property
    def concepts(self) -> Sequence[concepts_pb2.Concept]:
        if not (self.card.image and self.card.layers):
            return ()
        return self.call("ListConcepts", concepts_pb2.ListConceptsRequest(model=self.card.ref)).index.concepts

    @property
    def concept_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(concept.name for concept in self.concepts if concept.name))
