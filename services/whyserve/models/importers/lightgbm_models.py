"""LightGBM boosters and their scikit-learn wrappers, read from the library's text form."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from whyserve.core.card import TaskKind
from whyserve.models.forest import Forest, Tree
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
from whyserve.models.links import Link

_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything smaller as zero
Fields = dict[str, str]


def source(booster: Any) -> Source:
    if not isinstance(booster, lightgbm.Booster):
        raise unsupported(f"a {type(booster).__name__} is no model", "pass a Booster or a fitted estimator")
    return Source(
        "LightGBM booster",
        own_names(booster.feature_name()),
        booster.num_feature(),
        partial(convert, booster),
    )


def convert(model: Any, trace: Trace, values: Sequence[Value]) -> Converted:
    booster = getattr(model, "booster_", model)
    text = booster.model_to_string().partition("\nend of trees")[0]
    header, *blocks = (dict(line.partition("=")[::2] for line in part.splitlines()) for part in text.split("\nTree="))
    if any(block.get("is_linear") == "1" for block in blocks):
        raise unsupported("LightGBM's linear trees have no stored form", "train with linear_tree=False")
    objective, *options = header.get("objective", "custom").split()
    outputs = int(header["num_tree_per_iteration"])
    task: TaskKind = "regression"
    if objective in ("binary", "cross_entropy", "multiclass", "multiclassova"):
        task = class_task(max(outputs, 2))
    elif hasattr(model, "classes_"):
        raise unsupported(f"the classifier's objective {objective!r} gives no probabilities", "add its booster_")
    share = outputs / len(blocks) if "average_output" in header else 1.0
    head = Forest.of([_tree(block, at % outputs, share) for at, block in enumerate(blocks)], np.zeros(outputs))

    values = _code_categories(booster, header, trace, list(values))
    zero_missing = {
        feature
        for block in blocks
        for feature, kind in zip(_read(block, "split_feature", int), _read(block, "decision_type", int), strict=True)
        if kind >> 2 == _ZERO_IS_MISSING and not kind & _CATEGORICAL
    }
    values = trace.blank(values, zero_missing, 0.0, _ZERO)

    def original(inputs: Any) -> np.ndarray:
        scores = booster.predict(inputs)
        return Link("probability", task).scores(scores.reshape(len(scores), -1))

    slope = next((float(option[8:]) for option in options if option.startswith("sigmoid:")), 1.0)
    links = ["identity", "exp"] if task == "regression" else ["softmax"] if objective == "multiclass" else ["sigmoid"]
    classes = model.classes_.tolist() if hasattr(model, "classes_") else None
    return Converted(values, head, task, links, original, classes, slope)  # type: ignore[arg-type]


def _code_categories(booster: Any, header: Fields, trace: Trace, values: list[Value]) -> list[Value]:
    """The booster lists the categories of the training frame's category columns, but not which columns they were."""
    lists = booster.pandas_categorical or []
    native = [at for at, info in enumerate(header["feature_infos"].split()) if info != "none" and info[0] != "["]
    raws = {at: trace.raw[value.raw] for at, value in enumerate(values) if value.raw is not None}
    typed = [at for at, raw in raws.items() if raw.categories is not None or raw.texts]
    for columns in (typed, sorted({*typed, *native}), native):
        if len(columns) == len(lists):
            break
    else:
        if lists:
            problem = f"the booster has {len(lists)} category columns, and the data does not show which they are"
            raise categories_unknown(problem)
    categories = dict.fromkeys(native) | dict(zip(columns, lists, strict=False))
    return [
        trace.category_codes(value, categories[at]) if at in categories else value for at, value in enumerate(values)
    ]


def _read(block: Fields, name: str, kind: type) -> np.ndarray:
    return np.array(block.get(name, "").split(), float).astype(kind)


def _tree(block: Fields, output: int, share: float) -> Tree:
    """Inner nodes come first, then the leaves."""
    leaves = _read(block, "leaf_value", float)
    inner = len(leaves) - 1

    def padded(array: np.ndarray, filler: float) -> np.ndarray:
        return np.concatenate([array[:inner], np.full(len(leaves), filler, array.dtype)])

    left, right = (_read(block, side, int) for side in ("left_child", "right_child"))
    left, right = (padded(np.where(child < 0, inner + ~child, child), -1) for child in (left, right))
    kind, threshold = _read(block, "decision_type", int), _read(block, "threshold", float)
    # Without missing values in training, a NaN counts as zero; at a category split it goes right.
    missing_left = np.where(kind >> 2 == 0, threshold >= 0, kind & _DEFAULT_LEFT != 0) & (kind & _CATEGORICAL == 0)
    bounds, words = _read(block, "cat_boundaries", int), _read(block, "cat_threshold", np.uint32)
    sets = {}
    for node in np.flatnonzero(kind & _CATEGORICAL).tolist():
        bits = words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]].view(np.uint8)
        sets[node] = np.flatnonzero(np.unpackbits(bits, bitorder="little")).tolist()
    cover = (
        np.concatenate([_read(block, "internal_count", float), _read(block, "leaf_count", float)])
        if inner
        else np.ones(1)
    )
    value = np.concatenate([np.zeros(inner), leaves * share])[:, None]
    feature = padded(_read(block, "split_feature", int), 0)
    return Tree(left, right, feature, padded(threshold, 0), padded(missing_left, False), value, cover, output, sets)
