"""A map of a model's input, laid back onto the caller's picture."""

import io

import numpy as np
from PIL import Image

from whyserve.core.card import ModelCard
from whyserve.core.pictures import Frame, open_picture
from whyserve.core.tensors import unpack
from whyserve.v1 import common_pb2 as pb

_FOR, _AGAINST = np.array([255, 60, 20], np.float32), np.array([30, 110, 255], np.float32)
_UNSEEN = 0.3  # brightness of what the crop left out
_DIM = 0.45  # brightness where the map is zero
_TINT = 0.5


def _shares(count: int, start: float, stop: float, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """For each edge between the picture's pixels, the map's cell that it falls in, and how far into that cell."""
    place = ((np.arange(pixels + 1) - start) * count / (stop - start)).clip(0, count)
    cell = np.minimum(place.astype(int), count - 1)
    return cell, place - cell


def on_picture(values: np.ndarray, frame: Frame) -> np.ndarray:
    """One value for each pixel of the upright picture. Every region keeps its sum, and outside the crop it is 0."""
    for start, stop, pixels in ((frame.left, frame.right, frame.width), (frame.top, frame.bottom, frame.height)):
        values = np.asarray(values.T, float)
        cell, part = _shares(len(values), start, stop, pixels)
        before = values.cumsum(axis=0) - values
        result = np.empty((pixels, values.shape[1]), np.float32)
        for at in range(0, pixels, 256):
            edges = slice(at, at + 257)
            result[at : at + 256] = np.diff(before[cell[edges]] + part[edges, None] * values[cell[edges]], axis=0)
        values = result
    return values


def scale_of(values: np.ndarray) -> float:
    """The value at which colours are strongest. A few outliers must not make all else pale."""
    sizes = np.abs(values)
    return float(np.quantile(sizes[sizes > 0], 0.99)) if sizes.any() else 0.0


def overlay(picture: Image.Image, values: np.ndarray, frame: Frame, longest: int | None = None) -> Image.Image:
    """The picture, lit up in red where the map supports the target and in blue where it opposes it."""
    shrink = min(1.0, (longest or max(picture.size)) / max(picture.size))
    size = max(1, round(picture.width * shrink)), max(1, round(picture.height * shrink))
    picture = picture.resize(size, Image.Resampling.BILINEAR)
    left, top, right, bottom = (round(edge * shrink) for edge in (frame.left, frame.top, frame.right, frame.bottom))
    box = left, top, max(right, left + 1), max(bottom, top + 1)
    strength = (values / (scale_of(values) or 1)).clip(-1, 1).astype(np.float32)
    light = np.abs(strength)

    def stretched(small: np.ndarray) -> Image.Image:
        return Image.fromarray(small.astype(np.uint8)).resize((box[2] - left, box[3] - top), Image.Resampling.BILINEAR)

    def dimmed(part: Image.Image, brightness: float) -> Image.Image:
        return part.convert("L").point(lambda level: int(level * brightness)).convert("RGB")

    seen = picture.crop(box)
    lit = Image.blend(seen, stretched(np.where(strength[..., None] < 0, _AGAINST, _FOR)), _TINT)
    result = dimmed(picture, _UNSEEN)
    result.paste(Image.composite(lit, dimmed(seen, _DIM), stretched(255 * light)), box[:2])
    return result


def picture_of(card: ModelCard, images: pb.Images, at: int) -> Image.Image:
    """One of a request's images, as a person would see it."""
    if images.files:
        return open_picture(images.files[at])
    assert card.image is not None
    return Image.fromarray(np.rint(255 * card.image.colours(unpack(images.preprocessed)[at])).astype(np.uint8))


def as_png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1)
    return file.getvalue()
