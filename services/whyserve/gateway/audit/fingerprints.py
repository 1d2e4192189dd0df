"""What a record keeps in place of a call's inputs and of its answer."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from whyserve.core.tensors import unpack

_PERIOD = 4099  # a prime, so that no shift of a map by rows or columns lines up with it
_PROJECTIONS = 8
# Records outlive releases, so these come from a hash, and not from a generator that may change.
_BITS = np.frombuffer(hashlib.shake_128(b"whyserve").digest(_PROJECTIONS * _PERIOD), np.uint8) & 1
_SIGNS = (2.0 * _BITS - 1).reshape(_PERIOD, _PROJECTIONS)
_NUMBERS: dict[str, Callable[[Any], Any]] = {
    "Predict": lambda response: unpack(response.scores),
    "Explain": lambda response: unpack(response.values),
    "StreamExplain": lambda response: unpack(response.estimate.values),
    "Summarize": lambda response: response.importance,
    "RankLayers": lambda response: response.importance,
    "ExplainConcepts": lambda response: [found.relevance for one in response.explanations for found in one.concepts],
    "ExplainRules": lambda response: [n for one in response.explanations for n in (one.rule, *one.probabilities)],
    "FindCounterfactuals": lambda response: [found.score for one in response.searches for found in (one, *one.found)],
}
ANSWERS = frozenset(_NUMBERS)
"""The calls that can be replayed."""


def hash_rows(rows: np.ndarray) -> str:
    """Of decoded inputs, so that the form in which they came does not matter."""
    return hashlib.sha256(np.where(rows == rows, rows + 0, np.nan).astype(rows.dtype, "C", copy=False).data).hexdigest()


def sketch(rpc: str, response: Any) -> list[float]:
    """Unlike a hash, it moves only a little when the numbers round otherwise."""
    numbers = np.asarray(_NUMBERS[rpc](response), float).ravel()
    numbers = np.where(np.isfinite(numbers), numbers, 0)
    length = float(numbers @ numbers) ** 0.5
    if len(numbers) > _PERIOD:
        numbers = np.pad(numbers, (0, -len(numbers) % _PERIOD)).reshape(-1, _PERIOD).sum(axis=0)
    return [length, *(numbers @ _SIGNS[: len(numbers)]).tolist()]


def difference(first: Sequence[float], second: Sequence[float]) -> float:
    """An estimate of the distance between two sketches' numbers, as a share of their length."""
    gaps = np.subtract(first, second)
    return float(max(abs(gaps[0]), np.mean(gaps[1:] ** 2) ** 0.5) / (max(first[0], second[0]) or 1))
