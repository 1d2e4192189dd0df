"""DeepLIFT: each operation passes back its mean slope between the baseline's values and the input's.

For an activation that mean is the rescale rule. For any other smooth operation it is found by
quadrature, so that the values add up through attention and normalisation too.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from whyserve.attribution.gradients.integrated_gradients import quadrature
from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.question import Question
from whyserve.core.params import DeepLiftParams
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks import operators
from whyserve.models.networks.backward import is_traced, plain, pull_back, ruled
from whyserve.models.networks.graph import Graph, Node
from whyserve.models.networks.replay import faithful

_SAME = 1e-7  # a difference that is no more than rounding; the gradient stands in for the slope there
_POINTS = 24
Ends = tuple[list[Any], Tensor]
"""A node's inputs and result."""


def _divided(node: Node, own: Ends, base: Ends, gradient: Tensor, change: Tensor) -> list[Tensor | None]:
    difference = own[0][0] - base[0][0]
    (local,) = pull_back(node, own[0], [True], gradient)
    return [torch.where(difference.abs() < _SAME, local, change / difference)]


def _rescaled(node: Node, own: Ends, base: Ends, inputs: list[Any]) -> Tensor:
    """The slopes are found at once, so that neither end has to be kept."""
    (slopes,) = _divided(node, own, base, torch.ones_like(own[1]), own[1] - base[1])
    return ruled(own[1], inputs, lambda gradient: [gradient * slopes])


def _max_pool(node: Node, own: Ends, base: Ends, gradient: Tensor) -> list[Tensor | None]:
    """A rise goes to the input's winner, and a fall to the baseline's."""
    rise = own[1] - base[1]
    change = 0
    for (inputs, _), part in ((own, rise.clamp(min=0)), (base, rise.clamp(max=0))):
        _, winners = getattr(torch.ops.aten, f"{node.op}_with_indices")(**node.bind(inputs))
        axes = int(node.op[-2])
        routed = torch.zeros_like(inputs[0], memory_format=torch.contiguous_format).flatten(-axes)
        routed.scatter_add_(-1, winners.flatten(-axes), (gradient * part).flatten(-axes))
        change = change + routed.reshape(inputs[0].shape)
    return _divided(node, own, base, gradient, change)


def _mean_slopes(node: Node, own: Ends, base: Ends, traced: list[bool], gradient: Tensor) -> list[Tensor | None]:
    """One point is exact for a product of two signals."""
    bilinear = node.op in operators.PRODUCTS and not node.op.startswith("div")
    totals: list[Any] = [0 if on else None for on in traced]
    for point, weight in zip(*quadrature(1 if bilinear else _POINTS), strict=True):
        between = [torch.lerp(b, x, point) if on else x for b, x, on in zip(base[0], own[0], traced, strict=True)]
        slopes = pull_back(node, between, traced, gradient * weight)
        totals = [None if slope is None else total + slope for total, slope in zip(totals, slopes, strict=True)]
    return totals


def _curved(graph: Graph, pooling: str) -> set[Node]:
    """The nodes whose gradient is not their mean slope."""
    curved = {node for node in graph.nodes if graph.signals(node) and not graph.is_affine(node)}
    activations = {node.name for node in curved if node.op in operators.ACTIVATIONS and pooling == "winner"}
    return {node for node in curved if not (node.op in operators.MAX_POOLS and node.reads[0] in activations)}


def _attribute(params: DeepLiftParams, signal: Signal) -> None:
    program, question = signal.network.folded(), signal.question
    curved = _curved(program.graph, params.pooling)
    bases: dict[Node, list[Any]] = {}

    def record(node: Node, inputs: list[Any]) -> Any:
        if node in curved:
            bases[node] = inputs
        return node(*inputs)

    def lift(node: Node, inputs: list[Any]) -> Any:
        if node not in curved:
            return forward(node, inputs)
        values, others = plain(inputs), bases.pop(node)
        ends = (values, result := node(*values)), (others, node(*others))
        if node.op in operators.POINTWISE and len(inputs) == 1:
            return _rescaled(node, *ends, inputs)
        if node.op in operators.MAX_POOLS:
            return ruled(result, inputs, partial(_max_pool, node, *ends))
        return ruled(result, inputs, partial(_mean_slopes, node, *ends, list(map(is_traced, inputs))))

    source, start = signal.source().requires_grad_(), signal.baseline(params.baseline)
    base = program(signal.feed(start), record)
    forward = faithful(signal.network, program, signal.feed(source.detach()))
    native = program(signal.feed(source), lift)
    signal.observe(native)
    points = zip(*quadrature(1 if signal.model.link.is_native(question.output) else 2 * _POINTS), strict=True)
    slopes = sum(weight * signal.slopes(torch.lerp(base, native.detach(), point)) for point, weight in points)
    signal.write(torch.autograd.grad(native, source, slopes)[0] * (source - start))
    question.note(signal.at, "direct", question.outputs_of(signal.at, base.numpy(force=True)), evaluations=2)
    question.note_gap(signal.at)


def explain(model: Model, question: Question, params: DeepLiftParams, work: Work) -> None:
    in_one_pass(model, question, partial(_attribute, params), work, memory=4)
