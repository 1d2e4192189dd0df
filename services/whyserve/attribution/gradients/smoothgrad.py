"""Saliency averaged over noisy copies of the input."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from whyserve.attribution.gradients.signals import Signal, each_batch
from whyserve.attribution.question import Question
from whyserve.core.params import SmoothGradParams
from whyserve.core.work import Work
from whyserve.models.model import Model

_FEWEST = 16  # samples for a standard error that is worth stopping on


def noise(seed: int, samples: range, shape: tuple[int, ...]) -> np.ndarray:
    """Each sample has a stream of its own, so that neither the batch size nor the device changes it."""
    generators = (np.random.Generator(np.random.SFC64([seed, sample])) for sample in samples)
    return np.stack([generator.standard_normal(shape, np.float32) for generator in generators])


def explain(model: Model, question: Question, params: SmoothGradParams, work: Work) -> Iterator[None]:
    question.predict(work)
    sums, squares = np.zeros((2, *question.values.shape))

    def step(first: int, signal: Signal, part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        source = signal.source()
        draws = signal.device.tensor(
            noise(question.seed, range(first + part.start, first + part.stop), source.shape[1:])
        )
        noisy = source + params.noise * signal.scale(source) * draws[:, None]
        gradients = signal.gradient(signal.network.fused(), noisy.flatten(0, 1)).reshape(noisy.shape)
        pooled = signal.pool(gradients.abs() if params.sign == "absolute" else gradients).double()
        return signal.at, pooled.sum(dim=0).numpy(force=True), pooled.square().sum(dim=0).numpy(force=True)

    running, done = np.arange(len(question.rows)), 0
    for count in question.budgets(params.samples or 0, _FEWEST, params.tolerance):
        for at, total, square in each_batch(model, question, partial(step, done), work, count - done, running):
            sums[at, : total.shape[1]] += total
            squares[at, : total.shape[1]] += square
        question.values[running] = mean = sums[running] / count
        question.std_errors[running] = np.sqrt(np.maximum(squares[running] / count - mean**2, 0) / (count - 1))
        question.note(running, "sampled", evaluations=count)
        running, done = running[[not question.is_within(at, params.tolerance) for at in running.tolist()]], count
        if not len(running) or count == params.samples:
            return
        if question.stepwise:
            yield
