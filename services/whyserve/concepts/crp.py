"""Concept relevance propagation: LRP that passes only through some channels of one layer."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from whyserve.attribution.gradients.lrp import Propagation
from whyserve.attribution.gradients.signals import Signal
from whyserve.attribution.gradients.tape import Tape
from whyserve.core.params import LrpParams
from whyserve.core.work import spans

_CELLS = 2**24  # of the largest batch of relevance maps


def usual_rules(signal: Signal) -> LrpParams:
    card = signal.model.card
    return LrpParams().resolve(card, card.outputs[0].name)


def by_concept(by_channel: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Each concept's sum, in the column of its first channel."""
    summed = np.zeros(by_channel.shape)
    np.add.at(summed.T, owners, by_channel.T)
    return summed


class Conditioned:
    """`channels` is each row's relevance for each channel of the layer."""

    def __init__(self, signal: Signal, tape: Tape, layer: str, params: LrpParams) -> None:
        self._signal, self._tape, self._node = signal, tape, tape.layers[layer]
        self._passed = Propagation(signal, params, tape)
        self._arrived = self._passed.at(self._node)
        self.channels: np.ndarray = self._arrived.sum(dim=(2, 3)).numpy(force=True)

    def heatmaps(self, masks: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """From masks that are concepts by rows by channels, some concepts at a time: concepts by rows by pixels."""
        largest = max(value.numel() for value in self._tape.values.values() if isinstance(value, Tensor))
        for some in spans(len(masks), _CELLS // largest):
            relevances = self._arrived * self._signal.device.tensor(masks[some])[..., None, None]
            yield some, self._signal.pool(self._passed.below(self._node, relevances)).numpy(force=True)
