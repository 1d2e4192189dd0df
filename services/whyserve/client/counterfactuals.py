"""The request for counterfactuals, and its result. dialogue.proto describes the fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from whyserve.client.requests import CardSource, pack_inputs, take_target
from whyserve.client.results import Each, Explained, OnErrors, plain
from whyserve.core.card import Label, ModelCard
from whyserve.core.columns import Column
from whyserve.core.errors import InvalidArgument, quote
from whyserve.v1 import common_pb2
from whyserve.v1 import dialogue_pb2 as pb

type Row = dict[str, Any]


def counterfactual_request(
    model: object, inputs: Any, card: CardSource, options: Mapping[str, Any]
) -> pb.FindCounterfactualsRequest:
    params = {name: value for name, value in options.items() if value is not None}
    request = pb.FindCounterfactualsRequest(model=str(model), skip_cache=not params.pop("cache", True))
    take_target(params, request)
    for name, value in params.items():
        try:
            listed = hasattr(value, "__iter__") and not isinstance(value, str | Mapping)
            request.params[name] = plain(list(value) if listed else value)
        except ValueError, TypeError, OverflowError:
            raise InvalidArgument(
                "INVALID_PARAMETER", f"parameter {name}: cannot send {quote(value)}", f"params.{name}"
            ) from None
    pack_inputs(inputs, request.inputs, card)
    return request


def _cell(column: Column, number: float) -> Any:
    value = column.value(number)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def rows_of(card: ModelCard, inputs: common_pb2.Inputs) -> list[Row]:
    return [
        {c.name: _cell(c, cell) for c, cell in zip(card.columns, row, strict=True) if c.kind != "unused"}
        for row in card.decoder.decode(inputs.table)[0].tolist()
    ]


@dataclass(frozen=True)
class Counterfactuals:
    """Those of one input. `rows`, `changes` and `scores` have an entry for each, and are empty if none was found."""

    rows: list[Row]
    changes: list[Row]
    scores: list[float]
    predicted: Label
    target: Label
    score: float
    reached: bool
    evaluations: int
    text: str


class CounterfactualSearches(Explained, Each[Counterfactuals]):
    """One `Counterfactuals` an input. For a single input, that one's fields are here too."""

    _FIELDS = ("method", "params", "scale", "engine_version", "searches")
    _EACH = "searches"

    def __init__(
        self, card: ModelCard, request: Any, response: pb.FindCounterfactualsResponse, errors: OnErrors
    ) -> None:
        super().__init__(card, response, errors)
        self._inputs = request.inputs

    @cached_property
    def _originals(self) -> list[Row]:
        return rows_of(self.card, self._inputs)

    @property
    def searches(self) -> list[Counterfactuals | None]:
        return self.explanations

    def _read(self, at: int, message: pb.CounterfactualSearch) -> Counterfactuals:
        columns = {column.name: column for column in self.card.columns}
        changes = [
            {
                one.column: one.category if one.HasField("category") else _cell(columns[one.column], one.number)
                for one in found.changes
            }
            for found in message.found
        ]
        labels = self.card.classes[message.predicted], self.card.classes[message.target]
        rows, scores = [self._originals[at] | one for one in changes], [found.score for found in message.found]
        return Counterfactuals(
            rows, changes, scores, *labels, message.score, message.reached, message.evaluations, message.text
        )

    def __getattr__(self, name: str) -> Any:
        if name not in Counterfactuals.__dataclass_fields__:
            raise AttributeError(name)
        if len(self) != 1:
            raise AttributeError(f"there are {len(self)} inputs; ask one of them for {name}, as in result[0].{name}")
        return getattr(self[0], name)

    def __repr__(self) -> str:
        return f"<Counterfactuals of {self.model} for {len(self)} inputs>"
