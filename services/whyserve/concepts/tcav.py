"""A concept's activation vector, and its TCAV scores beside those of random concepts.

A random concept is made as the real one is: from the same masks moved to random places, or from the same pictures
with the examples drawn at random. So the test of the effect is a permutation test, and holds its error rate.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from scipy.stats import binomtest
from torch import Tensor
from torch.nn import functional

from whyserve.attribution.gradients.signals import Signal
from whyserve.attribution.gradients.tape import Tape
from whyserve.concepts.data import Data, Study
from whyserve.concepts.lessons import Lesson
from whyserve.core import limits
from whyserve.models.reference import sample_rows
from whyserve.v1 import concepts_pb2 as pb

RANDOM_CONCEPTS = 999
_PER_CLASS = 100
_SURVEYED = 1_000
_LEVEL = 0.05


def vectors(lesson: Lesson, layer: str, random: np.random.Generator) -> np.ndarray:
    """The concept's, then the random concepts'."""
    count = 1 + RANDOM_CONCEPTS
    moves = random.random((lesson.count, 2, count)) * (np.arange(count) > 0)
    members = np.array([lesson.shows, *(random.permutation(lesson.shows) for _ in range(RANDOM_CONCEPTS))])

    def sums(signal: Signal, activations: Tensor, at: int) -> Tensor:
        """Those inside and outside each concept, with the count of cells as a last channel."""
        cells = functional.pad(activations, (0, 0, 0, 0, 0, 1), value=1.0)
        whole, size = cells.sum(dim=(1, 2)), cells.shape[1:]
        if lesson.masks is None:
            inside = signal.device.tensor(members[:, at, None]) * whole
        else:  # the sums under the mask at every shift at once are a cross-correlation
            mask = functional.adaptive_avg_pool2d(cells.new_tensor(lesson.masks[at])[None], size)
            shifted = torch.fft.irfft2(torch.fft.rfft2(cells) * torch.fft.rfft2(mask).conj(), size)
            down, across = signal.device.tensor((moves[at] * np.array(size)[:, None]).astype(np.int64))
            inside = shifted[:, down, across].T
        return torch.stack([inside, whole - inside])

    def step(signal: Signal, tape: Tape, at: np.ndarray) -> np.ndarray:
        each = zip(tape.values[tape.layers[layer]], at.tolist(), strict=True)
        return reduce(torch.add, (sums(signal, *one) for one in each)).numpy(force=True).astype(float)

    totals = reduce(np.add, lesson.passes(step, [layer]))
    inside, outside = totals[..., :-1] / totals[..., -1:]
    return inside - outside


def _slopes(data: Data, layer: str, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each input's predicted class, and that class's slope as each channel rises everywhere."""

    def step(signal: Signal, tape: Tape, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = tape.gradients([tape.layers[layer]])[0].sum(dim=(2, 3))
        return signal.question.targets[signal.at], slopes.numpy(force=True)

    classes, slopes = map(np.concatenate, zip(*data.passes(step, [layer], positions), strict=True))
    return classes, slopes


def scores(study: Study, data: Data, layer: str, directions: np.ndarray, labels: Sequence[str]) -> list[pb.Tcav]:
    """A class that none of the data is predicted as gets no figures."""
    most = min(_SURVEYED, _PER_CLASS * len(study.card.labels))
    classes, slopes = _slopes(data, layer, np.sort(sample_rows(data.count, most)))
    commonest = [target for target, _ in Counter(classes.tolist()).most_common(limits.TCAV_CLASSES)]
    targets, found = list(map(study.card.labels.index, labels)) or commonest, []
    for target in targets:
        if target not in classes:
            blank: dict[str, Any] = dict.fromkeys(("score", "low", "high", "random_score", "effect", "p_value"), np.nan)
            found.append(pb.Tcav(label=study.card.labels[target], **blank))
            continue
        derivatives = slopes[classes == target] @ directions.T
        effects, rising = derivatives.mean(axis=0), derivatives > 0
        tail = min((effects >= effects[0]).mean(), (effects <= effects[0]).mean())
        p_value = min(2 * tail * len(targets), 1)
        low, high = binomtest(int(rising[:, 0].sum()), len(rising)).proportion_ci()
        found.append(
            pb.Tcav(
                label=study.card.labels[target],
                score=rising[:, 0].mean(),
                low=low,
                high=high,
                random_score=rising[:, 1:].mean(),
                effect=effects[0],
                p_value=p_value,
                significant=bool(p_value <= _LEVEL),
                inputs=len(rising),
            )
        )
    return found
