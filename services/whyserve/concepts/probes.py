"""Fits a linear score that tells a concept's places from all others."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

_ROUNDS = 3
_HOTTEST = 0.75  # of the way from an example's middle score to its highest


@dataclass(frozen=True)
class Points:
    """A layer's activations at some pixels of some pictures."""

    activations: np.ndarray
    pictures: np.ndarray
    inside: np.ndarray
    """In the mask, or with no masks, anywhere in an example."""
    weights: np.ndarray
    """How many pixels each stands for."""

    def of(self, chosen: np.ndarray) -> Points:
        return Points(*(part[chosen] for part in vars(self).values()))


@dataclass(frozen=True)
class Probe:
    weights: np.ndarray
    bias: float
    floor: float


def _scales(activations: np.ndarray) -> np.ndarray:
    """A channel that hardly varies must not be blown up."""
    spread = activations.std(axis=0)
    return spread + (0.2 * spread.mean() or 1)


def from_masks(points: Points, looseness: float = 3.0) -> Probe:
    scales, inside = _scales(points.activations), points.inside
    fit = LogisticRegression(C=looseness, solver="newton-cholesky", tol=1e-5)
    fit.fit(points.activations / scales, inside, points.weights / points.weights.mean())
    weights, bias = fit.coef_[0] / scales, float(fit.intercept_[0])
    floor = np.average(points.activations[~inside] @ weights, weights=points.weights[~inside]) + bias
    return Probe(weights, bias, float(floor))


def from_pictures(points: Points) -> Probe:
    """Each example holds the concept somewhere, so its hottest points are taken for a mask, again and again."""
    x, inside = points.activations / _scales(points.activations), points.inside
    covariance = np.atleast_2d(np.cov(x.T)) + 0.1 * np.eye(x.shape[1])
    scores = x @ np.linalg.solve(covariance, x[inside].mean(axis=0) - x[~inside].mean(axis=0))
    for _ in range(_ROUNDS):
        hot = np.zeros(len(x), bool)
        for picture in np.unique(points.pictures[inside]).tolist():
            own = scores[points.pictures == picture]
            hot[points.pictures == picture] = own >= own.max() - (1 - _HOTTEST) * (own.max() - np.median(own))
        probe = from_masks(points.of(hot | ~inside), 0.1)
        scores = points.activations @ probe.weights
    return probe
