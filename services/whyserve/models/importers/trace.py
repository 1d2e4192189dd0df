"""What the importers share: they describe a model by recording what it does to each column."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from whyserve.core.card import TaskKind
from whyserve.core.columns import UNSEEN, Column
from whyserve.core.errors import FailedPrecondition
from whyserve.models.encoder import Encoder, Step
from whyserve.models.examples import Examples, RawColumn
from whyserve.models.graphs import UNSEEN_TEXT
from whyserve.models.heads import Head
from whyserve.models.links import LinkName


@dataclass(frozen=True)
class Value:
    """One column somewhere along a pipeline."""

    register: int
    raw: int | None = None
    """The raw column whose values it still holds, apart from filled gaps."""
    float32: bool = False
    sparse: bool = False


@dataclass
class Hints:
    """What the user said about the outputs, and whether the examples are theirs."""

    names: list[Any] | None = None
    truths: np.ndarray | None = None
    task: TaskKind | None = None
    has_data: bool = True


@dataclass
class Converted:
    features: Sequence[Value]
    head: Head
    task: TaskKind
    links: Sequence[LinkName]
    """Candidates; the first that reproduces the original's scores is kept."""
    original: Callable[[Any], np.ndarray]
    """The user's model: from its own kind of input to one score a label."""
    classes: Sequence[Any] | None = None
    slope: float = 1.0
    whole: frozenset[int] = frozenset()
    """Raw columns whose type cannot hold a missing value."""
    closed: frozenset[int] = frozenset()
    """Those in which it may know more categories than the data has, so that none can pass for unseen."""
    module: Callable[[], Any] | None = None
    """Gives the head as a torch module or an exported program, if it is a network."""


@dataclass(frozen=True)
class Source:
    """A user's model. The `original` that `convert` gives takes a DataFrame of the raw columns.

    That of a remote model takes the decoded rows.
    """

    kind: str
    names: Sequence[str] | None
    width: int | None
    convert: Callable[[Trace, Sequence[Value]], Converted]
    settings: dict[str, Any] = field(default_factory=dict)
    """A threshold and a positive class that the model brings along."""


def own_names(names: Sequence[str] | None) -> list[str] | None:
    """A model's column names, unless its library only numbered them."""
    if not names or list(names) == [f"Column_{at}" for at in range(len(names))]:
        return None
    return [str(name) for name in names]


def unsupported(what: str, advice: str) -> FailedPrecondition:
    return FailedPrecondition("UNSUPPORTED_MODEL", f"{what}; {advice}", "model")


def categories_unknown(problem: str) -> FailedPrecondition:
    return unsupported(problem, "pass the training DataFrame, with its category columns, to whyserve.add_model")


def class_task(classes: int) -> TaskKind:
    if classes < 2:
        raise unsupported("the classifier has only one class", "fit it on two or more")
    return "binary" if classes == 2 else "multiclass"


@dataclass
class _Role:
    """What the model turns out to do with a raw column."""

    codes: dict[str, int] | None = None
    spellings: dict[str, Any] = field(default_factory=dict)
    levels: set[float] = field(default_factory=set)
    observed_levels: bool = False
    pandas_categories: list[Any] | None = None


class Trace:
    def __init__(self, raw: list[RawColumn], hints: Hints, examples: Examples) -> None:
        self.raw, self.hints, self.examples = raw, hints, examples
        self.inputs = [Value(at, at, column.float32, examples.sparse) for at, column in enumerate(raw)]
        self._roles = [_Role() for _ in raw]
        self._steps: list[Step] = []
        self._registers = len(raw)

    @contextmanager
    def attempt(self, failure: type[Exception]) -> Iterator[None]:
        """If it ends in `failure`, nothing has been recorded."""
        before = copy.deepcopy(self._roles), list(self._steps), self._registers
        try:
            yield
        except failure:
            self._roles, self._steps, self._registers = before

    def apply(
        self, operation: str, values: Sequence[Value], width: int | None = None, /, **arguments: Any
    ) -> list[Value]:
        """Records a step. Without `width` it is elementwise."""
        count = len(values) if width is None else width
        self._steps.append(Step(operation, [value.register for value in values], count, arguments))
        first, self._registers = self._registers, self._registers + count
        float32 = all(value.float32 for value in values) and width is None
        sparse = any(value.sparse for value in values)
        return [Value(first + at, None, float32, sparse) for at in range(count)]

    def fill(self, values: Sequence[Value], fillers: Sequence[Any], missing: Any = np.nan) -> list[Value]:
        """Puts `fillers` where a value is `missing`."""
        numbers = [
            self.keys(value, [f])[0] if isinstance(f, str) else f for value, f in zip(values, fillers, strict=True)
        ]
        filled = self.apply("fill", self.mark_missing(values, missing), values=np.array(numbers, float))
        return [replace(new, raw=old.raw) for old, new in zip(values, filled, strict=True)]

    def mark_missing(self, values: Sequence[Value], missing: Any) -> Sequence[Value]:
        """The values with NaN wherever the model's own marker of a missing value stands."""
        if missing is None or isinstance(missing, str):
            for value in values:
                if value.raw is not None:
                    self.raw[value.raw].missing = missing
        elif not pd.isna(missing):
            return self.blank(values, range(len(values)), float(missing))
        return values

    def blank(self, values: Sequence[Value], which: Iterable[int], marker: float, within: float = 0.0) -> list[Value]:
        """The values, with NaN in place of `marker` in those at the positions `which`."""
        chosen = sorted(set(map(int, which)))
        blanked = self.apply("blank", [values[at] for at in chosen], value=marker, within=within) if chosen else []
        changed = dict(zip(chosen, blanked, strict=True))
        return [changed.get(at, value) for at, value in enumerate(values)]

    def keys(self, value: Value, categories: Sequence[Any]) -> np.ndarray:
        """The numbers that stand for these categories. It marks their column as categorical."""
        role = _Role() if value.raw is None else self._roles[value.raw]
        if role.codes is None and all(isinstance(c, int | float | np.number | np.bool_) for c in categories):
            role.levels.update(map(float, categories))
            if value.raw is not None and len(categories) and isinstance(categories[0], bool | np.bool_):
                self.raw[value.raw].boolean = True
            return np.array(categories, float)
        if value.raw is None:
            raise unsupported("a step of the pipeline makes text of its input", "encode text columns directly")
        codes = role.codes = role.codes or {}
        role.spellings.update({str(category): category for category in categories})
        return np.array([codes.setdefault(str(category), len(codes)) for category in categories], float)

    def lookup(self, value: Value, categories: Sequence[Any], table: np.ndarray) -> list[Value]:
        """`table` has a row for each category, then one for an unseen and one for a missing value."""
        keys = self.keys(value, categories)
        order = keys.argsort()
        table = np.vstack([table[order], table[-2:]]).astype(float)
        return self.apply("lookup", [value], table.shape[1], keys=keys[order], table=table)

    def category_codes(self, value: Value, categories: Sequence[Any] | None) -> Value:
        """A column as a library with native categories reads it: its position in `categories`, if it has any."""
        if value.raw is None:
            return value
        if categories is None:
            self._roles[value.raw].observed_levels = True
            return value
        self._roles[value.raw].pandas_categories = list(categories)
        return self.lookup(value, categories, np.array([*range(len(categories)), np.nan, np.nan])[:, None])[0]

    @property
    def has_categories(self) -> bool:
        return any(role.codes or role.levels or role.observed_levels for role in self._roles)

    def encoder(self, features: Sequence[Value]) -> Encoder:
        return Encoder(len(self.raw), self._steps, [value.register for value in features])

    def columns(self, used: frozenset[int]) -> list[Column]:
        """The raw columns, for now accepting anything."""
        columns = []
        for at, (raw, role) in enumerate(zip(self.raw, self._roles, strict=True)):
            fields: dict[str, Any] = {"kind": "boolean"} if raw.boolean else {"levels": sorted(role.levels)}
            if raw.integer and not raw.boolean:
                fields["kind"] = "integer"
            if at not in used:
                fields = {"kind": "unused"}
            elif role.codes is not None:
                fields = {"kind": "text", "categories": list(role.codes)}
            columns.append(Column(name=raw.name, accepts_missing=True, accepts_unseen=True, **fields))
        return columns

    def with_observed_levels(self, columns: list[Column], rows: np.ndarray) -> list[Column]:
        return [
            column.model_copy(update={"levels": tuple(np.unique(cells[~np.isnan(cells)]).tolist())})
            if role.observed_levels and column.kind == "number"
            else column
            for column, role, cells in zip(columns, self._roles, rows.T, strict=True)
        ]

    def frame(self, columns: Sequence[Column], rows: np.ndarray) -> pd.DataFrame:
        """Decoded rows as the original model takes them."""
        cells = [self._cells(at, column, rows[:, at]) for at, column in enumerate(columns)]
        return pd.DataFrame({column.name: part for column, part in zip(columns, cells, strict=True)})

    def _cells(self, at: int, column: Column, numbers: np.ndarray) -> Any:
        raw, role = self.raw[at], self._roles[at]
        cells: Any = numbers.astype(np.float32) if raw.float32 else numbers
        if column.kind == "unused" and raw.texts:
            return pd.Series([raw.texts[0]] * len(numbers), dtype=object)
        if column.kind == "text":
            texts = np.array([*(role.spellings[text] for text in column.categories), raw.missing, UNSEEN_TEXT], object)
            cells = pd.Series(texts[np.nan_to_num(numbers, nan=UNSEEN - 1).astype(int)], dtype=object)
        if (known := role.pandas_categories) is None:
            return cells
        unseen = sorted(set(pd.Series(cells).dropna()) - set(known))
        categories = known + [type(known[0])(cell) for cell in unseen]
        codes = {category: code for code, category in enumerate(categories)}
        return pd.Categorical.from_codes([codes.get(cell, -1) for cell in cells], categories)
