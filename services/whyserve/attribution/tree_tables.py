"""Tree SHAP by look-up, for leaves with few players.

A leaf's contribution depends only on which of its path's players a row fails, so it is
tabulated once for every such pattern. Two sibling leaves share one table at their parent,
indexed by the pattern on the way there and the parent's own decision.
"""

from typing import NamedTuple

import numpy as np

from whyserve.attribution.tree_paths import Paths
from whyserve.models.jit import compiled, inlined
from whyserve.models.tree_kernels import Nodes, send

MOST_PLAYERS = 12
ROWS = 256  # a block; each table is fetched once for all of them


class Tables(NamedTuple):
    node: np.ndarray
    """The inner nodes to visit, parents first. The next two arrays run beside it."""
    root: np.ndarray
    width: np.ndarray
    """The players in the node's table; 0 if it has no leaf and so no table."""
    players: np.ndarray
    cells: np.ndarray
    """The tables one after another, each patterns by players."""
    span: int
    """The most nodes that a tree has down to its last tabled leaf."""


@compiled()
def fill(
    nodes: Nodes,
    paths: Paths,
    value: np.ndarray,
    tables: Tables,
    background_rows: int,
    weights: np.ndarray,
    points: np.ndarray,
    point_weights: np.ndarray,
) -> None:
    """Writes the players and the cells. Without background rows, the values are path-dependent."""
    failed = np.zeros((tables.span, background_rows), np.uint16)
    scratch, shares = np.empty(2**MOST_PLAYERS * MOST_PLAYERS), np.empty(MOST_PLAYERS)
    counts = np.zeros(2**MOST_PLAYERS, np.int32)
    cell = first = 0
    for step in range(len(tables.node)):
        node, root, width = tables.node[step], tables.root[step], int(tables.width[step])
        left, slot, above = nodes.left[node], paths.slot[node], paths.above[node]
        for row in range(background_rows):
            right = np.int64(paths.sent_right[node, row >> 6] >> np.uint64(row & 63)) & 1
            failed[left - root, row] = failed[node - root, row] | right << slot
            failed[left + 1 - root, row] = failed[node - root, row] | (1 - right) << slot
        if width == 0:
            continue
        table = tables.cells[cell : cell + (width << (above + 1))].reshape(-1, width)
        own = scratch[: width << width].reshape(-1, width)
        for side in range(2):
            leaf = left + side
            if nodes.left[leaf] != leaf:
                continue
            shares[:] = 1
            child = leaf
            while child != root:
                parent = paths.parent[child]
                tables.players[first + paths.slot[parent]] = paths.player[parent]
                shares[paths.slot[parent]] *= paths.share[child]
                child = parent
            own[:] = 0
            if background_rows:
                _against_background(failed[leaf - root], counts, weights, own)
            else:
                _against_shares(shares, points, point_weights, own)
            for index in range(len(table)):
                pattern = index & ((1 << above) - 1) | ((index >> above) ^ side) << slot
                for place in range(width):
                    table[index, place] += value[leaf] * own[pattern, place]
        cell += table.size
        first += width


@compiled()
def _against_background(failed: np.ndarray, counts: np.ndarray, weights: np.ndarray, table: np.ndarray) -> None:
    """A mix of a row and a background row reaches the leaf only if no player is failed by both."""
    width = table.shape[1]
    for pattern in failed:
        counts[pattern] += 1
    for pattern in failed:
        if counts[pattern] == 0:
            continue
        part, counts[pattern] = counts[pattern] / len(failed), 0
        theirs = np.int64(pattern)
        needed = _count(theirs)
        free = ours = (len(table) - 1) & ~theirs
        while True:
            barred = _count(ours)
            gain, loss = (
                part * weights[max(needed - 1, 0), barred],
                part * weights[max(barred - 1, 0), needed],
            )
            for place in range(width):
                table[ours, place] += gain * (theirs >> place & 1) - loss * (ours >> place & 1)
            if ours == 0:
                break
            ours = (ours - 1) & free


@compiled()
def _against_shares(shares: np.ndarray, points: np.ndarray, point_weights: np.ndarray, table: np.ndarray) -> None:
    """The Shapley value of a product, as an integral over the chance that each player is present."""
    width = table.shape[1]
    for pattern in range(len(table)):
        for point in range(len(points)):
            chance, product = points[point], point_weights[point]
            for place in range(width):
                product *= shares[place] * (1 - chance) + (1 - (pattern >> place & 1)) * chance
            if product != 0:
                for place in range(width):
                    met = 1 - (pattern >> place & 1)
                    table[pattern, place] += (
                        product * (met - shares[place]) / (shares[place] * (1 - chance) + met * chance)
                    )


@inlined
def _count(pattern: int) -> int:
    count = 0
    while pattern:
        pattern &= pattern - 1
        count += 1
    return count


@compiled()
def look_up(nodes: Nodes, paths: Paths, tables: Tables, ranks: np.ndarray, values: np.ndarray) -> None:
    """Adds to `values`. Both it and `ranks` have one *column* an input, so the inner loops run over inputs."""
    count = ranks.shape[1]
    scratch = np.zeros(tables.span * count, np.uint16), np.empty(count, np.uint16), np.empty(count, np.uint16)
    if count == 1:  # given the constant, the compiler drops those loops, whose set-up is most of one row's time
        _look_up(nodes, paths, tables, ranks.ravel(), values.ravel(), scratch, np.uint64(1))
    else:
        _look_up(nodes, paths, tables, ranks.ravel(), values.ravel(), scratch, np.uint64(count))


@inlined
def _look_up(
    nodes: Nodes,
    paths: Paths,
    tables: Tables,
    x: np.ndarray,
    out: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    count: np.uint64,
) -> None:
    """Indices are unsigned, which spares each access numba's test for a negative one."""
    u, cells = np.uint64, tables.cells
    failed, right, index = scratch
    cell = first = u(0)
    for step in range(len(tables.node)):
        node, root, width = u(tables.node[step]), u(tables.root[step]), u(tables.width[step])
        send(nodes, node, x, count, right)
        own, bit = (node - root) * count, np.uint16(1 << paths.slot[node])
        for side in range(2):
            child = u(nodes.left[node] + side)
            if nodes.left[child] != child:
                into, if_right, if_left = (child - root) * count, np.uint16(bit * (1 - side)), np.uint16(bit * side)
                for row in range(count):
                    failed[into + row] = failed[own + row] | (if_right if right[row] else if_left)
        if width == 0:
            continue
        top = np.uint16(1 << paths.above[node])
        for row in range(count):
            index[row] = failed[own + row] | (top if right[row] else np.uint16(0))
        place = u(0)
        while place + u(3) <= width:  # three players a pass share the load of the index
            a, b, c = (
                u(tables.players[first + place]),
                u(tables.players[first + place + u(1)]),
                u(tables.players[first + place + u(2)]),
            )
            for row in range(count):
                at = cell + place + index[row] * width
                out[a * count + row] += cells[at]
                out[b * count + row] += cells[at + u(1)]
                out[c * count + row] += cells[at + u(2)]
            place += u(3)
        while place < width:
            a = u(tables.players[first + place])
            for row in range(count):
                out[a * count + row] += cells[cell + place + index[row] * width]
            place += u(1)
        cell += u(2) * top * width
        first += width
