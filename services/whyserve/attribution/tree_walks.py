"""Tree SHAP by walking the trees, for leaves with too many players to tabulate.

Both walks take time in proportion to the nodes, whatever the depth. They count only leaves
with more than `tabled` players.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from whyserve.attribution.tree_paths import Paths
from whyserve.models.jit import compiled
from whyserve.models.tree_kernels import Nodes, goes_right

_ONE = np.uint64(1)


@compiled()
def against_background(
    nodes: Nodes,
    paths: Paths,
    value: np.ndarray,
    roots: np.ndarray,
    tabled: int,
    depth: int,
    background_rows: int,
    weights: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
) -> None:
    """Walks a row and all background rows at once, the latter as bits.

    A background row stays *alive* while some mix of it and the row can come this way. A leaf
    credits the players that the background row fails, and charges those that the row fails.
    Running totals, read on entering and on leaving a subtree, hand each player its part.
    """
    everyone = np.zeros(2, np.uint64)
    for row in range(background_rows):
        everyone[row >> 6] |= _ONE << np.uint64(row & 63)
    at, side = np.empty(depth + 2, np.int32), np.empty(depth + 2, np.int32)
    alive, newly = np.empty((depth + 2, 2), np.uint64), np.zeros((depth + 2, 2), np.uint64)
    row_newly, row_right = np.zeros(depth + 2, np.bool_), np.zeros(depth + 2, np.bool_)
    they_failed, row_failed = np.zeros((values.shape[1], 2), np.uint64), np.zeros(values.shape[1], np.bool_)
    needed, credit = np.zeros(128, np.uint32), np.zeros(128)
    for root in roots:
        for row in range(len(rows)):
            credit[:] = 0
            charge, barred, level = 0.0, 0, 0
            at[0], side[0], alive[0, 0], alive[0, 1] = root, 0, everyone[0], everyone[1]
            while level >= 0:
                node = at[level]
                player = paths.player[node]
                if side[level] == 0:
                    row_right[level] = goes_right(nodes, node, rows[row, nodes.feature[node]])
                elif row_newly[level]:  # back from a child
                    values[row, player] -= charge
                    row_failed[player] = row_newly[level] = False
                    barred -= 1
                else:
                    for word in range(2):
                        bits, newly[level, word] = newly[level, word], 0
                        they_failed[player, word] &= ~bits
                        while bits:
                            other = np.uint64(64 * word + np.int64(trailing_zeros(bits)))
                            values[row, player] += credit[other]
                            needed[other] -= 1
                            bits &= bits - _ONE
                if side[level] == 2:
                    level -= 1
                    continue
                right = side[level] == 1
                child = nodes.left[node] + side[level]
                side[level] += 1
                if paths.reach[child] <= tabled:
                    continue
                flip = np.uint64(0) if right else ~np.uint64(0)
                if row_right[level] == right and not row_failed[player]:
                    for word in range(2):
                        alive[level + 1, word] = alive[level, word]
                        bits = alive[level, word] & ~(paths.sent_right[node, word] ^ flip) & ~they_failed[player, word]
                        newly[level, word] = bits
                        they_failed[player, word] |= bits
                        while bits:
                            other = np.uint64(64 * word + np.int64(trailing_zeros(bits)))
                            values[row, player] -= credit[other]
                            needed[other] += 1
                            bits &= bits - _ONE
                else:
                    for word in range(2):
                        alive[level + 1, word] = (
                            alive[level, word] & (paths.sent_right[node, word] ^ flip) & ~they_failed[player, word]
                        )
                    if not alive[level + 1, 0] | alive[level + 1, 1]:
                        continue
                    if not row_failed[player]:
                        values[row, player] += charge
                        row_failed[player] = row_newly[level] = True
                        barred += 1
                if nodes.left[child] != child:
                    level += 1
                    at[level], side[level] = child, 0
                    continue
                part = value[child] / background_rows
                for word in range(2):
                    bits = alive[level + 1, word]
                    while bits:
                        other = np.uint64(64 * word + np.int64(trailing_zeros(bits)))
                        credit[other] += part * weights[barred + 1, needed[other]]
                        charge += part * weights[barred, needed[other] + 1]
                        bits &= bits - _ONE


@compiled(fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")
def against_shares(
    nodes: Nodes,
    paths: Paths,
    value: np.ndarray,
    roots: np.ndarray,
    tabled: int,
    depth: int,
    points: np.ndarray,
    point_weights: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
) -> None:
    """The path-dependent values. Each path is a polynomial in the chance that a player is present.

    Its values at the quadrature points are multiplied on the way down and summed on the way up.
    The inner loops run over the rows, which all visit every node.
    """
    count, size = len(rows), len(points)
    at, side = np.empty(depth + 2, np.int32), np.empty(depth + 2, np.int32)
    down, up = np.empty((depth + 2, size, count)), np.empty((depth + 2, size, count))
    met, share = np.ones((values.shape[1], count)), np.ones(values.shape[1])
    met_before, share_before = np.empty((depth + 2, count)), np.empty(depth + 2)
    totals = np.zeros((values.shape[1], count))
    for root in roots:
        level, at[0], side[0] = 0, root, 0
        down[0] = 1
        while level >= 0:
            node = at[level]
            player = paths.player[node]
            if side[level] == 0:
                up[level] = 0
                share_before[level] = share[player]
                for row in range(count):
                    met_before[level, row] = met[player, row]
            else:  # back from a child: its player gets the change that this split made to its factor
                now, before = share[player], share_before[level]
                for point in range(size):
                    chance, weight = points[point], point_weights[point]
                    if_failed = -weight / (1 - chance)
                    if_met = weight * (1 - now) / (now * (1 - chance) + chance) - if_failed
                    if_met_before = weight * (1 - before) / (before * (1 - chance) + chance) - if_failed
                    for row in range(count):
                        below = up[level + 1, point, row]
                        totals[player, row] += below * (
                            met[player, row] * if_met - met_before[level, row] * if_met_before
                        )
                        up[level, point, row] += below
            if side[level] == 2:
                share[player] = share_before[level]
                for row in range(count):
                    met[player, row] = met_before[level, row]
                level -= 1
                continue
            right = side[level] == 1
            child = nodes.left[node] + side[level]
            side[level] += 1
            before = share_before[level]
            share[player] = now = before * paths.share[child]
            for row in range(count):
                met[player, row] = met_before[level, row] * (
                    goes_right(nodes, node, rows[row, nodes.feature[node]]) == right
                )
            leaf = nodes.left[child] == child
            if paths.reach[child] <= tabled:
                up[level + 1] = 0
                continue
            result, factor = (up, value[child]) if leaf else (down, 1.0)
            for point in range(size):
                chance = points[point]
                scale = factor / (before * (1 - chance) + chance)
                stays_failed, just_failed, still_met = (
                    factor * paths.share[child],
                    scale * now * (1 - chance),
                    scale * chance,
                )
                for row in range(count):
                    ratio = (
                        stays_failed
                        + met_before[level, row] * (just_failed - stays_failed)
                        + met[player, row] * still_met
                    )
                    result[level + 1, point, row] = down[level, point, row] * ratio
            if not leaf:
                level += 1
                at[level], side[level] = child, 0
    values += totals.T
