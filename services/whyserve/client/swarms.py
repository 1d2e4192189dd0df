"""The layout of a beeswarm plot."""

import numpy as np


def swarm(values: np.ndarray, reach: float) -> np.ndarray:
    """Offsets that stack dots of nearly equal value to both sides of their line."""
    bins = np.round(values / (reach or 1) * 120)
    order = bins.argsort(kind="stable")
    place = np.empty(len(values))
    place[order] = np.arange(len(values)) - bins[order].searchsorted(bins[order])
    return np.ceil(place / 2) * np.where(place % 2, 1, -1) * 0.8 / max(place.max(initial=0), 12)
