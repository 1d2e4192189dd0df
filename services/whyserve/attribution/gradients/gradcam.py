"""Grad-CAM: a layer's feature maps, each weighted by its mean gradient."""

from typing import Any

import torch
from torch import Tensor

from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.question import Question
from whyserve.core.params import GradCamParams
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks.graph import Node


def class_maps(signal: Signal, layers: list[str]) -> list[Tensor]:
    """Each layer's signed map, at its own size. Nothing below the first of them is traced or passed back through."""
    names = tuple(signal.network.graph.layers[layer] for layer in layers)
    maps: dict[str, Tensor] = {}

    def step(node: Node, inputs: list[Any]) -> Any:
        result = node(*inputs)
        if node.name in names:
            maps[node.name] = result = result if result.requires_grad else result.detach().requires_grad_()
        return result

    native = signal.network.fused(names)(signal.feed(signal.source()), step)
    signal.observe(native)
    gradients = torch.autograd.grad(native, [maps[name] for name in names], signal.slopes(native))
    return [
        (gradient.mean(dim=(2, 3), keepdim=True) * maps[name].detach()).sum(dim=1, keepdim=True)
        for name, gradient in zip(names, gradients, strict=True)
    ]


def write_enlarged(signal: Signal, small: Tensor, sign: str) -> None:
    assert signal.model.card.image is not None
    small = small.relu() if sign == "positive" else small
    signal.write(torch.nn.functional.interpolate(small, signal.model.card.image.shape[1:], mode="bilinear"))


def explain(model: Model, question: Question, params: GradCamParams, work: Work) -> None:
    def step(signal: Signal) -> None:
        write_enlarged(signal, class_maps(signal, [str(params.layer)])[0], params.sign)

    in_one_pass(model, question, step, work)
