"""How regions lie to each other, and episodes in time. Each relation is a matrix of truths, first by second."""

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from whyserve.core.rules import COMPASS

_MOSTLY = 0.8  # of a region, for it to be contained, or to lie on one side
_OVERLAP = 0.2  # of the smaller region
_CLOSE, _HIDDEN = 0.4, 1.0  # of the side of a square as large as the larger patch
_PATCHES = 48
_TOUCH, _NEAR = 0.04, 0.15  # of the picture's longer side


def _gaps(masks: np.ndarray) -> np.ndarray:
    distances = np.array([ndimage.distance_transform_edt(~mask) for mask in masks])
    return np.array([distances[:, mask].min(axis=1) for mask in masks])


def regions(inside: np.ndarray, covered: np.ndarray) -> tuple[np.ndarray, int]:
    """Each pixel's region from 1, and their count. Close patches are one region.

    So are patches further apart if something may hide their link, which is where any concept has `covered` a pixel.
    """
    patches, count = ndimage.label(inside)
    if count < 2:
        return patches, count
    areas = np.bincount(patches.ravel())[1:]
    largest = np.argsort(-areas, kind="stable")[:_PATCHES]
    masks, sizes = patches == largest[:, None, None] + 1, np.sqrt(areas[largest])
    wholes = ndimage.label(covered)[0].ravel()[masks.reshape(len(masks), -1).argmax(axis=1)]
    reach = np.where(wholes[:, None] == wholes, _HIDDEN, _CLOSE) * np.maximum.outer(sizes, sizes)
    numbers, (joined, groups) = np.zeros(count + 1, int), connected_components(_gaps(masks) <= reach)
    numbers[largest + 1] = groups + 1
    return numbers[patches], joined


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
    gaps = _gaps(masks) / side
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
