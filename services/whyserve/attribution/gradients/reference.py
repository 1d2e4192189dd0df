"""`engine="reference"`: captum, run on the stored graph."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from captum import attr
from torch import Tensor, nn

from whyserve.attribution.gradients.gradcam import write_enlarged
from whyserve.attribution.gradients.integrated_gradients import observe_ends
from whyserve.attribution.gradients.signals import Signal, each_batch
from whyserve.attribution.gradients.smoothgrad import noise
from whyserve.attribution.question import Question
from whyserve.core.errors import FailedPrecondition
from whyserve.core.task import Slot
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks import operators
from whyserve.models.networks.graph import Node
from whyserve.models.networks.network import Program

_BATCH = 8


def _as_module(node: Node) -> nn.Module | None:
    """captum finds its rules by the class of a module."""
    args = {key: value for key, value in node.args.items() if key != "self"}
    if node.op in operators.MAX_POOLS:
        return getattr(nn, f"MaxPool{node.op[-2:]}")(**args | {"stride": args["stride"] or None})
    if node.op == "elu":
        return nn.ELU(args["alpha"]) if args["scale"] == args["input_scale"] == 1 else None
    kinds = {"relu": "ReLU", "leaky_relu": "LeakyReLU", "sigmoid": "Sigmoid", "tanh": "Tanh", "softplus": "Softplus"}
    return getattr(nn, kinds[node.op])(**args) if node.op in kinds else None


class _Stored(nn.Module):
    """The graph as stored, with no rewrites, and with a module of its own wherever captum hooks one."""

    def __init__(self, signal: Signal, work: Work, layer: str | None) -> None:
        super().__init__()
        self._signal, self._work, self._program = signal, work, Program(signal.network.graph)
        graph = self._program.graph
        self._own = {node: module for node in graph.nodes if graph.signals(node) and (module := _as_module(node))}
        self.hooked, self.tap, self._tapped = (
            nn.ModuleList(self._own.values()),
            nn.Identity(),
            graph.layers.get(layer or ""),
        )

    def require_rules(self, method: str) -> None:
        """Where it has no hook, captum silently uses the plain gradient."""
        graph = self._program.graph
        for node in graph.nodes:
            needs = (
                node.rectifies if method == "guided_backprop" else method == "deeplift" and not graph.is_affine(node)
            )
            if needs and graph.signals(node) and node not in self._own:
                problem = f"captum's {method} has no rule for {node}; use the tuned engine"
                raise FailedPrecondition("UNSUPPORTED_ENGINE", problem, "params.engine")

    def _step(self, node: Node, inputs: list[Any]) -> Any:
        result = self._own.get(node, node)(*inputs)
        return self.tap(result) if node.name == self._tapped else result

    def forward(self, source: Tensor) -> Tensor:
        """Its gradient is the explained output's."""
        self._work.check()
        native = self._program(self._signal.feed(source), self._step)
        return (native * self._signal.slopes(native)).sum(dim=1)


def _attribute(method: str, params: Any, work: Work, signal: Signal, _: slice) -> None:
    module, source = _Stored(signal, work, getattr(params, "layer", None)), signal.source().requires_grad_()
    module.require_rules(method)
    absolute = getattr(params, "sign", "") == "absolute"
    if method == "gradcam":
        return write_enlarged(signal, attr.LayerGradCam(module, module.tap).attribute(source), params.sign)
    if method == "integrated_gradients":
        options = {"n_steps": params.steps, "internal_batch_size": _BATCH * len(source)}
        values = attr.IntegratedGradients(module).attribute(source, signal.baseline(params.baseline), **options)
    elif method == "deeplift":
        values = attr.DeepLift(module).attribute(source, signal.baseline(params.baseline).contiguous())
    elif method == "smoothgrad":  # captum's own noise comes from the global generator
        draws = (noise(signal.question.seed, range(at, at + 1), source.shape[1:]) for at in range(params.samples))
        noisy = (source + params.noise * signal.scale(source) * signal.device.tensor(draw) for draw in draws)
        values = sum(attr.Saliency(module).attribute(x.detach().requires_grad_(), abs=absolute) for x in noisy)
        values = values / params.samples
    elif method == "saliency":
        values = attr.Saliency(module).attribute(source, abs=absolute)
    else:
        values = attr.GuidedBackprop(module).attribute(source)
    return signal.write(values)


def explain(method: str, model: Model, question: Question, params: Any, work: Work) -> None:
    if method == "deeplift" and not model.link.is_native(question.output):
        problem = f"captum's deeplift explains {model.card.outputs[0].name!r} here; use the tuned engine"
        raise FailedPrecondition("UNSUPPORTED_ENGINE", problem, "params.engine")
    from_baseline = hasattr(params, "baseline")
    if from_baseline:
        list(each_batch(model, question, partial(observe_ends, params.baseline), work))
    else:
        question.predict(work)
    warnings.filterwarnings("ignore", "Setting (forward, )?backward hooks", module="captum")
    list(each_batch(model, question, partial(_attribute, method, params, work), work, memory=2 * _BATCH))
    count = getattr(params, "steps", None) or getattr(params, "samples", 1)
    question.note(slice(None), "reference", question.records[:, Slot.BASE], count)
    question.std_errors[:] = np.nan
    if from_baseline:
        question.note_gap(slice(None))
