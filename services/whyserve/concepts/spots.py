"""Relevance that sits in one small place, whatever the rest of the picture shows, as a watermark's does.

A mark may hold too little of a map to set its neighbours, so it is looked for by itself.
"""

import numpy as np
from scipy import ndimage

_SIDE = 0.15  # of the map's
_LEAST = 0.04  # of a map's relevance
_FEWEST = 5  # maps with a spot, and without
_VALLEY = 0.1  # of the smaller group may lie between the two
_FIXED = 2 / 3
_MOST = 3


def _window(shape: tuple[int, ...]) -> np.ndarray:
    return 2 * np.round(_SIDE * np.array(shape) / 2).astype(int) + 1


def contrasts(maps: np.ndarray) -> np.ndarray:
    """At each place, the share of its map's relevance that a small window holds beyond the level around it."""
    shares = maps / np.abs(maps).sum(axis=(1, 2), keepdims=True).clip(1e-30)
    inner = _window(maps.shape[1:])

    def sums(values: np.ndarray, window: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(values, window.tolist(), mode="constant", axes=(1, 2)) * float(window.prod())

    (near, wide), (near_cells, wide_cells) = (
        [sums(values, window) for window in (inner, 2 * inner + 1)] for values in (shares, np.ones_like(shares[:1]))
    )
    return (near - (wide - near) * near_cells / (wide_cells - near_cells).clip(1)).clip(0)


def _split(values: np.ndarray) -> float | None:
    """The level that parts the values into those near zero and those clearly above, with hardly any between."""
    ordered, below = np.sort(values), np.arange(1, len(values))
    lows = ordered.cumsum(dtype=float)[:-1] / below
    highs = (ordered.sum(dtype=float) - lows * below) / below[::-1]
    cut = 1 + int((below * below[::-1] * (highs - lows) ** 2).argmax())  # Otsu's
    usual = float(np.median(ordered[cut:]))
    without, between, having = np.diff([0, *np.searchsorted(ordered, [usual / 8, usual / 3]), len(ordered)])
    fewest = min(without, having)
    allowed = _VALLEY * fewest + np.sqrt(_VALLEY * fewest)  # with a count's own spread
    return usual / 4 if usual >= _LEAST and fewest >= _FEWEST and between <= allowed else None


def _fixity(contrast: np.ndarray, place: np.ndarray, level: float) -> float:
    """A part that moves about shows as often a window further on, which gives 0. A mark does not, which gives 1."""
    windows_away = (np.abs(np.indices(contrast.shape[1:]).T - place) / _window(contrast.shape[1:])).max(axis=2).T
    nearby = (contrast[:, (windows_away >= 1) & (windows_away <= 1.5)] > level).sum(axis=0).max(initial=0)
    return max(1 - nearby / max(int((contrast[:, place[0], place[1]] > level).sum()), 1), 0)


def judge(contrast: np.ndarray, members: np.ndarray) -> tuple[float, float]:
    """What one spot holds in three of four of these maps, and from 0 to 1 how much that looks like a mark."""
    held = np.quantile(contrast[members], 0.25, axis=0)
    place, focus = np.array(np.unravel_index(held.argmax(), held.shape)), float(held.max())
    return focus, _fixity(contrast, place, focus / 2) * focus / (focus + _LEAST)


def marked(contrast: np.ndarray) -> np.ndarray:
    """Maps by spots, for the few fixed spots that some maps clearly have and the others clearly lack."""
    splits = []
    for place in np.argwhere(contrast.max(axis=0) >= _LEAST):
        values = contrast[:, place[0], place[1]]
        if (level := _split(values)) is not None and _fixity(contrast, place, level) >= _FIXED:
            splits.append((values[values > level].sum(), values > level))
    found: list[np.ndarray] = []
    for _, has in sorted(splits, key=lambda split: -split[0]):
        if len(found) < _MOST and all(abs(np.corrcoef(has, other)[0, 1]) < 0.5 for other in found):
            found.append(has)
    return np.array(found, bool).reshape(-1, len(contrast)).T
