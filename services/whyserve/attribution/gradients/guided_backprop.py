"""The gradient, with only its positive part passing each ReLU."""

from functools import partial
from typing import Any

from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.question import Question
from whyserve.core.params import Params
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks.backward import is_traced, ruled
from whyserve.models.networks.graph import Node
from whyserve.models.networks.network import Step
from whyserve.models.networks.replay import faithful


def _guided(forward: Step, node: Node, inputs: list[Any]) -> Any:
    result = forward(node, inputs)
    if node.rectifies and is_traced(result):
        return ruled(result.detach(), [result], lambda gradient: [gradient.relu()])
    return result


def explain(model: Model, question: Question, params: Params, work: Work) -> None:
    def step(signal: Signal) -> None:
        program, source = signal.network.folded(), signal.source()
        forward = faithful(signal.network, program, signal.feed(source))
        signal.write(signal.gradient(program, source, partial(_guided, forward), observe=True))

    in_one_pass(model, question, step, work, memory=2)
