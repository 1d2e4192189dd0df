"""Tree ensembles of every library in one form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from whyserve.models import tree_kernels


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


class Forest:
    """Scores are `base` plus one leaf's values a tree.

    The arrays are those of `tree_kernels.Nodes`, but with a row going left if `value <= threshold`.
    """

    dtype = np.dtype(float)

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.value, self.cover, self.base = arrays["value"], arrays["cover"], arrays["base"]
        self.roots = arrays["roots"]
        """Tree t's nodes run from `roots[t]` to `roots[t + 1]`."""
        self.outputs = arrays["outputs"]
        self.breadth = len(self.base)
        left, sets = arrays["left"], np.diff(arrays["set_start"])
        inner = left != np.arange(len(left))
        self.used, place = np.unique(arrays["feature"], return_inverse=True)
        """The features that have ranks."""
        numeric = np.flatnonzero(inner & (sets == 0))
        numeric = numeric[np.lexsort((arrays["threshold"][numeric], place[numeric]))]
        owners, thresholds = place[numeric], arrays["threshold"][numeric]
        new = np.ones(len(numeric), bool)
        new[1:] = (owners[1:] != owners[:-1]) | (thresholds[1:] != thresholds[:-1])
        self._edges, self._starts = thresholds[new], owners[new].searchsorted(np.arange(len(self.used) + 1))
        self._codes = 32 * int(sets.max())
        self.rank_dtype = np.dtype(
            np.uint16 if max(np.diff(self._starts).max(), self._codes) < 2**16 - 2 else np.uint32
        )
        cut = np.full(len(left), 256**self.rank_dtype.itemsize - 1, self.rank_dtype)
        cut[numeric] = new.cumsum() - self._starts[owners]
        self.nodes = tree_kernels.Nodes(
            place.astype(np.uint32), cut, left, arrays["missing_right"], arrays["set_start"], arrays["sets"]
        )

    def rank(self, features: np.ndarray) -> np.ndarray:
        ranks = np.empty((len(features), len(self.used)), self.rank_dtype)
        rows = np.require(features, float, ["C", "W"])
        tree_kernels.rank(rows, self.used, self._starts, self._edges, self._codes, ranks)
        return ranks

    def from_ranks(self, ranks: np.ndarray) -> np.ndarray:
        scores = np.repeat(self.base[:, None], len(ranks), axis=1)
        tree_kernels.predict(self.nodes, self.roots, self.outputs, self.value, ranks, scores)
        return scores.T

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.from_ranks(self.rank(features))

    def adding_to(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The trees that add to one output, and what each node adds to it."""
        trees = np.flatnonzero((self.outputs <= column) & (column < self.outputs + self.value.shape[1]))
        return trees, np.ascontiguousarray(self.value[:, column % self.value.shape[1]])

    @staticmethod
    def of(trees: Sequence[Tree], base: np.ndarray) -> Forest:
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
    def side_by_side(forests: Sequence[Forest], widths: Sequence[int]) -> Forest:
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
