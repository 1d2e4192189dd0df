"""Tree ensembles of every library in one form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numba import njit


class Nodes(NamedTuple):
    """The nodes of all trees, each tree level by level. A row goes left if `value <= threshold`."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    """The left child; the right one follows it. A leaf points to itself."""
    missing_right: np.ndarray
    set_start: np.ndarray
    """Node n's words of `sets` run to `set_start[n + 1]`. If it has any, a row whose bit is set goes left."""
    sets: np.ndarray


@dataclass
class Tree:
    """One tree as a library holds it. A leaf's `left` is negative."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    """Nodes by outputs."""
    cover: np.ndarray
    """How much of the training data reached each node."""
    output: int = 0
    """The first output that the tree adds to."""
    left_sets: Mapping[int, Sequence[int]] = field(default_factory=dict)


def threshold_after_rounding(threshold: np.ndarray) -> np.ndarray:
    """The float64 bound that acts like `float32(value) <= threshold`, so that no row needs rounding."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = threshold.astype(np.float32)
        below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) <= below, middle, np.nextafter(middle, -np.inf))


@njit(inline="always")
def outside_set(value: float, sets: np.ndarray, start: int, stop: int) -> bool:
    if not 0 <= value < 32 * (stop - start):
        return True
    code = int(value)
    return (sets[start + (code >> 5)] >> (code & 31)) & 1 == 0


@njit(inline="always")
def goes_right(nodes: Nodes, node: int, value: float) -> bool:
    if value != value:
        return nodes.missing_right[node] != 0
    if nodes.set_start[node] != nodes.set_start[node + 1]:
        return outside_set(value, nodes.sets, nodes.set_start[node], nodes.set_start[node + 1])
    return value > nodes.threshold[node]


@njit(cache=True, nogil=True)
def _predict(
    nodes: Nodes,
    roots: np.ndarray,
    outputs: np.ndarray,
    value: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Moves a block of rows down a level at a time: their loads overlap, and no branch depends on a split."""
    feature, threshold, left = nodes.feature.view(np.uint32), nodes.threshold, nodes.left.view(np.uint32)
    size = max(16, min(256, 16_384 // rows.shape[1]))
    at = np.empty(size, np.uint32)
    for start in range(0, len(rows), size):
        block = rows[start : start + size]
        plain = len(nodes.sets) == 0 and not np.isnan(block.sum())
        for tree in range(len(outputs)):
            at[:] = roots[tree]
            inside = left[roots[tree]] != roots[tree]
            while inside:
                moved = np.uint32(0)
                for row in range(len(block)):
                    node = at[row]
                    cell = block[row, feature[node]]
                    child = np.uint32(left[node] + (cell > threshold[node] if plain else goes_right(nodes, node, cell)))
                    moved |= left[child] ^ child
                    at[row] = child
                inside = moved != 0
            for column in range(value.shape[1]):
                for row in range(len(block)):
                    scores[start + row, outputs[tree] + column] += value[at[row], column]


class Forest:
    """Scores are `base` plus one leaf's values a tree."""

    dtype = np.dtype(float)

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.nodes = Nodes(*(arrays[name] for name in Nodes._fields))
        self.value, self.cover, self.base = arrays["value"], arrays["cover"], arrays["base"]
        self.roots = arrays["roots"]
        """Tree t's nodes run from `roots[t]` to `roots[t + 1]`."""
        self.outputs = arrays["outputs"]
        self.breadth = len(self.outputs)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scores = np.tile(self.base, (len(features), 1))
        _predict(self.nodes, self.roots, self.outputs, self.value, np.require(features, float, ["C", "W"]), scores)
        return scores

    def adding_to(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The trees that add to one output, and what each node adds to it."""
        trees = np.flatnonzero((self.outputs <= column) & (column < self.outputs + self.value.shape[1]))
        return trees, np.ascontiguousarray(self.value[:, column % self.value.shape[1]])

    @staticmethod
    def of(trees: Sequence[Tree], base: np.ndarray) -> "Forest":
        parts: dict[str, list[np.ndarray]] = {}
        roots, sets = [0], [np.zeros(0, np.uint32)]
        for tree in trees:
            order = _level_order(tree)
            leaf = tree.left[order] < 0
            place = np.zeros(len(tree.left), int)
            place[order] = np.arange(len(order))
            words = np.zeros(len(order), int)
            for node in np.flatnonzero(~leaf & np.isin(order, list(tree.left_sets))):
                members = list(tree.left_sets[order[node]])
                words[node] = max(members, default=0) // 32 + 1
                bits = np.zeros(32 * words[node], bool)
                bits[members] = True
                sets.append(np.packbits(bits, bitorder="little").view("<u4"))
            for name, part in {
                "feature": np.where(leaf, 0, tree.feature[order]).astype(np.int32),
                "threshold": np.where(leaf, np.inf, tree.threshold[order].astype(float)),
                "left": (roots[-1] + place[np.where(leaf, order, tree.left[order])]).astype(np.int32),
                "missing_right": (~leaf & (tree.missing_left[order] == 0)).astype(np.uint8),
                "value": np.where(leaf[:, None], tree.value[order].astype(float), 0.0),
                "cover": tree.cover[order].astype(float),
                "set_start": words,
            }.items():
                parts.setdefault(name, []).append(part)
            roots.append(roots[-1] + len(order))
        arrays = {name: np.concatenate(part) for name, part in parts.items()}
        arrays["set_start"] = np.concatenate([[0], arrays["set_start"].cumsum()]).astype(np.int32)
        arrays["sets"] = np.concatenate(sets)
        arrays["roots"] = np.array(roots, np.int32)
        arrays["outputs"] = np.array([tree.output for tree in trees], np.int32)
        return Forest(arrays | {"base": np.array(base, float).ravel()})

    @staticmethod
    def side_by_side(forests: Sequence["Forest"], widths: Sequence[int]) -> "Forest":
        """One output a forest, each reading its own `width` features."""
        parts: dict[str, list[np.ndarray]] = {
            "roots": [np.zeros(1, np.int32)],
            "set_start": [np.zeros(1, np.int32)],
        }
        for output, forest in enumerate(forests):
            nodes, words = parts["roots"][-1][-1], parts["set_start"][-1][-1]
            shifts = {
                "feature": sum(widths[:output]),
                "left": nodes,
                "roots": nodes,
                "set_start": words,
                "outputs": output,
            }
            for name, array in forest.arrays.items():
                part = array[1:] if name in ("roots", "set_start") else array
                parts.setdefault(name, []).append(part + shifts.get(name, 0))
        return Forest({name: np.concatenate(part) for name, part in parts.items()})


def _level_order(tree: Tree) -> np.ndarray:
    levels = [np.zeros(1, int)]
    while len(inner := levels[-1][tree.left[levels[-1]] >= 0]):
        levels.append(np.stack([tree.left[inner], tree.right[inner]], axis=1).ravel())
    return np.concatenate(levels)
