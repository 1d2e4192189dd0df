"""How a linear layer's relevance is shared among its inputs. Relevances come in batches, as on a tape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from whyserve.attribution.gradients.tape import transposed
from whyserve.models.networks.layers import Layer

STABILISER = 1e-6


@dataclass(frozen=True)
class Crossing:
    """One layer in one pass."""

    layer: Layer
    input: Tensor
    output: Tensor
    signed: bool
    """Whether the input can be negative. If not, half of most rules is zero."""
    rectified: bool
    """Whether only a ReLU reads the output. Then an output that has relevance is no larger than its positive part."""


@dataclass(frozen=True)
class Settings:
    epsilon: float
    gamma: float
    low: Tensor
    high: Tensor


def divide(relevance: Tensor, total: Tensor, stabiliser: float = STABILISER) -> Tensor:
    """The divisor moves away from zero by the stabiliser."""
    divisor = torch.copysign(total.new_tensor(stabiliser), total + 0.0).add_(total)[None]
    return torch.div(relevance, divisor, out=divisor if len(relevance) == 1 else None)


def _share(
    relevance: Tensor, terms: Sequence[tuple[Tensor, Layer]], bias: Tensor | None = None, exact: bool = True
) -> Tensor:
    """In proportion to each input's part in the sum of the terms. What falls to the bias is lost.

    A sum can be tiny beside its relevance. Unless that is ruled out, the arithmetic must be `exact`.
    """
    total = None
    for x, layer in terms:
        total = layer(x, total, exact=exact)
    assert total is not None
    ratio = divide(relevance, total if bias is None else total.add_(terms[0][1].per_output(bias)))
    first, *others = (transposed(layer, ratio, x, exact).mul_(x) for x, layer in terms)
    return sum(others, first)


def _part(tensor: Tensor, sign: int) -> Tensor:
    return tensor.clamp(min=0) if sign > 0 else tensor.clamp(max=0)


def _weigh(weights: Tensor, side: int, kept: float, added: float) -> Tensor:
    return kept * weights + added * _part(weights, side)


def _favouring(at: Crossing, relevance: Tensor, sign: int, kept: float = 0.0, added: float = 1.0) -> Tensor:
    """Counts every contribution `kept` times, and those of one sign `added` times more."""

    def variant(side: int) -> Layer:
        return at.layer.variant((side, kept, added), partial(_weigh, side=side, kept=kept, added=added))

    terms = [(_part(at.input, 1), variant(sign)), (_part(at.input, -1), variant(-sign))] if at.signed else None
    bias = None if at.layer.bias is None else _weigh(at.layer.bias, sign, kept, added)
    return _share(relevance, terms or [(at.input, variant(sign))], bias, exact=not at.rectified or sign < 0)


def epsilon(at: Crossing, relevance: Tensor, settings: Settings) -> Tensor:
    return transposed(at.layer, divide(relevance, at.output, settings.epsilon), at.input).mul_(at.input)


def zplus(at: Crossing, relevance: Tensor, settings: Settings) -> Tensor:
    return _favouring(at, relevance, 1)


def alpha2_beta1(at: Crossing, relevance: Tensor, settings: Settings) -> Tensor:
    return 2 * _favouring(at, relevance, 1) - _favouring(at, relevance, -1)


def gamma(at: Crossing, relevance: Tensor, settings: Settings) -> Tensor:
    """A negative output favours negative contributions. Behind a ReLU none has relevance, which halves the work."""
    result = _favouring(at, relevance * (at.output > 0), 1, 1.0, settings.gamma)
    opposed = relevance * (at.output < 0)
    return result + _favouring(at, opposed, -1, 1.0, settings.gamma) if opposed.any() else result


def flat(at: Crossing, relevance: Tensor, settings: Settings) -> Tensor:
    """All of a group's outputs spread alike, so one output can stand for them."""
    groups = getattr(at.layer, "groups", 1)
    axis = 2 if at.layer.stored.ndim > 2 else relevance.ndim - 1
    ones = at.layer.variant("flat", lambda weights: torch.ones_like(weights[:groups]))
    return _share(relevance.unflatten(axis, (groups, -1)).sum(dim=axis + 1), [(torch.ones_like(at.input), ones)])


def box(at: Crossing, relevance: Tensor, settings: Settings) -> Tensor:
    """Each input counts by how far it is from the bound that would contribute least."""
    rising, falling = (at.layer.variant((side, 0.0, 1.0), partial(_part, sign=side)) for side in (1, -1))
    return _share(relevance, [(at.input - settings.low, rising), (at.input - settings.high, falling)])


Rule = Callable[[Crossing, Tensor, Settings], Tensor]
RULES: dict[str, Rule] = {rule.__name__: rule for rule in (epsilon, zplus, alpha2_beta1, gamma, flat, box)}
