"""How regions lie to each other, and episodes in time. Each relation is a matrix of truths, first by second."""

import numpy as np
from scipy import ndimage

from whyserve.core.rules import COMPASS

_MOSTLY = 0.8  # of a region, for it to be contained, or to lie on one side
_OVERLAP = 0.2  # of the smaller region
_TOUCH, _NEAR = 0.04, 0.15  # of the picture's longer side


def _before(profiles: np.ndarray) -> np.ndarray:
    """Whether most pairs of a pixel of each have the first's earlier along the axis."""
    shares = profiles / profiles.sum(axis=1, keepdims=True)
    return (shares.cumsum(axis=1) - shares / 2) @ shares.T >= 0.5 + _MOSTLY / 2


def spatial(masks: np.ndarray) -> dict[str, np.ndarray]:
    """From regions by rows by columns. No region has a relation to itself."""
    count, side = len(masks), max(masks.shape[1:])
    flat = masks.reshape(count, -1).astype(np.float32)
    areas, down, across = flat.sum(axis=1), masks.sum(axis=2), masks.sum(axis=1)
    y, x = (profile @ np.arange(profile.shape[1]) / areas for profile in (down, across))
    # A region's hull here is all that lies between its pixels, along a row and along a column.
    between = [
        np.maximum.accumulate(masks, axis) & np.flip(np.maximum.accumulate(np.flip(masks, axis), axis), axis)
        for axis in (1, 2)
    ]
    shared, hulled = flat @ flat.T, flat @ (between[0] | between[1]).reshape(count, -1).T
    ringed = flat @ (between[0] & between[1] & ~masks).reshape(count, -1).T
    distances = np.array([ndimage.distance_transform_edt(~mask) for mask in masks])
    gaps = np.array([distances[:, mask].min(axis=1) for mask in masks]) / side
    sectors = np.round(np.arctan2(x[:, None] - x, y - y[:, None]) / (np.pi / 4)) % 8
    apart = np.hypot(x[:, None] - x, y[:, None] - y) >= 1
    left, above = _before(across), _before(down)
    overlaps, inside = (
        shared >= _OVERLAP * np.minimum.outer(areas, areas),
        (hulled >= _MOSTLY * areas[:, None]) & (areas[:, None] < areas),
    )
    found = {
        "contains": inside.T,
        "above": above,
        "below": above.T,
        "right_of": left.T,
        "left_of": left,
        "near": gaps <= _NEAR,
        "touches": (gaps <= max(_TOUCH, 1.5 / side)) & ~overlaps,
        "overlaps": overlaps,
        "disjoint": shared == 0,
        "surrounded_by": ringed >= _MOSTLY * areas[:, None],
        **{name: (sectors == at) & apart for at, name in enumerate(COMPASS)},
    }
    return {name: truths & ~np.eye(count, dtype=bool) for name, truths in found.items()}


def temporal(starts: np.ndarray, ends: np.ndarray) -> dict[str, np.ndarray]:
    """From each episode's first and last frame."""
    start, end = starts[:, None], ends[:, None]
    return {
        "before": end < starts,
        "meets": end + 1 == starts,
        "during": (start >= starts) & (end <= ends) & ~np.eye(len(starts), dtype=bool),
        "overlaps_in_time": (start < starts) & (end >= starts) & (end < ends),
    }
