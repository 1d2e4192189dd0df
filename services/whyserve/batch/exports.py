"""CSV files that are safe to open in a spreadsheet."""

import codecs
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from whyserve.batch.folder import writing

# Also in their full-width forms, and behind white space.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001


def _as_text(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A spreadsheet takes what follows an apostrophe for text."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type):
        return cells
    return pc.replace_substring_regex(cells.cast(pa.string()), _FORMULA, r"'\1")


def _one_word_a_row(table: pa.Table) -> pa.Table:
    owners, lists = (
        pc.list_parent_indices(table["words"]),
        {"words": "word", "values": "value", "std_errors": "std_error"},
    )
    spread = table.drop_columns(list(lists)).take(owners)
    for name, single in lists.items():
        spread = spread.append_column(single, pc.list_flatten(table[name]))
    return spread


def write_csv(parts: Iterable[Path], file: Path) -> int:
    """Joins Parquet files, without the maps of pictures, and gives their rows."""
    count = 0
    with writing(file) as stream:
        stream.write(codecs.BOM_UTF8)  # or Excel takes it for another encoding
        for number, part in enumerate(parts):
            with pyarrow.parquet.ParquetFile(part) as source:
                table = source.read(use_threads=False)
            count += len(table)
            table = _one_word_a_row(table) if "words" in table.column_names else table
            flat = [field.name for field in table.schema if not pa.types.is_list(field.type)]
            safe = pa.table([_as_text(table[name]) for name in flat], _as_text(pa.array(flat)).to_pylist())
            pyarrow.csv.write_csv(safe, stream, pyarrow.csv.WriteOptions(include_header=not number))
    return count
