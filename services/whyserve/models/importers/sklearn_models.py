"""scikit-learn estimators and pipelines."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import onnx
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from whyserve.models.graphs import Feed, Graph
from whyserve.models.heads import Head, Linear
from whyserve.models.importers import sklearn_trees
from whyserve.models.importers.sklearn_onnx import export
from whyserve.models.importers.sklearn_steps import transform
from whyserve.models.importers.sklearn_wrappers import Wrapper
from whyserve.models.importers.sources import packages_of
from whyserve.models.importers.trace import (
    Converted,
    Source,
    Trace,
    Value,
    class_task,
    own_names,
    unsupported,
)
from whyserve.models.links import LinkName

_LINEAR_MODULES = ("sklearn.linear_model.", "sklearn.discriminant_analysis")
_ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid", "identity": "Identity"}


def source(model: Any) -> Source:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise unsupported(f"the {type(model).__name__} is not fitted", "call its fit method first") from None
    threshold, positive = None, None
    model = _unwrap(model)
    if type(model).__name__ in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
        threshold, positive = _own_threshold(model)
        model = _unwrap(getattr(model, "estimator_", model.estimator))
    named = getattr(model, "feature_names_in_", None)
    names = own_names(None if named is None else list(named))

    def convert(trace: Trace, values: Sequence[Value]) -> Converted:
        converted = _convert(model, trace, values, type(model).__name__)

        def original(frame: Any) -> np.ndarray:
            if names:
                return converted.original(frame.set_axis(names, axis=1))
            plain = all(dtype.kind != "O" for dtype in frame.dtypes)
            return converted.original(frame.to_numpy(None if plain else object))

        return replace(converted, original=original)

    last = model
    while isinstance(last, Pipeline):
        last = last[-1]
    kind = type(last).__name__ + (" pipeline" if last is not model else "")
    settings = {} if threshold is None else {"threshold": threshold, "positive_class": positive}
    return Source(kind, names, getattr(model, "n_features_in_", None), convert, settings)


def _unwrap(model: Any) -> Any:
    """The estimator inside a parameter search or a frozen wrapper."""
    while hasattr(model, "best_estimator_") or type(model).__name__ == "FrozenEstimator":
        model = model.estimator if type(model).__name__ == "FrozenEstimator" else model.best_estimator_
    return model


def _own_threshold(model: Any) -> tuple[float, Any]:
    if model.response_method == "decision_function" or not hasattr(model, "predict_proba"):
        raise unsupported("the classifier's threshold is no probability", "add the estimator inside it")
    fixed = hasattr(model, "threshold")
    threshold = model.threshold if fixed else model.best_threshold_
    positive = model.pos_label if fixed else model._curve_scorer._get_pos_label()
    return 0.5 if threshold == "auto" else float(threshold), model.classes_[1] if positive is None else positive


def _convert(model: Any, trace: Trace, values: Sequence[Value], name: str) -> Converted:
    model = _unwrap(model)
    if isinstance(model, Pipeline):
        # A sampler, as imbalanced-learn's pipelines hold, acts only while fitting.
        steps = [step for step in model.steps[:-1] if not hasattr(step[1], "fit_resample")]
        for inner, step in steps:
            values = transform(step, trace, values, inner)
        last = _convert(model[-1], trace, values, model.steps[-1][0])
        return replace(last, original=partial(_through, [step for _, step in steps], last.original))
    for package in packages_of(model) & {"xgboost", "lightgbm", "catboost"}:
        return import_module(f"{__package__}.{package}_models").convert(model, trace, values)
    wrapper = Wrapper(model, trace, values, lambda member, own: _convert(member, trace, own, type(member).__name__))
    if converted := wrapper.converted():
        return converted
    if not is_classifier(model) and not is_regressor(model):
        raise unsupported(f"step {name!r} ({type(model).__name__}) is no classifier or regressor", "add one that is")
    classifier = is_classifier(model)
    if classifier and (
        isinstance(model.classes_, list)
        or (getattr(model, "out_activation_", "") == "logistic" and len(model.classes_) > 2)
    ):
        raise unsupported(f"the {type(model).__name__} gives several labels a row", "add one model for each")
    if type(model) in sklearn_trees.HISTOGRAM:
        values = sklearn_trees.histogram_features(model, trace, values)
    head, additive = _head(model, len(values), name)
    module = partial(_module, model) if type(model) in (MLPClassifier, MLPRegressor) else None
    if not classifier:
        return Converted(values, head, "regression", ["identity", "exp"], model.predict, module=module)
    links: list[LinkName] = ["margin"]
    original = partial(_margins, model)
    # The modified Huber loss clips its probabilities, which then tie where the margins decide.
    if hasattr(model, "predict_proba") and getattr(model, "loss", None) != "modified_huber":
        links = ["sigmoid", "softmax", "shared_sigmoid"] if additive else ["probability"]
        original = model.predict_proba
    task = class_task(len(model.classes_))
    classes = model.classes_.tolist()
    return Converted(values, head, task, links, original, classes, sklearn_trees.slope(model), module=module)


def _through(steps: list[Any], last: Callable[[Any], np.ndarray], inputs: Any) -> np.ndarray:
    for step in steps:
        inputs = inputs if step is None or isinstance(step, str) else step.transform(inputs)
    return last(inputs)


def _margins(model: Any, inputs: Any) -> np.ndarray:
    margins = model.decision_function(inputs)
    return np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins


def _head(model: Any, width: int, name: str) -> tuple[Head, bool]:
    """The head, and whether a classifier's head gives margins and not probabilities."""
    if forest := sklearn_trees.averaged(model):
        return forest, False
    if forest := sklearn_trees.boosted(model):
        return forest, True
    if type(model) in (MLPClassifier, MLPRegressor):
        return _network(model), True
    linear = type(model).__module__.startswith(_LINEAR_MODULES) or type(model).__name__ in (
        "LinearSVC",
        "LinearSVR",
    )
    if linear and hasattr(model, "coef_"):
        weights = np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_).T.astype(float)
        return Linear(weights, np.zeros(weights.shape[1]) + model.intercept_), True
    return export(model, width, name), False


def _module(model: Any) -> Any:
    import torch

    layers = []
    for weights, bias in zip(model.coefs_, model.intercepts_, strict=True):
        dense = torch.nn.utils.skip_init(torch.nn.Linear, *weights.shape)
        dense.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
        layers += [dense, getattr(torch.nn, _ACTIVATIONS[model.activation].replace("Relu", "ReLU"))()]
    return torch.nn.Sequential(*layers[:-1])


def _network(model: Any) -> Graph:
    """The layers up to the logits, which skl2onnx would not give."""
    nodes, tensors, current = [], [], "input"
    for layer, arrays in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        if layer:
            nodes.append(
                onnx.helper.make_node(_ACTIVATIONS[model.activation], [current], [current := f"active{layer}"])
            )
        names = [f"weights{layer}", f"bias{layer}"]
        for array, name in zip(arrays, names, strict=True):
            # Weights that decayed to almost nothing turn subnormal in float32, and those are slow.
            tensors.append(
                onnx.numpy_helper.from_array(np.where(abs(array) < 1e-20, 0, array).astype(np.float32), name)
            )
        nodes.append(onnx.helper.make_node("Gemm", [current, *names], [current := f"layer{layer}"]))
    ends = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, width])
        for name, width in (("input", len(model.coefs_[0])), (current, model.n_outputs_))
    ]
    graph = onnx.helper.make_graph(nodes, "network", ends[:1], ends[1:], tensors)
    network = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 20)])
    return Graph(network.SerializeToString(), [Feed("input", "float32", range(len(model.coefs_[0])))])
