"""The data that a user gives with a model, before its columns' roles are known."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whyserve.core.columns import MISSING_WORDS, Column, find_names, fold, missing_columns
from whyserve.core.decoding import Decoder, raise_first
from whyserve.core.errors import InvalidArgument, choices, listing, quote
from whyserve.core.media import as_array
from whyserve.core.number_text import looks_numeric
from whyserve.core.table_files import Sheet, read_file
from whyserve.core.tables import pack_columns
from whyserve.v1 import common_pb2 as pb


@dataclass
class RawColumn:
    """What the data says about a column."""

    name: str
    texts: list[str] | None = None
    """Its distinct values, if they are not numbers."""
    categories: list[Any] | None = None
    """The categories of a pandas `category` column."""
    float32: bool = False
    boolean: bool = False
    integer: bool = False
    """Whether the model can take only whole numbers there."""
    missing: Any = np.nan
    """What stands for a missing text."""


class Examples:
    def __init__(self, data: Any, expected: Sequence[str] = (), field: str = "data") -> None:
        self._field, self.sparse = field, hasattr(data, "toarray")
        if isinstance(data, str | os.PathLike):
            data = read_file(os.fspath(data), expected)
        self._sheet = data if isinstance(data, Sheet) else None
        if self._sheet:
            self.frame = pd.DataFrame(dict(enumerate(self._sheet.cells)), dtype=object)
            given: list[Any] = list(self._sheet.names or self.frame.columns)
        else:
            self.frame = self._as_frame(data)
            given = list(self.frame.columns)
        self.named = given != list(range(len(given)))
        self.names = [str(name) if self.named else f"x{name}" for name in given]
        self._chosen = list(range(len(given)))

    def _as_frame(self, data: Any) -> pd.DataFrame:
        data = data.toarray() if hasattr(data, "toarray") else as_array(data)
        try:
            frame = pd.DataFrame(data)
        except (ValueError, TypeError) as error:
            message = f"{self._field}: expected a table (a DataFrame, a 2-D array or a file); {error}"
            raise InvalidArgument("MALFORMED_INPUTS", message, self._field) from None
        if frame.empty:
            raise InvalidArgument("NO_INPUTS", f"{self._field}: the table is empty", self._field)
        return frame

    def __len__(self) -> int:
        return len(self.frame)

    def take_labels(self, name: str) -> np.ndarray:
        """Removes the label column, and returns it."""
        (at,) = find_names([name], self.names)
        if at is None:
            message = f"label_column: the data has no column {quote(name)}; {choices(name, self.names)}"
            raise InvalidArgument("MISSING_COLUMN", message, "label_column")
        self._chosen.remove(at)
        if self._sheet and self._describe(at, name).texts is None:
            return self._decode([at], [Column(name=name, accepts_missing=True)])[:, 0]
        cells = self.frame.iloc[:, at]
        return (cells.str.strip().replace("", None) if self._sheet else cells).to_numpy()

    def choose(self, names: Sequence[str] | None, width: int | None) -> list[RawColumn]:
        """Keeps the model's columns: by name where both sides have names, else all in their order."""
        given = [self.names[at] for at in self._chosen]
        if names and self.named:
            found = find_names(names, given)
            if None in found:
                raise missing_columns([n for n, at in zip(names, found, strict=True) if at is None], given, self._field)
            self._chosen = [self._chosen[at] for at in found if at is not None]
            # LightGBM turns spaces into underscores; the user knows the column by the data's name.
            own = [self.names[at] for at in self._chosen]
            names = [mine if mine.replace(" ", "_") == name else name for name, mine in zip(names, own, strict=True)]
        elif (width := len(names) if names else width) not in (None, len(given)):
            raise InvalidArgument(
                "COLUMN_COUNT",
                f"{self._field}: the model takes {width} columns, and the data has {len(given)} ({listing(given)}); "
                "keep only the model's columns, in its order, and name a column of labels with --label-column",
                self._field,
            )
        find_names(names or given, names or given)  # refuses a name that comes twice
        return [self._describe(at, name) for at, name in zip(self._chosen, names or given, strict=True)]

    def _describe(self, at: int, name: str) -> RawColumn:
        cells = self.frame.iloc[:, at]
        raw = RawColumn(name, float32=cells.dtype == np.float32, boolean=cells.dtype.kind == "b")
        if cells.dtype.kind in "fiub":
            return raw
        if isinstance(cells.dtype, pd.CategoricalDtype):
            raw.categories = cells.cat.categories.tolist()
        elif cells.dtype == object and any(cell is None for cell in cells[cells.isna()]):
            raw.missing = None
        distinct = cells.dropna().unique().tolist()
        texts = [cell for cell in distinct if isinstance(cell, str) and fold(cell) not in MISSING_WORDS]
        words = {fold(str(cell)) for cell in distinct[:8]} - MISSING_WORDS
        spelled_booleans = bool(words) and words <= {"true", "false"}
        raw.boolean = spelled_booleans or words == {"yes", "no"}
        if texts and not (self._sheet and (spelled_booleans or all(map(looks_numeric, texts[:1000])))):
            raw.texts = [cell.strip() if self._sheet else cell for cell in distinct if isinstance(cell, str)]
        return raw

    def rows(self, columns: Sequence[Column]) -> np.ndarray:
        """The chosen columns, read as a request would be."""
        return self._decode(self._chosen, columns)

    def _decode(self, positions: Sequence[int], columns: Sequence[Column]) -> np.ndarray:
        table, names = pb.Table(), [column.name for column in columns]
        if self._sheet:
            cells = [self._sheet.cells[at] for at in positions]
            Sheet(names, cells, self._sheet.lines, self._sheet.delimiter).pack(names, columns, table)
        else:
            pack_columns(names, [self.frame.iloc[:, at].to_numpy() for at in positions], table)
        rows, errors = Decoder(columns).decode(table, bounded=False)
        raise_first(errors, self._field)
        return rows

    def keep(self, positions: np.ndarray) -> None:
        """Drops all other rows."""
        self.frame = self.frame.iloc[positions]
        if sheet := self._sheet:
            cells: list[Sequence[str]] = [self.frame[at].tolist() for at in self.frame.columns]
            self._sheet = Sheet(sheet.names, cells, [sheet.lines[at] for at in positions], sheet.delimiter)
