"""Exact Shapley values of one output of a tree ensemble: tables for shallow leaves, walks for deep ones."""

import threading
from itertools import product

import numpy as np

from whyserve.attribution import tree_tables, tree_walks
from whyserve.attribution.tree_paths import Paths, quadrature, shapley_weights, trace_paths
from whyserve.core.work import THREADS, Work, spans
from whyserve.models.forest import Forest
from whyserve.models.model import TableModel

TABLE_BYTES = 192 * 2**20  # for all of a model's outputs
_WORTHWHILE = 0.25  # of the leaves; with fewer in the tables, the walk passes them anyway
_TILE_VISITS = 2**21  # nodes times rows between two checks for cancellation


def paths_of(model: TableModel, forest: Forest) -> Paths:
    encoder = model.predictor.encoder
    players = model.feature_of_column[encoder.sources]
    return model.prepared.get("paths", lambda: trace_paths(forest, players, encoder(model.reference.background)))


class TreeShap:
    @staticmethod
    def of(model: TableModel, column: int, by_path: bool) -> TreeShap:
        budget = TABLE_BYTES // model.native_width
        return model.prepared.get(("trees", column, by_path), lambda: TreeShap(model, column, by_path, budget))

    def __init__(self, model: TableModel, column: int, by_path: bool, budget: int) -> None:
        forest = model.predictor.head
        assert isinstance(forest, Forest)
        self._encoder, self._forest, self._players = model.predictor.encoder, forest, len(model.card.features)
        self._paths = paths = paths_of(model, forest)
        self._background_rows = 0 if by_path else len(model.reference.background)
        trees, self._value = forest.adding_to(column)
        roots, sizes = forest.roots[trees], np.diff(forest.roots)[trees]
        root = np.repeat(roots, sizes)
        node = root + np.arange(len(root)) - np.repeat(sizes.cumsum() - sizes, sizes)
        self._tabled, self._tables = self._tabulate(node, root, budget)
        deep = paths.reach[roots] > self._tabled
        self._deep_roots, self._deep_nodes = roots[deep], int(sizes[deep].sum())

        # A level at a time: each node's part of the training rows, and the depth.
        level, part, self._depth, mean = roots, np.ones(len(roots)), 0, 0.0
        while len(level):
            mean += float(part @ self._value[level])
            inner = forest.nodes.left[level] != level
            level = (forest.nodes.left[level[inner], None] + np.arange(2)).ravel()
            part, self._depth = np.repeat(part[inner], 2) * paths.share[level], self._depth + 1
        self.base = forest.base[column] + mean if by_path else float(model.background_scores[:, column].mean())
        most = int(paths.reach[roots].max(initial=0))
        # Shifted by one, so that a count of zero players finds a weight of zero.
        self._constants = (
            quadrature(most) if by_path else (self._background_rows, np.pad(shapley_weights(most), (1, 0)))
        )

    def _tabulate(self, node: np.ndarray, root: np.ndarray, budget: int) -> tuple[int, tree_tables.Tables]:
        """The most players that a tabled leaf may have within the budget, and the tables."""
        left, paths = self._forest.nodes.left, self._paths
        inner = left[node] != node
        node, root = node[inner], root[inner]
        child = left[node]
        leaves = (left[child] == child).astype(int) + (left[child + 1] == child + 1)
        players = paths.above[child].astype(int)
        width = players * (leaves > 0)
        cells = width << np.minimum(paths.above[node].astype(int) + 1, 32)
        fits = np.bincount(players, cells, tree_tables.MOST_PLAYERS + 1).cumsum() * 8 <= budget
        most = int(fits[: tree_tables.MOST_PLAYERS + 1].sum()) - 1
        if leaves[players <= most].sum() < _WORTHWHILE * leaves.sum():
            most = 0
        kept = players <= most
        tables = tree_tables.Tables(
            node[kept].astype(np.int32),
            root[kept].astype(np.int32),
            width[kept].astype(np.uint8),
            np.zeros(width[kept].sum(), np.int32),
            np.zeros(cells[kept].sum()),
            int((child + 2 - root)[kept].max(initial=1)),
        )
        tree_tables.fill(
            self._forest.nodes,
            paths,
            self._value,
            tables,
            self._background_rows,
            shapley_weights(most),
            *quadrature(most),
        )
        return most, tables

    def values(self, rows: np.ndarray, work: Work) -> np.ndarray:
        values, lock = np.zeros((len(rows), self._players)), threading.Lock()

        def look_up(block: slice) -> None:
            ranks = np.array(self._forest.rank(self._encoder(rows[block])).T, order="C")
            found = np.zeros((self._players, ranks.shape[1]))
            tree_tables.look_up(self._forest.nodes, self._paths, self._tables, ranks, found)
            values[block] = found.T

        def walk(tile: tuple[slice, slice]) -> None:
            block, trees = tile
            ranks = self._forest.rank(self._encoder(rows[block]))
            found = np.zeros((len(ranks), self._players))
            kernel = tree_walks.against_background if self._background_rows else tree_walks.against_shares
            forest = self._forest.nodes, self._paths, self._value, self._deep_roots[trees], self._tabled, self._depth
            kernel(*forest, *self._constants, ranks, found)
            with lock:
                values[block] += found

        if len(self._tables.node):
            size = min(tree_tables.ROWS, max(16, -(-len(rows) // THREADS)), 2**21 // self._encoder.breadth)
            work.each(look_up, spans(len(rows), size))
        if len(self._deep_roots):
            blocks = spans(len(rows), 32)
            pieces = max(
                self._deep_nodes * min(len(rows), 32) // _TILE_VISITS + 1,
                THREADS if self._deep_nodes > 5000 else 1,
            )
            work.each(walk, list(product(blocks, spans(len(self._deep_roots), -(-len(self._deep_roots) // pieces)))))
        return values
