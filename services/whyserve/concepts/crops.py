"""Small pictures that show a concept."""

import io

import numpy as np
from PIL import Image, ImageDraw

from whyserve.core.overlays import as_png
from whyserve.core.pictures import Frame
from whyserve.core.regions import outlines

_SIDE = 112
_MARGIN = 1.5
_LEAST = 0.45  # of the picture's side


def as_picture(colours: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(255 * colours).astype(np.uint8))


def crop(colours: np.ndarray, heatmap: np.ndarray, relevance: float, taught: bool) -> bytes:
    """A square around the strongest region, with the regions outlined."""
    picture, (height, width) = as_picture(colours), heatmap.shape
    regions = outlines(heatmap, relevance, taught, Frame(width, height, 0, 0, width, height))
    regions = regions or [np.array([[0, 0], [width, 0], [width, height], [0, height]])]
    low, high, most = regions[0].min(axis=0), regions[0].max(axis=0), min(height, width)
    side = float(np.clip(_MARGIN * (high - low).max(), _LEAST * most, most))
    corner = ((low + high - side) / 2).clip(0, np.array([width, height]) - side)
    box = corner[0], corner[1], min(corner[0] + side, width), min(corner[1] + side, height)
    seen = picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC, box)
    for colour, thickness in (("black", 3), ("yellow", 1)):
        for region in regions:
            closed = np.vstack([region, region[:1]])
            ImageDraw.Draw(seen).line(((closed - corner) * _SIDE / side).ravel().tolist(), colour, thickness, "curve")
    seen.save(file := io.BytesIO(), "JPEG", quality=88, subsampling=0)
    return file.getvalue()


def thumbnail(colours: np.ndarray) -> bytes:
    picture = as_picture(colours)
    picture.thumbnail((2 * _SIDE, 2 * _SIDE), Image.Resampling.BICUBIC)
    return as_png(picture)
