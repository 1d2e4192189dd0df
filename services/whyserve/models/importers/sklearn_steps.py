"""scikit-learn's transformers as encoder steps."""

import copy
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import compose, impute, pipeline, preprocessing
from sklearn.feature_selection import SelectorMixin

from whyserve.core.errors import WhyserveError
from whyserve.models.encoder import FUNCTIONS, OPERATIONS, is_trusted
from whyserve.models.graphs import UNSEEN_TEXT
from whyserve.models.heads import describe
from whyserve.models.importers.sklearn_onnx import export, no_stored_form
from whyserve.models.importers.trace import Trace, Value

Values = Sequence[Value]


def transform(step: Any, trace: Trace, values: Values, name: str) -> Values:
    """Records what a fitted transformer does. `name` is its place in the pipeline, for messages."""
    if step is None or isinstance(step, str):
        return [] if step == "drop" else values
    if not values:
        return []
    if type(step) is pipeline.Pipeline:
        for inner, part in step.steps:
            values = transform(part, trace, values, inner)
        return values
    if type(step) is compose.ColumnTransformer:
        chosen = step._transformer_to_input_indices
        branches = [
            transform(part, trace, [values[at] for at in chosen[inner]], inner) for inner, part, _ in step.transformers_
        ]
        return _stack(step, trace, [inner for inner, _, _ in step.transformers_], branches, step.sparse_output_)
    if type(step) is pipeline.FeatureUnion:
        branches = [transform(part, trace, values, inner) for inner, part in step.transformer_list]
        is_sparse = any(value.sparse for branch in branches for value in branch)
        return _stack(step, trace, [inner for inner, _ in step.transformer_list], branches, is_sparse)
    if isinstance(step, SelectorMixin):
        return [values[at] for at in step.get_support(indices=True)]
    if type(step) is preprocessing.FunctionTransformer:
        return _function(step, trace, values, name)
    # By exact type: a subclass may do anything.
    known = _KNOWN[type(step)](step, trace, values) if type(step) in _KNOWN else None
    if known is not None:
        return known
    graph = export(step, len(values), name)
    width = graph(np.ones((1, len(values)))).shape[1]
    mixed = trace.apply("member", values, width, head=describe(graph))
    return [replace(value, sparse=False) for value in mixed]


def _stack(step: Any, trace: Trace, names: list[str], branches: list[Values], is_sparse: bool) -> Values:
    values: list[Value] = []
    for name, branch in zip(names, branches, strict=True):
        weight = (step.transformer_weights or {}).get(name)
        values += branch if weight is None else _arithmetic(trace, branch, multiply=weight)
    return [replace(value, sparse=bool(is_sparse)) for value in values]


def _arithmetic(trace: Trace, values: Values, **operands: Any) -> Values:
    """Applies each operator in turn, skipping those without an operand."""
    float32 = all(value.float32 for value in values)
    for operator, operand in operands.items():
        if operand is not None:
            if operator == "divide" and values[0].sparse:  # as scikit-learn scales a sparse matrix
                operator, operand = "multiply", 1 / operand
            operand = np.atleast_1d(np.asarray(operand, float))
            values = trace.apply("arithmetic", values, operator=operator, operand=operand, float32=float32)
    return values


def _standard(step: Any, trace: Trace, values: Values) -> Values:
    return _arithmetic(trace, values, subtract=step.mean_ if step.with_mean else None, divide=step.scale_)


def _min_max(step: Any, trace: Trace, values: Values) -> Values:
    values = _arithmetic(trace, values, multiply=step.scale_, add=step.min_)
    low, high = map(float, step.feature_range)
    return trace.apply("clip", values, low=low, high=high) if step.clip else values


def _max_abs(step: Any, trace: Trace, values: Values) -> Values:
    values = _arithmetic(trace, values, divide=step.scale_)
    return trace.apply("clip", values, low=-1.0, high=1.0) if getattr(step, "clip", False) else values


def _power(step: Any, trace: Trace, values: Values) -> Values:
    values = trace.apply("power", values, lambdas=step.lambdas_.astype(float), box_cox=step.method == "box-cox")
    return _standard(step._scaler, trace, values) if step.standardize else values


def _quantile(step: Any, trace: Trace, values: Values) -> Values:
    shared = {"levels": step.references_, "normal": step.output_distribution == "normal"}
    return [
        trace.apply("quantile", [value], 1, quantiles=quantiles.astype(float), **shared)[0]
        for value, quantiles in zip(values, step.quantiles_.T, strict=True)
    ]


def _bins(step: Any, trace: Trace, values: Values) -> Values:
    features: list[Value] = []
    for value, edges in zip(values, step.bin_edges_, strict=True):
        bins = trace.apply("bin", [value], 1, edges=edges[1:-1].astype(float))
        features += bins if step.encode == "ordinal" else trace.apply("one_hot", bins, len(edges) - 1)
    return [replace(feature, sparse=step.encode == "onehot") for feature in features]


def _splines(step: Any, trace: Trace, values: Values) -> Values | None:
    if step.extrapolation == "linear":
        return None
    features: list[Value] = []
    for value, spline in zip(values, step.bsplines_, strict=True):
        inputs = [value]
        if step.extrapolation == "constant":
            inputs = trace.apply("clip", inputs, low=float(spline.t[spline.k]), high=float(spline.t[-spline.k - 1]))
        kept = spline.c if step.include_bias else spline.c[:, :-1]
        shape = {"degree": int(spline.k), "periodic": step.extrapolation == "periodic"}
        features += trace.apply("spline", inputs, kept.shape[1], knots=spline.t, coefficients=kept, **shape)
    return features


def _indicator(step: Any, trace: Trace, values: Values) -> Values:
    chosen = [values[at] for at in step.features_]
    return trace.apply("is_missing", trace.mark_missing(chosen, step.missing_values)) if chosen else []


def _impute(step: Any, trace: Trace, values: Values) -> Values:
    kept = [at for at, filler in enumerate(step.statistics_) if not pd.isna(filler)]
    filled = trace.fill([values[at] for at in kept], step.statistics_[kept].tolist(), step.missing_values)
    return [*filled, *(_indicator(step.indicator_, trace, values) if step.add_indicator else [])]


def _encode(step: Any, trace: Trace, values: Values) -> Values:
    """Asks the encoder itself what each category becomes, which covers all of its options."""
    one_hot = type(step) is preprocessing.OneHotEncoder
    is_sparse = one_hot and step.sparse_output
    step = copy.copy(step)
    step._sklearn_output_config = {"transform": "default"}
    if one_hot:
        step.sparse_output = True
    widths = step._n_features_outs if one_hot else [len(step.get_feature_names_out()) // len(values)] * len(values)
    usual = [categories[0] for categories in step.categories_]

    def ask(at: int, cells: Any) -> np.ndarray:
        columns = {
            other: pd.Series(
                cells if other == at else [cell] * len(cells),
                dtype=object if categories.dtype == object else None,
            )
            for other, (cell, categories) in enumerate(zip(usual, step.categories_, strict=True))
        }
        frame = pd.DataFrame(columns).set_axis(getattr(step, "feature_names_in_", list(columns)), axis=1)
        block = step.transform(frame)[:, sum(widths[:at]) : sum(widths[: at + 1])]
        if not one_hot:
            return block
        return (sparse.csr_array(block) @ np.arange(1.0, widths[at] + 1) - 1)[:, None]  # which column is hot, or -1

    def ask_odd(at: int, cell: Any) -> np.ndarray:
        try:
            return ask(at, [cell])
        except ValueError, TypeError:  # the probes after conversion record that it is refused
            return np.full((1, 1 if one_hot else widths[at]), np.nan)

    features: list[Value] = []
    for at, (value, categories) in enumerate(zip(values, step.categories_, strict=True)):
        if not widths[at]:
            continue
        known = [category for category in categories.tolist() if not pd.isna(category)]
        gaps = [category for category in categories.tolist() if pd.isna(category)]
        if len(gaps) == 1 and value.register == value.raw:
            trace.raw[value.raw].missing = gaps[0]
        is_text = not all(isinstance(category, int | float) for category in known)
        missing = trace.raw[value.raw].missing if is_text and value.raw is not None else np.nan
        unseen = UNSEEN_TEXT if is_text else max(known, default=0) + 1
        table = np.vstack([*([ask(at, known)] if known else []), ask_odd(at, unseen), ask_odd(at, missing)])
        encoded = trace.lookup(value, known, table)
        features += trace.apply("one_hot", encoded, int(widths[at])) if one_hot else encoded
    return [replace(feature, sparse=is_sparse) for feature in features]


def _function(step: Any, trace: Trace, values: Values, name: str) -> Values:
    function = step.func
    if function is None:
        return values
    label = getattr(function, "__name__", type(function).__name__)
    if label in FUNCTIONS and function is getattr(np, label) and not step.kw_args:
        return trace.apply("function", values, name=label, float32=all(value.float32 for value in values))
    module = getattr(function, "__module__", None) or ""
    if not is_trusted(module) or getattr(sys.modules[module], label, None) is not function:
        raise no_stored_form(name, f"FunctionTransformer of {label}")
    columns = step.feature_names_in_.tolist() if hasattr(step, "feature_names_in_") and not step.validate else None
    try:
        call = {
            "module": module,
            "name": label,
            "columns": columns,
            "arguments": json.loads(json.dumps(step.kw_args or {})),
        }
        width = OPERATIONS["call"](np.ones((2, len(values))), **call).shape[1]
    except WhyserveError:
        raise
    except Exception as error:
        raise no_stored_form(name, f"{label}, which must take and give numbers: {error}") from error
    return trace.apply("call", values, width, **call)


_KNOWN: dict[type, Callable[[Any, Trace, Values], Values | None]] = {
    preprocessing.StandardScaler: _standard,
    preprocessing.RobustScaler: lambda step, *rest: _arithmetic(*rest, subtract=step.center_, divide=step.scale_),
    preprocessing.MinMaxScaler: _min_max,
    preprocessing.MaxAbsScaler: _max_abs,
    preprocessing.PowerTransformer: _power,
    preprocessing.QuantileTransformer: _quantile,
    preprocessing.Binarizer: lambda step, trace, values: trace.apply(
        "greater", values, threshold=float(step.threshold)
    ),
    preprocessing.KBinsDiscretizer: _bins,
    preprocessing.SplineTransformer: _splines,
    preprocessing.OneHotEncoder: _encode,
    preprocessing.OrdinalEncoder: _encode,
    preprocessing.TargetEncoder: _encode,
    impute.SimpleImputer: _impute,
    impute.MissingIndicator: _indicator,
}
