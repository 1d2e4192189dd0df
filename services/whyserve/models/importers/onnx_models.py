"""ONNX files: one matrix in, or one input a column, with or without a ZipMap."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from whyserve.core.columns import MISSING_WORDS, fold
from whyserve.models.graphs import Feed, Graph, cut, fed_inputs, open_session
from whyserve.models.importers import onnx_trees
from whyserve.models.importers.labelling import read_network
from whyserve.models.importers.trace import Converted, Source, Trace, Value, unsupported
from whyserve.models.links import Link

_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)
_SQUASHES = ("Sigmoid", "Softmax")
_RESHAPES = ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten")


def source(model: onnx.ModelProto) -> Source:
    inputs = fed_inputs(model)
    widths = [_width(value) for value in inputs]
    per_column = len(inputs) > 1 and all(width == 1 for width in widths)
    names = [value.name for value in inputs] if per_column else None
    total = None if None in widths else sum(width or 0 for width in widths)
    return Source("ONNX model", names, total, lambda trace, values: convert(model, trace, values))


def _width(value: onnx.ValueInfoProto) -> int | None:
    axes = value.type.tensor_type.shape.dim
    if len(axes) > 2 or not value.type.HasField("tensor_type"):
        raise unsupported(
            f"input {value.name!r} is no table", "a tabular model takes rows by columns, and an image has four axes"
        )
    return 1 if len(axes) == 1 else (axes[1].dim_value or None) if axes else None


def input_axes(model: onnx.ModelProto) -> list[int | None]:
    """Those of the first input. None stands for one that may vary."""
    return [axis.dim_value if axis.dim_value > 0 else None for axis in fed_inputs(model)[0].type.tensor_type.shape.dim]


def _last_step(makers: dict[str, onnx.NodeProto], scores: str) -> onnx.NodeProto:
    last = makers[scores]
    while last.op_type in _RESHAPES and last.input[0] in makers:
        last = makers[last.input[0]]
    return last


def scores_only(model: onnx.ModelProto) -> tuple[onnx.ModelProto, bool]:
    """The graph without its other outputs, and whether it ends in a sigmoid or a softmax."""
    if len(input_axes(model)) == 4 and fed_inputs(model)[0].type.tensor_type.elem_type not in _FLOATS:
        raise unsupported("the graph takes its images as whole numbers", "export it with a float input")
    makers = {name: node for node in model.graph.node for name in node.output}
    scores = _find_scores(model, makers)[1]
    return cut(model, scores), _last_step(makers, scores).op_type in _SQUASHES


def convert(model: onnx.ModelProto, trace: Trace, values: Sequence[Value]) -> Converted:
    feeds = _feeds(model, trace, values)
    makers = {name: node for node in model.graph.node for name in node.output}
    shown, scores = _find_scores(model, makers)
    stored = cut(model, scores)
    for value in stored.graph.input:
        for axis in value.type.tensor_type.shape.dim[:1]:
            axis.dim_param = "rows"
    columns = trace.columns(frozenset(range(len(values))))
    rows = np.nan_to_num(trace.examples.rows(columns)[:64])
    try:
        head, session = Graph(stored.SerializeToString(), feeds), open_session(model.SerializeToString())
        sample = head(np.resize(rows, (max(len(rows), 3), len(values))))
    except Exception as error:  # onnxruntime's errors share no base class
        advice = "check that it takes the data's columns, and export it with a dynamic batch axis"
        raise unsupported(f"onnxruntime cannot run the graph on a batch ({str(error)[:300]})", advice) from error
    last = _last_step(makers, scores)
    classes = _classes(model, makers)
    regresses = classes is None and (
        scores == "variable" or last.op_type.endswith("Regressor")
    )  # as skl2onnx marks one
    hints = replace(trace.hints, task=trace.hints.task or "regression") if regresses else trace.hints
    task, link_name = read_network(hints, sample, last.op_type in _SQUASHES, classes is not None)
    if classes is not None and link_name in ("sigmoid", "softmax"):
        link_name = "margin"  # a classifier's scores that are no probabilities need not be logits
    link = Link(link_name, task)
    fixed = next(iter(input_axes(model)), None)

    def original(frame: Any) -> np.ndarray:
        """The file as it came, fed with the texts themselves."""
        results, size = [], fixed or len(frame)
        for start in range(0, len(frame), size):
            part = frame.iloc[np.arange(start, start + size) % len(frame)]
            fed = {}
            for feed in feeds:
                block = part.iloc[:, list(feed.features)].to_numpy(feed.dtype)
                fed[feed.name] = block[:, 0] if feed.flat else block
            result = session.run([shown], fed)[0]
            results += (
                [[row[label] for label in classes or ()] for row in result]
                if isinstance(result, list)
                else list(result)
            )
        return link.scores(np.array(results[: len(frame)]).reshape(len(frame), -1))

    whole = frozenset(at for feed in feeds if not feed.dtype.startswith("float") for at in feed.features)
    converted = Converted(values, head, task, [link_name], original, classes, whole=whole)
    if trace.hints.has_data:  # a tree's branches are weighed by it
        with trace.attempt(onnx_trees.NoTrees):
            return onnx_trees.convert(stored, feeds, trace, converted)
    return converted


def _feeds(model: onnx.ModelProto, trace: Trace, values: Sequence[Value]) -> list[Feed]:
    feeds, start = [], 0
    for value in fed_inputs(model):
        kind, width = value.type.tensor_type.elem_type, _width(value) or len(values)
        features = list(range(start, start + width))
        start += width
        texts = [_categories(model, trace, values[at]) for at in features] if kind == onnx.TensorProto.STRING else []
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind).name
        for at in features:
            trace.raw[at].integer = "int" in dtype
        feeds.append(Feed(value.name, dtype, features, len(value.type.tensor_type.shape.dim) == 1, texts))
    return feeds


def _categories(model: onnx.ModelProto, trace: Trace, value: Value) -> list[str]:
    """Every text that the graph may compare a column with, so that none passes for unseen."""
    raw = trace.raw[value.register]
    lists = [
        [text.decode() for text in texts]
        for texts in (
            *(
                a.strings
                for node in model.graph.node
                for a in node.attribute
                if not a.name.startswith(("class", "values"))
            ),
            *(tensor.string_data for tensor in model.graph.initializer),
        )
        if texts
    ]
    seen = [text for text in raw.texts or () if fold(text) not in MISSING_WORDS]
    folded = set(map(fold, seen))
    related = [texts for texts in lists if folded.intersection(map(fold, texts))] or lists
    known = list(dict.fromkeys(text for texts in related for text in texts)) or seen
    trace.keys(value, [*known] or [""])
    return known or [""]


def _find_scores(model: onnx.ModelProto, makers: dict[str, onnx.NodeProto]) -> tuple[str, str]:
    """The output that holds the scores, and the tensor behind it."""
    candidates = []
    for output in model.graph.output:
        maker = makers.get(output.name)
        while maker is not None and maker.op_type == "Identity":
            maker = makers.get(maker.input[0])
        if maker is not None and maker.op_type == "ZipMap":
            return output.name, maker.input[0]
        if output.type.tensor_type.elem_type in _FLOATS:
            candidates.append(output.name)
    if len(candidates) > 1:
        candidates = [name for name in candidates if re.search("prob|score|logit", name.lower())][:1]
    if len(candidates) != 1:
        names = [output.name for output in model.graph.output]
        raise unsupported(f"it is not clear which of the outputs {names} holds the scores", "export only that one")
    return candidates[0], candidates[0]


def _classes(model: onnx.ModelProto, makers: dict[str, onnx.NodeProto]) -> list[Any] | None:
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in reversed(model.graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_") and (attribute.strings or attribute.ints):
                return [text.decode() for text in attribute.strings] or list(attribute.ints)
        picks_label = node.op_type == "ArrayFeatureExtractor" and node.input[0] in constants
        if picks_label and node.input[1] in makers and makers[node.input[1]].op_type == "ArgMax":
            return onnx.numpy_helper.to_array(constants[node.input[0]]).ravel().tolist()
    return None
