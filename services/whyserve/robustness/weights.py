"""Twins of a model with other weights. The model itself, which other calls share, is never touched."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import onnx

from whyserve.models.forest import Forest
from whyserve.models.graphs import Graph
from whyserve.models.heads import Head, Linear
from whyserve.models.manifest import ONNX
from whyserve.models.model import Model, TableModel

Changes = dict[int, Callable[[np.ndarray], np.ndarray]]
"""What becomes of some layers' weights, by their numbers from the input on."""


@dataclass(frozen=True)
class Weights:
    layers: int
    rebuild: Callable[[Changes], Model]
    change: Callable[[np.random.Generator, float, np.ndarray], np.ndarray]

    def twin(self, seed: tuple[int, ...], top: int, share: float) -> Model:
        """With the last `top` layers changed: by that `share`, or at 1 wholly. Each layer has its own stream."""
        randoms = {layer: np.random.default_rng([*seed, layer]) for layer in range(self.layers - top, self.layers)}
        return self.rebuild({layer: partial(self.change, random, share) for layer, random in randoms.items()})


def _with_noise(random: np.random.Generator, share: float, weights: np.ndarray) -> np.ndarray:
    noise = random.standard_normal(weights.shape, np.float32)
    changed = noise * np.sqrt(np.mean(np.square(weights), dtype=float)) if share == 1 else weights * (1 + share * noise)
    return changed.astype(weights.dtype)


def _shuffled(random: np.random.Generator, share: float, leaves: np.ndarray) -> np.ndarray:
    """Leaves trade values, so that probabilities stay probabilities."""
    return (1 - share) * leaves + share * random.permutation(leaves)


def _with_head(model: TableModel, head: Head) -> TableModel:
    return model.twin(predictor=replace(model.predictor, head=head))


def _of_forest(model: TableModel, forest: Forest) -> Weights:
    def rebuild(changes: Changes) -> Model:
        leaves, value = forest.nodes.left == np.arange(len(forest.value)), forest.value.copy()
        value[leaves] = changes[0](value[leaves])
        return _with_head(model, Forest({**forest.arrays, "value": value}))

    return Weights(1, rebuild, _shuffled)


def _of_onnx(content: bytes, open_twin: Callable[[bytes], Model]) -> Weights:
    def matrices(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
        floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
        stored = {one.name: one for one in graph.initializer if len(one.dims) > 1 and one.data_type in floats}
        layers = [node for node in graph.node if node.op_type in ("Gemm", "MatMul", "Conv", "Gather")]
        return [
            stored[name] for name in dict.fromkeys(name for node in layers for name in node.input) if name in stored
        ]

    def rebuild(changes: Changes) -> Model:
        model = onnx.load_from_string(content)
        for layer, tensor in enumerate(matrices(model.graph)):
            if layer in changes:
                tensor.CopyFrom(
                    onnx.numpy_helper.from_array(changes[layer](onnx.numpy_helper.to_array(tensor)), tensor.name)
                )
        return open_twin(model.SerializeToString())

    return Weights(len(matrices(onnx.load_from_string(content).graph)), rebuild, _with_noise)


def weights_of(model: Any, gradients: bool) -> Weights:
    """`gradients` says that a twin of a tabular network needs its torch graph, which then gives its scores too."""
    if model.card.family == "remote":
        return Weights(0, lambda _: model, _with_noise)
    head = model.predictor.head if isinstance(model, TableModel) else None
    if isinstance(head, Forest):
        return _of_forest(model, head)
    if isinstance(head, Linear):
        return Weights(1, lambda changes: _with_head(model, Linear(changes[0](head.weights), head.bias)), _with_noise)
    if isinstance(head, Graph) and not gradients:
        return _of_onnx(head.content, lambda content: _with_head(model, Graph(content, head.feeds)))
    if model.card.family == "onnx" and not head:
        return _of_onnx(model.version.read(ONNX), lambda content: model.twin(scorer=model.open_onnx(content)))
    networks = import_module(f"{__package__}.networks")  # loads torch
    return Weights(len(networks.matrices(model)), partial(networks.reweighted, model), _with_noise)
