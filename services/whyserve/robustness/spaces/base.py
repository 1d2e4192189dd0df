"""One kind of input: how to change one a little, and how its explanations are laid out."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from whyserve.models.model import Model
from whyserve.v1 import common_pb2, robustness_pb2

Random = np.random.Generator
Augmented = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]
"""A changed input, and what takes its explanation back to the original's layout."""

FEWEST_EXAMPLES = 4
INSIDE = 0.95  # of the reach, so that rounding does not carry a neighbour past it


class Space:
    """`reach` is ε for inputs: a share of the distance between two unrelated examples."""

    BATCH: ClassVar = 4
    """Pairs between two looks at an interval."""
    PROBE_BATCH: ClassVar = 8
    SAMPLES: ClassVar = 96
    CANDIDATES: ClassVar = 1
    """Neighbours to try at once."""
    SEARCHED: ClassVar = 0
    """Neighbours among which to look for one with another output."""
    TWINS: ClassVar = 1
    """Similar ones, and as many distinct ones."""
    KEPT_TWINS: ClassVar = 1
    BY_PATTERN: ClassVar = True
    """Whether people read an explanation by its pattern alone, as they do a heat map."""

    examples: np.ndarray
    """Reference examples, or stand-ins for them, decoded."""
    grounded = True
    """Whether they are all real."""
    reach = 0.05

    def __init__(self, model: Model) -> None:
        self.card = model.card

    def nearby(self, row: np.ndarray, random: Random, count: int, reach: float, lean: np.ndarray | None) -> np.ndarray:
        """Up to `count` other inputs within reach. They tend towards the neighbour `lean`, if there is one."""
        raise NotImplementedError

    def radius(self, reach: float) -> float | None:
        """That of uniform noise which goes about as far."""
        return None

    def jittered(self, row: np.ndarray, random: Random, count: int, reach: float, radius: float) -> np.ndarray:
        """With uniform noise, where there can be such."""
        return self.nearby(row, random, count, reach, None)

    def augmented(self, row: np.ndarray, random: Random) -> Augmented | None:
        raise NotImplementedError

    def yardsticks(self) -> list[np.ndarray]:
        """The examples themselves, standardised and in an explanation's shape."""
        raise NotImplementedError

    def shaped(self, values: np.ndarray, row: np.ndarray) -> np.ndarray:
        """An explanation from a record's values."""
        return values

    def aligned(self, values: np.ndarray, like: np.ndarray) -> np.ndarray:
        """Another input's explanation in the shape of `like`."""
        return values

    def parts(self, row: np.ndarray) -> np.ndarray:
        """For each value of an explanation, the feature, superpixel or word that it belongs to."""
        raise NotImplementedError

    def hidden(self, row: np.ndarray, absent: np.ndarray) -> np.ndarray:
        """For each mask over an explanation's values, equally many inputs that lack those parts."""
        raise NotImplementedError

    def inputs(self, rows: np.ndarray) -> common_pb2.Inputs:
        """As a caller would send them."""
        raise NotImplementedError

    def describe(self, row: np.ndarray, values: np.ndarray, side: robustness_pb2.Side) -> None:
        """Adds what a reader needs beside the input and the values."""


def standardised(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    spread = values.std(axis)
    return (values - values.mean(axis)) / np.where(spread > 0, spread, 1)
