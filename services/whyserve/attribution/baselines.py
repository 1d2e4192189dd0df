"""What stands for an absent part of an image."""

import numpy as np
from scipy import ndimage

from whyserve.attribution.question import Question
from whyserve.core.params import GIVEN
from whyserve.core.pictures import ImageInput

_BLUR = 1 / 20  # of the longer side


def image_baselines(image: ImageInput, question: Question, at: np.ndarray, baseline: float | str | None) -> np.ndarray:
    """One for each of the rows `at`, as the model takes it."""
    shape = len(at), *image.shape
    if baseline == GIVEN:
        return question.baselines[at].reshape(shape)
    if baseline == "blur":
        images = question.rows[at].reshape(shape)
        return ndimage.gaussian_filter(images, _BLUR * max(image.height, image.width), axes=(2, 3))
    if baseline == "mean":
        colour = question.rows[at].reshape(shape).mean(axis=(2, 3), keepdims=True)
    elif baseline in ("black", "white"):
        colour = image.normalize(np.full((1, 1, 1), 255 if baseline == "white" else 0))
    else:
        colour = np.float32(0 if baseline == "zero" else baseline)
    return np.broadcast_to(colour, shape)
