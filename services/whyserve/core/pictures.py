"""Picture files, and how they become a model's input."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from whyserve.core import limits
from whyserve.core.columns import Frozen
from whyserve.core.errors import InvalidArgument

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
Interpolation = Literal["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]
Side = Annotated[int, Field(ge=1, le=limits.IMAGE_SIDE)]
_SLIVER = 16  # a picture that is resized to this many times the crop's area is not resized whole


def _unreadable(problem: str) -> InvalidArgument:
    return InvalidArgument("UNREADABLE_IMAGE", problem, "inputs")


def open_picture(content: bytes) -> Image:
    """A file's picture, upright and in 8-bit RGB."""
    from PIL import Image

    too_large = InvalidArgument(
        "IMAGE_TOO_LARGE", f"the picture has more than {limits.PIXELS:,} pixels; scale it down", "inputs"
    )
    try:
        picture = Image.open(io.BytesIO(content), formats=FORMATS)
        if picture.width * picture.height > limits.PIXELS:
            raise too_large
        if getattr(picture, "is_animated", False) and picture.format != "MPO":  # a camera's second frame is a preview
            raise _unreadable("the file holds several frames or pages; send each as a picture of its own")
        return upright_rgb(picture)
    except InvalidArgument:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise _unreadable(f"the file is empty, cut short, or none of {', '.join(FORMATS)}") from None
    except Exception as error:  # each of Pillow's decoders has errors of its own
        raise _unreadable(f"the picture is damaged or cut short ({error})") from None


def upright_rgb(picture: Image) -> Image:
    """Transparency is dropped, as timm and transformers drop it."""
    from PIL import ExifTags, Image, ImageOps

    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):  # Pillow would clip it at 255
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.mode in ("I", "F"):
        raise _unreadable("the picture has 32-bit values of unknown range; save it with 8 or 16 bits")
    picture.load()
    return (
        picture if picture.mode == "RGB" else picture.convert("RGBA" if picture.mode == "P" else "RGB").convert("RGB")
    )


@dataclass(frozen=True)
class Frame:
    """An upright picture's size, and the box in it that the model saw, in its pixels."""

    width: int
    height: int
    left: float
    top: float
    right: float
    bottom: float

    @property
    def box(self) -> tuple[float, float, float, float]:
        """As Pillow takes it, which refuses one that reaches beyond the picture."""
        return self.left, self.top, min(self.right, self.width), min(self.bottom, self.height)


class Preprocessing(Frozen):
    """From a picture to a model's input. catalog.proto describes the fields."""

    resize: tuple[Side] | tuple[Side, Side]
    interpolation: Interpolation = "bilinear"
    mean: tuple[Annotated[float, Field(allow_inf_nan=False)], ...] = (0.0,)
    std: tuple[Annotated[float, Field(gt=0, allow_inf_nan=False)], ...] = (1.0,)
    crop_rounds_down: bool = False


class ImageInput(Frozen):
    channels: Side
    height: Side
    width: Side
    preprocessing: Preprocessing | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if steps := self.preprocessing:
            if self.channels not in (1, 3) or not {len(steps.mean), len(steps.std)} <= {1, self.channels}:
                raise ValueError("pictures have 1 or 3 channels, and need one mean and std, or one a channel")
            if steps.resize[0] < self.height or steps.resize[-1] < self.width:
                raise ValueError("resize must be at least the size, which is cropped from it")
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    def require_preprocessing(self) -> Preprocessing:
        if self.preprocessing is None:
            raise InvalidArgument(
                "NO_PREPROCESSING",
                "inputs: the model was added without its preprocessing, so it takes only preprocessed float arrays; "
                "to send pictures, add it again with `preprocessing`",
                "inputs",
            )
        return self.preprocessing

    def crop(self, picture: Image) -> tuple[np.ndarray, Frame]:
        """The bytes that the model sees of an upright RGB picture, channels first, and where they lie."""
        from PIL import Image

        steps, (width, height) = self.require_preprocessing(), picture.size
        down, across = steps.resize[0], steps.resize[-1]
        if len(steps.resize) == 1:
            down, across = (int(down * side / min(width, height)) for side in (height, width))
        place = int if steps.crop_rounds_down else round
        left, top = place((across - self.width) / 2), place((down - self.height) / 2)
        box = left, top, left + self.width, top + self.height
        seen = box[0] * width / across, box[1] * height / down, box[2] * width / across, box[3] * height / down
        picture = picture.convert("L") if self.channels == 1 else picture
        interpolation = Image.Resampling[steps.interpolation.upper()]
        if down * across > _SLIVER * self.height * self.width:
            picture = picture.resize((self.width, self.height), interpolation, seen)
        else:
            picture = picture.resize((across, down), interpolation).crop(box)
        return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1), Frame(width, height, *seen)

    def _per_channel(self) -> tuple[np.ndarray, np.ndarray]:
        steps = self.require_preprocessing()
        return np.array(steps.mean, np.float32)[:, None, None], np.array(steps.std, np.float32)[:, None, None]

    def normalize(self, pixels: np.ndarray) -> np.ndarray:
        mean, std = self._per_channel()
        return (pixels.astype(np.float32, order="C") / np.float32(255) - mean) / std

    def colours(self, values: np.ndarray) -> np.ndarray:
        """A model's input to look at: rows by columns by RGB, from 0 to 1."""
        if self.preprocessing:
            mean, std = self._per_channel()
            values = values * std + mean
        if self.preprocessing is None or not -0.01 <= values.min() <= values.max() <= 1.01:
            values = (values - values.min()) / (np.ptp(values) or 1)
        rgb = values if len(values) == 3 else np.repeat(values.mean(axis=0, keepdims=True), 3, axis=0)
        return rgb.transpose(1, 2, 0).clip(0, 1)

    @property
    def whole(self) -> Frame:
        """The frame of an input that came preprocessed."""
        return Frame(self.width, self.height, 0, 0, self.width, self.height)
