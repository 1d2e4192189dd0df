"""What both tree algorithms need to know of a forest's paths.

A *player* is a feature of the explanation: all encoded features of one raw column, or of one
group, play as one. A row *fails* a player on the way to a node if it would leave that way at
one of the player's splits.
"""

from typing import NamedTuple

import numpy as np

from whyserve.models.forest import Forest
from whyserve.models.jit import compiled
from whyserve.models.tree_kernels import Nodes, goes_right


class Paths(NamedTuple):
    """One entry a node."""

    parent: np.ndarray
    """-1 at a root."""
    player: np.ndarray
    above: np.ndarray
    """How many distinct players split on the way here."""
    slot: np.ndarray
    """The place of this node's player among those, in order of appearance; `above` if it is new."""
    reach: np.ndarray
    """The largest `above` of any leaf below."""
    share: np.ndarray
    """The part of the parent's training rows that came here."""
    sent_right: np.ndarray
    """Two words, with a bit for each background row that goes right here."""


@compiled()
def _fill(nodes: Nodes, cover: np.ndarray, background: np.ndarray, paths: Paths) -> None:
    for node in range(len(nodes.left)):
        left = nodes.left[node]
        if left == node:
            continue
        slot, ancestor = paths.above[node], paths.parent[node]
        while ancestor >= 0 and paths.player[ancestor] != paths.player[node]:
            ancestor = paths.parent[ancestor]
        paths.slot[node] = slot if ancestor < 0 else paths.slot[ancestor]
        both = cover[left] + cover[left + 1]
        for child in range(left, left + 2):
            paths.parent[child] = node
            paths.above[child] = paths.above[node] + (ancestor < 0)
            paths.share[child] = cover[child] / both if both > 0 else 0.5
        for row in range(background.shape[1]):
            if goes_right(nodes, node, background[nodes.feature[node], row]):
                paths.sent_right[node, row >> 6] |= np.uint64(1) << np.uint64(row & 63)
    for node in range(len(nodes.left) - 1, -1, -1):
        left = nodes.left[node]
        paths.reach[node] = paths.above[node] if left == node else max(paths.reach[left], paths.reach[left + 1])


def trace_paths(forest: Forest, player_of_feature: np.ndarray, background: np.ndarray) -> Paths:
    """`background` holds encoded rows."""
    count = len(forest.cover)
    paths = Paths(
        np.full(count, -1, np.int32),
        player_of_feature[forest.used[forest.nodes.feature]].astype(np.int32),
        np.zeros(count, np.int16),
        np.zeros(count, np.int16),
        np.zeros(count, np.int16),
        np.ones(count),
        np.zeros((count, 2), np.uint64),
    )
    _fill(forest.nodes, forest.cover, np.array(forest.rank(background).T, order="C"), paths)
    return paths


def shapley_weights(most: int) -> np.ndarray:
    """`[s, t]` is s! t! / (s + t + 1)!: the chance that a player comes after s given players and before t others."""
    s, t = np.ogrid[: most + 1, : most + 1]
    log_factorial = np.concatenate([[0.0], np.log(np.arange(1, 2 * most + 2)).cumsum()])
    return np.exp(log_factorial[s] + log_factorial[t] - log_factorial[s + t + 1])


def quadrature(most: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights on [0, 1] that integrate a path's polynomial of `most` players exactly."""
    points, weights = np.polynomial.legendre.leggauss(4 * (most // 8 + 1))
    return (points + 1) / 2, weights / 2
