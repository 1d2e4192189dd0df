"""A batch as JSON holds it. Nothing in it is ever taken for a path or a URL."""

import base64
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.decoding import no_inputs
from whyserve.core.errors import malformed, quote
from whyserve.core.media import pack_images
from whyserve.core.tables import pack_table, unpack_table
from whyserve.core.tensors import unpack
from whyserve.v1 import common_pb2 as pb

_WRAPPERS = ("b64", "text", "image", "image_bytes", "data", "body", "content")
"""The keys under which other servers' clients put a picture or a text."""


def from_base64(text: Any, field: str) -> bytes:
    """With line breaks, in the alphabet for URLs, or as a data URL."""
    try:
        return base64.b64decode("".join(text.rpartition(",")[2].split()).rstrip("=") + "==", b"-_")
    except ValueError, AttributeError:
        raise malformed(f"expected base64; got {quote(text)}", field) from None


def _unwrapped(item: Any) -> Any:
    while isinstance(item, dict) and (keys := [key for key in _WRAPPERS if key in item] or [*item] * (len(item) == 1)):
        item = item[keys[0]]
    return item


def _items(given: Any) -> Any:
    given = _unwrapped(given)
    if isinstance(given, np.ndarray):
        return given.ravel().tolist() if given.dtype == object else given
    return [_unwrapped(item) for item in given] if isinstance(given, list) else [given]


def _pack_pictures(items: Any, card: ModelCard | None, into: pb.Images, field: str) -> None:
    if all(isinstance(item, str | bytes) for item in items):
        into.files.extend(item if isinstance(item, bytes) else from_base64(item, field) for item in items)
    elif (array := np.asarray(items)).dtype.kind not in "fiu" or array.ndim not in (3, 4):
        raise malformed("an image is a file in base64, or numbers by channel, row and column", field)
    elif array.dtype.kind == "f" or not (card and card.image) or array.shape[-3:] == card.image.shape:
        pack_images(array.astype(np.float32), into, field)
    elif array.min() >= 0 and array.max() <= 255:
        pack_images(array.astype(np.uint8), into, field)
    else:
        raise malformed("a picture's whole numbers run from 0 to 255", field)


def _pack_rows(given: Any, names: list[str], into: pb.Table, field: str) -> None:
    if isinstance(given, list) and given and isinstance(given[0], dict):
        keys = {key for row in given if isinstance(row, dict) for key in row}
        limits.require_at_most(len(given) * len(keys), 4 * limits.CELLS, "cells", "split the batch", field)
        if all(isinstance(row, dict) and row.keys() == keys and _holds_lists(row) for row in given):
            if any(len(set(map(len, row.values()))) > 1 for row in given):
                raise malformed("the columns differ in length", field)
            given = {key: [cell for row in given for cell in row[key]] for key in given[0]}
    elif isinstance(given, list | np.ndarray) and len(names) == 1:
        given = [row if isinstance(row, list | np.ndarray) else [row] for row in given]
    if _too_deep(given, 2):
        raise malformed("a cell is a number, a text, true, false or null", field)
    into.SetInParent()
    pack_table(given, into, lambda: names)


def _holds_lists(row: dict[str, Any]) -> bool:
    return bool(row) and all(isinstance(cells, list) for cells in row.values())


def _too_deep(given: Any, levels: int) -> bool:
    if not isinstance(given, list | dict):
        return False
    parts = given.values() if isinstance(given, dict) else given
    return not levels or (
        not {list, dict}.isdisjoint(map(type, parts)) and any(_too_deep(p, levels - 1) for p in parts)
    )


def pack_inputs(given: Any, card: ModelCard | None, into: pb.Inputs, field: str = "inputs") -> None:
    """`given` is parsed JSON, or arrays. Without a card, its form tells what it is."""
    if isinstance(given, list | dict | np.ndarray) and not len(given):
        raise no_inputs()
    first = given[0] if isinstance(given, list) else given
    modality = card.modality if card else "text" if isinstance(first, str) else "table"
    if not card and (_too_deep(given, 3) or (isinstance(first, dict) and "b64" in first)):
        modality = "image"
    try:
        if modality == "table":
            _pack_rows(given, [column.name for column in card.columns] if card else [], into.table, field)
        elif modality == "image":
            _pack_pictures(_items(given), card, into.images, field)
        elif odd := [item for item in _items(given) if not isinstance(item, str | bytes)]:
            raise malformed(f"expected texts; got {quote(odd[0])}", field)
        else:
            into.texts.texts.extend(_items(given))
    except (OverflowError, ValueError) as error:  # past float64, of uneven lengths, or no Unicode
        raise malformed(str(error)[:200], field) from None


def unpack_inputs(inputs: pb.Inputs) -> Any:
    """In a form that `pack_inputs` reads."""
    table, images = inputs.table, inputs.images
    if images.HasField("preprocessed"):
        return unpack(images.preprocessed)
    if not inputs.HasField("table"):
        return [{"b64": base64.b64encode(file).decode()} for file in images.files] or list(inputs.texts.texts)
    return unpack_table(table) or (unpack(table.matrix) if table.HasField("matrix") else [])
