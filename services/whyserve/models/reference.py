"""The examples that a version keeps, to compare inputs with."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

REFERENCE = "reference.safetensors"


def sample_rows(count: int, most: int) -> np.ndarray:
    """All positions, or the `most` that `shap.sample` would pick, so that the two agree by default."""
    return np.arange(count) if count <= most else np.random.RandomState(0).permutation(count)[:most]


@dataclass(frozen=True)
class Reference:
    rows: np.ndarray
    """A table's decoded rows. For images and texts, see `Kept.stored`."""
    background: np.ndarray
    truths: np.ndarray
    """Each row's true label as a position (NaN if unknown) or its true value; empty if none were given."""

    def dump(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in vars(self).items()})

    @staticmethod
    def load(content: bytes) -> "Reference":
        return Reference(**safetensors.numpy.load(content))
