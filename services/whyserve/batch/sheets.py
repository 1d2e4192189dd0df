"""A CSV file of any size, a block at a time. Its first lines are read as any other sheet's are."""

import codecs
import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from whyserve.core.columns import Column, find_names
from whyserve.core.errors import InvalidArgument, listing
from whyserve.core.number_text import proven_marks, read_numbers
from whyserve.core.table_files import decode_text, find_form, require_no_workbook, split_lines, unreadable

BLOCK_BYTES = 4 * 2**20
_LONGEST = 16 * 2**20  # of a row
_LOOKED_AT = 2_000  # cells of a column, for its decimal mark
_END = "(end of block)"


@dataclass(frozen=True)
class Block:
    cells: pa.Table
    problems: dict[int, str]
    """Why a row could not be read, by its position."""


def _whole_rows(raw: bytes, delimiter: str) -> int:
    """How many of these bytes are whole rows. A line end within quotes does not count."""
    end = max(raw.rfind(b"\n"), raw.rfind(b"\r")) + 1
    if b'"' not in raw:
        return end
    lines, whole = raw[:end].splitlines(keepends=True), 0
    reader = csv.reader([*(line.decode("latin-1") for line in lines), _END], delimiter=delimiter, skipinitialspace=True)
    for _ in reader:
        whole = reader.line_num if reader.line_num <= len(lines) else whole
    return sum(map(len, lines[:whole]))


def _holds(texts: pa.Array, mark: bytes) -> bool:
    return mark in bytes(texts.buffers()[2] or b"")


class BigSheet:
    def __init__(self, path: Path, expected: Sequence[str], unnamed: Sequence[str]) -> None:
        """`unnamed` are the names of a file without a header."""
        self.path, self._marks = path, dict[str, set[str]]()
        with pa.input_stream(str(path)) as stream:  # it unpacks a .gz by its name
            require_no_workbook(path, raw := stream.read(BLOCK_BYTES))
        cut = raw.rfind(b"\n") + 1 if len(raw) == BLOCK_BYTES else len(raw)
        text = decode_text(path, raw[: cut or len(raw)], "'CSV UTF-8'")
        self.delimiter, start, has_header = find_form(path, text, expected)
        lines = [line for line, _ in zip(split_lines(text, self.delimiter), range(start + 1), strict=False)]
        self._header = [cell.strip() for cell in lines[-1][1]] if has_header else None
        if not has_header and len(lines[-1][1]) != len(unnamed):
            raise unreadable(path, f"has no header row; add one that names {listing(expected)}")
        self.names = self._header or list(unnamed)
        self._width = max(at for at, name in enumerate(self.names) if name) + 1
        skipped = lines[-1][0] if has_header else lines[-2][0] if start else 0
        self._line = skipped
        self._start = sum(map(len, raw.splitlines(keepends=True)[:skipped])) or 3 * raw.startswith(codecs.BOM_UTF8)

    def _raw_blocks(self) -> Iterator[bytes]:
        with pa.input_stream(str(self.path)) as stream:
            stream.read(self._start)
            rest = b""
            while (more := stream.read(BLOCK_BYTES)) or rest:
                raw = rest + (more or b"\n")
                end = _whole_rows(raw, self.delimiter)
                if (rest := raw[end:]) and (not more or len(rest) > _LONGEST):
                    line = self._line + raw.count(b"\n", 0, end)
                    raise unreadable(self.path, f"has a quote that is never closed, after line {line}")
                yield raw[:end]
                self._line += raw.count(b"\n", 0, end)

    def _quickly(self, raw: bytes) -> Block | None:
        """None where Arrow would read it otherwise than `_carefully` does."""
        keys = list(map(str, range(len(self.names))))
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(raw),
                pyarrow.csv.ReadOptions(column_names=keys, block_size=2**20),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        firsts = pc.utf8_lower(pc.utf8_trim_whitespace(cells[0]))
        odd = pc.any(pc.is_in(firsts, pa.array(["", self.names[0].lower(), f"\ufeff{self.names[0].lower()}"]))).as_py()
        if odd or b' "' in raw:
            return None
        if f"{self.delimiter} ".encode() in raw or raw.startswith(b" "):
            cells = pa.table([pc.utf8_ltrim(column, " ") for column in cells.columns], keys)
        return Block(cells.rename_columns(self.names), {})

    def _carefully(self, raw: bytes) -> Block:
        try:
            text = raw.decode()
        except UnicodeDecodeError as error:
            line = self._line + raw.count(b"\n", 0, error.start) + 1
            raise unreadable(self.path, f"is not UTF-8 text (line {line}); save it as 'CSV UTF-8'") from None
        rows, problems, count = list[list[str]](), {}, len(self.names)
        header = [name.lower() for name in self._header or ()]
        for line, row in split_lines(text, self.delimiter):
            first = row[0].removeprefix("\ufeff").strip().lower()
            if header and first == header[0] and [cell.strip().lower() for cell in row[1:]] == header[1:]:
                continue  # files that were joined repeat it
            if len(row) < self._width or "".join(row[count:]).strip():
                problems[len(rows)] = f"line {self._line + line} has {len(row)} cells, for {self._width} columns"
            rows.append(row if len(row) == count else (row + [""] * count)[:count])
        columns = list(zip(*rows, strict=True)) or [()] * count
        return Block(pa.table([pa.array(cells, pa.string()) for cells in columns], self.names), problems)

    def blocks(self) -> Iterator[Block]:
        try:
            yield from (self._quickly(raw) or self._carefully(raw) for raw in self._raw_blocks())
        except csv.Error as error:
            raise unreadable(
                self.path, f"is not valid CSV after line {self._line} ({error}); check its quotes"
            ) from None

    def with_numbers(self, cells: pa.Table, columns: Sequence[Column]) -> pa.Table:
        """The model's numeric columns as numbers, or as texts in which all numbers are plain.

        A decimal mark that one block has shown holds for the following ones.
        """
        numeric = [column.name for column in columns if column.kind not in ("text", "unused")]
        places = {name: at for name, at in zip(numeric, find_names(numeric, self.names), strict=True) if at is not None}
        texts = {name: cells[at].combine_chunks() for name, at in places.items()}
        for name, own in texts.items():
            if not self._marks.get(name) and (_holds(own, b".") or _holds(own, b",")):
                marked = own.filter(pc.match_substring_regex(own, "[.,]"))
                marks = proven_marks(set(marked[:_LOOKED_AT].to_pylist()))
                if name in self._marks and marks == {","} != set().union(*self._marks.values()):
                    raise unreadable(
                        self.path, f"shows only late that {name!r} has decimal commas; save it with points"
                    )
                self._marks[name] = marks
        for name, at in places.items():
            marks = self._marks.get(name) or set().union(*self._marks.values())
            cells = cells.set_column(at, self.names[at], self._numbers(name, texts[name], marks))
        return cells

    def _numbers(self, name: str, texts: pa.Array, marks: set[str]) -> pa.Array:
        if marks == {"."} or (not marks and self.delimiter == ",") or not _holds(texts, b"."):
            try:
                return pc.cast(pc.if_else(pc.equal(texts, ""), None, texts), pa.float64())
            except pa.ArrowInvalid:
                pass
        coded = texts.dictionary_encode()
        distinct = coded.dictionary.to_pylist()
        try:
            read = read_numbers({name: distinct}, self.delimiter, [0] * len(distinct), marks)[name]
        except InvalidArgument as error:
            raise InvalidArgument(
                error.reason, f"{self.path}:{error.message.removeprefix('line 0,')}", "inputs"
            ) from None
        return pa.array(read).take(coded.indices)
