"""CatBoost models, read from the library's JSON form."""

import json
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd

from whyserve.core.card import TaskKind
from whyserve.core.columns import format_number
from whyserve.models.forest import Forest, Tree, threshold_after_rounding
from whyserve.models.importers.trace import Converted, Source, Trace, Value, class_task, unsupported
from whyserve.models.links import LinkName

_LINKS: dict[str, LinkName] = {
    "Logloss": "sigmoid",
    "CrossEntropy": "sigmoid",
    "Focal": "sigmoid",
    "MultiClass": "softmax",
    "MultiClassOneVsAll": "sigmoid",
    "Poisson": "exp",
    "Tweedie": "exp",
}
_NO_CATEGORY = 2**31  # no hash of one is this large
type Split = tuple[int, float, bool]
"""A feature, the bound that it must pass to go right, and whether a missing value goes left."""


def source(model: Any) -> Source:
    if not isinstance(model, catboost.CatBoost) or not model.is_fitted():
        raise unsupported(f"the {type(model).__name__} is no fitted model", "call its fit method first")
    names = model.feature_names_
    named = names != [str(at) for at in range(len(names))]
    own = dict(model.get_metadata()).get("binclass_probability_threshold")
    settings = {"threshold": float(own), "positive_class": np.asarray(model.classes_).tolist()[1]} if own else {}
    return Source(
        type(model).__name__, names if named else None, len(names), partial(convert, model), settings=settings
    )


def _categories(trace: Trace, value: Value) -> list[Any]:
    """The model keeps only their hashes, so they come from the data."""
    if value.raw is None or not trace.hints.has_data:
        raise unsupported("CatBoost's categories are not known", "give data, and pass those columns to it unchanged")
    if texts := trace.raw[value.raw].texts:
        return list(dict.fromkeys(texts))
    cells = trace.examples.rows(trace.columns(frozenset([value.raw])))[:, value.raw]
    return np.unique(cells[~np.isnan(cells)]).tolist()


def _spelled(cells: Any) -> list[Any]:
    return [format_number(cell) if isinstance(cell, float) and cell == cell else cell for cell in cells]


def _exported(model: Any, width: int, categories: dict[int, list[Any]]) -> dict[str, Any]:
    """With a pool, it lists the hash of each category in that."""
    count = max(map(len, categories.values()), default=1)
    cells = {at: np.resize(np.array(_spelled(categories.get(at, [0.0])), object), count) for at in range(width)}
    pool = catboost.Pool(pd.DataFrame(cells), cat_features=list(categories), feature_names=model.feature_names_)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(file := Path(folder, "model.json")), "json", pool=pool)
        return json.loads(file.read_bytes())


def _signed(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


def _statistics(stored: dict[str, Any], ctrs: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
    """The hashes, and what each of `ctrs` makes of the counts under them; last, under any other."""
    entries = np.array(stored["hash_map"], object).reshape(-1, stored["hash_stride"])
    keys = np.array(list(map(int, entries[:, 0])), np.uint64)
    counts = np.pad(entries[keys.argsort(), 1:].astype(np.float32), ((0, 1), (0, 0)))
    columns = []
    for ctr in ctrs:
        border, total = ctr["target_border_idx"], counts.sum(axis=1)
        if ctr["ctr_type"] in ("Counter", "FeatureFreq"):
            good, total = counts[:, 0], np.full_like(total, stored["counter_denominator"])
        elif "MeanValue" in ctr["ctr_type"]:
            good, total = counts.T
        else:
            good = counts[:, border] if ctr["ctr_type"] == "Buckets" else counts[:, border + 1 :].sum(axis=1)
        above, below, shift, scale = (
            np.float32(ctr[name]) for name in ("prior_numerator", "prior_denomerator", "shift", "scale")
        )
        columns.append(((good + above) / (total + below) + shift) * scale)
    return np.sort(keys), np.transpose(columns).astype(float)


class _Features:
    """The features that the trees read, and the splits in CatBoost's numbering."""

    def __init__(self, fields: dict[str, Any], trace: Trace, values: Sequence[Value], known: dict[int, Any]) -> None:
        self._trace, info = trace, fields["features_info"]
        self.values, self.splits = list[Value](), list[Split]()
        hashes = {one["value"]: _signed(one["hash"]) for one in info.get("cat_features_hash") or ()}
        self._numbers, self._hashes = dict[int, tuple[Value, bool]](), dict[int, Value]()
        for one in info.get("float_features") or ():
            number = values[one["flat_feature_index"]], one["nan_value_treatment"] != "AsTrue"
            self._numbers[one["feature_index"]] = number
            self._add(*number, one["borders"] or ())
        for one in info.get("categorical_features") or ():
            categories = known[at := one["flat_feature_index"]]
            table = np.array([*(hashes[str(text)] for text in _spelled(categories)), _NO_CATEGORY, _NO_CATEGORY])
            self._hashes[one["feature_index"]] = trace.lookup(values[at], categories, table[:, None])[0]
            for wanted in one.get("values") or ():
                self._add(self._equals(one["feature_index"], wanted), True, [0.5])
        for identifier, group in groupby(info.get("ctrs") or (), lambda ctr: ctr["identifier"]):
            keys, table = _statistics(fields["ctr_data"][identifier], ctrs := list(group))
            parts = [self._part(element) for element in ctrs[0]["elements"]]
            for ctr, value in zip(ctrs, trace.apply("hashed", parts, len(ctrs), keys=keys, table=table), strict=True):
                self._add(value, True, ctr["borders"])

    def _add(self, value: Value, missing_left: bool, borders: Sequence[float]) -> None:
        bounds = threshold_after_rounding(np.array(borders, np.float32).astype(float)).tolist()
        self.splits += [(len(self.values), bound, missing_left) for bound in bounds]
        self.values.append(value)

    def _equals(self, feature: int, wanted: int) -> Value:
        keys, table = np.array([_signed(wanted)], float), np.array([[1.0], [0.0], [0.0]])
        return self._trace.apply("lookup", [self._hashes[feature]], 1, keys=keys, table=table)[0]

    def _part(self, element: dict[str, Any]) -> Value:
        """What one member of a combination adds to its hash."""
        if element["combination_element"] == "cat_feature_value":
            return self._hashes[element["cat_feature_index"]]
        if element["combination_element"] == "cat_feature_exact_value":
            return self._equals(element["cat_feature_index"], element["value"])
        value, missing_left = self._numbers[element["float_feature_index"]]
        filled = self._trace.apply("fill", [value], values=np.array([-np.inf if missing_left else np.inf]))
        bound = threshold_after_rounding(np.array([element["border"]], np.float32).astype(float))
        return self._trace.apply("greater", filled, threshold=bound)[0]


def _tree(inner: list[Split], left: np.ndarray, leaves: np.ndarray, weights: Any) -> Tree:
    """Inner nodes come in level order, and so do the leaves; `left` is negative for those."""
    is_leaf = left < 0
    splits, value = np.zeros((len(left), 3)), np.zeros((len(left), leaves.shape[1]))
    cover = np.zeros(len(left))
    splits[~is_leaf], value[is_leaf], cover[is_leaf] = np.reshape(inner, (-1, 3)), leaves, np.add(weights, 1e-6)
    for node in np.flatnonzero(~is_leaf)[::-1].tolist():
        cover[node] = cover[left[node]] + cover[left[node] + 1]
    return Tree(left, left + 1, splits[:, 0].astype(int), splits[:, 1], splits[:, 2], value, cover)


def _oblivious(tree: dict[str, Any], splits: list[Split], outputs: int) -> Tree:
    """Each level has one split. The last one listed gives the highest bit of a leaf's number, so it is the root."""
    levels = [splits[one["split_index"]] for one in reversed(tree["splits"] or ())]
    inner = [split for depth, split in enumerate(levels) for _ in range(2**depth)]
    left = np.concatenate([2 * np.arange(len(inner)) + 1, np.full(len(inner) + 1, -1)])
    return _tree(inner, left, np.reshape(tree["leaf_values"], (-1, outputs)), tree["leaf_weights"])


def _grown(root: dict[str, Any], splits: list[Split], outputs: int) -> Tree:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    leaves = [node for node in nodes if "split" not in node]
    values = np.array([np.zeros(outputs) + node["value"] for node in leaves])
    inner = [splits[node["split"]["split_index"]] for node in nodes if "split" in node]
    return _tree(inner, np.array(left), values, [node["weight"] for node in leaves])


def convert(model: Any, trace: Trace, values: Sequence[Value]) -> Converted:
    stored = dict(model.get_metadata())
    params = json.loads(stored.get("params") or stored.get("model0:params") or "{}")  # a sum has its members'
    loss = params.get("loss_function", {}).get("type", "")
    if loss == "RMSEWithUncertainty":
        raise unsupported("the model gives a mean and a variance", "train it with RMSE")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise unsupported("CatBoost's text and embedding features have no stored form", "serve it, and add its URL")
    if loss.startswith(("MultiLogloss", "MultiCrossEntropy")):
        raise unsupported("the model gives several labels a row", "add one model for each")
    known = {at: _categories(trace, values[at]) for at in model.get_cat_feature_indices()}
    fields = _exported(model, len(values), known)
    features, (scale, bias) = _Features(fields, trace, values, known), fields["scale_and_bias"]
    trees = [_oblivious(one, features.splits, len(bias)) for one in fields.get("oblivious_trees", ())]
    trees += [_grown(one, features.splits, len(bias)) for one in fields.get("trees", ())]
    for tree in trees:
        tree.value *= scale
    classifies = isinstance(model, catboost.CatBoostClassifier) or len(model.classes_) > 0
    name = _LINKS.get(loss) or (("softmax" if len(bias) > 1 else "sigmoid") if classifies else "identity")
    task: TaskKind = "regression" if name in ("identity", "exp") else class_task(max(len(bias), 2))

    def original(inputs: Any) -> np.ndarray:
        frame = pd.DataFrame(inputs.toarray() if hasattr(inputs, "toarray") else inputs).set_axis(
            model.feature_names_, axis=1
        )
        frame = frame.assign(**{frame.columns[at]: _spelled(frame.iloc[:, at].tolist()) for at in known})
        kind = {"identity": "RawFormulaVal", "exp": "Exponent"}.get(name, "Probability")
        return model.predict(frame, prediction_type=kind).reshape(len(frame), -1)

    classes = None if task == "regression" else np.asarray(model.classes_).tolist() or None
    closed = frozenset(raw for at in known if (raw := values[at].raw) is not None)
    return Converted(features.values, Forest.of(trees, bias), task, [name], original, classes, closed=closed)
