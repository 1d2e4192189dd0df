"""Dense networks that are trained with rules, and the module that serves one."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from whyserve.feedback.descent import Reach, descend, logits_of
from whyserve.feedback.knowledge import Knowledge

_GIVEN_TRUST = 2.0
_PRIOR_ROWS = 4  # that speak for no trust, before a rule's own are counted


@dataclass(frozen=True)
class Recipe:
    injector: Literal["kins", "kill"] = "kins"
    learns_trust: bool = True
    widths: tuple[int, ...] = (96, 48)
    dropout: float = 0.3
    batch: int = 256
    epochs: int | None = None
    rate: float | None = None
    """Unset, it is the higher the fewer steps there are."""
    decay: float = 0.3
    sparsity: float = 1.4
    """The weight of a group lasso on the features, against the loss of all rows."""
    cycle: bool = True

    def steps(self, count: int) -> int:
        each = math.ceil(count / self.batch)
        return self.epochs * each if self.epochs else int(np.clip(30 * each, 150, 800))


class Dense(nn.Module):
    """It takes any number of `members` at once, along a first axis. Small batches then share their overhead."""

    def __init__(self, sizes: Sequence[int], members: int, random: torch.Generator) -> None:
        super().__init__()
        bounds = [(shape, shape[0] ** -0.5) for shape in pairwise(sizes)]
        self.weights = nn.ParameterList(
            torch.empty(members, *shape).uniform_(-bound, bound, generator=random) for shape, bound in bounds
        )
        self.biases = nn.ParameterList(torch.zeros(members, 1, size) for size in sizes[1:])

    def forward(self, x: Tensor, dropout: float = 0, random: torch.Generator | None = None) -> Tensor:
        for at, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if at:
                x = x.relu()
                if dropout:
                    x = x * torch.empty_like(x).uniform_(generator=random).gt_(dropout).div_(1 - dropout)
            x = torch.baddbmm(bias, x, weights) if weights.ndim == 3 else x @ weights + bias
        return x

    def member(self, at: int) -> Dense:
        alone = copy.deepcopy(self)
        alone.weights = nn.ParameterList(weights[at].detach() for weights in self.weights)
        alone.biases = nn.ParameterList(bias[at, 0].detach() for bias in self.biases)
        return alone


def directions(labels: Tensor, classes: int) -> Tensor:
    """How each rule's class moves the outputs."""
    return (2.0 * labels - 1)[..., None] if classes == 2 else functional.one_hot(labels, classes).float()


def _shown_trust(truths: Tensor, labels: Tensor, rule_labels: Tensor) -> Tensor:
    """By how much a rule raises the log-odds of its class, in the data."""
    of_class = (labels[..., None] == rule_labels[:, None]).float()
    prior = of_class.mean(dim=1).clamp(0.01, 0.99)
    support = ((truths * of_class).sum(dim=1) + _PRIOR_ROWS * prior) / (truths.sum(dim=1) + _PRIOR_ROWS)
    return support.logit(0.01) - prior.logit()


@dataclass(frozen=True)
class Fitted:
    network: Dense
    trust: Tensor
    pushes: Tensor | None
    """With KINS, what each rule adds to the outputs: members by rules by outputs."""
    seconds: float

    @torch.no_grad()
    def predict(self, features: Tensor, truths: Tensor) -> Tensor:
        if self.pushes is None:
            return logits_of(self.network(features)).argmax(dim=-1)
        return logits_of(self.network(torch.cat([features, truths], -1)) + truths @ self.pushes).argmax(dim=-1)


def fit(
    features: Tensor,
    truths: Tensor,
    labels: Tensor,
    rule_labels: Tensor,
    classes: int,
    recipe: Recipe,
    seed: int,
    reach: Reach,
) -> Fitted:
    """Each has an axis of members first. `truths` are the rules' for each row, and `rule_labels` their classes.

    KINS feeds the truths to the first layer, and adds them to their classes' outputs. KILL adds a loss where they hold.
    """
    members, count, rules = truths.shape
    random, wired = torch.Generator().manual_seed(seed), recipe.injector == "kins" and rules > 0
    inputs = torch.cat([features, truths], -1) if wired else features
    network = Dense([inputs.shape[-1], *recipe.widths, 1 if classes == 2 else classes], members, random)
    trust = torch.full((members, rules), _GIVEN_TRUST)
    if recipe.learns_trust:
        trust = _shown_trust(truths, labels, rule_labels) / 2
    targets, toward = functional.one_hot(labels, classes).float(), directions(rule_labels, classes)
    batch, steps, lasso = min(recipe.batch, count), recipe.steps(count), recipe.sparsity / max(count, 150)
    rate = recipe.rate or float(np.clip(2.4 / steps, 1e-3, 1.2e-2))
    groups = [{"params": network.parameters(), "lr": rate}]
    if not wired:
        trust = trust.clamp(0, 2) / 2
        targets += (truths * trust[:, None]) @ functional.one_hot(rule_labels, classes).float()
    elif recipe.learns_trust:
        groups.append({"params": [trust.requires_grad_()], "lr": 3 * rate, "weight_decay": 0})

    def loss_of(some: Tensor) -> Tensor:
        native = network(x := inputs.index_select(1, some), recipe.dropout, random)
        if wired:
            native = torch.baddbmm(native, x[..., -rules:], trust[..., None] * toward)
        loss = -(logits_of(native).log_softmax(-1) * targets.index_select(1, some)).sum() / len(some)
        return loss + lasso * network.weights[0].norm(dim=-1).sum() if lasso else loss

    seconds = descend(groups, loss_of, count, batch, steps, random, reach, decay=recipe.decay, cycle=recipe.cycle)
    return Fitted(network, trust.detach(), trust.detach()[..., None] * toward if wired else None, seconds)


class Hybrid(nn.Module):
    """It takes features, and behind them the conditions' truths. With `fed`, the body gets the rules' truths too."""

    def __init__(self, body: nn.Module, knowledge: Knowledge, pushes: Tensor, fed: bool) -> None:
        super().__init__()
        self.body, self._conditions, self._fed = body, len(knowledge.conditions), fed
        self.pushes, self.logic = nn.Buffer(pushes), nn.Sequential()
        for weights, bias in knowledge.layers():
            layer = nn.Linear(*weights.shape)
            layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
            self.logic.extend([layer, nn.Hardtanh(0, 1)])

    def forward(self, x: Tensor) -> Tensor:
        features, truths = x[:, : -self._conditions], self.logic(x[:, -self._conditions :])
        return self.body(torch.cat([features, truths], 1) if self._fed else features) + truths @ self.pushes
