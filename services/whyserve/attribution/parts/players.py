"""One image or text as parts that can be switched off: its superpixels or its words."""

from functools import cached_property

import numpy as np
import torch
from skimage.segmentation import slic
from torch import Tensor

from whyserve.attribution.baselines import image_baselines
from whyserve.attribution.question import Question
from whyserve.core.params import PartParams
from whyserve.core.pictures import ImageInput
from whyserve.core.work import Work, spans
from whyserve.models.media_model import MediaModel
from whyserve.models.networks.devices import Job

_TOKENS_AT_ONCE = 2**21


class Players:
    count: int

    def __init__(self, model: MediaModel, question: Question, at: int) -> None:
        self._model, self._question, self._at = model, question, at

    def _native(self, present: np.ndarray, work: Work) -> np.ndarray:
        raise NotImplementedError

    def outputs(self, present: np.ndarray, work: Work) -> np.ndarray:
        """The explained output for each row of `present`, which says of each part whether it stays."""
        distinct, places = np.unique(present, axis=0, return_inverse=True)
        return self._question.outputs_of(self._at, self._native(distinct, work))[places.ravel()]

    def write(self, values: np.ndarray, std_errors: np.ndarray) -> None:
        self._question.values[self._at, : self.count] = values
        self._question.std_errors[self._at, : self.count] = std_errors


def superpixels(image: ImageInput, pixels: np.ndarray, about: int) -> np.ndarray:
    """Each pixel's superpixel, numbered from 0 without gaps."""
    labels = slic(image.colours(pixels), about, compactness=20, sigma=1, start_label=0)
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


class Superpixels(Players):
    def __init__(self, model: MediaModel, question: Question, at: int, image: ImageInput, params: PartParams) -> None:
        super().__init__(model, question, at)
        self._pixels = question.rows[at].reshape(image.shape)
        self._labels = superpixels(image, self._pixels, params.segments)
        question.segments[at] = labels = self._labels.ravel()
        self._areas = np.bincount(labels)
        self.count = len(self._areas)
        if params.baseline == "mean":
            colours = np.array([np.bincount(labels, channel.ravel()) / self._areas for channel in self._pixels])
            self._hidden = colours[:, self._labels]
        else:
            self._hidden = image_baselines(image, question, np.array([at]), params.baseline)[0]

    @cached_property
    def _on_device(self) -> list[Tensor]:
        """With the channels last, as convolutions want them."""
        arrays = self._pixels.transpose(1, 2, 0), self._hidden.transpose(1, 2, 0), self._labels
        return list(map(self._model.scorer.device.tensor, arrays))

    def _native(self, present: np.ndarray, work: Work) -> np.ndarray:
        scorer = self._model.scorer

        def step(some: slice, _: slice) -> np.ndarray:
            pixels, hidden, labels = self._on_device
            kept = scorer.device.tensor(present[some])[:, labels, None]
            return scorer(torch.where(kept, pixels, hidden).permute(0, 3, 1, 2)).numpy(force=True)

        return np.concatenate(list(scorer.device.run([Job(len(present), 1, scorer.cells(), step)], work)))

    def write(self, values: np.ndarray, std_errors: np.ndarray) -> None:
        labels = self._labels.ravel()
        self._question.values[self._at] = (values / self._areas)[labels]
        self._question.std_errors[self._at] = (std_errors / self._areas)[labels]


class Words(Players):
    def __init__(self, model: MediaModel, question: Question, at: int, baseline: float | str | None) -> None:
        super().__init__(model, question, at)
        assert model.card.text is not None
        ids, words = np.split(question.rows[at].astype(int), 2)
        self._ids, self._words = ids[ids >= 0], words[ids >= 0]
        self._filler = model.card.text.fillers.get(str(baseline), -1)
        self._nothing = next(iter(model.card.text.fillers.values()), 0)
        self.count = int(words.max()) + 1

    def _native(self, present: np.ndarray, work: Work) -> np.ndarray:
        results = []
        for some in spans(len(present), _TOKENS_AT_ONCE // len(self._ids)):
            ids = np.where((self._words < 0) | present[some][:, self._words], self._ids, self._filler)
            ids = np.take_along_axis(ids, np.argsort(ids < 0, axis=1, kind="stable"), axis=1)
            ids[ids[:, 0] < 0, 0] = self._nothing  # a model that adds no tokens of its own still needs one
            results.append(self._model.run(np.hstack([ids, ids]), work))
        return np.concatenate(results)


def players_of(model: MediaModel, question: Question, at: int, params: PartParams) -> Players:
    if model.card.image:
        return Superpixels(model, question, at, model.card.image, params)
    return Words(model, question, at, params.baseline)
