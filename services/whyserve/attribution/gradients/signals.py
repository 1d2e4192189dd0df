"""Inputs as a network's gradients see them: encoded features, pixels, or the embeddings of tokens."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyserve.attribution.baselines import image_baselines
from whyserve.attribution.question import Question
from whyserve.core.params import GIVEN
from whyserve.core.work import Work
from whyserve.models.media_model import MediaModel
from whyserve.models.model import Model, TableModel
from whyserve.models.networks.devices import Job
from whyserve.models.networks.graph import INPUT
from whyserve.models.networks.network import Network, Program, Step, plainly

Baseline = float | str | None
_INPUT_COPIES = 6  # such as its noise, its gradient, and those in another order


class Signal:
    """Some of a question's rows, which have one shape and so can share a batch."""

    def __init__(self, model: Model, question: Question, at: np.ndarray) -> None:
        self.model, self.question, self.at = model, question, at
        self.network: Network
        self.network, self.device = model.network()

    def source(self) -> Tensor:
        """The values at which gradients are taken."""
        raise NotImplementedError

    def baseline(self, baseline: Baseline) -> Tensor:
        raise NotImplementedError

    def pool(self, values: Tensor) -> Tensor:
        """From the source's shape to rows by features, pixels or words. Further axes in front stay."""
        raise NotImplementedError

    def scale(self, source: Tensor) -> Tensor:
        """The range of each input's values."""
        flat = source.flatten(1)
        return (flat.amax(dim=1) - flat.amin(dim=1)).reshape(-1, *[1] * (source.ndim - 1))

    def feed(self, source: Tensor) -> dict[str, Tensor]:
        """What a program needs, given the source of one or more copies of these rows, copy after copy."""
        return {INPUT: source}

    def write(self, values: Tensor) -> None:
        pooled = self.pool(values.detach()).numpy(force=True)
        self.question.values[self.at, : pooled.shape[1]] = pooled

    def slopes(self, native: Tensor) -> Tensor:
        """The explained output's gradient by the native scores, for one or more copies of these rows."""
        targets = np.resize(self.question.targets[self.at], len(native))
        return self.device.tensor(self.model.link.slopes(native.numpy(force=True), targets, self.question.output))

    def observe(self, native: Tensor) -> None:
        self.question.observe(self.at, native.numpy(force=True))

    def gradient(self, program: Program, source: Tensor, step: Step = plainly, observe: bool = False) -> Tensor:
        """`observe` says that `source` is the rows themselves, whose targets are not yet settled."""
        source = source.detach().requires_grad_()
        native = program(self.feed(source), step)
        if observe:
            self.observe(native)
        return torch.autograd.grad(native, source, self.slopes(native))[0]


class _Table(Signal):
    model: TableModel

    def _encoded(self, rows: np.ndarray) -> Tensor:
        return self.device.tensor(self.model.predictor.encoder(rows))

    def source(self) -> Tensor:
        return self._encoded(self.question.rows[self.at])

    def baseline(self, baseline: Baseline) -> Tensor:
        if baseline == GIVEN:
            return self._encoded(np.ascontiguousarray(self.question.baselines[self.at]))
        if baseline == "mean":
            return self._encoded(self.model.reference.background).nanmean(dim=0).expand(len(self.at), -1)
        shape = len(self.at), len(self.model.predictor.encoder.sources)
        return self.device.tensor(np.full(shape, 0.0 if baseline == "zero" else baseline, float))

    def pool(self, values: Tensor) -> Tensor:
        owners = self.model.feature_of_column[self.model.predictor.encoder.sources]
        pooled = values.new_zeros((*values.shape[:-1], len(self.model.card.features)))
        return pooled.index_add_(-1, self.device.tensor(owners), values)

    def scale(self, source: Tensor) -> Tensor:
        """Columns have units of their own, so each gets its range in the background rows."""
        background = self._encoded(self.model.reference.background).nan_to_num()
        return background.amax(dim=0) - background.amin(dim=0)


class _Image(Signal):
    def source(self) -> Tensor:
        assert self.model.card.image is not None
        return self.device.tensor(self.question.rows[self.at].reshape(-1, *self.model.card.image.shape))

    def baseline(self, baseline: Baseline) -> Tensor:
        assert self.model.card.image is not None
        return self.device.tensor(image_baselines(self.model.card.image, self.question, self.at, baseline))

    def pool(self, values: Tensor) -> Tensor:
        return values.sum(dim=-3).flatten(-2)


class _Text(Signal):
    """The tokens that a tokenizer adds are no words of the caller's, so a baseline keeps them."""

    @cached_property
    def _tokens(self) -> tuple[Tensor, Tensor]:
        ids, words = np.split(self.question.rows[self.at].astype(np.int64), 2, axis=1)
        length = int((ids[0] >= 0).sum())
        return self.device.tensor(ids[:, :length]), self.device.tensor(words[:, :length])

    def _embedded(self, ids: Tensor) -> Tensor:
        return self.network.folded().values({INPUT: ids}, (self.network.graph.source,))[0]

    def source(self) -> Tensor:
        return self._embedded(self._tokens[0])

    def baseline(self, baseline: Baseline) -> Tensor:
        assert self.model.card.text is not None
        ids, words = self._tokens
        if baseline == "zero":
            return self.source() * (words < 0)[..., None]
        return self._embedded(torch.where(words < 0, ids, self.model.card.text.fillers[str(baseline)]))

    def pool(self, values: Tensor) -> Tensor:
        per_token, words = values.sum(dim=-1), self._tokens[1]
        pooled = per_token.new_zeros((*per_token.shape[:-1], words.shape[1] + 1))
        return pooled.scatter_add_(-1, (words + 1).expand_as(per_token), per_token)[..., 1:]

    def feed(self, source: Tensor) -> dict[str, Tensor]:
        ids = self._tokens[0]
        return {INPUT: ids.repeat(len(source) // len(ids), 1), self.network.graph.source: source}


def each_batch[T](
    model: Model,
    question: Question,
    step: Callable[[Signal, slice], T],
    work: Work,
    samples: int = 1,
    rows: np.ndarray | None = None,
    memory: int = 1,
) -> Iterator[T]:
    """Runs `step` on the device, for batches that cover `samples` of each of the `rows`, by default all.

    `memory` is how many backward passes' worth one sample holds.
    """
    network, device = model.network()
    rows = np.arange(len(question.rows)) if rows is None else rows
    kind = {"table": _Table, "image": _Image, "text": _Text}[model.card.modality]
    groups: list[tuple[np.ndarray, int]] = [(rows, 1)]
    if isinstance(model, MediaModel) and model.card.text:
        groups = [(rows[at], tokens.shape[1]) for at, tokens in model.scorer.batches(question.rows[rows])]

    def run(at: np.ndarray, some: slice, part: slice) -> T:
        return step(kind(model, question, at[some]), part)

    program, copies = network.fused(), _INPUT_COPIES * model.card.row_width
    jobs = [
        Job(len(at), samples, memory * program.cells(length, True) + copies, partial(run, at)) for at, length in groups
    ]
    return device.run(jobs, work)


def in_one_pass(model: Model, question: Question, step: Callable[[Signal], Any], work: Work, memory: int = 1) -> None:
    """For a method that takes one pass a row. `step` observes the rows and writes their values."""
    question.note(slice(None), "direct", evaluations=1)
    list(each_batch(model, question, lambda signal, _: step(signal), work, memory=memory))
