"""A weighted linear fit of the output to which parts are present, from pairs of opposite samples.

A pair cancels every interaction of an even number of parts. Samples are drawn again from the seed
whenever they are needed, so all that grows with their count is one output each.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from whyserve.attribution.parts.players import Players
from whyserve.core.work import Work

_BLOCK = 256  # pairs


@dataclass(frozen=True)
class Design:
    count: int
    seed: int
    sizes: Callable[[np.ndarray], np.ndarray]
    """How many parts are present, for each of some quantiles."""

    def pairs(self, start: int, stop: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of pairs by 2 by parts, each with its place among all pairs."""
        for number in range(start // _BLOCK, -(-stop // _BLOCK)):
            random = np.random.default_rng([self.seed, number])
            sizes = self.sizes(random.random(_BLOCK))
            present = random.permuted(np.arange(self.count) < sizes[:, None], axis=1)
            place = slice(max(start, number * _BLOCK), min(stop, (number + 1) * _BLOCK))
            present = present[place.start - number * _BLOCK : place.stop - number * _BLOCK]
            yield place, np.stack([present, ~present], axis=1)


def all_subsets(count: int, start: int, stop: int) -> np.ndarray:
    """Some of them, in the order of the binary numbers."""
    return (np.arange(start, stop)[:, None] >> np.arange(count) & 1).astype(bool)


class Samples:
    """The outputs for a design's first pairs."""

    def __init__(self, players: Players, design: Design) -> None:
        self._players, self._design, self.outputs = players, design, np.zeros((0, 2))

    def grow(self, pairs: int, work: Work) -> None:
        blocks = self._design.pairs(len(self.outputs), pairs)
        new = [self._players.outputs(present.reshape(-1, self._design.count), work) for _, present in blocks]
        self.outputs = np.concatenate([self.outputs.ravel(), *new]).reshape(-1, 2)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for place, present in self._design.pairs(0, len(self.outputs)):
            yield present, self.outputs[place]


Block = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Pairs by their rows by regressors; and the rows' targets and weights."""


def fit(blocks: Callable[[], Iterator[Block]], prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and their covariance by the jackknife over pairs.

    `prior` is added to the normal matrix.
    """
    normal, moment = prior.copy(), np.zeros(len(prior))
    for x, y, weights in blocks():
        weighted = (x * weights[..., None]).reshape(-1, len(moment))
        normal += weighted.T @ x.reshape(weighted.shape)
        moment += y.ravel() @ weighted
    inverse = np.linalg.pinv(normal, hermitian=True)
    coefficients, covariance = inverse @ moment, np.zeros_like(normal)
    for x, y, weights in blocks():
        gain = (x * weights[..., None]) @ inverse
        leverage = np.einsum("pik,pjk->pij", x, gain)
        left_out = np.linalg.pinv(np.eye(x.shape[1]) - leverage) @ (y - x @ coefficients)[..., None]
        shifts = (gain * left_out).sum(axis=1)
        covariance += shifts.T @ shifts
    return coefficients, covariance
