"""Answers worked out the slow and obvious way, from the original models."""

import itertools
import math

import numpy as np
import pandas as pd


def shapley_from_coalitions(worth, players):
    """`worth` maps each tuple of booleans to the coalition's value."""
    values = np.zeros(players)
    for coalition, without in worth.items():
        size = sum(coalition)
        for player in range(players):
            if not coalition[player]:
                joined = (*coalition[:player], True, *coalition[player + 1 :])
                values[player] += (worth[joined] - without) / (players * math.comb(players - 1, size))
    return values


def brute_force_shap(function, row, background, groups=None):
    """Interventional Shapley values and base value. `row` has one row, of the same type as `background`."""
    groups = groups or [[column] for column in range(background.shape[1])]
    coalitions = list(itertools.product([False, True], repeat=len(groups)))
    present = np.zeros((len(coalitions), background.shape[1]), bool)
    for at, group in enumerate(groups):
        present[:, group] = np.array(coalitions)[:, at, None]
    # For each cell, which row of [background, row] it comes from.
    count = len(background)
    source = np.where(present[:, None, :], count, np.arange(count)[None, :, None]).reshape(-1, background.shape[1])
    if isinstance(background, pd.DataFrame):
        both = pd.concat([background, row])
        mixed = pd.DataFrame(
            {name: both[name].iloc[source[:, at]].reset_index(drop=True) for at, name in enumerate(both)}
        )
    else:
        mixed = np.take_along_axis(np.vstack([background, row]), source, axis=0)
    worth = np.asarray(function(mixed), float).reshape(len(coalitions), count).mean(axis=1)
    return shapley_from_coalitions(dict(zip(coalitions, worth, strict=True)), len(groups)), worth[0]


def brute_force_path_shap(trees, row, player_of_feature):
    """Path-dependent values of the mean of scikit-learn regression trees."""

    def expected(tree, node, coalition):
        left, right = tree.children_left[node], tree.children_right[node]
        if left < 0:
            return tree.value[node, 0, 0]
        if coalition[player_of_feature[tree.feature[node]]]:
            return expected(
                tree,
                left if np.float32(row[tree.feature[node]]) <= tree.threshold[node] else right,
                coalition,
            )
        cover = tree.weighted_n_node_samples
        return sum(cover[child] / cover[node] * expected(tree, child, coalition) for child in (left, right))

    players = max(player_of_feature) + 1
    coalitions = itertools.product([False, True], repeat=players)
    worth = {c: np.mean([expected(tree.tree_, 0, c) for tree in trees]) for c in coalitions}
    return shapley_from_coalitions(worth, players), worth[(False,) * players]


def by_problog(text, label, inputs):
    """The probability of a class for each of some inputs."""
    from problog import get_evaluatable
    from problog.program import PrologString

    queries = "".join(f"query(class({at}, {label})).\n" for at in inputs)
    found = {
        int(goal.args[0]): value
        for goal, value in get_evaluatable().create_from(PrologString(text + queries)).evaluate().items()
    }
    return [found[at] for at in inputs]
