"""Trains a stored network further, so that it fits new targets and does without some parts of its input."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from whyserve.core.job_settings import FeedbackSettings
from whyserve.feedback.descent import Reach, descend, logits_of
from whyserve.models.links import Link
from whyserve.models.networks.graph import INPUT, Graph
from whyserve.models.networks.network import Program

_TRAINED = "convolution", "linear", "batch_norm", "layer_norm", "native_layer_norm"
_PENALTY = 20.0
_SMALLEST = 0.02  # a tensor of smaller weights moves as one of this size does


class Trainable(nn.Module):
    """A graph whose layers' weights are parameters. Batch norm keeps its statistics."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph, self.weights = graph, nn.ParameterList()
        self._places: dict[str, dict[str, int]] = {}
        for node in graph.nodes:
            for key in ("weight", "bias") if node.op in _TRAINED else ():
                if isinstance(weights := node.args.get(key), Tensor):
                    self._places.setdefault(node.name, {})[key] = len(self.weights)
                    self.weights.append(weights.clone())

    @property
    def graph(self) -> Graph:
        nodes = (
            replace(node, args={**node.args, **{key: self.weights[at] for key, at in own.items()}})
            if (own := self._places.get(node.name))
            else node
            for node in self._graph.nodes
        )
        return replace(self._graph, nodes=tuple(nodes))

    def forward(self, x: Tensor) -> Tensor:
        return Program(self.graph)({INPUT: x})


class Scored(nn.Module):
    """A table's network with log-odds or logits for its outputs, and with fixed values in place of some features."""

    def __init__(self, body: nn.Module, link: Link, hidden: np.ndarray, usual: np.ndarray) -> None:
        super().__init__()
        self.body, self._link = body, link
        self.kept, self.fixed = (nn.Buffer(torch.tensor(one).float()) for one in (~hidden, usual * hidden))

    def forward(self, x: Tensor) -> Tensor:
        logits = as_logits(self.body(x * self.kept + self.fixed), self._link)
        return logits[:, 1:] - logits[:, :1] if logits.shape[1] == 2 else logits


def as_logits(native: Tensor, link: Link) -> Tensor:
    if link.name != "probability":
        return native * link.slope if link.slope != 1 else native
    return (torch.cat([1 - native, native], 1) if native.shape[1] == 1 else native).clamp(1e-7).log()


def tune(
    module: nn.Module,
    logits: Callable[[Tensor], Tensor],
    examples: Callable[[np.ndarray], tuple[Tensor, Tensor]],
    targets: np.ndarray,
    settings: FeedbackSettings,
    batch: int,
    seed: int,
    reach: Reach,
) -> float:
    """The seconds that it took. `examples` gives some inputs, and masks of what is to be ignored in each."""
    random, wanted = torch.Generator().manual_seed(seed), torch.tensor(targets).float()

    guidance = settings.guidance or ()

    def loss_of(some: Tensor) -> Tensor:
        x, masks = examples(some.numpy())
        if "augmentation" in guidance:  # each takes those parts from another, so that they say nothing
            others = torch.randperm(len(x), generator=random)
            x = torch.where(masks := masks | masks[others], x[others], x)
        penalised = "penalty" in guidance
        scores, own = logits_of(logits(x.requires_grad_(penalised))).log_softmax(1), wanted[some].to(x.device)
        loss = -(scores * own).sum() / len(x)
        if penalised:  # on the right class's margin, whose slope does not vanish as a probability's does
            (slopes,) = torch.autograd.grad((scores * (own - 1 / own.shape[1])).sum(), x, create_graph=True)
            loss = loss + _PENALTY * (slopes * masks).square().sum() / len(x)
        return loss

    sizes = [(one, max(float(one.detach().square().mean().sqrt()), _SMALLEST)) for one in module.parameters()]
    groups = [{"params": [one], "lr": settings.rate * size} for one, size in sizes]
    each = math.ceil(len(targets) / batch)
    steps = settings.epochs * each if settings.epochs else int(np.clip(20 * each, 200, 200 * batch // 32))
    return descend(groups, loss_of, len(targets), batch, steps, random, reach)
