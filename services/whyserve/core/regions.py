"""The regions of a concept's heatmap, and their outlines. It needs the server's libraries."""

from functools import reduce

import contourpy
import numpy as np
import scipy  # which loads ndimage on first use

from whyserve.core.pictures import Frame

_CELLS = 64  # along a side, at most, when a region is looked for: its outline is smooth anyway
_BLUR = 0.025  # of the side
_LEVEL = 0.4  # of the highest value
_LEAST_MASS = 0.15  # of the strongest region's
_MOST = 8


def _excess(heatmap: np.ndarray, relevance: float) -> np.ndarray:
    """Positive where a smoothed map is strong in the direction of its relevance. It may be a coarser grid."""
    for axis, side in enumerate(heatmap.shape):
        step = next(step for step in range(-(-side // _CELLS), 0, -1) if not side % step)
        heatmap = reduce(np.add, (heatmap.swapaxes(0, axis)[at::step] for at in range(step))).swapaxes(0, axis)
    smooth = scipy.ndimage.gaussian_filter(
        heatmap * np.sign(relevance), _BLUR * np.array(heatmap.shape), mode="constant"
    )
    return smooth - _LEVEL * max(smooth.max(), 0)


def outlines(heatmap: np.ndarray, relevance: float, taught: bool, frame: Frame) -> list[np.ndarray]:
    """Points by x and y in the picture's pixels, for each region without its holes, the strongest first."""
    excess = heatmap if taught else _excess(heatmap, relevance)
    labels, count = scipy.ndimage.label(excess > 0)
    masses = np.bincount(labels.ravel(), np.maximum(excess, 0).ravel(), count + 1)[1:]
    boxes, found = scipy.ndimage.find_objects(labels), []
    cell = np.array([frame.right - frame.left, frame.bottom - frame.top]) / excess.shape[::-1]
    for at in np.argsort(-masses, kind="stable")[:_MOST].tolist():
        if taught or masses[at] >= _LEAST_MASS * masses.max():
            inside = np.pad(labels[boxes[at]] == at + 1, 1)
            lines = contourpy.contour_generator(z=inside, line_type="Separate").lines(0.5)
            points = np.asarray(max(lines, key=lambda line: np.ptp(np.asarray(line), axis=0).sum()))[:-1]
            turns = np.abs(np.roll(points, 1, axis=0) + np.roll(points, -1, axis=0) - 2 * points).any(axis=1)
            corner = boxes[at][1].start - 0.5, boxes[at][0].start - 0.5
            found.append((points[turns] + corner) * cell + (frame.left, frame.top))
    return found
