"""Gradients summed along the straight path from a baseline, by Gauss-Legendre quadrature."""

from collections.abc import Iterator
from functools import lru_cache, partial, reduce

import numpy as np
import torch
from scipy.special import roots_legendre
from torch import Tensor

from whyserve.attribution.gradients.signals import Baseline, Signal, each_batch
from whyserve.attribution.question import Question
from whyserve.core.params import IntegratedGradientsParams
from whyserve.core.task import Slot
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks.replay import Replay, faithful

_FEWEST = 12


@lru_cache(maxsize=32)
def quadrature(steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The points between 0 and 1, and their weights."""
    points, weights = roots_legendre(steps)
    return (points + 1) / 2, weights / 2


def observe_ends(baseline: Baseline, signal: Signal, _: slice) -> None:
    native = signal.network.fused()(signal.feed(torch.cat([signal.source(), signal.baseline(baseline)])))
    own, base = native.chunk(2)
    signal.observe(own)
    signal.question.note(signal.at, "quadrature", signal.question.outputs_of(signal.at, base.numpy(force=True)))


def _total(gradients: Tensor, copies: int) -> Tensor:
    if gradients.ndim == 4:  # `sum` is slow on maps with their channels last
        return reduce(Tensor.add, gradients.chunk(copies))
    return gradients.unflatten(0, (copies, -1)).sum(dim=0)


def _integrate(baseline: Baseline, steps: int, signal: Signal, part: slice) -> tuple[np.ndarray, np.ndarray]:
    """Some points' share of the values.

    The network's stem is affine, so it runs backward once, for the weighted sum of the gradients behind it.
    """
    points, weights = (signal.device.tensor(array[part]) for array in quadrature(steps))
    network, source, start = signal.network, signal.source(), signal.baseline(baseline)
    program, names = network.fused(network.stem_ends), network.stem_ends
    feed = signal.feed((start + points.reshape(-1, *[1] * source.ndim) * (source - start)).flatten(0, 1))
    step = faithful(network, program, feed, names)
    ends = [step.values[name] for name in names] if isinstance(step, Replay) else program.values(feed, names)
    path = [end.detach().requires_grad_() for end in ends]
    native = program(feed | dict(zip(names, path, strict=True)), step)
    slopes = signal.slopes(native) * weights.repeat_interleave(len(source))[:, None]
    sums = [_total(gradient, len(points)) for gradient in torch.autograd.grad(native, path, slopes)]
    if isinstance(step, Replay):  # an affine stem's gradient is the same at any values
        step.values = {name: end[: len(source)] for name, end in zip(names, ends, strict=True)}
    traced = source.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(program.values(signal.feed(traced), names, step), traced, sums)
    return signal.at, signal.pool(gradient * (source - start)).numpy(force=True)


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
