"""Small pictures that show a concept."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from whyserve.core.pictures import Frame
from whyserve.core.regions import outlines

_SIDE = 112
_MARGIN = 1.5
_LEAST = 0.3  # of the picture's side
_DIM = 0.5


def as_picture(colours: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(255 * colours).astype(np.uint8))


def crop(colours: np.ndarray, heatmap: np.ndarray, relevance: float, taught: bool) -> bytes:
    """A square around the strongest region, darkened outside the regions."""
    picture, (height, width) = as_picture(colours), heatmap.shape
    regions = outlines(heatmap, relevance, taught, Frame(width, height, 0, 0, width, height))
    regions = regions or [np.array([[0, 0], [width, 0], [width, height], [0, height]])]
    low, high, most = regions[0].min(axis=0), regions[0].max(axis=0), min(height, width)
    side = float(np.clip(_MARGIN * (high - low).max(), _LEAST * most, most))
    corner = ((low + high - side) / 2).clip(0, np.array([width, height]) - side)
    box = corner[0], corner[1], min(corner[0] + side, width), min(corner[1] + side, height)
    seen, lit = picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC, box), Image.new("L", (_SIDE, _SIDE))
    for region in regions:
        ImageDraw.Draw(lit).polygon(((region - corner) * _SIDE / side).ravel().tolist(), 255, 255)
    soft = lit.filter(ImageFilter.BoxBlur(4)).point(lambda level: min(3 * level, 255))
    file = io.BytesIO()
    Image.composite(seen, seen.point(lambda level: int(level * _DIM)), soft).save(file, "JPEG", quality=88)
    return file.getvalue()
