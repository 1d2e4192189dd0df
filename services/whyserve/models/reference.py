"""The examples that a version keeps, to compare inputs with."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import safe_open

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
    def load(content: bytes) -> Reference:
        return Reference(**safetensors.numpy.load(content))


@dataclass(frozen=True)
class StoredImages:
    """An image model's reference rows, which stay on disk. Each read opens the file anew, so no page lingers."""

    file: Path

    def truths(self) -> np.ndarray:
        with safe_open(self.file, "numpy") as stored:
            return stored.get_tensor("truths")

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        with safe_open(self.file, "numpy") as stored:
            rows = stored.get_slice("rows")
            return np.array([rows[at] for at in positions.tolist()])
