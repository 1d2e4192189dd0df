"""A version of an image or text model in memory."""

import numpy as np
import safetensors.numpy

from whyserve.core.work import Work
from whyserve.models.manifest import CHECKS, NETWORK, ONNX
from whyserve.models.model import Model
from whyserve.models.networks import devices
from whyserve.models.networks.graph import Graph
from whyserve.models.networks.network import Network
from whyserve.models.remote.scorer import RemoteScorer
from whyserve.models.repository import Version
from whyserve.models.scorers import OnnxScorer, Scorer, TorchScorer
from whyserve.models.words import TOKENIZER


def differ(native: np.ndarray, expected: np.ndarray) -> bool:
    """Whether two deep networks' scores are further apart than float32 arithmetic explains."""
    slack = 1e-3 * np.abs(expected).max() + 1e-6
    return native.shape != expected.shape or not np.allclose(native, expected, rtol=0, atol=slack)


class MediaModel(Model):
    def __init__(self, version: Version) -> None:
        super().__init__(version)
        card = self.card
        self._shape = card.image.shape if card.image else None
        self._pad = card.text.fillers.get("pad", 0) if card.text else 0
        self.scorer: Scorer
        if card.family == "torch":
            self.scorer = TorchScorer(Graph.load(version.read(NETWORK)), self._shape, devices.chosen())
        elif settings := version.manifest.remote:
            self.scorer = RemoteScorer(settings, card.image, version.read(TOKENIZER) if card.text else b"", self._pad)
        else:
            self.scorer = self.open_onnx(version.read(ONNX))
        self.device_name = self.scorer.device.name
        self._recorded = safetensors.numpy.load(version.read(CHECKS))
        self.require_unchanged()

    def _gives_recorded_predictions(self) -> bool:
        return not differ(self.run(self._recorded["rows"], Work()), self._recorded["native"])

    def open_onnx(self, content: bytes) -> OnnxScorer:
        return OnnxScorer(content, self._shape, self._pad)

    def run(self, rows: np.ndarray, work: Work) -> np.ndarray:
        return self.scorer.run(rows, work)

    def network(self) -> tuple[Network, devices.Device]:
        assert self.scorer.network is not None
        return self.scorer.network, self.scorer.device
