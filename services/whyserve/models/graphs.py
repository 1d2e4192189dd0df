"""ONNX graphs on onnxruntime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
import onnxruntime

UNSEEN_TEXT = "\x1f(unseen)"
_AFFINE = {
    "Identity",
    "Cast",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Flatten",
    "Reshape",
    "Scaler",
    "BatchNormalization",
}
_PROJECTIONS = {"Gemm", "MatMul"}

onnxruntime.disable_telemetry_events()  # for a program that imported it before whyserve


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    """One thread a call: the engines spread their own chunks over the cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # it keeps a plan for every batch size that it has seen
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)


def fed_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in constants]


def cut(model: onnx.ModelProto, output: str, start: onnx.ValueInfoProto | None = None) -> onnx.ModelProto:
    """The part of a graph that computes `output`, from its inputs or else from the tensor `start`."""
    needed, nodes = {output}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output) and not (start and start.name in node.output):
            nodes.append(node)
            needed.update(_reads(node))
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    inputs = [start] if start else fed_inputs(model)
    graph = onnx.helper.make_graph(nodes[::-1], "model", inputs, [onnx.ValueInfoProto(name=output)], weights)
    for node in graph.node:  # exporters leave source lines and file paths here
        node.ClearField("metadata_props")
        node.ClearField("doc_string")
    return onnx.helper.make_model(
        graph,
        ir_version=max(model.ir_version, 4),
        opset_imports=model.opset_import,
        functions=model.functions,
    )


@dataclass(frozen=True)
class Feed:
    """One input of a graph: which features fill it, and as what."""

    name: str
    dtype: str
    features: Sequence[int]
    flat: bool = False
    texts: Sequence[Sequence[str]] = ()
    """For a string input, each feature's categories."""

    @cached_property
    def _spellings(self) -> list[np.ndarray]:
        return [np.array([*texts, "", UNSEEN_TEXT], object) for texts in self.texts]

    @cached_property
    def _where(self) -> slice | list[int]:
        first, count = self.features[0], len(self.features)
        return (
            slice(first, first + count)
            if list(self.features) == list(range(first, first + count))
            else list(self.features)
        )

    def take(self, features: np.ndarray) -> np.ndarray:
        block = features[:, self._where]
        if self.texts:
            codes = np.nan_to_num(block, nan=-2).astype(int)
            block = np.stack([texts[codes[:, at]] for at, texts in enumerate(self._spellings)], axis=1)
        elif not self.dtype.startswith("float"):
            block = np.rint(block)  # LIME's samples are not whole
        return np.ascontiguousarray(block[:, 0] if self.flat else block, self.dtype)


class Graph:
    """A graph with one output, as a function from a matrix of features to a matrix."""

    def __init__(self, content: bytes, feeds: Sequence[Feed]) -> None:
        self.content, self.feeds = content, feeds
        self._session = open_session(content)
        self._output = [self._session.get_outputs()[0].name]
        self._width: int | None = None
        self.dtype = np.dtype(np.float32 if all(feed.dtype == "float32" for feed in feeds) else float)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """A row that the graph refuses, such as an index past an embedding, gets NaN and so fails alone."""
        fed = {feed.name: feed.take(features) for feed in self.feeds}
        try:
            scores = self._session.run(self._output, fed)[0].reshape(len(features), -1)
        except Exception:  # onnxruntime's errors share no base class
            if self._width is None:  # it has never worked
                raise
            half = len(features) // 2
            return (
                np.vstack([self(features[:half]), self(features[half:])]) if half else np.full((1, self._width), np.nan)
            )
        self._width = scores.shape[1]
        return scores

    @cached_property
    def breadth(self) -> int:
        """About how many numbers one row turns into inside the graph, to size batches by."""
        graph = onnx.load_from_string(self.content).graph
        attributes = (one for node in graph.node for one in node.attribute)
        vectors = [one.i + sum(one.ints) for one in attributes if one.name in ("n_supports", "vectors_per_class")]
        return max([1, *vectors, *(length for tensor in graph.initializer for length in tensor.dims[:2])])

    def split_stem(self, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, Graph] | None:
        """The graph as `tail(features @ weights + bias)`, if it starts with a linear layer.

        The split must give the whole graph's answers on `sample`.
        """
        model = onnx.load_from_string(self.content)
        end = _end_of_stem(model.graph) if len(self.feeds) == 1 and self.feeds[0].dtype.startswith("float") else None
        if end is None:
            return None
        try:
            stem = Graph(cut(model, end).SerializeToString(), self.feeds)
            width, lever = (
                sample.shape[1],
                2.0**30,
            )  # a long lever, so that the bias costs the weights no digits
            origin = stem(np.zeros((1, width)))
            bias = origin[0].astype(float)
            steps = (np.eye(min(256, width - at), width, at) * lever for at in range(0, width, 256))
            weights = np.vstack([stem(step) - bias for step in steps]) / lever
            kind = onnx.helper.np_dtype_to_tensor_dtype(origin.dtype)
            start = onnx.helper.make_tensor_value_info(end, kind, [None, len(bias)])
            feed = Feed(end, origin.dtype.name, range(len(bias)))
            tail = Graph(cut(model, self._output[0], start).SerializeToString(), [feed])
            whole, parts = self(sample), tail(sample @ weights + bias)
        except Exception:  # onnxruntime's errors share no base class; the whole graph still works
            return None
        close = np.allclose(parts, whole, rtol=0, atol=1e-4 * np.abs(whole).max())
        return (weights, bias, tail) if close and np.isfinite(weights).all() else None


def _end_of_stem(graph: onnx.GraphProto) -> str | None:
    """The last tensor of the chain of affine steps that the input runs through, if one is a projection."""
    varying, readers = {graph.input[0].name}, dict[str, list[onnx.NodeProto]]()
    for node in graph.node:
        for name in varying.intersection(_reads(node)):
            readers.setdefault(name, []).append(node)
            varying.update(node.output)
    current, end = graph.input[0].name, None
    while len(nodes := readers.get(current, [])) == 1:
        node = nodes[0]
        to_float = all(
            a.i in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE) for a in node.attribute if a.name == "to"
        )
        alone = sum(name in varying for name in node.input) == 1
        if node.op_type not in _AFFINE | _PROJECTIONS or not (alone and to_float):
            break
        if (node.op_type == "Div" and node.input[0] != current) or node.output[0] == graph.output[0].name:
            break
        current = node.output[0]
        end = current if end or node.op_type in _PROJECTIONS else None
    return end
