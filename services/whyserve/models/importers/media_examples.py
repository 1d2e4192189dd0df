"""The pictures or texts that a user gives with a model."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.errors import InvalidArgument, WhyserveError
from whyserve.core.media import as_array, is_float_array, list_pictures, picture_bytes, read_texts
from whyserve.core.pictures import SUFFIXES, ImageInput, open_picture
from whyserve.models.reference import sample_rows
from whyserve.models.words import Splitter


def holds_images(data: Any) -> bool:
    first = as_array(data[0] if isinstance(data, list | tuple) and data else data)
    if isinstance(first, str | os.PathLike):
        return Path(first).suffix.lower() in SUFFIXES or os.path.isdir(first)  # noqa: PTH112 (a text may be too long)
    return (
        isinstance(first, bytes)
        or hasattr(first, "getexif")
        or getattr(first, "ndim", 0) >= (4 if first is data else 3)
    )


def holds_texts(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], str) and not holds_images(data)


@dataclass(frozen=True)
class Kept:
    """The examples that a version keeps."""

    positions: np.ndarray
    stored: np.ndarray
    """Pictures as the bytes that the model sees, preprocessed arrays as they came, or texts as JSON."""
    rows: Any
    """Gives some of them, by a slice, decoded."""


def _naming(example: Any, at: int, error: WhyserveError) -> WhyserveError:
    name = example if isinstance(example, os.PathLike) else f"data[{at}]"
    return type(error)(error.reason, f"{name}: {error.message}", "data")


class Pictures:
    def __init__(self, data: Any) -> None:
        self.items = [] if data is None else list_pictures(data, "data")
        self.preprocessed = is_float_array(self.items)
        if isinstance(self.items, np.ndarray) and (self.items.ndim != 4 or not np.isfinite(self.items).all()):
            message = "data: preprocessed images are finite floats, as images by channels by height by width"
            raise InvalidArgument("MALFORMED_INPUTS", message, "data")
        folders = [item.parent.name for item in self.items if isinstance(item, Path)]
        by_class = isinstance(data, str | os.PathLike) and len(set(folders)) > 1
        self.truths = np.array(folders, object) if by_class else None

    def __len__(self) -> int:
        return len(self.items)

    def _open(self, at: int) -> Any:
        try:
            return open_picture(picture_bytes(self.items[at], "data"))
        except InvalidArgument as error:
            raise _naming(self.items[at], at, error) from None

    def size(self) -> tuple[int, int] | None:
        """The height and width, if a sample of the pictures agree on them."""
        sizes = {self._open(at).size[::-1] for at in sample_rows(len(self), 50).tolist()}
        return sizes.pop() if len(sizes) == 1 else None

    def keep(self, image: ImageInput) -> Kept:
        size = int(np.prod(image.shape)) * (4 if self.preprocessed else 1)
        positions = np.sort(sample_rows(len(self), min(limits.REFERENCE_IMAGES, limits.REFERENCE_IMAGE_BYTES // size)))
        if isinstance(self.items, np.ndarray):
            arrays = self.items[positions].astype(np.float32)
            return Kept(positions, arrays, lambda some: arrays[some].reshape(-1, size // 4))
        pixels = np.empty((len(positions), *image.shape), np.uint8)
        for place, at in enumerate(positions.tolist()):
            pixels[place] = image.crop(self._open(at))[0]
        return Kept(positions, pixels, lambda some: image.normalize(pixels[some]).reshape(-1, size))


class Texts:
    def __init__(self, data: Any, label_column: str | None) -> None:
        data = Path(data) if isinstance(data, str) else [] if data is None else data
        self.items, truths = read_texts(data, label_column, "data")
        self.truths = None if truths is None else np.array([_as_label(cell) for cell in truths], object)

    def __len__(self) -> int:
        return len(self.items)

    def keep(self, splitter: Splitter, width: int) -> Kept:
        """Texts that the model cannot take are left out, as they would be refused in a request."""
        positions, rows, refusal = [], [], None
        for at in np.sort(sample_rows(len(self), limits.REFERENCE_TEXTS)).tolist():
            try:
                splitter.split(self.items[at], row := np.empty(width, np.float32))
            except InvalidArgument as error:
                refusal = refusal or _naming(None, at, error)
                continue
            positions.append(at)
            rows.append(row)
        if refusal and not rows:
            raise refusal
        stored = np.frombuffer(json.dumps([self.items[at] for at in positions]).encode(), np.uint8)
        return Kept(np.array(positions, int), stored, np.array(rows, np.float32).reshape(-1, width).__getitem__)


def _as_label(cell: Any) -> Any:
    """A file's "1" is the class 1."""
    if not isinstance(cell, str):
        return cell
    return int(cell) if cell.strip().isdecimal() else cell.strip() or None
