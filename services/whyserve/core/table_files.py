"""Reads CSV, JSON and Parquet files as people save them."""

import csv
import io
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from whyserve.core import limits
from whyserve.core.columns import MISSING_WORDS, Column, find_names, fold, fold_name
from whyserve.core.errors import FailedPrecondition, InvalidArgument, cannot_read, listing
from whyserve.core.number_text import looks_numeric, read_numbers
from whyserve.core.tables import pack_columns, pack_table
from whyserve.v1 import common_pb2 as pb

_DELIMITERS = ",;\t|"
_PREAMBLE = 50  # filled lines in which the header is looked for
_END = "(end of file)"
_Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    """A CSV file's cells, still as text. `names` is None if it has no header."""

    names: list[str] | None
    cells: list[Sequence[str]]
    lines: list[int]
    delimiter: str

    def pack(self, names: Sequence[str], columns: Sequence[Column], table: pb.Table) -> None:
        """Writes the model's columns into `table`; `names` are the sheet's own, or stand in for them."""
        found = find_names([column.name for column in columns], names)
        used = [(column, at) for column, at in zip(columns, found, strict=True) if column.kind != "unused"]
        if any(at is None for _, at in used):  # the decoder words the refusal
            return pack_columns(names, [cells[:1] for cells in self.cells], table)
        texts = {column.name: self.cells[at] for column, at in used if at is not None}
        numeric = {column.name: texts[column.name] for column, _ in used if column.kind != "text"}
        typed = texts | read_numbers(numeric, self.delimiter, self.lines)
        return pack_columns(list(typed), list(typed.values()), table)


def pack_file(path: str | Path, columns: Sequence[Column], table: pb.Table, raw: bytes | None = None) -> None:
    """Reads a file of inputs for a model with these columns. With its `raw` content, the path only names it."""
    names = [column.name for column in columns]
    content = read_file(path, names, raw)
    if not isinstance(content, Sheet):
        return pack_table(content, table, lambda: names)
    if content.names is None and len(content.cells) != len(names):
        message = (
            f"{path} has no header row, and {len(content.cells)} columns where the model has {len(names)}; "
            f"add a header that names {listing(names)}"
        )
        raise InvalidArgument("MISSING_COLUMN", message, "inputs")
    return content.pack(content.names or names, columns, table)


def pack_whole_file(path: str | Path, columns: Sequence[Column], more: Sequence[str], table: pb.Table) -> None:
    """With `more` columns than a model's or, if no `columns` are known, with all. Their cells tell their kinds."""
    content = read_file(path, [*(column.name for column in columns), *more])
    if not isinstance(content, Sheet):
        return pack_table(content, table, lambda: [column.name for column in columns])
    if content.names is None:
        raise unreadable(path, f"has no header row; add one that names {listing(more)} and the other columns")
    taken = set(find_names([column.name for column in columns if column.kind != "unused"], content.names))
    wanted = set(find_names(more, content.names) if columns else range(len(content.names))) - taken
    others = [
        Column(name=name, kind="number" if _holds_numbers(cells) else "text")
        for at, (name, cells) in enumerate(zip(content.names, content.cells, strict=True))
        if at in wanted and name
    ]
    return content.pack(content.names, [*(column for column in columns if column.kind != "unused"), *others], table)


def _holds_numbers(cells: Sequence[str]) -> bool:
    return all(looks_numeric(cell) or fold(cell) in MISSING_WORDS for cell in set(cells))


def read_file(path: str | Path, expected: Sequence[str], raw: bytes | None = None) -> Any:
    """A `Sheet`, or what a JSON or Parquet file holds. `expected` names help to find the header."""
    raw = read_bytes(path) if raw is None else raw
    if raw.startswith(b"PAR1"):
        return _read_parquet(path, raw)
    require_no_workbook(path, raw)
    text = decode_text(path, raw, "'CSV UTF-8'")
    try:
        if Path(path).suffix.lower() == ".jsonl":
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        if Path(path).suffix.lower() == ".json" or re.match(r'\s*(\{\s*"|\[\s*[\[{])', text):
            return json.loads(text)
        return _read_sheet(path, text, expected)
    except (json.JSONDecodeError, RecursionError) as error:
        raise unreadable(path, f"is not valid JSON: {error}") from None
    except csv.Error as error:
        raise unreadable(path, f"is not valid CSV: {error}") from None


def require_no_workbook(path: str | Path, start: bytes) -> None:
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise unreadable(path, "is a workbook or an archive; save the sheet as 'CSV UTF-8'")


def decode_text(path: str | Path, raw: bytes, form: str = "UTF-8") -> str:
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise unreadable(path, f"is not UTF-8 text (line {line}); save it as {form}") from None


def read_bytes(path: str | Path) -> bytes:
    if str(path) == "-":
        return sys.stdin.buffer.read()
    try:
        limits.require_at_most(Path(path).stat().st_size, limits.FILE_BYTES, "bytes", "split the file", str(path))
        return Path(path).read_bytes()
    except OSError as error:
        raise cannot_read(path, error) from None


def _read_parquet(path: str | Path, raw: bytes) -> Any:
    try:
        import pyarrow as pa
        import pyarrow.parquet
    except ImportError:
        raise FailedPrecondition("MISSING_PACKAGE", "reading Parquet needs `pip install pyarrow`") from None
    try:
        table = pyarrow.parquet.read_table(pa.BufferReader(raw))
    except (pa.ArrowException, OSError) as error:
        raise unreadable(path, f"is not a whole Parquet file: {error}") from None
    # Decoded first, because pyarrow gives a missing category some other category's value.
    plain = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns]
    return {name: column.to_numpy() for name, column in zip(table.column_names, plain, strict=True)}


def split_lines(text: str, delimiter: str) -> Iterator[_Line]:
    """The rows that hold something, each with the line it ends on."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if "".join(row).strip():
            yield reader.line_num, row


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_form(path: str | Path, text: str, expected: Sequence[str]) -> tuple[str, int, bool]:
    """The delimiter, how many filled rows stand above the table, and whether it has a header."""
    wanted = {fold_name(name) for name in expected}
    heads = {mark: list(islice(split_lines(text[: 2**22], mark), _PREAMBLE)) for mark in _DELIMITERS}
    if not heads[","]:
        raise unreadable(path, "is empty")

    def named(row: list[str]) -> int:
        return len(wanted.intersection(map(fold_name, row))) if wanted else 0

    def usual_width(mark: str) -> tuple[int, int]:
        """How many rows have the most common width above one, and that width."""
        widths = Counter(len(row) for _, row in heads[mark] if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 1))

    # A comma loses a tie, since it may be the decimal mark of a file split by something else.
    delimiter = max(
        _DELIMITERS,
        key=lambda mark: (
            max((named(row) for _, row in heads[mark]), default=0),
            usual_width(mark)[0],
            (mark != ",") == bool(usual_width(mark)[0]),
        ),
    )
    head = [row for _, row in heads[delimiter]]
    start = max(range(len(head)), key=lambda at: named(head[at]))
    has_header = named(head[start]) > 0
    if not has_header:
        fullest = max(map(_filled, head))
        start = next(at for at, row in enumerate(head) if _filled(row) > fullest / 2)
        has_header = _is_header(*head[start : start + 2])
    return delimiter, start, has_header


def _read_sheet(path: str | Path, text: str, expected: Sequence[str]) -> Sheet:
    delimiter, start, has_header = find_form(path, text, expected)
    # A quote that is never closed would swallow the rows after it, and this last one with them.
    *lines, end = islice(split_lines(f"{text}\n{_END}", delimiter), start, None)
    if end[1] != [_END]:
        raise unreadable(path, f"has a quote that is never closed, after line {lines[-1][0] if lines else 0}")
    if not has_header:
        lines = _without_numbering(path, lines)
    header = lines.pop(0)[1] if has_header else None
    return _tabulate(path, header, lines, delimiter)


def _is_header(row: list[str], below: Sequence[str] = ()) -> bool:
    """A row without numbers, or with a word above a number."""
    words = [fold(cell) not in MISSING_WORDS and not looks_numeric(cell) for cell in row]
    above_number = any(word and looks_numeric(cell) for word, cell in zip(words, below, strict=False))
    return above_number or not any(map(looks_numeric, row))


def _without_numbering(path: str | Path, lines: list[_Line]) -> list[_Line]:
    """Drops the header 0, 1, 2, … that pandas writes for an array, and its column of row numbers."""
    first = [cell.strip() for cell in lines[0][1]]
    indexed = int(first[0] == "")
    if first[indexed:] != [str(at) for at in range(len(first) - indexed)]:
        return lines
    if len(first) - indexed < 3:
        raise unreadable(path, f"starts with {','.join(first)!r}, which may be a header or a row; name the columns")
    return [(number, row[indexed:]) for number, row in lines[1:]]


def _tabulate(path: str | Path, header: list[str] | None, lines: list[_Line], delimiter: str) -> Sheet:
    if header is not None:  # files that were joined repeat it
        first = fold(header[0])
        lines = [
            (number, row)
            for number, row in lines
            if fold(row[0].removeprefix("\ufeff")) != first or list(map(fold, row[1:])) != list(map(fold, header[1:]))
        ]
    if not lines:
        raise unreadable(path, "has a header and no rows")
    model_row = header or lines[0][1]
    width = max(at for at, cell in enumerate(model_row) if cell.strip()) + 1 if header else len(model_row)
    for number, row in lines:
        if len(row) < width or any(cell.strip() for cell in row[len(model_row) :]):
            fix = "fill or remove the line" if len(row) < width else f"put quotes round a cell that holds {delimiter!r}"
            raise unreadable(path, f"has {len(row)} cells on line {number}, and {width} columns; {fix}")
    cells: list[Sequence[str]] = list(zip(*(row[:width] for _, row in lines), strict=True))
    names = None if header is None else [name.strip() for name in header[:width]]
    return Sheet(names, cells, [number for number, _ in lines], delimiter)


def unreadable(path: str | Path, problem: str) -> InvalidArgument:
    return InvalidArgument("UNREADABLE_FILE", f"{path} {problem}", "inputs")
