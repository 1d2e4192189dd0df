"""The request for reference examples, and its result. dialogue.proto describes the fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from whyserve.client.counterfactuals import rows_of
from whyserve.client.requests import CardSource, pack_inputs, whole
from whyserve.client.results import Each, Explained, from_message
from whyserve.core.card import Label
from whyserve.v1 import common_pb2
from whyserve.v1 import dialogue_pb2 as pb


def case_request(model: object, inputs: Any, card: CardSource, options: Mapping[str, Any]) -> pb.FindCasesRequest:
    texts: dict[str, Any] = {name: str(options[name]) for name in ("kind", "by", "target") if options[name] is not None}
    count = whole("count", options["count"] or 0, 31)
    request = pb.FindCasesRequest(model=str(model), count=count, blend=bool(options["blend"]), **texts)
    if inputs is not None:
        pack_inputs(inputs, request.inputs, card)
    return request


@dataclass(frozen=True)
class Difference:
    name: str
    own: str
    other: str


@dataclass(frozen=True)
class Case:
    """`input` and `blend` are a row as a dict, a text, or a PNG file's bytes."""

    index: int
    input: Any = field(repr=False)
    label: Label
    score: float
    truth: Label | None
    distance: float
    share: float
    differences: list[Difference]
    minimal: bool
    rule_length: int
    blend: Any = field(repr=False)


@dataclass(frozen=True)
class Cases:
    """Those of one input."""

    cases: list[Case]
    predicted: Label | None
    searched: int
    text: str


class CaseSearches(Explained, Each[Cases]):
    """One `Cases` an input, or just one if there were no inputs."""

    _FIELDS = ("params", "scale", "engine_version", "searches")
    _EACH = "searches"

    @property
    def searches(self) -> list[Cases | None]:
        return self.explanations

    def _input(self, inputs: common_pb2.Inputs) -> Any:
        rows = rows_of(self.card, inputs) if inputs.HasField("table") else []
        return next(iter([*rows, *inputs.images.files, *inputs.texts.texts]), None)

    def _label(self, text: str) -> Label | None:
        return (text if self.card.task == "regression" else self.card.classes[text]) if text else None

    def _read(self, at: int, message: pb.CaseSearch) -> Cases:
        cases = [
            from_message(
                Case,
                one,
                input=self._input(one.inputs),
                blend=self._input(one.blend),
                label=self._label(one.label),
                truth=self._label(one.truth),
                differences=[from_message(Difference, difference) for difference in one.differences],
            )
            for one in message.found
        ]
        return Cases(cases, self._label(message.predicted), message.searched, message.text)

    def __repr__(self) -> str:
        return f"<CaseSearches of {self.model}: {self.params['kind']}, by {self.params['by']}>"
