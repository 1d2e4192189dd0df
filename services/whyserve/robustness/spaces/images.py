"""Images, as the model takes them."""

import io

import numpy as np
from PIL import Image

from whyserve.attribution.parts.players import superpixels
from whyserve.core import overlays
from whyserve.core.tensors import pack
from whyserve.models.model import Model
from whyserve.models.reference import REFERENCE, StoredImages, sample_rows
from whyserve.robustness.spaces.base import FEWEST_EXAMPLES, INSIDE, Augmented, Random, Space, standardised
from whyserve.v1 import common_pb2, robustness_pb2

_EXAMPLES = 16
_STAND_INS = 8
_SEGMENTS = 50
_THUMBNAIL = 224


class Images(Space):
    """The distance of two images is their root mean square difference, over `unit`."""

    reach = 0.02

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        assert self.card.image is not None
        self._image = image = self.card.image
        kept = StoredImages(model.version.path(REFERENCE))
        stored = kept[sample_rows(self.card.reference_rows, _EXAMPLES)].reshape(-1, *image.shape)
        examples = image.normalize(stored) if stored.dtype == np.uint8 and len(stored) else stored
        self.grounded = len(examples) >= FEWEST_EXAMPLES
        if not self.grounded:
            random = np.random.default_rng(0)
            blotches = np.array([sum(self._noise(random, side) for side in (3, 9, 27)) for _ in range(_STAND_INS)])
            blotches = standardised(blotches)
            pictures = image.normalize((115 + 64 * blotches).clip(0, 255)) if image.preprocessing else blotches
            examples = np.concatenate([examples, pictures])
        self.examples = examples.reshape(len(examples), -1).astype(np.float32)
        self.unit = float(np.sqrt(2 * self.examples.var(axis=0, ddof=1).mean())) or 1.0

    def _noise(self, random: Random, side: int) -> np.ndarray:
        """Smooth, with `side` blotches across."""
        channels, height, width = self._image.shape
        coarse = random.uniform(-1, 1, (channels, side, side)).astype(np.float32)
        return np.array([Image.fromarray(plane).resize((width, height), Image.Resampling.BICUBIC) for plane in coarse])

    def nearby(self, row: np.ndarray, random: Random, count: int, reach: float, lean: np.ndarray | None) -> np.ndarray:
        """A search tries noise of every grain, since a network feels some more than others."""
        if lean is None:
            return self.jittered(row, random, count, reach, INSIDE * self.radius(reach))
        sides = np.geomspace(2, max(self._image.shape[1:]), 8).astype(int)
        steps = np.array([self._noise(random, side).ravel() for side in random.choice(sides, count)])
        steps = steps / steps.std(axis=1, keepdims=True) + (lean - row) * np.float32(2 / (reach * self.unit))
        return row + steps * (INSIDE * reach * self.unit / np.sqrt((steps**2).mean(axis=1, keepdims=True)))

    def radius(self, reach: float) -> float:
        return 3**0.5 * reach * self.unit

    def jittered(self, row: np.ndarray, random: Random, count: int, reach: float, radius: float) -> np.ndarray:
        rows = random.random((count, len(row)), np.float32)
        rows -= 0.5
        rows *= 2 * radius
        rows += row
        return rows

    def augmented(self, row: np.ndarray, random: Random) -> Augmented:
        """Mirrored, moved by a few pixels, or with other contrast."""
        pixels = row.reshape(self._image.shape)
        match random.integers(3):
            case 0:
                return pixels[..., ::-1].ravel(), lambda values: values[..., ::-1]
            case 1:
                move = random.choice([-1, 1], 2) * -(-np.array(pixels.shape[1:]) // 32)
                return np.roll(pixels, move, (1, 2)).ravel(), lambda values: np.roll(values, -move, (0, 1))
        return row.mean() + (row - row.mean()) * np.float32(random.choice([0.9, 1.1])), np.asarray

    def yardsticks(self) -> list[np.ndarray]:
        return [standardised(row.reshape(self._image.shape).sum(axis=0, dtype=float)) for row in self.examples]

    def shaped(self, values: np.ndarray, row: np.ndarray) -> np.ndarray:
        return values.reshape(self._image.shape[1:])

    def parts(self, row: np.ndarray) -> np.ndarray:
        return superpixels(self._image, row.reshape(self._image.shape), _SEGMENTS)

    def hidden(self, row: np.ndarray, absent: np.ndarray) -> np.ndarray:
        pixels = row.reshape(self._image.shape)
        return np.where(absent[:, None], pixels.mean(axis=(1, 2), keepdims=True), pixels).reshape(-1, len(row))

    def inputs(self, rows: np.ndarray) -> common_pb2.Inputs:
        inputs = common_pb2.Inputs()
        pack(rows.reshape(-1, *self._image.shape), inputs.images.preprocessed)
        return inputs

    def describe(self, row: np.ndarray, values: np.ndarray, side: robustness_pb2.Side) -> None:
        picture, file = overlays.picture_of(self.card, self.inputs(row).images, 0), io.BytesIO()
        overlays.overlay(picture, values, self._image.whole, _THUMBNAIL).save(file, "JPEG", quality=85)
        side.overlay = file.getvalue()
