"""What a search for counterfactuals may be told, and the record that it answers with."""

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from whyserve.core.card import ModelCard
from whyserve.core.columns import UNSEEN, Frozen, find_names
from whyserve.core.errors import FailedPrecondition, InvalidArgument, choices, describe_invalid, quote
from whyserve.core.params import Number, conflict

METHOD = "counterfactuals"
Names = Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class Head(IntEnum):
    """A record's first numbers. For each counterfactual follow its score, and each change's column and value."""

    PREDICTED = 0
    TARGET = 1
    SCORE = 2
    REACHED = 3
    EVALUATIONS = 4


class Wishes(Frozen):
    """docs/counterfactuals.md describes each field."""

    count: Annotated[int, Field(ge=1, le=20)] = 4
    max_changes: Annotated[int, Field(ge=1, le=12)] = 5
    fixed: Names = ()
    increase_only: Names = ()
    decrease_only: Names = ()
    ranges: dict[str, tuple[Number | None, Number | None]] = Field(default_factory=dict)
    categories: dict[str, list[str | float]] = Field(default_factory=dict)
    plausible: bool = True
    at_least: Number | None = None
    at_most: Number | None = None

    @property
    def stride(self) -> int:
        return 1 + 2 * self.max_changes

    @property
    def width(self) -> int:
        return len(Head) + self.count * self.stride

    @property
    def interval(self) -> tuple[float, float]:
        return _bounds((self.at_least, self.at_most))

    def bounds(self, name: str) -> tuple[float, float]:
        return _bounds(self.ranges.get(name, (None, None)))

    @classmethod
    def resolve(cls, card: ModelCard, given: Mapping[str, Any]) -> Self:
        """Checked against a model, with its own names for the columns."""
        if card.modality != "table":
            raise InvalidArgument(
                "UNSUPPORTED_METHOD", f"model: counterfactuals are for tables, and {card.ref} takes none"
            )
        if not card.reference_rows:
            message = f"{card.ref} has no reference data to take other values from; add it again with --data"
            raise FailedPrecondition("NO_REFERENCE_DATA", message)
        try:
            asked = cls.model_validate(given)
        except ValidationError as error:
            field, problem = describe_invalid(error, cls.model_fields)
            raise InvalidArgument("INVALID_PARAMETER", f"parameter {problem}", f"params.{field}") from None
        own: dict[str, Any] = {
            field: tuple(sorted({name for given in getattr(asked, field) for name in _columns(card, given, field)}))
            for field in ("fixed", "increase_only", "decrease_only")
        }
        for field in ("ranges", "categories"):
            own[field] = {
                name: value for given, value in getattr(asked, field).items() for name in _columns(card, given, field)
            }
        (wishes := asked.model_copy(update=own))._require_sense(card)
        return wishes

    def _require_sense(self, card: ModelCard) -> None:
        columns = {column.name: column for column in card.columns}
        for field in ("increase_only", "decrease_only", "ranges"):
            if texts := [name for name in getattr(self, field) if columns[name].kind == "text"]:
                raise conflict(field, f"{texts[0]!r} holds categories, which have no order; list them in `categories`")
        for name, (low, high) in {**{name: self.bounds(name) for name in self.ranges}, "": self.interval}.items():
            if low > high:
                raise conflict("ranges" if name else "at_least", f"{low:g} is above {high:g}")
        for name, allowed in self.categories.items():
            for one in allowed:
                number = columns[name].read(str(one))
                if number is None or not math.isfinite(number) or (columns[name].kind == "text" and number == UNSEEN):
                    raise conflict(
                        "categories", f"{name!r} has no {quote(one)}; {choices(str(one), columns[name].categories)}"
                    )
        if (card.task == "regression") == (self.at_least is None and self.at_most is None):
            problem = "a regressor needs it or at_most" if card.task == "regression" else "a classifier takes `target`"
            raise conflict("at_least", problem)


def _bounds(given: tuple[float | None, float | None]) -> tuple[float, float]:
    return -math.inf if given[0] is None else given[0], math.inf if given[1] is None else given[1]


def _columns(card: ModelCard, name: str, field: str) -> list[str]:
    """A column by its name, or a group's."""
    groups = {feature.name: feature.columns for feature in card.features}
    named = groups | {column.name: (at,) for at, column in enumerate(card.columns) if column.name not in groups}
    if (at := find_names([name], list(named))[0]) is None:
        raise conflict(field, f"{card.ref} has no column {quote(name)}; {choices(name, list(named))}")
    return [card.columns[column].name for column in list(named.values())[at]]
