"""The last part of a model, from features to native scores, in its four forms."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from whyserve.core.card import Family
from whyserve.models.forest import Forest
from whyserve.models.graphs import Feed, Graph
from whyserve.models.remote.head import Remote


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    """Features by outputs."""
    bias: np.ndarray
    dtype = np.dtype(float)
    breadth = 1

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.bias


Head = Forest | Linear | Graph | Remote
_FAMILIES: dict[type, Family] = {Forest: "trees", Linear: "linear", Graph: "onnx", Remote: "remote"}


class Split(NamedTuple):
    """A head as `tail(features @ weights + bias)`. The type and the breadth are the tail's."""

    weights: np.ndarray
    bias: np.ndarray
    tail: Callable[[np.ndarray], np.ndarray]
    dtype: np.dtype
    breadth: int


def first_layer(head: Head, sample: np.ndarray) -> Split | None:
    """None unless it is linear. `sample` holds features to check the split on."""
    if isinstance(head, Linear):
        return Split(np.array(head.weights, order="C"), head.bias, np.asarray, head.dtype, len(head.bias))
    if isinstance(head, Graph) and (split := head.split_stem(sample)):
        weights, bias, tail = split
        return Split(weights, bias, tail, tail.dtype, max(len(bias), tail.breadth))
    return None


def family_of(head: Head) -> Family:
    return _FAMILIES[type(head)]


def describe(head: Head) -> dict[str, Any]:
    """A head as plain data, under its family's name."""
    if isinstance(head, Remote):
        return {"remote": head.describe()}
    if isinstance(head, Graph):
        return {"onnx": {"content": head.content, "feeds": [asdict(feed) for feed in head.feeds]}}
    return {family_of(head): dict(head.arrays) if isinstance(head, Forest) else asdict(head)}


def restore(described: dict[str, Any]) -> Head:
    if "remote" in described:
        return Remote.restore(described["remote"])
    if "onnx" in described:
        return Graph(described["onnx"]["content"], [Feed(**feed) for feed in described["onnx"]["feeds"]])
    return Forest(described["trees"]) if "trees" in described else Linear(**described["linear"])
