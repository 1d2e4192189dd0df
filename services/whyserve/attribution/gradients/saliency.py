"""The gradient of the output by the input.

Any rounding but the original module's tips a few of a deep network's ReLUs, which moves a single
gradient by some thousandths. So the forward pass runs the graph unchanged, and only the backward
pass is the rewritten one's.
"""

from typing import Any

from torch import Tensor

from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.question import Question
from whyserve.core.params import SaliencyParams
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks.backward import is_traced
from whyserve.models.networks.graph import Node
from whyserve.models.networks.layers import Convolution, channels_last
from whyserve.models.networks.rewrites import Weighted


def _gradient(signal: Signal) -> Tensor:
    program, source = signal.network.fused(), signal.source()
    if not signal.network.graph.layers:  # without convolutions there are too few ReLUs for that
        return signal.gradient(program, source, observe=True)
    layers = {node.name: node.layer for node in program.graph.nodes if isinstance(node, Weighted)}
    results = {}

    def record(node: Node, inputs: list[Any]) -> Any:
        result = node(*inputs)
        if node.name in layers:
            results[node.name] = channels_last(result) if isinstance(layers[node.name], Convolution) else result
        return result

    def replay(node: Node, inputs: list[Any]) -> Any:
        if isinstance(node, Weighted) and any(map(is_traced, inputs)):
            return node.traced(results.pop(node.name), inputs)
        return node(*inputs)

    signal.network.unchanged(signal.feed(source), record)
    return signal.gradient(program, source, replay, observe=True)


def explain(model: Model, question: Question, params: SaliencyParams, work: Work) -> None:
    def step(signal: Signal) -> None:
        gradient = _gradient(signal)
        signal.write(gradient.abs() if params.sign == "absolute" else gradient)

    in_one_pass(model, question, step, work, memory=2)
