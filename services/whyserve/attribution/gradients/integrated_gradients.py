"""Gradients summed along the straight path from a baseline, by Gauss-Legendre quadrature."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import torch
from scipy.special import roots_legendre

from whyserve.attribution.gradients.signals import Signal, each_batch
from whyserve.attribution.question import Question
from whyserve.core.params import IntegratedGradientsParams
from whyserve.core.task import Slot
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks.graph import INPUT

_FEWEST = 12


@lru_cache(maxsize=32)
def quadrature(steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The points between 0 and 1, and their weights."""
    points, weights = roots_legendre(steps)
    return (points + 1) / 2, weights / 2


def observe_ends(baseline: float | str | None, signal: Signal, _: slice) -> None:
    native = signal.network.fused()(signal.feed(torch.cat([signal.source(), signal.baseline(baseline)])))
    own, base = native.chunk(2)
    signal.observe(own)
    signal.question.note(signal.at, "quadrature", signal.question.outputs_of(signal.at, base.numpy(force=True)))


def _integrate(baseline: float | str | None, steps: int, signal: Signal, part: slice) -> tuple[np.ndarray, np.ndarray]:
    """Some points' share of the values.

    The network's stem is affine, so the path is straight behind it too. The stem runs forward
    for the path's two ends only, and backward once, for the weighted sum of the gradients.
    """
    points, weights = (signal.device.tensor(array[part]) for array in quadrature(steps))
    network, source, start = signal.network, signal.source().requires_grad_(), signal.baseline(baseline)
    program, names = network.fused(network.stem_ends), network.stem_ends
    ends, starts = program.values(signal.feed(source), names), program.values(signal.feed(start), names)
    path = [
        torch.cat([torch.lerp(first, last.detach(), point) for point in points]).requires_grad_()
        if first.ndim == 4  # an image's maps keep their order in memory this way
        else torch.lerp(first, last.detach(), points.reshape(-1, *[1] * first.ndim)).flatten(0, 1).requires_grad_()
        for first, last in zip(starts, ends, strict=True)
    ]
    sized = signal.feed(start[:1].expand(len(path[0]), *start.shape[1:]))[INPUT]  # later nodes read only its shape
    native = program({INPUT: sized, **dict(zip(names, path, strict=True))})
    gradients = torch.autograd.grad(
        native, path, signal.slopes(native) * weights.repeat_interleave(len(source))[:, None]
    )
    sums = [gradient.unflatten(0, (len(points), -1)).sum(dim=0) for gradient in gradients]
    (gradient,) = torch.autograd.grad(ends, source, sums)
    return signal.at, signal.pool(gradient * (source.detach() - start)).numpy(force=True)


def explain(model: Model, question: Question, params: IntegratedGradientsParams, work: Work) -> Iterator[None]:
    list(each_batch(model, question, partial(observe_ends, params.baseline), work))
    question.std_errors[:] = np.nan
    running = np.arange(len(question.rows))
    for steps in question.budgets(params.steps or 0, _FEWEST, params.tolerance):
        question.values[running] = 0
        for at, share in each_batch(model, question, partial(_integrate, params.baseline, steps), work, steps, running):
            question.values[at, : share.shape[1]] += share
        question.records[running, Slot.EVALUATIONS] = steps
        question.note_gap(running)
        gaps = np.abs(question.records[:, Slot.GAP])
        running = running[[not question.is_within(at, params.tolerance, gaps[at]) for at in running.tolist()]]
        if not len(running) or steps == params.steps:
            return
        if question.stepwise:
            yield
