"""XGBoost boosters and their scikit-learn wrappers, read from the library's JSON form."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import xgboost
from scipy.sparse import csr_matrix

from whyserve.core.card import TaskKind
from whyserve.models.examples import RawColumn
from whyserve.models.forest import Forest, Tree, threshold_after_rounding
from whyserve.models.heads import Head, Linear
from whyserve.models.importers.trace import (
    Converted,
    Source,
    Trace,
    Value,
    categories_unknown,
    class_task,
    own_names,
    unsupported,
)
from whyserve.models.links import Link, LinkName

_LINKS: dict[str, LinkName] = {
    "binary:logistic": "sigmoid",
    "binary:logitraw": "sigmoid",
    "reg:logistic": "sigmoid",
    "binary:hinge": "margin",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"), "exp"),
}
_GIVE_NO_SCORES = ("binary:logitraw", "binary:hinge", "multi:softmax")


def source(booster: Any) -> Source:
    if not isinstance(booster, xgboost.Booster):
        raise unsupported(f"a {type(booster).__name__} is no model", "pass a Booster or a fitted estimator")
    return Source(
        "XGBoost booster", own_names(booster.feature_names), booster.num_features(), partial(convert, booster)
    )


def convert(model: Any, trace: Trace, values: Sequence[Value]) -> Converted:
    wrapped = not isinstance(model, xgboost.Booster)
    booster = model.get_booster() if wrapped else model
    learner = json.loads(booster.save_raw("json"))["learner"]
    linear = learner["gradient_booster"]["name"] == "gblinear"
    # The wrappers stop at the best round, also once saved; a plain booster runs all of its rounds.
    best = None if linear or not (wrapped or booster.attr("scikit_learn")) else booster.attr("best_iteration")
    rounds = 0 if best is None else int(best) + 1
    objective, shape = learner["objective"]["name"], learner["learner_model_param"]
    outputs = max(int(shape["num_class"]), int(shape["num_target"]))
    task: TaskKind = "regression"
    if objective.startswith(("binary:", "multi:")) or (objective == "reg:logistic" and hasattr(model, "classes_")):
        if objective.startswith("binary:") and outputs > 1:
            raise unsupported("the booster gives several labels a row", "add one model for each")
        task = class_task(max(outputs, 2))
    link = Link(_LINKS.get(objective, "identity"), task)
    base = np.zeros(outputs) + np.array(json.loads(shape["base_score"]), np.float32)
    if link.name == "exp":
        base = np.log(base)
    elif link.name == "sigmoid" and objective != "binary:logitraw":
        base = np.log(base / (1 - base))

    values = _features(learner, trace, values, model.missing if wrapped else np.nan)
    sparse = any(value.sparse for value in values)
    head: Head
    if linear:
        weights = (
            np.array(learner["gradient_booster"]["model"]["weights"], np.float32).reshape(-1, outputs).astype(float)
        )
        values, head = trace.fill(values, [0.0] * len(values)), Linear(weights[:-1], weights[-1] + base)
    else:
        head = Forest.of(_trees(learner["gradient_booster"], rounds), base)
        if sparse:  # to XGBoost, what a sparse matrix leaves out is missing
            values = trace.blank(values, head.used, 0.0)

    def original(inputs: Any) -> np.ndarray:
        margin, inputs = objective in _GIVE_NO_SCORES, csr_matrix(inputs) if sparse else inputs
        if wrapped:
            scores = (
                model.predict_proba(inputs)
                if task != "regression" and not margin
                else model.predict(inputs, output_margin=margin)
            )
        else:
            matrix = xgboost.DMatrix(inputs, enable_categorical=True, feature_types=booster.feature_types)
            scores = booster.predict(matrix, margin, iteration_range=(0, rounds), validate_features=False)
        scores = scores.reshape(len(scores), -1)
        return (link if margin else Link("probability", task)).scores(scores)

    classes = model.classes_.tolist() if wrapped and task != "regression" and hasattr(model, "classes_") else None
    return Converted(values, head, task, [link.name], original, classes)


def _features(learner: dict[str, Any], trace: Trace, values: Sequence[Value], missing: float | None) -> Sequence[Value]:
    booster = learner["gradient_booster"]
    stored = booster.get("gbtree", booster)["model"].get("cats", {}).get("enc") or [{}] * len(values)
    values = list(values)
    for at, kind in enumerate(learner.get("feature_types", ())):
        if kind == "c" and (column := values[at].raw) is not None:
            values[at] = trace.category_codes(values[at], _categories(stored[at], trace.raw[column]))
    return trace.mark_missing(values, np.nan if missing is None else missing)


def _categories(stored: dict[str, Any], raw: RawColumn) -> list[Any] | None:
    """A column's categories in the order of their codes, or None if the column holds the codes."""
    if not stored.get("values") and (raw.categories or not raw.texts):
        return raw.categories
    if stored.get("values") and "offsets" not in stored:
        return stored["values"]
    content, offsets = np.array(stored.get("values", [])).astype(np.uint8).tobytes(), stored.get("offsets")
    if offsets and content.isascii():
        return [content[start:stop].decode() for start, stop in pairwise(offsets)]
    # XGBoost counts characters where it should count bytes, which cuts other names short. The data has them whole.
    names = raw.categories or sorted(text for text in raw.texts or () if text)
    lengths = ([len(name) for name in names], [len(name.encode()) for name in names])
    if offsets and "".join(names).encode().startswith(content) and np.diff(offsets).tolist() in lengths:
        return names
    problem = f"the booster does not record the categories of {raw.name!r} in full"
    raise categories_unknown(problem)


def _trees(booster: dict[str, Any], rounds: int) -> list[Tree]:
    model = booster.get("gbtree", booster)["model"]
    count = model["iteration_indptr"][rounds] if rounds else len(model["trees"])
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * count
    return [_tree(*parts) for parts in zip(model["trees"][:count], model["tree_info"], weights, strict=False)]


def _tree(tree: dict[str, Any], output: int, weight: float) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = np.array(tree["split_conditions"], np.float32)
    value = conditions[:, None]
    if (width := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        # A leaf's right child is its place among the leaves' vectors.
        value = np.array(tree["leaf_weights"], np.float32).reshape(-1, width)[np.where(left < 0, right, 0)]
    missing_left = np.array(tree["default_left"], bool)
    sets = {}
    for node, start, size in zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    ):
        if left[node] >= 0:  # XGBoost sends a set's members right
            sets[node] = tree["categories"][start : start + size]
            left[node], right[node], missing_left[node] = right[node], left[node], not missing_left[node]
    below = np.nextafter(conditions, np.float32(-np.inf)).astype(float)  # it goes left if value < condition
    cover = np.array(tree.get("sum_hessian") or np.ones(len(left)))
    feature, threshold = np.array(tree["split_indices"]), threshold_after_rounding(below)
    return Tree(left, right, feature, threshold, missing_left, value.astype(float) * weight, cover, output, sets)
