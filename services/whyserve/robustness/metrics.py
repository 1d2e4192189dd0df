"""Distances between two explanations. None changes when both are multiplied by one number."""

import math
from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

Metric = Callable[[np.ndarray, np.ndarray], float]


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """Not by BLAS, whose threads would go on spinning on the cores that the network needs next."""
    return float(np.einsum("i,i", a.ravel(), b.ravel()))


def size(values: np.ndarray) -> float:
    return math.sqrt(_dot(values, values))


def l2(a: np.ndarray, b: np.ndarray, floor: float = 0.0) -> float:
    """0 for equal explanations, and 1 for orthogonal ones."""
    return size(a - b) / (max(math.hypot(size(a), size(b)), floor) or 1)


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    sizes = size(a), size(b)
    return max(1 - _dot(a / sizes[0], b / sizes[1]), 0.0) if all(sizes) else float(any(sizes))


def rank(a: np.ndarray, b: np.ndarray) -> float:
    """One less Spearman's correlation."""
    middle = (a.size + 1) / 2
    return cosine(rankdata(a) - middle, rankdata(b) - middle)


def top_k(a: np.ndarray, b: np.ndarray, k: int | None = None) -> float:
    """The share of one's `k` strongest values that are not among the other's."""
    k = min(k or -(-a.size // 5), a.size)
    tops = [np.argsort(-np.abs(values), axis=None, kind="stable")[:k] for values in (a, b)]
    return 1 - len(np.intersect1d(tops[0], tops[1], assume_unique=True)) / k


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """One less the structural similarity of two maps."""
    from skimage.metrics import structural_similarity

    span = max(a.max(), b.max(), 0) - min(a.min(), b.min(), 0)
    return 1 - float(structural_similarity(a / span, b / span, data_range=1)) if span else 0.0


def choose(name: str, k: int | None) -> Metric:
    metrics: dict[str, Metric] = {"l2": l2, "cosine": cosine, "rank": rank, "ssim": ssim}
    return metrics.get(name) or (lambda a, b: top_k(a, b, k))


def scale_between(a: np.ndarray, b: np.ndarray) -> float:
    """The factor that gives `b` the size of `a`."""
    sizes = size(a), size(b)
    return sizes[0] / sizes[1] if all(sizes) else 1.0
