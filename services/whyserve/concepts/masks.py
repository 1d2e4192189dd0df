"""A mask's file, as the truth at the pixels that the model sees."""

import io

import numpy as np
from PIL import Image, ImageOps

from whyserve.core.errors import InvalidArgument
from whyserve.core.pictures import Frame, open_picture


def read_mask(content: bytes, frame: Frame, size: tuple[int, int]) -> np.ndarray:
    """A mask is opaque where the concept is, or if it has no transparency, over half as bright as it gets."""
    open_picture(content)  # refuses what is no picture
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    if picture.size != (frame.width, frame.height):
        sizes = f"{picture.width}×{picture.height}, and the picture {frame.width}×{frame.height}"
        raise InvalidArgument("MALFORMED_INPUTS", f"its mask is {sizes}; give one of the same size")
    if picture.mode.startswith("I;16"):
        levels = np.asarray(picture)
    else:
        *colours, alpha = np.moveaxis(np.asarray(picture.convert("RGBA")), 2, 0)
        levels = alpha if alpha.min() < 128 else np.maximum.reduce(colours)
    inside = Image.fromarray(levels > levels.max() / 2).convert("F")
    return np.asarray(inside.resize(size[::-1], Image.Resampling.BOX, frame.box)) >= 127.5
