"""Packs the tables that Python programs hold for the wire."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from whyserve.core.columns import MISSING_WORDS, Column, find_names, fold, format_number
from whyserve.core.errors import InvalidArgument, choices, quote
from whyserve.core.tensors import pack, unpack
from whyserve.v1 import common_pb2 as pb

_FEW_ROWS = 64  # up to here, one object array is quicker than a frame's columns one by one
_NUMBERS = (float, int, Real, np.bool_, Decimal)
Cells = Sequence[Any] | np.ndarray


def is_frame(inputs: object) -> bool:
    return hasattr(inputs, "columns") and hasattr(inputs, "to_numpy")


def pack_table(inputs: Any, table: pb.Table, schema_names: Any) -> None:
    """Writes a DataFrame, an array, rows as dicts or lists, or a dict of columns into `table`.

    `schema_names()` gives the model's column names. It is called only for rows that hold
    text and have no names.
    """
    if is_frame(inputs):
        names = list(inputs.columns)
        if names != list(range(len(names))):
            return _pack_frame(inputs, [str(name) for name in names], table)
        inputs = inputs.to_numpy()
    elif hasattr(inputs, "to_dict"):  # a Series is one row
        inputs = inputs.to_dict()
    if isinstance(inputs, Mapping):
        if all(isinstance(cells, list | tuple) or np.ndim(cells) == 1 for cells in inputs.values()):
            return pack_columns([str(name) for name in inputs], list(inputs.values()), table)
        inputs = [inputs]
    if isinstance(inputs, list | tuple) and inputs and all(isinstance(row, Mapping) for row in inputs):
        names = list(dict.fromkeys(name for row in inputs for name in row))
        return pack_columns([str(name) for name in names], [[row.get(name) for row in inputs] for name in names], table)
    return _pack_array(inputs, table, schema_names)


def _pack_frame(frame: Any, names: list[str], table: pb.Table) -> None:
    few = frame.to_numpy() if len(frame) <= _FEW_ROWS else None
    if few.dtype.kind in "fiub" if few is not None else all(dtype.kind in "fiub" for dtype in frame.dtypes):
        pack(frame.to_numpy(float, na_value=np.nan) if few is None else few, table.matrix)
        table.matrix_columns.extend(names)
    else:
        pack_columns(names, [cells.to_numpy() for _, cells in frame.items()] if few is None else few.T.tolist(), table)


def _pack_array(inputs: Any, table: pb.Table, schema_names: Any) -> None:
    if hasattr(inputs, "toarray"):
        inputs = inputs.toarray()
    array = np.asarray(inputs, dtype=object if isinstance(inputs, list | tuple) else None)
    if array.size == 0:
        return
    if array.ndim not in (1, 2) or (array.dtype == object and np.ndim(array.flat[0])):
        message = f"inputs: expected a DataFrame, a 2-D array, a file, or rows of equal length; got {quote(inputs)}"
        raise InvalidArgument("MALFORMED_INPUTS", message, "inputs")
    array = np.atleast_2d(array)
    numbers = _as_numbers(array.ravel())
    if numbers is not None:
        pack(numbers.reshape(array.shape), table.matrix)
    elif len(names := schema_names()) == array.shape[1]:
        pack_columns(names, array.T.tolist(), table)
    else:  # the server words the refusal, as it does for numbers
        pack(np.zeros(array.shape), table.matrix)


def pack_columns(names: Sequence[str], columns: Sequence[Cells], table: pb.Table) -> None:
    """Numeric columns go into the matrix, and the others into coded texts."""
    if len(lengths := {len(cells) for cells in columns}) > 1:
        raise InvalidArgument("MALFORMED_INPUTS", f"inputs: the columns differ in length ({sorted(lengths)})", "inputs")
    numeric = []
    for name, cells in zip(names, columns, strict=True):
        numbers = _as_numbers(cells)
        if numbers is not None:
            table.matrix_columns.append(name)
            numeric.append(numbers)
            continue
        texts = [cell if type(cell) is str else _as_text(cell) for cell in cells]
        if len(texts) <= _FEW_ROWS and None not in texts:
            table.columns.add(name=name, texts=texts)
        else:
            distinct = [text for text in dict.fromkeys(texts) if text is not None]
            codes: dict[str | None, int] = {text: code for code, text in enumerate(distinct)}
            codes[None] = -1
            table.columns.add(name=name, texts=distinct, codes=list(map(codes.__getitem__, texts)))
    if numeric:
        pack(np.array(numeric, dtype=float).T, table.matrix)


def _as_numbers(cells: Cells) -> np.ndarray | None:
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return cells if cells.dtype.kind in "fiub" else None
    numbers = []
    for cell in cells:
        if type(cell) is str or not (isinstance(cell, _NUMBERS) or _is_missing(cell)):
            return None
        numbers.append(cell if isinstance(cell, _NUMBERS) else math.nan)
    return np.array(numbers, dtype=float)


def _is_missing(cell: object) -> bool:
    return (
        cell is None or type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and math.isnan(cell))
    )


def _as_text(cell: object) -> str | None:
    if _is_missing(cell):
        return None
    return format_number(float(cell)) if isinstance(cell, float) else str(cell)


def unpack_table(table: pb.Table) -> dict[str, list[Any]]:
    """Its columns that have names."""
    matrix = (
        unpack(table.matrix, ("rows", "columns"), "inputs.table.matrix") if table.matrix_columns else np.zeros((0, 0))
    )
    columns: dict[str, list[Any]] = dict(zip(table.matrix_columns, matrix.T.tolist(), strict=False))
    for column in table.columns:
        texts = dict(enumerate(column.texts))
        columns[column.name] = list(column.numbers) or list(map(texts.get, column.codes)) or list(column.texts)
    return columns


def take_column(table: pb.Table, name: str, field: str) -> tuple[str, list[Any]]:
    """One that no model takes, such as that of the labels: its own name, and its cells."""
    names = list(columns := unpack_table(table))
    if (at := find_names([name], names)[0]) is None:
        raise InvalidArgument(
            "MISSING_COLUMN", f"{field}: the data has no column {quote(name)}; {choices(name, names)}", field
        )
    return names[at], columns[names[at]]


def column_of(name: str, cells: Sequence[Any]) -> Column:
    """What the cells alone say of their column."""
    if not any(isinstance(cell, str) for cell in cells):
        return Column(name=name, accepts_missing=bool(np.isnan(np.array(cells, float)).any()))
    texts = {cell for cell in set(cells) if cell is not None and fold(cell) not in MISSING_WORDS}
    return Column(name=name, kind="text", categories=tuple(sorted(texts)), accepts_missing=len(texts) < len(set(cells)))
