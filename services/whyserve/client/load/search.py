"""Finds the highest rate that holds."""

from collections.abc import Callable

from whyserve.client.load.scenario import MOST_RATE

_CLOSE = 1.1  # the ratio of the lowest rate that failed to the highest that held


def highest_rate(holds: Callable[[float], bool], start: float, least: float) -> float | None:
    """Doubles or halves until it has a rate on each side, and then bisects. None if even `least` fails."""
    held: float | None = None
    failed: float | None = None
    rate = start
    while True:
        if holds(rate):
            held = rate
        else:
            failed = rate
        if held is None:
            if rate <= least:
                return None
            rate = max(rate / 2, least)
        elif failed is None:
            if rate >= MOST_RATE:
                return held
            rate = min(rate * 2, MOST_RATE)
        elif failed <= held * _CLOSE:
            return held
        else:
            rate = float(f"{(held * failed) ** 0.5:.3g}")
