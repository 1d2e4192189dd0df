"""A version in memory, shared by all of a process's requests."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

from whyserve.core import limits
from whyserve.core.errors import Unavailable
from whyserve.core.work import Work
from whyserve.models.predictor import WEIGHTS, Predictor
from whyserve.models.reference import REFERENCE, Reference
from whyserve.models.repository import Repository, Version, damaged

T = TypeVar("T")


def mismatches(scores: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The rows on which two models differ by more than float32 arithmetic explains."""
    if scores.shape != expected.shape:
        return np.ones(len(expected), bool)
    finite = expected[np.isfinite(expected)]
    slack = 2e-4 * finite.std() + 2e-5 * np.abs(finite).max() if finite.size else 0.0
    return ~np.isclose(scores, expected, rtol=0, atol=slack).all(axis=1)


class Once:
    """Builds each value once, however many threads ask, and never makes one wait for another's value."""

    def __init__(self, values: Any = None) -> None:
        self._values = {} if values is None else values
        self._building: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            if key in self._values:
                return self._values[key]
            building = self._building.setdefault(key, threading.Lock())
        with building:
            try:
                with self._lock:
                    if key in self._values:
                        return self._values[key]
                value = build()
                with self._lock:
                    self._values[key] = value
                return value
            finally:
                self._building.pop(key, None)


class Model:
    def __init__(self, version: Version) -> None:
        self.card = version.card
        self.link = version.manifest.get_link()
        self.predictor, stored = Predictor.load(version.read(WEIGHTS))
        native = self.predictor(stored["check_rows"])
        if mismatches(self.link.scores(native), stored["check_scores"]).any():
            raise damaged(self.card.ref, "it no longer gives its recorded test predictions")
        self.native_width = native.shape[1]
        self.reference = Reference.load(version.read(REFERENCE))
        self.feature_of_column = np.zeros(len(self.card.columns), np.int32)
        for at, feature in enumerate(self.card.features):
            self.feature_of_column[list(feature.columns)] = at
        self.prepared = Once()
        """What the engines work out once for a model."""

    @cached_property
    def background_scores(self) -> np.ndarray:
        """The background rows' native scores."""
        return self.predictor.run(self.reference.background, Work())

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Each row's class, under the version's threshold."""
        if self.card.threshold is None:
            return scores.argmax(axis=1)
        positive = self.card.labels.index(str(self.card.positive_class))
        return np.where(scores[:, positive] >= self.card.threshold, positive, 1 - positive)


class LoadedModels:
    """The most recently used versions. An unknown or damaged one evicts nothing."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._models = Once(LRUCache(limits.MODELS_PER_REPLICA))

    def get(self, ref: str, digest: str) -> Model:
        def load() -> Model:
            version = self.repository.open(ref)
            if version.card.digest != digest:
                raise Unavailable("MODEL_REPLACED", f"{ref} was replaced during the call; try again")
            return Model(version)

        return self._models.get((ref, digest), load)
