"""The gradient of the output by the input."""

from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.question import Question
from whyserve.core.params import SaliencyParams
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks.replay import faithful


def explain(model: Model, question: Question, params: SaliencyParams, work: Work) -> None:
    def step(signal: Signal) -> None:
        network, source = signal.network, signal.source()
        forward = faithful(network, network.fused(), signal.feed(source))
        gradient = signal.gradient(network.fused(), source, forward, observe=True)
        signal.write(gradient.abs() if params.sign == "absolute" else gradient)

    in_one_pass(model, question, step, work)
