"""A version of an image or text model in memory."""

import numpy as np
import safetensors.numpy

from whyserve.core.work import Work
from whyserve.models.manifest import CHECKS, NETWORK, ONNX
from whyserve.models.model import Model
from whyserve.models.networks import devices
from whyserve.models.networks.graph import Graph
from whyserve.models.networks.network import Network
from whyserve.models.repository import Version, damaged
from whyserve.models.scorers import OnnxScorer, Scorer, TorchScorer


def differ(native: np.ndarray, expected: np.ndarray) -> bool:
    """Whether two deep networks' scores are further apart than float32 arithmetic explains."""
    slack = 1e-3 * np.abs(expected).max() + 1e-6
    return native.shape != expected.shape or not np.allclose(native, expected, rtol=0, atol=slack)


class MediaModel(Model):
    def __init__(self, version: Version) -> None:
        super().__init__(version)
        card = self.card
        self._shape = card.image.shape if card.image else None
        self.scorer: Scorer
        if card.family == "torch":
            self.scorer = TorchScorer(Graph.load(version.read(NETWORK)), self._shape, devices.chosen())
        else:
            self.scorer = self.open_onnx(version.read(ONNX))
        self.device_name = self.scorer.device.name
        checks = safetensors.numpy.load(version.read(CHECKS))
        if differ(self.run(checks["rows"], Work()), checks["native"]):
            raise damaged(card.ref, "it no longer gives its recorded test predictions")

    def open_onnx(self, content: bytes) -> OnnxScorer:
        return OnnxScorer(content, self._shape, self.card.text.fillers.get("pad", 0) if self.card.text else 0)

    def run(self, rows: np.ndarray, work: Work) -> np.ndarray:
        return self.scorer.run(rows, work)

    def network(self) -> tuple[Network, devices.Device]:
        assert self.scorer.network is not None
        return self.scorer.network, self.scorer.device
