"""Round numbers at which to cut a column."""

import numpy as np


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but without, `high`."""
    middle = low / 2 + high / 2
    candidates = (0.0, *(float(f"{value:.{digits}e}") for digits in range(15) for value in (middle, low)))
    return next((one for one in candidates if low <= one < high), low)


def cuts(values: np.ndarray, most: int) -> list[float]:
    """Spread over the rows and over the distinct values, since a column may be mostly one value."""
    ordered = np.sort(values[np.isfinite(values)])
    distinct = np.unique(ordered)
    if len(distinct) > most + 1:
        picks = [own[np.linspace(0, len(own) - 1, most // 2 + 2).astype(int)[1:-1]] for own in (ordered, distinct)]
        below = np.unique(np.searchsorted(distinct, np.concatenate(picks)))
    else:
        below = np.arange(len(distinct))
    # Among many values a cut may move a little, to a rounder number.
    slack = len(distinct) // (8 * most)
    ends = ((max(at - slack, 0), min(at + 1 + slack, len(distinct) - 1)) for at in below[below < len(distinct) - 1])
    return sorted({roundest(float(distinct[low]), float(distinct[high])) for low, high in ends})
