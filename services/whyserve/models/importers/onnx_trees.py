"""A tree ensemble inside an ONNX graph, as a forest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from whyserve.core.work import Work
from whyserve.models.forest import Forest, Tree, threshold_after_rounding
from whyserve.models.graphs import Feed
from whyserve.models.importers.onnx_steps import NoTrees, Values, attributes, step
from whyserve.models.importers.trace import Converted, Trace
from whyserve.models.links import Link, LinkName
from whyserve.models.model import mismatches
from whyserve.models.predictor import Predictor
from whyserve.models.reference import sample_rows

_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF")
LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, LEAF = range(len(_MODES))
_SQUASHES: tuple[LinkName, ...] = ("sigmoid", "softmax", "shared_sigmoid")
_NODES = 2**21  # of one tree, once the subtrees that its nodes share are written out
_WEIGHING_ROWS = 2_000
_UNVISITED = 1e-3  # the weight of a leaf that none of those rows reaches


@dataclass
class _Nodes:
    """Those of all trees."""

    mode: np.ndarray
    feature: np.ndarray
    split: np.ndarray
    if_true: np.ndarray
    if_false: np.ndarray
    missing_is_true: np.ndarray
    value: np.ndarray
    roots: np.ndarray


def _nodes_of_ml_3(given: dict[str, Any]) -> _Nodes:
    """TreeEnsembleClassifier and TreeEnsembleRegressor number their nodes tree by tree."""
    kind, trees = "class" if "class_ids" in given else "target", np.array(given["nodes_treeids"])
    keys = trees << 32 | given["nodes_nodeids"]
    order = keys.argsort()

    def place(of_trees: Any, ids: Any) -> np.ndarray:
        return order[keys[order].searchsorted(np.array(of_trees) << 32 | ids).clip(max=len(keys) - 1)]

    value, outputs = np.zeros((len(keys), max(given[f"{kind}_ids"]) + 1)), given[f"{kind}_ids"]
    np.add.at(value, (place(given[f"{kind}_treeids"], given[f"{kind}_nodeids"]), outputs), given[f"{kind}_weights"])
    roots = np.unique(trees, return_index=True)[1]
    return _Nodes(
        np.array(list(map(_MODES.index, given["nodes_modes"]))),
        np.array(given["nodes_featureids"]),
        np.array(given["nodes_values"], float),
        place(trees, given["nodes_truenodeids"]),
        place(trees, given["nodes_falsenodeids"]),
        np.array(given.get("nodes_missing_value_tracks_true") or np.zeros(len(keys)), bool),
        value / (len(roots) if given.get("aggregate_function") == "AVERAGE" else 1),
        roots,
    )


def _nodes_of_ml_5(given: dict[str, Any]) -> _Nodes:
    """TreeEnsemble keeps its leaves apart."""
    inner, leaves, roots = len(given["nodes_modes"]), len(given["leaf_weights"]), np.array(given["tree_roots"])

    def padded(array: Any, filler: int = 0) -> np.ndarray:
        return np.pad(np.array(array), (0, leaves), constant_values=filler)

    value = np.zeros((inner + leaves, given["n_targets"]))
    value[inner + np.arange(leaves), given["leaf_targetids"]] = given["leaf_weights"]
    return _Nodes(
        padded(given["nodes_modes"], LEAF),
        padded(given["nodes_featureids"]),
        padded(given["nodes_splits"]).astype(float),
        padded(np.multiply(given["nodes_trueleafs"], inner) + given["nodes_truenodeids"]),
        padded(np.multiply(given["nodes_falseleafs"], inner) + given["nodes_falsenodeids"]),
        padded(given.get("nodes_missing_value_tracks_true") or [0] * inner).astype(bool),
        value / (1 if given.get("aggregate_function", 1) else len(roots)),
        roots,
    )


def _as_thresholds(nodes: _Nodes, trace: Trace, values: Values, float32: bool) -> Values:
    """Rewrites every test as `value <= split`. One for equality gets a feature of its own."""
    features, equal = list(values), np.isin(nodes.mode, (EQ, NEQ))
    if (nodes.mode == MEMBER).any() or (nodes.split[equal] % 1).any():
        raise NoTrees
    for feature in np.unique(nodes.feature[equal]).tolist():
        own = equal & (nodes.feature == feature)
        keys, places = np.unique(nodes.split[own], return_inverse=True)
        table = np.vstack([1 - np.eye(len(keys) + 1, len(keys)), np.full(len(keys), np.nan)])
        nodes.feature[own], nodes.split[own] = len(features) + places, 0.5
        features += trace.apply("lookup", [values[feature]], len(keys), keys=keys, table=table)
    bounds = nodes.split.astype(np.float32 if float32 else float)
    bounds = np.where(np.isin(nodes.mode, (LT, GTE)), np.nextafter(bounds, -np.inf), bounds).astype(float)
    nodes.split = threshold_after_rounding(bounds) if float32 else bounds
    turned = np.isin(nodes.mode, (GTE, GT, NEQ))
    nodes.missing_is_true = (nodes.missing_is_true | (nodes.mode == NEQ)) != turned
    nodes.if_true, nodes.if_false = np.where(turned, [nodes.if_false, nodes.if_true], [nodes.if_true, nodes.if_false])
    return features


def _tree(nodes: _Nodes, root: int, features: np.ndarray) -> Tree:
    """ONNX does not keep how many training rows reached a node, so the rows of `features` stand in."""
    levels = [np.array([root])]
    while len(inner := levels[-1][nodes.mode[levels[-1]] != LEAF]):
        levels.append(np.stack([nodes.if_true[inner], nodes.if_false[inner]], axis=1).ravel())
        if sum(map(len, levels)) > _NODES or len(levels) > 1000:
            raise NoTrees
    own = np.concatenate(levels)
    leaf, feature, split, missing = (
        nodes.mode[own] == LEAF,
        nodes.feature[own],
        nodes.split[own],
        nodes.missing_is_true[own],
    )
    left, at = np.where(leaf, -1, 2 * (~leaf).cumsum() - 1), np.zeros(len(features), int)
    for _ in levels[1:]:
        cells = features[np.arange(len(at)), np.where(leaf[at], 0, feature[at])]
        at = np.where(leaf[at], at, left[at] + ~np.where(np.isnan(cells), missing[at], cells <= split[at]))
    cover, inner = np.bincount(at, minlength=len(own)) + _UNVISITED, np.flatnonzero(~leaf)
    for _ in levels[1:]:
        cover[inner] = cover[left[inner]] + cover[left[inner] + 1]
    return Tree(left, left + 1, feature, split, missing, nodes.value[own], cover)


def _narrowed(trees: list[Tree]) -> list[Tree]:
    """Boosting gives each tree one class, and the others need not be kept."""
    outputs = [np.flatnonzero(tree.value.any(axis=0)).tolist() or [0] for tree in trees]
    if max(map(len, outputs)) > 1:
        return trees
    return [replace(tree, output=own[0], value=tree.value[:, own]) for tree, own in zip(trees, outputs, strict=True)]


def _features(graph: onnx.GraphProto, last: onnx.NodeProto, feeds: Sequence[Feed], trace: Trace) -> Values:
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    tensors: dict[str, Values] = {
        feed.name: [replace(trace.inputs[at], float32=feed.dtype == "float32") for at in feed.features]
        for feed in feeds
    }
    for node in graph.node[: list(graph.node).index(last)]:
        if node.op_type == "Constant":
            constants[node.output[0]] = np.asarray(*attributes(node).values())
        elif tensors.keys() & node.input:
            tensors[node.output[0]] = step(trace, node, tensors, constants)
    return tensors[last.input[0]]


def convert(model: onnx.ModelProto, feeds: Sequence[Feed], trace: Trace, whole: Converted) -> Converted:
    """`whole` runs the graph as it is. The forest must give its scores on all the data."""
    found = [node for node in model.graph.node if node.op_type.startswith("TreeEnsemble")]
    if len(found) != 1:
        raise NoTrees
    given, rows = attributes(found[0]), trace.examples.rows(trace.columns(frozenset(range(len(trace.raw)))))
    try:
        values = _features(model.graph, found[0], feeds, trace)
        nodes = _nodes_of_ml_5(given) if found[0].op_type == "TreeEnsemble" else _nodes_of_ml_3(given)
        doubles = any(feed.dtype == "float64" for feed in feeds)
        values = _as_thresholds(nodes, trace, values, not doubles or all(value.float32 for value in values))
        encoder = trace.encoder(values)
        features = encoder(rows[sample_rows(len(rows), _WEIGHING_ROWS)])
        trees = _narrowed([_tree(nodes, root, features) for root in nodes.roots.tolist()])
        width = nodes.value.shape[1]
        forest = Forest.of(trees, np.zeros(width) + np.array(given.get("base_values", [0]), float)[-width:])
        native = Predictor(encoder, forest).run(rows, Work())
    except LookupError, ValueError, TypeError:  # a step has other shapes or operands than converters write
        raise NoTrees from None
    expected = Link(whole.links[0], whole.task).scores(whole.head(rows))
    links: list[LinkName] = ["identity", "exp"] if whole.task == "regression" else [*whole.links, *_SQUASHES]
    for name in links:
        with np.errstate(all="ignore"):
            if not mismatches(Link(name, whole.task).scores(native), expected).any():
                return replace(whole, features=values, head=forest, links=[name])
    raise NoTrees
