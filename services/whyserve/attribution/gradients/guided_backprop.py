"""The gradient, with only its positive part passing each ReLU."""

from typing import Any

from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.question import Question
from whyserve.core.params import Params
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks.backward import is_traced, ruled
from whyserve.models.networks.graph import Node


def _guided(node: Node, inputs: list[Any]) -> Any:
    result = node(*inputs)
    if node.rectifies and is_traced(result):
        return ruled(result.detach(), [result], lambda gradient: [gradient.relu()])
    return result


def explain(model: Model, question: Question, params: Params, work: Work) -> None:
    def step(signal: Signal) -> None:
        signal.write(signal.gradient(signal.network.folded(), signal.source(), _guided, observe=True))

    in_one_pass(model, question, step, work, memory=2)
