"""Confidence intervals that hold however often they are looked at, so that sampling may stop at any time.

They come from Robbins's mixture: a rate is ruled out once the data are 1/(1 - confidence) times
likelier under Jeffreys's prior than under that rate.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

from scipy.optimize import brentq
from scipy.special import betaln, xlog1py, xlogy

from whyserve.core import limits


def _evidence(rate: float, hits: int, count: int, confidence: float) -> float:
    """Above zero where `rate` is ruled out."""
    mixture = betaln(hits + 0.5, count - hits + 0.5) - math.log(math.pi)
    return float(mixture - xlogy(hits, rate) - xlog1py(count - hits, -rate) + math.log(1 - confidence))


@lru_cache(maxsize=4096)
def of_rate(hits: int, count: int, confidence: float) -> tuple[float, float]:
    known, edge = (hits, count, confidence), 1e-15

    def end(bound: float) -> float:
        return brentq(_evidence, hits / count, bound, known) if _evidence(bound, *known) > 0 else round(bound)

    return (end(edge), end(1 - edge)) if count else (0.0, 1.0)


def of_median(scores: Sequence[float], confidence: float) -> tuple[float, float]:
    """Unbounded while the scores are too few."""
    ordered = [-math.inf, *sorted(scores), math.inf]
    outside = next(hits for hits in range(len(scores) + 1) if _evidence(0.5, hits, len(scores), confidence) <= 0)
    return ordered[outside], ordered[-1 - outside]


def samples_to_decide(rate: float, count: int, limit: float, confidence: float) -> int | None:
    """About how many samples would tell `rate` from `limit`, if it held. None if more than a check may draw."""
    while (count := math.ceil(count * 1.1)) <= limits.CHECK_SAMPLES:
        if _evidence(limit, round(rate * count), count, confidence) > 0:
            return count
    return None
