"""Twins of a model that is a torch graph."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyserve.models.model import Model, TableModel
from whyserve.models.networks.graph import INPUT, Graph, Node, Ref, leaves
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


@torch.inference_mode(False)
def undoing(model: Model, shift: np.ndarray | float | None) -> Any:
    """A twin that first takes `shift` from its input. Without one, it shifts its embeddings there and back."""
    network, device = model.network()
    graph, source = network.graph, network.graph.source
    at = next((at for at, node in enumerate(graph.nodes) if node.name == source), -1)
    shape = (
        graph.nodes[at].shape
        if at >= 0
        else ("n", *(model.card.image.shape if model.card.image else [np.size(np.asarray(shift))]))
    )
    before = list(graph.nodes[: at + 1])
    if shift is None:
        table = matrices(model)[0]
        constant = table.square().mean().sqrt().expand(1)
        before[-1] = replace(before[-1], name="unshifted")
        before.append(Node(source, "add.Tensor", {"self": Ref("unshifted"), "other": constant, "alpha": 1}, shape))
    else:
        constant = device.tensor(np.atleast_1d(shift))
    undo = Node("shift undone", "sub.Tensor", {"self": Ref(source), "other": constant, "alpha": 1}, shape)
    after = [
        node.mapped(lambda leaf: Ref(undo.name) if isinstance(leaf, Ref) and leaf.name == source else leaf)
        for node in graph.nodes[at + 1 :]
    ]
    return _twin(model, replace(graph, nodes=(*before, undo, *after)))
