"""A version in memory, shared by all of a process's requests."""

import copy
import math
import time
from typing import Any, Self

import numpy as np

from whyserve.core.errors import FailedPrecondition
from whyserve.core.work import Work
from whyserve.models.heads import Linear
from whyserve.models.manifest import NETWORK
from whyserve.models.once import Once
from whyserve.models.predictor import WEIGHTS, Predictor
from whyserve.models.reference import REFERENCE, Reference
from whyserve.models.repository import Version, damaged

_REMOTE_LEEWAY = 25  # a server may round more coarsely, and in another way for each size of batch
_TRUSTED_SECONDS = 2  # for which a remote model is taken to be what it last was


def mismatches(scores: np.ndarray, expected: np.ndarray, leeway: float = 1) -> np.ndarray:
    """The rows on which two models differ by more than float32 arithmetic explains, times `leeway`."""
    if scores.shape != expected.shape:
        return np.ones(len(expected), bool)
    finite = expected[np.isfinite(expected)]
    slack = 2e-4 * finite.std() + 2e-5 * np.abs(finite).max() if finite.size else 0.0
    return ~np.isclose(scores, expected, rtol=0, atol=slack * leeway).all(axis=1)


class Model:
    device_name = "cpu"

    def __init__(self, version: Version) -> None:
        self.version, self.card = version, version.card
        self.link = version.manifest.get_link()
        self.prepared = Once()
        """What the engines work out once for a model."""
        self._trusted_until = 0.0

    def _gives_recorded_predictions(self) -> bool:
        return True

    def require_unchanged(self) -> None:
        """Once for stored weights. What a server holds can change at any time, and would mix with what is prepared."""
        if (now := time.monotonic()) < self._trusted_until:
            return
        remote = self.card.family == "remote"
        if self._gives_recorded_predictions():
            self._trusted_until = now + _TRUSTED_SECONDS if remote else math.inf
        elif remote:
            message = f"the server behind {self.card.ref} now holds another model; add that as a new version"
            raise FailedPrecondition("REMOTE_CHANGED", message)
        else:
            raise damaged(self.card.ref, "it no longer gives its recorded test predictions")

    def run(self, rows: np.ndarray, work: Work) -> np.ndarray:
        """Native scores for any number of decoded inputs, in bounded memory."""
        raise NotImplementedError

    def network(self) -> tuple[Any, Any]:
        """The `Network` that gives gradients, and its `Device`. The card says whether there is one."""
        raise NotImplementedError

    def twin(self, **parts: Any) -> Self:
        """A copy with some parts replaced, which has prepared nothing yet."""
        twin = copy.copy(self)
        vars(twin).update(parts, prepared=Once())
        return twin

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Each row's class, under the version's threshold."""
        if self.card.threshold is None:
            return scores.argmax(axis=1)
        positive = self.card.labels.index(str(self.card.positive_class))
        return np.where(scores[:, positive] >= self.card.threshold, positive, 1 - positive)


class TableModel(Model):
    def __init__(self, version: Version) -> None:
        super().__init__(version)
        self.predictor, stored = Predictor.load(version.read(WEIGHTS))
        self._recorded = stored["check_rows"], stored["check_scores"]
        self.require_unchanged()
        self.reference = Reference.load(version.read(REFERENCE))
        self.feature_of_column = np.zeros(len(self.card.columns), np.int32)
        for at, feature in enumerate(self.card.features):
            self.feature_of_column[list(feature.columns)] = at

    def _gives_recorded_predictions(self) -> bool:
        native = self.predictor(self._recorded[0])
        self.native_width: int = native.shape[1]
        leeway = _REMOTE_LEEWAY if self.card.family == "remote" else 1
        return not mismatches(self.link.scores(native), self._recorded[1], leeway).any()

    def run(self, rows: np.ndarray, work: Work) -> np.ndarray:
        return self.predictor.run(rows, work)

    def network(self) -> tuple[Any, Any]:
        """It takes the encoder's features. torch is loaded only now, since nothing else about a table needs it."""
        from whyserve.models.networks import devices, graph, network

        def load() -> network.Network:
            if isinstance(head := self.predictor.head, Linear):
                return network.Network(graph.Graph.linear(head.weights, head.bias))
            return network.Network(graph.Graph.load(self.version.read(NETWORK)))

        return self.prepared.get("network", load), devices.cpu()

    @property
    def background_scores(self) -> np.ndarray:
        """The background rows' native scores."""
        return self.prepared.get("background scores", lambda: self.run(self.reference.background, Work()))
