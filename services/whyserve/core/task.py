"""What the gateway asks of a service, and the records that come back."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.columns import Frozen
from whyserve.core.methods import LAYER_RANKING, METHODS
from whyserve.core.params import GIVEN

Service = Literal["inference", "attribution", "robustness", "surrogate", "concepts", "dialogue", "feedback"]
SERVICES: tuple[Service, ...] = ("inference", "attribution", "robustness", "surrogate")
"""Those that take tables. Each has a second application for images and texts."""
CONCEPTS: Service = "concepts"
"""It takes only images."""
DIALOGUE: Service = "dialogue"
FEEDBACK: Service = "feedback"
ON_DEMAND = DIALOGUE, FEEDBACK
"""They have second applications too. None starts before its first call."""
CASES = "cases"
"""The method of the dialogue service's calls for examples."""
EAGER: tuple[Service, ...] = ("inference", "attribution")
"""The services that always have a replica for tables, and load models before the first call."""
JOBS = "jobs"
"""The application that runs them."""
SECRET_HEADER = "whyserve-secret"
ALGORITHMS = ("tree", "tree_path", "linear", "enumerated", "direct", "sampled", "quadrature", "reference")
EXACT_ALGORITHMS = frozenset(ALGORITHMS[:5])


def application(service: Service, media: bool) -> str:
    """Images and texts have replicas of their own, so that their slow calls hold up no table's."""
    return f"media-{service}" if media and service != CONCEPTS else service


class Task(Frozen):
    """Everything, apart from the row and the engine, that decides an answer."""

    service: Service
    model: str
    digest: str
    media: bool = False
    remote: bool = False
    method: str = "predict"
    params: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    target: int | None = None
    output: str = ""
    seed: int = 0

    @cached_property
    def wire(self) -> bytes:
        return self.model_dump_json().encode()

    @cached_property
    def kind(self) -> str:
        """The same for tasks that take about equally long."""
        return self.model_dump_json(exclude={"target", "seed"})

    @cached_property
    def application(self) -> str:
        return application(self.service, self.media)

    @property
    def queue(self) -> str:
        """Calls that wait on somebody's server have their own, so that its trouble refuses no other model's."""
        return f"remote-{self.application}" if self.remote else self.application

    @staticmethod
    def of(card: ModelCard, service: Service, **fields: Any) -> Task:
        media, remote = card.modality in ("image", "text"), card.family == "remote"
        return Task(service=service, model=card.ref, digest=card.digest, **{"media": media, "remote": remote, **fields})

    @cached_property
    def dtype(self) -> np.dtype:
        """That of its rows and its records."""
        return np.dtype(np.uint8 if self.opaque else np.float32 if self.media else float)

    @property
    def opaque(self) -> bool:
        """Whether its one row and its one record are the bytes of messages."""
        return self.service in ("surrogate", FEEDBACK) or self.method == CASES

    @property
    def brings_baseline(self) -> bool:
        return self.params.get("baseline") == GIVEN


class Slot(IntEnum):
    """The head of an explanation's record. The planes of its `Layout` follow.

    A prediction's record is the predicted class, then the scores.
    """

    PREDICTED = 0
    TARGET = 1
    SCORE = 2
    OUTPUT = 3
    BASE = 4
    FIT = 5
    GAP = 6
    EVALUATIONS = 7
    ALGORITHM = 8
    CONVERGED = 9


HEAD = len(Slot)


@dataclass(frozen=True)
class Layout:
    """The values, then perhaps their standard errors, then perhaps each pixel's superpixel: `size` numbers each."""

    size: int
    planes: int
    extra: int = 0
    """Numbers behind the planes, such as an anchor's."""

    @staticmethod
    def of(card: ModelCard, method: str) -> Layout:
        if method == LAYER_RANKING.name:
            return Layout(len(card.layers), 1)
        if card.image:
            return Layout(card.image.height * card.image.width, METHODS[method].planes)
        return Layout(
            card.text.max_tokens if card.text else len(card.features),
            2,
            {"anchors": 3 + 2 * len(card.columns), "ciu": 2 * len(card.features)}.get(method, 0),
        )

    @property
    def width(self) -> int:
        return HEAD + self.planes * self.size + self.extra

    def plane(self, number: int) -> slice:
        """Empty past the last."""
        return slice(HEAD + number * self.size, HEAD + min(number + 1, self.planes) * self.size)
