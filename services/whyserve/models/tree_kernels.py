"""Compiled tree evaluation, on ranks.

A value's *rank* is one more than the number of its feature's thresholds below it, or one more
than its category's code, or `MISSING`. Ranks decide every split as the values do, and are
narrow enough to compare 32 at once.
"""

from typing import NamedTuple

import numpy as np

from whyserve.models.jit import compiled, inlined

MISSING = 0
_SWEEP_ROWS = 1024


class Nodes(NamedTuple):
    """The nodes of all trees, each tree level by level. A row goes left if `rank <= cut`."""

    feature: np.ndarray
    """A position among the ranks."""
    cut: np.ndarray
    left: np.ndarray
    """The left child; the right one follows it. A leaf points to itself."""
    missing_right: np.ndarray
    set_start: np.ndarray
    """Node n's words of `sets` run to `set_start[n + 1]`. If it has any, a category whose bit is set goes left."""
    sets: np.ndarray


@compiled()
def rank(
    rows: np.ndarray, used: np.ndarray, starts: np.ndarray, edges: np.ndarray, codes: int, ranks: np.ndarray
) -> None:
    """Feature `used[f]` has the thresholds from `starts[f]` to `starts[f + 1]`; without any, it holds categories."""
    for first in range(0, len(rows), 64):
        for place in range(len(used)):
            feature, start, count = np.uint64(used[place]), np.uint64(starts[place]), starts[place + 1] - starts[place]
            for row in range(np.uint64(first), np.uint64(min(first + 64, len(rows)))):
                value = rows[row, feature]
                if value != value:
                    ranks[row, place] = MISSING
                elif count == 0:
                    ranks[row, place] = 1 + (int(value) if 0 <= value < codes else codes)
                elif count > 8 and row > first and value == rows[row - np.uint64(1), feature]:
                    ranks[row, place] = ranks[row - np.uint64(1), place]  # as in most cells of one row's variations
                else:  # a binary search whose branches do not depend on the value
                    at, left = start, np.uint64(count)
                    while left > 1:
                        half = left >> np.uint64(1)
                        at += half * np.uint64(edges[at + half - np.uint64(1)] < value)
                        left -= half
                    ranks[row, place] = np.uint64(1) + at - start + np.uint64(edges[at] < value)


@inlined
def goes_right(nodes: Nodes, node: int, rank: int) -> bool:
    if rank == MISSING:
        return nodes.missing_right[node] != 0
    start, stop = nodes.set_start[node], nodes.set_start[node + 1]
    if start == stop:
        return rank > nodes.cut[node]
    code = np.int64(rank) - 1
    return code >= 32 * (stop - start) or (nodes.sets[start + (code >> 5)] >> (code & 31)) & 1 == 0


@inlined
def send(nodes: Nodes, node: int, columns: np.ndarray, count: np.uint64, right: np.ndarray) -> None:
    """`goes_right` for many rows. `columns` is flat, with `count` ranks of one feature after another."""
    first, cut = np.uint64(nodes.feature[node]) * count, nodes.cut[node]
    if nodes.set_start[node] != nodes.set_start[node + 1]:
        for row in range(count):
            right[row] = goes_right(nodes, node, columns[first + row])
    else:
        missing_right = nodes.missing_right[node] != 0
        for row in range(count):
            right[row] = (columns[first + row] > cut) | ((columns[first + row] == MISSING) & missing_right)


@inlined
def _sweep(
    nodes: Nodes,
    root: int,
    length: int,
    columns: np.ndarray,
    count: np.uint64,
    plain: bool,
    right: np.ndarray,
    near: np.ndarray,
) -> None:
    """For a small tree: each split passes over all rows and moves those that stand at it, counting from the root.

    The loops choose between 16-bit values, because numba would widen any arithmetic to 64 bits.
    """
    for row in range(count):
        near[row] = 0
    for node in range(root, root + length):
        if nodes.left[node] == node:
            continue
        here, to_left, to_right = (
            np.uint16(node - root),
            np.uint16(nodes.left[node] - root),
            np.uint16(nodes.left[node] - root + 1),
        )
        if plain:
            first, cut = np.uint64(nodes.feature[node]) * count, nodes.cut[node]
            for row in range(count):
                now, moved = near[row], to_right if columns[first + row] > cut else to_left
                near[row] = moved if now == here else now
        else:
            send(nodes, node, columns, count, right)
            for row in range(count):
                now, moved = near[row], to_right if right[row] else to_left
                near[row] = moved if now == here else now


@inlined
def _descend(nodes: Nodes, root: int, columns: np.ndarray, count: np.uint64, plain: bool, at: np.ndarray) -> None:
    """For a large tree: all rows go down a level at a time, so that their loads overlap."""
    for row in range(count):
        at[row] = root
    inside = nodes.left[root] != root
    while inside:
        inside = False
        for row in range(count):
            node = np.uint64(at[row])
            cell = columns[np.uint64(nodes.feature[node]) * count + row]
            at[row] = nodes.left[node] + (cell > nodes.cut[node] if plain else goes_right(nodes, node, cell))
            inside |= nodes.left[at[row]] != at[row]


@inlined
def _add_leaves(
    value: np.ndarray, at: np.ndarray, count: np.uint64, scores: np.ndarray, output: int, start: int
) -> None:
    for column in range(value.shape[1]):
        sums = scores[output + column, start:]
        for row in range(count):
            sums[row] += value[at[row], column]


@compiled()
def predict(
    nodes: Nodes, roots: np.ndarray, outputs: np.ndarray, value: np.ndarray, ranks: np.ndarray, scores: np.ndarray
) -> None:
    """Adds to `scores`, which has one *column* a row. Indices are unsigned, which spares numba a test."""
    u = np.uint64
    size = min(len(ranks), _SWEEP_ROWS, max(64, 2**18 // ranks.shape[1]))
    columns = np.empty(size * ranks.shape[1], ranks.dtype)
    near, right, at = np.empty(size, np.uint16), np.empty(size, np.uint16), np.empty(size, np.uint32)
    for start in range(0, len(ranks), size):
        block, count, plain = ranks[start : start + size], u(min(size, len(ranks) - start)), len(nodes.sets) == 0
        for place in range(u(ranks.shape[1])):
            for row in range(count):
                columns[place * count + row] = block[row, place]
                plain &= block[row, place] != MISSING
        for tree in range(len(outputs)):
            root, length = roots[tree], roots[tree + 1] - roots[tree]
            if length * (count + 500) < 4000 * count and count > 16:
                _sweep(nodes, root, length, columns, count, plain, right, near)
                _add_leaves(value[root:], near, count, scores, outputs[tree], start)
            else:
                _descend(nodes, root, columns, count, plain, at)
                _add_leaves(value, at, count, scores, outputs[tree], start)
