"""Examples as vectors, and how far they are from another."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from whyserve.core.work import spans
from whyserve.models.reference import sample_rows

_BLOCK = 2**17  # cells that stay in the processor's cache
_CANDIDATES, _MEMBERS = 200, 1_000  # of a class, for its prototypes


class Space(Protocol):
    def __init__(self, parts: Sequence[Any]) -> None: ...

    def vectors(self, positions: np.ndarray) -> Any: ...

    def distances(self, vector: Any) -> np.ndarray:
        """From a matrix of one row to each example."""


class Gower:
    """The mean of the coordinates' differences, of which none counts more than 1."""

    def __init__(self, parts: Sequence[np.ndarray]) -> None:
        self._columns = np.ascontiguousarray(np.concatenate(parts, dtype=np.float32).T)

    def vectors(self, positions: np.ndarray) -> np.ndarray:
        return self._columns[:, positions].T

    def distances(self, vector: np.ndarray) -> np.ndarray:
        width, count = self._columns.shape
        total, point = np.empty(count, np.float32), vector.astype(np.float32).T
        for some in spans(count, _BLOCK // max(width, 1)):
            gaps = self._columns[:, some] - point
            np.abs(gaps, out=gaps).clip(0, 1, out=gaps).sum(axis=0, out=total[some])
        return np.divide(total, max(width, 1), dtype=float)


class Cosine:
    """One less the cosine, of dense or of sparse vectors."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self._rows: Any = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        self._lengths = self._length(self._rows)

    @staticmethod
    def _length(rows: Any) -> np.ndarray:
        return np.sqrt((rows * rows).sum(axis=1)).clip(1e-20)

    def vectors(self, positions: np.ndarray) -> Any:
        return self._rows[positions]

    def distances(self, vector: Any) -> np.ndarray:
        point = (vector.toarray() if sparse.issparse(vector) else vector)[0]
        return (1 - (self._rows @ point).astype(float) / self._lengths / self._length(vector)[0]).clip(0)


def prototypes(space: Space, members: np.ndarray, count: int) -> list[tuple[int, float]]:
    """Greedy k-medoids: each next one brings the members nearest to theirs. With the share that each stands for."""
    members = members[sample_rows(len(members), _MEMBERS)]
    own, candidates = type(space)([space.vectors(members)]), sample_rows(len(members), _CANDIDATES)
    distances = np.array([own.distances(own.vectors(candidates[at : at + 1])) for at in range(len(candidates))])
    chosen, nearest = list[int](), np.full(len(members), np.inf)
    for _ in range(count):
        totals = np.minimum(distances, nearest).sum(axis=1)
        if not totals.min() < nearest.sum():
            break
        chosen.append(int(totals.argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    shares = np.bincount(distances[chosen].argmin(axis=0), minlength=len(chosen)) / len(members)
    return [(int(members[candidates[chosen[at]]]), float(shares[at])) for at in np.argsort(-shares, kind="stable")]
