"""scikit-learn's trees and tree ensembles as forests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from whyserve.models.forest import Forest, Tree, threshold_after_rounding
from whyserve.models.importers.trace import Trace, Value

_SINGLE = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
)
_AVERAGED = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.BaggingClassifier,
    ensemble.BaggingRegressor,
)
_BOOSTED = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)


def _tree(fitted: Any, value: np.ndarray, output: int = 0, features: np.ndarray | None = None) -> Tree:
    nodes = fitted.tree_
    feature = nodes.feature if features is None else features[np.maximum(nodes.feature, 0)]
    threshold = threshold_after_rounding(nodes.threshold)
    children = nodes.children_left, nodes.children_right
    return Tree(*children, feature, threshold, nodes.missing_go_to_left, value, nodes.weighted_n_node_samples, output)


def averaged(model: Any) -> Forest | None:
    """A tree, or a mean of trees: its native output is the probability or the value."""
    members = [model] if type(model) in _SINGLE else model.estimators_ if type(model) in _AVERAGED else []
    if not members or any(type(member) not in _SINGLE for member in members):
        return None
    trees = []
    for member, features in zip(members, getattr(model, "estimators_features_", [None] * len(members)), strict=True):
        value = member.tree_.value[:, :, 0]
        if is_classifier(model):
            shares = member.tree_.value[:, 0, :]
            value = np.zeros((len(shares), len(model.classes_)))
            known = slice(None) if member is model else member.classes_.astype(int)  # a bag may lack a class
            value[:, known] = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
            value = value[:, 1:] if len(model.classes_) == 2 else value
        trees.append(_tree(member, value / len(members), features=features))
    return Forest.of(trees, np.zeros(trees[0].value.shape[1]))


def boosted(model: Any) -> Forest | None:
    """A sum of trees: its native output is the margin."""
    if type(model) in _BOOSTED:
        trees = [
            _tree(member, member.tree_.value[:, :, 0] * model.learning_rate, output)
            for stage in model.estimators_
            for output, member in enumerate(stage)
        ]
        return Forest.of(trees, model._raw_predict_init(np.zeros((1, model.n_features_in_))))
    if type(model) is ensemble.AdaBoostClassifier and all(type(member) in _SINGLE for member in model.estimators_):
        count, trees = len(model.classes_), []
        for member, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
            votes = np.where(member.tree_.value[:, 0].argmax(axis=1)[:, None] == np.arange(count), 1, -1 / (count - 1))
            value = 2 * votes[:, 1:] if count == 2 else votes
            trees.append(_tree(member, value * weight / model.estimator_weights_.sum()))
        return Forest.of(trees, np.zeros(trees[0].value.shape[1]))
    if type(model) in HISTOGRAM:
        trees = [_histogram_tree(member, output) for stage in model._predictors for output, member in enumerate(stage)]
        return Forest.of(trees, model._baseline_prediction)
    return None


def slope(model: Any) -> float:
    """What the margin is multiplied by on its way to a probability."""
    if type(model) is ensemble.AdaBoostClassifier:
        return 1 / (len(model.classes_) - 1)
    return 2.0 if getattr(model, "loss", None) == "exponential" else 1.0


def _histogram_tree(member: Any, output: int) -> Tree:
    nodes = member.nodes
    bits = np.unpackbits(member.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
    return Tree(
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        nodes["right"].astype(int),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"][:, None],
        nodes["count"],
        output,
        {
            node: np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist()
            for node in np.flatnonzero(nodes["is_categorical"]).tolist()
        },
    )


def histogram_features(model: Any, trace: Trace, values: Sequence[Value]) -> Sequence[Value]:
    """With native categories, the trees see their codes first and then the numeric columns."""
    if model._preprocessor is None:
        return values
    encoder = model._preprocessor.named_transformers_["encoder"]
    coded = []
    for at, categories in zip(np.flatnonzero(model.is_categorical_).tolist(), encoder.categories_, strict=True):
        known = [category for category in categories.tolist() if category == category and category is not None]
        coded += trace.lookup(values[at], known, np.array([*range(len(known)), np.nan, np.nan])[:, None])
    return coded + [values[at] for at in np.flatnonzero(~model.is_categorical_).tolist()]
