"""A model's raw columns, and how a caller's cells become numbers.

Inside whyserve a batch is one float64 matrix. A missing value is NaN, and a text is its
position among the column's categories, or `UNSEEN`.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict

from whyserve.core.errors import InvalidArgument, listing

UNSEEN = -1.0
MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-"})
_TRUTHS = {"true": 1.0, "false": 0.0}
_ANSWERS = {**_TRUTHS, "yes": 1.0, "no": 0.0}
_GAPS = re.compile(r"[\s_\-]+")


def fold(text: str) -> str:
    """A text without its padding, letter case and Unicode spelling."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def fold_name(name: str) -> str:
    return _GAPS.sub("_", fold(name))


def format_number(number: float) -> str:
    """A number as a category or a label spells it: 3, not 3.0."""
    return str(int(number)) if number.is_integer() else repr(number)


def _read_number(text: str, words: dict[str, float]) -> float | None:
    word = text.strip().lower()
    if word in MISSING_WORDS:
        return math.nan
    try:
        return float(word)
    except ValueError:
        return words.get(word)


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Column(Frozen):
    name: str
    kind: Literal["number", "integer", "boolean", "text", "unused"] = "number"
    categories: tuple[str, ...] = ()
    levels: tuple[float, ...] = ()
    accepts_missing: bool = False
    accepts_unseen: bool = False

    @property
    def categorical(self) -> bool:
        return self.kind not in ("number", "integer") or bool(self.levels)

    @cached_property
    def _codes(self) -> dict[str, float]:
        """Each category under its own spelling and, unless two then collide, folded."""
        folded: dict[str, float] = {}
        for code, category in enumerate(self.categories):
            key = fold(category)
            folded[key] = UNSEEN if key in folded else code
        return folded | {category: code for code, category in enumerate(self.categories)}

    @cached_property
    def numeric_categories(self) -> dict[float, str]:
        """The categories that spell a number, under that number. Of two such as "7" and "007", the plain one."""
        spelled: dict[float, str] = {}
        for category in self.categories:
            if (number := _read_number(category, _TRUTHS)) is not None:
                spelled[number] = format_number(number) if number in spelled else category
        return spelled

    def read(self, text: str) -> float | None:
        """The number that stands for a cell, or None where it should be a number and is not."""
        if self.kind == "text":
            code = self._codes.get(text)
            if code is None:
                text = fold(text)
                code = self._codes.get(text, math.nan if text in MISSING_WORDS else UNSEEN)
            return code
        return _read_number(text, _ANSWERS if self.kind == "boolean" else _TRUTHS)

    def value(self, number: float) -> str | float | bool | None:
        """What a stored number stands for. A text that the model has not seen is gone."""
        if math.isnan(number) or self.kind == "unused":
            return None
        if self.kind == "text":
            return "(unseen)" if number == UNSEEN else self.categories[int(number)]
        return bool(number) if self.kind == "boolean" else float(number)


def find_names(wanted: Sequence[str], given: Sequence[str]) -> list[int | None]:
    """Where each wanted name stands among the given ones, whatever its case, padding and separators."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    taken = set(wanted)
    for position, name in enumerate(given):
        exact.setdefault(name, []).append(position)
        if name not in taken:
            loose.setdefault(fold_name(name), []).append(position)
    found = [exact.get(name) or loose.pop(fold_name(name), []) for name in wanted]
    for name, positions in zip(wanted, found, strict=True):
        if len(positions) > 1:
            spellings = listing(given[position] for position in positions)
            message = f"inputs: column {name!r} comes more than once ({spellings}); keep one"
            raise InvalidArgument("DUPLICATE_COLUMN", message, "inputs")
    return [positions[0] if positions else None for positions in found]


def missing_columns(absent: Sequence[str], given: Sequence[str], field: str = "inputs") -> InvalidArgument:
    message = (
        f"{field}: the model needs the column{'s' * (len(absent) > 1)} {listing(absent)}; got {listing(given, 20)}"
    )
    return InvalidArgument("MISSING_COLUMN", message, field)
