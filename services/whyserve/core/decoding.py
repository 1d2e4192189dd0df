"""Checks a table from the wire against a model's columns, and turns it into one matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from whyserve.core import limits
from whyserve.core.columns import (
    UNSEEN,
    Column,
    find_names,
    format_number,
    missing_columns,
)
from whyserve.core.errors import InvalidArgument, WhyserveError, choices, listing, quote
from whyserve.core.tensors import unpack
from whyserve.v1 import common_pb2 as pb

_LARGEST = float(np.finfo(np.float32).max)

RowErrors = dict[int, WhyserveError]
NOT_FINITE = InvalidArgument("NON_FINITE_OUTPUT", "the model gives NaN or infinity on this input; check its values")


@dataclass(frozen=True)
class _Layout:
    """Where the model's columns stand in one arrangement of a caller's table."""

    from_matrix: np.ndarray
    into: np.ndarray
    matrix_texts: list[tuple[int, int]]
    singles: list[tuple[int, int]]
    identical: bool


class Decoder:
    def __init__(self, columns: Sequence[Column], widest: int = 0) -> None:
        """`widest` is the width of an answer's row, if that is more than the columns."""
        self.columns = columns
        self._width = max(len(columns), widest)
        self._layout = lru_cache(maxsize=16)(self._find_layout)
        self._closed_levels = [
            (index, np.array(column.levels or (0.0, 1.0)))
            for index, column in enumerate(columns)
            if column.kind == "boolean" or (column.levels and not column.accepts_unseen)
        ]
        self._integers = [index for index, column in enumerate(columns) if column.kind == "integer"]
        self._required = np.array([not column.accepts_missing for column in columns])

    def decode(self, table: pb.Table, bounded: bool = True) -> tuple[np.ndarray, RowErrors]:
        """The rows, and an error for each one that the model cannot take."""
        singles = list(table.columns)
        matrix = unpack(table.matrix, ("rows", "columns"), "inputs.table.matrix") if table.HasField("matrix") else None
        count = _count_rows(matrix, singles)
        sent = len(singles) + len(table.matrix_columns)
        limits.require_at_most(sent, limits.SENT_COLUMNS, "columns", "send only the model's columns")
        if bounded:
            limits.require_at_most(count, limits.ROWS, "rows", "split the batch")
            limits.require_at_most(count * self._width, limits.CELLS, "cells", "split the batch")
        layout = self._layout(
            None if matrix is None else matrix.shape[1],
            tuple(table.matrix_columns),
            tuple(single.name for single in singles),
        )
        errors: RowErrors = {}
        if matrix is not None and layout.identical:
            rows = matrix + np.zeros(1)  # a float64 copy, with -0.0 as 0.0 so that equal rows hash alike
        else:
            rows = np.zeros((count, len(self.columns)))
            if matrix is not None:
                rows[:, layout.into] += matrix[:, layout.from_matrix]
                for index, position in layout.matrix_texts:
                    rows[:, index] = self._read_numbers_as_text(index, matrix[:, position], errors)
            for index, position in layout.singles:
                rows[:, index] = self._read_single(index, singles[position], errors)
        self._check_values(rows, errors)
        return rows, errors

    def _find_layout(self, width: int | None, in_matrix: tuple[str, ...], singles: tuple[str, ...]) -> _Layout:
        names = [column.name for column in self.columns]
        if width is not None and not in_matrix and not singles:
            if width != len(names):
                message = f"inputs: rows without names need {len(names)} values ({listing(names)}); got {width}"
                raise InvalidArgument("MISSING_COLUMN" if width < len(names) else "MALFORMED_INPUTS", message, "inputs")
            in_matrix = tuple(names)
        if len(in_matrix) != (width or 0):
            raise _malformed(f"matrix_columns has {len(in_matrix)} names for {width or 0} columns")
        given = in_matrix + singles
        found = zip(self.columns, find_names(names, given), strict=True)
        used = [(index, at) for index, (column, at) in enumerate(found) if column.kind != "unused"]
        if absent := [names[index] for index, at in used if at is None]:
            raise missing_columns(absent, given)
        numeric, texts, single = [], [], []
        for index, at in used:
            assert at is not None
            if at >= len(in_matrix):
                single.append((index, at - len(in_matrix)))
            elif self.columns[index].kind == "text":
                texts.append((index, at))
            else:
                numeric.append((index, at))
        into, from_matrix = np.array(numeric, int).reshape(-1, 2).T
        identical = width == len(names) and numeric == [(index, index) for index in range(len(names))]
        return _Layout(from_matrix, into, texts, single, identical)

    def _read_single(self, index: int, single: pb.Column, errors: RowErrors) -> Sequence[float] | np.ndarray:
        if not single.numbers:
            codes = np.array(single.codes, np.int32) if single.codes else None
            return self._read_texts(index, list(single.texts), codes, errors)
        numbers = np.array(single.numbers) + 0.0
        return self._read_numbers_as_text(index, numbers, errors) if self.columns[index].kind == "text" else numbers

    def _read_numbers_as_text(self, index: int, numbers: np.ndarray, errors: RowErrors) -> Sequence[float] | np.ndarray:
        """A text column whose cells a CSV reader took for numbers, so that "007" came as 7."""
        distinct, codes = np.unique(numbers, return_inverse=True)
        spelled = self.columns[index].numeric_categories
        texts = ["" if math.isnan(x) else spelled.get(x) or format_number(x) for x in distinct.tolist()]
        return self._read_texts(index, texts, codes, errors)

    def _read_texts(
        self, index: int, texts: list[str], codes: np.ndarray | None, errors: RowErrors
    ) -> Sequence[float] | np.ndarray:
        column = self.columns[index]
        if codes is not None and (codes.min(initial=0) < -1 or codes.max(initial=-1) >= len(texts)):
            raise _malformed(f"column {column.name!r} has codes outside -1 to {len(texts) - 1}")
        refused: dict[str, WhyserveError] = {}
        read: dict[str, float] = {}
        for text in set(texts):
            number = column.read(text)
            if number is None:
                refused[text] = _bad_cell("NOT_A_NUMBER", column, f"needs a number; got {quote(text)}")
            elif number == UNSEEN and column.kind == "text" and not column.accepts_unseen:
                allowed = choices(text, column.categories) if len(refused) < 100 else listing(column.categories[:12])
                refused[text] = _bad_cell("UNSEEN_CATEGORY", column, f"has no category {quote(text)}; {allowed}")
            read[text] = 0.0 if number is None else number + 0.0
        if refused:
            cells = texts if codes is None else [texts[code] if code >= 0 else None for code in codes.tolist()]
            for row, cell in enumerate(cells):
                if cell in refused:
                    errors.setdefault(row, refused[cell])
        numbers = [read[text] for text in texts]
        return numbers if codes is None else np.array([*numbers, math.nan])[codes]

    def _check_values(self, rows: np.ndarray, errors: RowErrors) -> None:
        if not np.abs(rows).max(initial=0.0) <= _LARGEST:
            missing = np.isnan(rows)
            rows[missing] = np.nan  # one bit pattern, so that equal rows hash alike
            bad = (missing & self._required) | (np.abs(rows) > _LARGEST)
            for row in np.flatnonzero(bad.any(axis=1)).tolist():
                index = int(bad[row].argmax())
                if missing[row, index]:
                    fault = "MISSING_VALUE", "is empty, and the model cannot take a missing value there"
                else:
                    fault = "NOT_A_NUMBER", f"needs a number within ±{_LARGEST:.1e}; got {rows[row, index]}"
                errors.setdefault(row, _bad_cell(fault[0], self.columns[index], fault[1]))
        for index in self._integers:
            for row in np.flatnonzero(np.abs(np.modf(rows[:, index])[0]) > 0).tolist():
                problem = f"needs a whole number; got {rows[row, index]}"
                errors.setdefault(row, _bad_cell("NOT_A_NUMBER", self.columns[index], problem))
        for index, levels in self._closed_levels:
            cells = rows[:, index]
            allowed = listing(map(format_number, levels[:50].tolist()))
            for row in np.flatnonzero(~np.isin(cells, levels) & ~np.isnan(cells)).tolist():
                problem = f"has no category {format_number(float(cells[row]))}; choose from: {allowed}"
                errors.setdefault(row, _bad_cell("UNSEEN_CATEGORY", self.columns[index], problem))


def _count_rows(matrix: np.ndarray | None, singles: list[pb.Column]) -> int:
    counts = set() if matrix is None else {len(matrix)}
    for single in singles:
        numbers, texts, codes = len(single.numbers), len(single.texts), len(single.codes)
        if numbers and (texts or codes):
            raise _malformed(f"column {quote(single.name)} has both numbers and texts")
        counts.add(numbers or codes or texts)
    if len(counts) > 1:
        raise _malformed(f"the columns differ in length ({listing(sorted(counts))})")
    if not any(counts):
        raise no_inputs()
    return counts.pop()


def no_inputs() -> InvalidArgument:
    return InvalidArgument("NO_INPUTS", "inputs: the batch is empty; send at least one", "inputs")


def _malformed(problem: str) -> InvalidArgument:
    return InvalidArgument("MALFORMED_INPUTS", f"inputs.table: {problem}", "inputs.table")


def _bad_cell(reason: str, column: Column, problem: str) -> InvalidArgument:
    return InvalidArgument(reason, f"column {column.name!r} {problem}", "inputs")


def report(errors: RowErrors) -> list[pb.InputError]:
    return [
        pb.InputError(index=at, code=error.number, reason=error.reason, message=error.message)
        for at, error in sorted(errors.items())
    ]


def raise_first(errors: RowErrors, field: str = "inputs") -> None:
    if errors:
        raise at_row(min(errors), errors[min(errors)], field)


def at_row(row: int, error: WhyserveError, field: str = "inputs") -> WhyserveError:
    """A row's error as the error of its whole call."""
    return type(error)(error.reason, f"{field}[{row}]: {error.message}", f"{field}[{row}]")
