"""The fewest of some edits that together have an effect."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

type Judge = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""For each set, which is a row of truths: whether it has the effect, and how close it comes."""


def _best(sets: np.ndarray, enough: np.ndarray, merits: np.ndarray) -> np.ndarray:
    return sets[enough][np.nan_to_num(merits[enough], nan=-np.inf).argmax()]


def smallest(count: int, judge: Judge, budget: int) -> tuple[np.ndarray | None, bool]:
    """A set, if one is found, and whether no smaller one can exist.

    It tries all sets, size by size, while `budget` of them last. Then it adds edits to the best in the order of their
    merit, and takes out what can be spared, for as many tries again.
    """
    single, tried, chosen = np.eye(count, dtype=bool), 0, np.zeros(count, bool)
    for size in range(1, count + 1):
        if (tried := tried + math.comb(count, size)) > max(budget, count):
            break
        sets = single[list(map(list, combinations(range(count), size)))].any(axis=1)
        enough, merits = judge(sets)
        if enough.any():
            return _best(sets, enough, merits), True
        chosen = _best(sets, ~enough, merits)
    else:
        return None, True
    others = single[~chosen]
    growing = chosen | np.logical_or.accumulate(others[np.argsort(-judge(chosen | others)[1], kind="stable")])
    if not (enough := judge(growing)[0]).any():
        return None, False
    chosen, tried = growing[enough.argmax()], 0
    while chosen.sum() > size and (tried := tried + chosen.sum()) <= max(budget, count):
        enough, merits = judge(sets := chosen & ~single[chosen])
        if not enough.any():
            break
        chosen = _best(sets, enough, merits)
    return chosen, bool(chosen.sum() == size)
