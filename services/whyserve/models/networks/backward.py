"""Backward rules of one's own, which belong to a single pass. Nothing is hooked onto a shared model."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Back = Callable[[Tensor], Sequence[Tensor | None]]


class _Ruled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, result: list[Tensor], back: Back, *inputs: Any) -> Tensor:
        context.back = back
        return result[0].detach()  # another tensor than any that `back` holds, or neither would be freed

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *context.back(gradient)


def is_traced(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def plain(values: Sequence[Any]) -> list[Any]:
    return [value.detach() if is_traced(value) else value for value in values]


def ruled(result: Tensor, inputs: Sequence[Any], back: Back) -> Tensor:
    """`result`, which was computed from `plain(inputs)`, with `back` to give each input's gradient."""
    return _Ruled.apply([result], back, *inputs)


def pull_back(
    function: Callable[..., Tensor], values: Sequence[Any], traced: Sequence[bool], gradient: Tensor
) -> list[Tensor | None]:
    """The true gradients of `function` at `values`, for those that are `traced`."""
    with torch.enable_grad():
        inputs = [value.detach().requires_grad_() if on else value for value, on in zip(values, traced, strict=True)]
        found = iter(torch.autograd.grad(function(*inputs), list(filter(is_traced, inputs)), gradient))
    return [next(found) if on else None for on in traced]
