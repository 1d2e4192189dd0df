"""LIME's neighbourhood: each column drawn by itself, from the reference data's quartiles or categories.

The samples do not depend on the explained row, only their weights do. So one pool of samples
and their scores serves every row that is explained with the same seed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from scipy.special import ndtr, ndtri

from whyserve.attribution.randomness import below, draw, fraction
from whyserve.core.work import Work, spans
from whyserve.models.jit import compiled
from whyserve.models.model import TableModel
from whyserve.models.once import Once

_POOL_BYTES = 64 * 2**20
_POINTS = 512  # quantiles that stand for the distribution within one quartile


class Bins(NamedTuple):
    """The bins of all columns, one column after another."""

    first: np.ndarray
    """Column c has the bins from `first[c]` to `first[c + 1]`; its last one is for a missing value."""
    bound: np.ndarray
    """A quartile's upper edge, or a category's value."""
    cumulative: np.ndarray
    start: np.ndarray
    """Bin b's values run from `start[b]` to `start[b + 1]`."""
    values: np.ndarray
    categorical: np.ndarray


@dataclass(frozen=True)
class Pool:
    bins: np.ndarray
    """Columns by samples."""
    native: np.ndarray


def _quartiles(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Bounds, counts and values. Within a quartile, lime draws from a normal that is cut off at its edges."""
    cells = np.sort(cells)
    edges = np.unique(np.percentile(cells, [25, 50, 75]))
    lows, highs = [cells[0], *edges], [*edges, cells[-1]]
    parts = np.split(cells, cells.searchsorted(edges, side="right"))
    values = []
    for part, low, high in zip(parts, lows, highs, strict=True):
        if len(part) == 0 or part[0] == part[-1]:
            values.append(part[:1])
            continue
        mean, spread = part.mean(), part.std() + 1e-11
        lowest, highest = ndtr((low - mean) / spread), ndtr((high - mean) / spread)
        values.append(mean + spread * ndtri(lowest + (highest - lowest) * (np.arange(_POINTS) + 0.5) / _POINTS))
    return np.append(edges, np.inf), np.array([len(part) for part in parts]), values


def _find_bins(model: TableModel) -> Bins:
    rows = model.reference.rows
    first, bounds, cumulative, values = [0], [], [], []
    for column, cells in zip(model.card.columns, np.ascontiguousarray(rows.T), strict=True):
        known = cells[~np.isnan(cells)]
        if column.categorical or not len(known):
            bound, counts = np.unique(known, return_counts=True)
            parts = list(bound[:, None])
        else:
            bound, counts, parts = _quartiles(known)
        bounds.append(np.append(bound, np.nan))
        cumulative.append(np.append(counts.cumsum() / len(rows), 1.0))
        values += [*parts, np.full(1, np.nan)]
        first.append(first[-1] + len(bound) + 1)
    start = np.cumsum([0, *map(len, values)])
    categorical = np.array([column.categorical for column in model.card.columns])
    return Bins(
        np.array(first),
        np.concatenate(bounds),
        np.concatenate(cumulative),
        start,
        np.concatenate(values),
        categorical,
    )


@compiled()
def _draw(bins: Bins, seed: np.uint64, block: int, columns: np.ndarray, drawn: np.ndarray, cells: np.ndarray) -> None:
    """A Latin hypercube: each column takes one value from each of its equally likely slices, in random order."""
    count = drawn.shape[1]
    for column in columns:
        stream, at = draw(draw(draw(seed, 1), block), column), bins.first[column]
        own, values = drawn[column], cells[column]
        low, sample = 0.0, 0
        while sample < count:
            high, start, size = bins.cumulative[at], bins.start[at], bins.start[at + 1] - bins.start[at]
            scale, code = size / max(high - low, 1e-300), at - bins.first[column]
            while sample < count:
                bits = draw(stream, sample)
                level = (sample + fraction(bits)) * (1 / count)
                if level >= high and high < 1:
                    break
                swap, here = below(bits, sample + 1), np.uint64(sample)
                own[here], values[here] = own[swap], values[swap]
                own[swap], values[swap] = (
                    code,
                    bins.values[np.uint64(start + min(int((level - low) * scale), size - 1))],
                )
                sample += 1
            low, at = high, at + 1


@compiled()
def match(bins: Bins, drawn: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Columns by samples: 1 where the sample is in the row's bin."""
    same = np.zeros(drawn.shape, np.uint8)
    for column in range(len(row)):
        bounds = bins.bound[bins.first[column] : bins.first[column + 1] - 1]
        code = len(bounds) if np.isnan(row[column]) else np.searchsorted(bounds, row[column])
        if (
            bins.categorical[column]
            and not np.isnan(row[column])
            and (code == len(bounds) or bounds[code] != row[column])
        ):
            continue
        for sample in range(drawn.shape[1]):
            same[column, sample] = drawn[column, sample] == code
    return same


class Neighbourhood:
    def __init__(self, model: TableModel) -> None:
        self._predictor = model.predictor
        self.bins = _find_bins(model)
        self._code_type = np.uint8 if np.diff(self.bins.first).max() <= 256 else np.uint16
        # A pool too large to keep counts as filling the cache by itself.
        self._pools = Once(LRUCache(_POOL_BYTES, lambda pool: min(pool.bins.nbytes + pool.native.nbytes, _POOL_BYTES)))

    def pool(self, seed: int, block: int, size: int, work: Work) -> Pool:
        def make() -> Pool:
            columns = np.arange(len(self.bins.categorical))
            drawn, cells = np.empty((len(columns), size), self._code_type), np.empty((len(columns), size))
            work.each(
                lambda some: _draw(self.bins, np.uint64(seed), block, columns[some], drawn, cells),
                spans(len(columns), 16),
            )
            return Pool(drawn, self._predictor.run(cells.T, work))

        return self._pools.get((seed, block, size), make)
