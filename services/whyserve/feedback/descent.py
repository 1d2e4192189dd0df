"""Gradient descent, as all training here does it."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from whyserve.core.errors import FailedPrecondition

type Reach = Callable[[float], None]
"""Takes the share that is done, and raises if the work is no longer wanted."""


def logits_of(native: Tensor) -> Tensor:
    """A binary network has one output, its second class's log-odds."""
    return functional.pad(native, (1, 0)) if native.shape[-1] == 1 else native


def descend(
    groups: Iterable[Any],
    loss_of: Callable[[Tensor], Tensor],
    count: int,
    batch: int,
    steps: int,
    random: torch.Generator,
    reach: Reach,
    *,
    decay: float = 0,
    cycle: bool = True,
) -> float:
    """The seconds that it took. `groups` are Adam's, and `loss_of` takes the positions of some of `count` examples."""

    def batches() -> Iterator[Tensor]:
        while True:
            yield from torch.randperm(count, generator=random).split(batch)

    optimizer, started = torch.optim.AdamW(groups, weight_decay=decay, fused=True), time.perf_counter()
    rates = [group["lr"] for group in optimizer.param_groups]
    for step, some in enumerate(islice(batches(), steps)):
        if cycle:  # up for a tenth of the way, and then down
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * min(10 * (step + 1) / steps, (1 - step / steps) / 0.9)
        if not step % 8:
            reach(step / steps)
        optimizer.zero_grad()
        (loss := loss_of(some)).backward()
        optimizer.step()
    if not loss.isfinite():
        raise FailedPrecondition("TRAINING_FAILED", "the training gave NaN or infinity; lower its rate")
    return time.perf_counter() - started
