"""Cuts a data set into pieces. A piece is an Arrow table of each row's number, id and cohorts, and the inputs."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from whyserve.batch.sheets import BigSheet
from whyserve.core.card import ModelCard
from whyserve.core.columns import find_names, missing_columns
from whyserve.core.errors import InvalidArgument, cannot_read, choices, quote
from whyserve.core.media import list_pictures
from whyserve.core.table_files import unreadable

ROW, PROBLEM, ID, COHORT, INPUT = "row", "problem", "id", "cohort.", "input."
TEXT, FILE = "text", "file"
OWN_COLUMNS = [
    "row",
    "prediction",
    "target",
    "score",
    "output",
    "base_value",
    "fit",
    "gap",
    "words",
    "values",
    "std_errors",
    "frame",
    "reason",
    "message",
]
_TABLES = (".csv", ".tsv", ".parquet", ".gz")
_COHORT_VALUES = 1_000  # in one block


def list_files(data: Path, card: ModelCard) -> list[Path]:
    if not data.exists():
        raise cannot_read(data, FileNotFoundError(0, "there is no such file or folder"))
    if card.image:
        return [Path(file) for file in list_pictures(data)]
    if not data.is_dir():
        return [data]
    found = (file for file in data.rglob("*") if file.suffix.lower() in _TABLES and file.is_file())
    if files := sorted(file for file in found if all(part[0] not in "._" for part in file.relative_to(data).parts)):
        return files
    raise InvalidArgument("NO_INPUTS", f"{data} holds no CSV or Parquet file", "inputs")


def fingerprint(data: Path, files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        try:
            with file.open("rb") as stream:
                digest.update(bytes(file.relative_to(data)) + hashlib.file_digest(stream, "sha256").digest())
        except OSError as error:
            raise cannot_read(file, error) from None
    return digest.hexdigest()


def _place(name: str, names: Sequence[str], option: str) -> int:
    if (at := find_names([name], names)[0]) is None:
        message = f"{option}: the data has no column {quote(name)}; {choices(name, names)}"
        raise InvalidArgument("MISSING_COLUMN", message, option)
    return at


def _as_cohort(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if (
        pc.count_distinct(labels := pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))).as_py()
        > _COHORT_VALUES
    ):
        message = f"--cohort: {quote(name)} has over {_COHORT_VALUES:,} values; make a column of bands for it"
        raise InvalidArgument("LIMIT_EXCEEDED", message, "--cohort")
    return labels


class Cutter:
    def __init__(self, card: ModelCard, id_column: str | None, cohorts: Sequence[str]) -> None:
        self._card, self._id_column, self._cohorts = card, id_column, cohorts
        self._needed = [TEXT] if card.text else card.used_names
        self._id_type: pa.DataType | None = None

    def _chosen(self, given: pa.Table, typed: pa.Table) -> dict[str, pa.ChunkedArray]:
        """Ids and cohorts stay as they were `given`."""
        names = given.column_names
        places = find_names(self._needed, names)
        if absent := [name for name, at in zip(self._needed, places, strict=True) if at is None]:
            raise missing_columns(absent, names)
        chosen = {INPUT + name: typed[at] for name, at in zip(self._needed, places, strict=True)}
        if self._id_column:
            ids = given[_place(self._id_column, names, "--id")]
            self._id_type = self._id_type or getattr(ids.type, "value_type", ids.type)
            chosen[ID] = ids.cast(self._id_type)
        return chosen | {
            COHORT + name: _as_cohort(name, given[_place(name, names, "--cohort")]) for name in self._cohorts
        }

    def _of_file(self, file: Path, rows: int) -> Iterator[dict[str, pa.ChunkedArray]]:
        with file.open("rb") as stream:
            start = stream.read(4)
        if start != b"PAR1":
            wanted = [*self._needed, *filter(None, [self._id_column])]
            sheet = BigSheet(file, wanted, [column.name for column in self._card.columns])
            for block in sheet.blocks():
                problems = [block.problems.get(at) for at in range(len(block.cells))] if block.problems else None
                typed = sheet.with_numbers(block.cells, self._card.columns)
                yield self._chosen(block.cells, typed) | ({PROBLEM: pa.array(problems)} if problems else {})
            return
        with pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as source:
            names = source.schema_arrow.names
            places = find_names([*self._needed, *self._cohorts, *filter(None, [self._id_column])], names)
            used = None if None in places else list({names[at]: None for at in places if at is not None})
            for batch in source.iter_batches(max(rows, 4096), columns=used, use_threads=False):
                yield self._chosen(table := pa.table(batch), table)

    def _of_pictures(self, data: Path, files: Sequence[Path]) -> dict[str, pa.Array]:
        if self._id_column or self._cohorts:
            raise InvalidArgument("INVALID_PARAMETER", "pictures go by their file names; leave out --id and --cohort")
        names = [file.relative_to(data).as_posix() if data.is_dir() else file.name for file in files]
        readable = [name.encode(errors="replace").decode() for name in names]
        return {INPUT + FILE: pa.array([bytes(file.absolute()) for file in files]), ID: pa.array(readable)}

    def _blocks(self, data: Path, files: Sequence[Path], rows: int) -> Iterator[dict[str, pa.Array]]:
        if self._card.image:
            yield self._of_pictures(data, files)
        for file in () if self._card.image else files:
            try:
                yield from self._of_file(file, rows)
            except (pa.ArrowException, OSError) as error:
                raise unreadable(file, f"cannot be read: {str(error)[:200]}") from None

    def pieces(self, data: Path, files: Sequence[Path], rows: int) -> Iterator[pa.Table]:
        """Of at most so many `rows`. The same files always give the same pieces."""
        first = 0
        for columns in self._blocks(data, files, rows):
            block = pa.table(columns)
            block = block.append_column(ROW, pa.array(np.arange(first, first := first + len(block))))
            count = -(-len(block) // rows)
            yield from (block[len(block) * at // count : len(block) * (at + 1) // count] for at in range(count))
        if not first:
            raise InvalidArgument("NO_INPUTS", f"{data} has no rows", "inputs")
