"""Twins of a model that is a torch graph."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyserve.models.model import Model, TableModel
from whyserve.models.networks.graph import BATCH, INPUT, Graph, Node, Ref, Shape, leaves
from whyserve.models.networks.network import Network
from whyserve.models.scorers import TorchScorer
from whyserve.robustness.weights import Changes

_LAYERS = ("linear", "convolution", "embedding", "matmul", "mm", "addmm")


class _AsHead:
    """A tabular network's graph in the place of its ONNX form."""

    dtype = np.dtype(np.float32)

    def __init__(self, network: Network, breadth: int) -> None:
        self._network, self.breadth = network, breadth

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self._network.fused()({INPUT: torch.from_numpy(np.require(features, np.float32, ["C", "W"]))}).numpy()


def _twin(model: Any, graph: Graph) -> Any:
    if not isinstance(model, TableModel):
        return model.twin(scorer=TorchScorer(graph, model.scorer.shape, model.scorer.device))
    network = Network(graph)
    twin = model.twin(predictor=replace(model.predictor, head=_AsHead(network, model.predictor.head.breadth)))  # type: ignore[arg-type]
    twin.prepared.get("network", lambda: network)
    return twin


def matrices(model: Model) -> list[Tensor]:
    nodes = [node for node in model.network()[0].graph.nodes if node.op in _LAYERS]
    found = [leaf for node in nodes for leaf in leaves(list(node.args.values())) if isinstance(leaf, Tensor)]
    return list({id(one): one for one in found if one.ndim > 1 and one.is_floating_point()}.values())


@torch.inference_mode(False)
def reweighted(model: Model, changes: Changes) -> Model:
    graph, weights = model.network()[0].graph, matrices(model)
    new = {
        id(weights[layer]): torch.from_numpy(change(weights[layer].numpy(force=True))).to(weights[layer].device)
        for layer, change in changes.items()
    }
    return _twin(
        model, replace(graph, nodes=tuple(node.mapped(lambda leaf: new.get(id(leaf), leaf)) for node in graph.nodes))
    )


def _plus(name: str, read: str, constant: Tensor, shape: Shape) -> Node:
    return Node(name, "add.Tensor", {"self": Ref(read), "other": constant, "alpha": 1}, shape)


def _reading(graph: Graph, start: int, undone: Node) -> list[Node]:
    """`undone`, and the nodes from `start` on, which read it in place of the source."""
    source, new = Ref(graph.source), Ref(undone.name)
    return [
        undone,
        *(
            node.mapped(lambda leaf: new if isinstance(leaf, Ref) and leaf == source else leaf)
            for node in graph.nodes[start:]
        ),
    ]


@torch.inference_mode(False)
def undoing(model: Model, shift: np.ndarray) -> Any:
    """A twin that first takes `shift`, which has one input's shape, from its input."""
    network, device = model.network()
    undone = _plus("shift undone", INPUT, device.tensor(-shift), (BATCH, *shift.shape))
    return _twin(model, replace(network.graph, nodes=tuple(_reading(network.graph, 0, undone))))


@torch.inference_mode(False)
def with_shifted_embeddings(model: Model) -> Any:
    """The shift's signs alternate, since a layer norm would take away one that is the same everywhere."""
    graph = model.network()[0].graph
    at, embedding = next((at, node) for at, node in enumerate(graph.nodes) if node.name == graph.source)
    table = embedding.args["weight"]
    shift = table.square().mean().sqrt() * (1 - 2 * (torch.arange(table.shape[1], device=table.device) % 2))
    moved = replace(embedding, name="unshifted"), _plus(graph.source, "unshifted", shift, embedding.shape)
    rest = _reading(graph, at + 1, _plus("shift undone", graph.source, -shift, embedding.shape))
    return _twin(model, replace(graph, nodes=(*graph.nodes[:at], *moved, *rest)))
