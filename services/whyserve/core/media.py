"""Packs the pictures and texts that Python programs and files hold for the wire."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.columns import find_names
from whyserve.core.errors import InvalidArgument, listing, malformed, quote
from whyserve.core.pictures import SUFFIXES, upright_rgb
from whyserve.core.table_files import Sheet, decode_text, read_bytes, read_file
from whyserve.core.tables import is_frame
from whyserve.core.tensors import pack
from whyserve.v1 import common_pb2 as pb

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet")
TEXT_SUFFIXES = (".txt", *_TABLES)
_TEXT_COLUMN = "text"


def as_array(inputs: Any) -> Any:
    """A torch tensor as a numpy array, and anything else as it is."""
    if not hasattr(inputs, "is_floating_point"):
        return inputs
    return (inputs.float() if inputs.is_floating_point() else inputs).numpy(force=True)


def is_float_array(inputs: Any) -> bool:
    return isinstance(inputs, np.ndarray) and inputs.dtype.kind == "f"


def picture_files(folder: Path) -> list[Path]:
    """In its subfolders too, but none that is hidden, as the `._` twins from a Mac are."""
    found = (file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES and file.is_file())
    return sorted(file for file in found if not any(part.startswith(".") for part in file.relative_to(folder).parts))


def list_pictures(inputs: Any, field: str = "inputs") -> np.ndarray | list[Any]:
    """One preprocessed float array, or else the pictures one by one, with each folder's files in its place."""
    inputs = as_array(inputs)
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind in "fiu":
        alone = inputs.ndim == 2 or (inputs.ndim == 3 and (is_float_array(inputs) or inputs.shape[-1] in (1, 3, 4)))
        inputs = inputs[None] if alone else inputs
        return inputs if is_float_array(inputs) else list(inputs)
    single = isinstance(inputs, str | bytes | bytearray | os.PathLike) or not hasattr(inputs, "__iter__")
    items = [inputs] if single or hasattr(inputs, "read") else list(map(as_array, inputs))
    if items and all(map(is_float_array, items)):
        if len({item.shape for item in items}) > 1:
            raise malformed("the preprocessed arrays differ in shape", field)
        return np.stack(items)
    pictures: list[Any] = []
    for item in items:
        folder = isinstance(item, str | os.PathLike) and Path(item).is_dir()
        if folder and not (files := picture_files(Path(item))):
            raise InvalidArgument("NO_INPUTS", f"{field}: {item} holds no pictures ({', '.join(SUFFIXES)})", field)
        pictures += files if folder else [item]
    return pictures


def picture_bytes(picture: Any, field: str = "inputs") -> bytes:
    """The file, of a path, an open file, a Pillow image, or an array of bytes with its channels last."""
    if isinstance(picture, bytes | bytearray):
        return bytes(picture)
    if isinstance(picture, str | os.PathLike):
        return read_bytes(os.fspath(picture))
    if hasattr(picture, "read"):
        return picture.read()
    from PIL import Image

    if isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.shape[2:] in ((), (1,), (3,), (4,)):
        picture = Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    if not isinstance(picture, Image.Image):
        came = f"{picture.dtype} of shape {picture.shape}" if isinstance(picture, np.ndarray) else quote(picture)
        forms = "a path, a file's bytes, a Pillow image, uint8 with the channels last, or preprocessed floats"
        raise malformed(f"an image is {forms}; got {came}", field)
    file = io.BytesIO()
    upright_rgb(picture).save(file, "PNG", compress_level=1)
    return file.getvalue()


def pack_images(inputs: Any, images: pb.Images, field: str = "inputs", advice: str = "split the batch") -> None:
    images.SetInParent()
    pictures, size = list_pictures(inputs, field), 0
    if isinstance(pictures, np.ndarray):
        return pack(pictures.astype(np.float32, copy=False), images.preprocessed)
    for picture in pictures:
        images.files.append(content := picture_bytes(picture, field))
        size += len(content)
        limits.require_at_most(size, limits.MESSAGE_BYTES, "bytes of pictures", advice, field)
    return None


def _columns(table: Any, field: str) -> dict[str, Sequence[Any]]:
    if isinstance(table, Sheet):
        return dict(zip(table.names or map(str, range(len(table.cells))), table.cells, strict=True))
    if is_frame(table):
        return {str(name): cells.tolist() for name, cells in table.items()}
    if isinstance(table, dict):
        return {str(name): [cells] if isinstance(cells, str) else list(cells) for name, cells in table.items()}
    if isinstance(table, str | bytes) or not hasattr(table, "__iter__"):
        raise malformed(f"expected texts; got {quote(table)}", field)
    rows = list(table)
    if rows and all(isinstance(row, dict) for row in rows):
        return {str(name): [row.get(name) for row in rows] for name in rows[0]}
    return {_TEXT_COLUMN: rows}


def read_texts(inputs: Any, label_column: str | None = None, field: str = "inputs") -> tuple[list[str], Any]:
    """The texts, and the cells of the label column if one is named.

    A string is a text. A path is a file: a table with a column `text`, or else one text a line.
    """
    if isinstance(inputs, os.PathLike) and Path(inputs).suffix.lower() in _TABLES:
        inputs = read_file(os.fspath(inputs), [_TEXT_COLUMN])
    elif isinstance(inputs, os.PathLike):
        lines = io.StringIO(decode_text(os.fspath(inputs), read_bytes(os.fspath(inputs))), newline=None)
        inputs = [line.removesuffix("\n") for line in lines if line.strip()]
    columns = _columns([inputs] if isinstance(inputs, str) else inputs, field)
    names, labels = list(columns), None
    if label_column is not None:
        if (at := find_names([label_column], names)[0]) is None:
            message = f"label_column: the data has no column {quote(label_column)}; it has {listing(names)}"
            raise InvalidArgument("MISSING_COLUMN", message, "label_column")
        labels = columns[names.pop(at)]
    # Without a known name, a sheet's first line might be a text and no header.
    only = len(names) == 1 and (labels is not None or not isinstance(inputs, Sheet))
    if (at := 0 if only else find_names([_TEXT_COLUMN], names)[0]) is None:
        message = f"{field}: name the column that holds the texts {_TEXT_COLUMN!r}; got {listing(names)}"
        raise InvalidArgument("MISSING_COLUMN", message, field)
    texts = ["" if cell is None or cell != cell else cell for cell in columns[names[at]]]
    if odd := [cell for cell in texts if not isinstance(cell, str)]:
        raise malformed(f"expected texts; got {quote(odd[0])}", field)
    return texts, labels
