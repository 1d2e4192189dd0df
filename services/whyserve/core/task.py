"""What the gateway asks of a service, and the records that come back."""

from enum import IntEnum
from functools import cached_property
from typing import Any, Literal

from whyserve.core.columns import Frozen

Service = Literal["inference", "attribution"]
SERVICES: tuple[Service, ...] = ("inference", "attribution")
SECRET_HEADER = "whyserve-secret"
ALGORITHMS = ("tree", "tree_path", "linear", "enumerated", "sampled", "reference")
EXACT_ALGORITHMS = frozenset(ALGORITHMS[:4])


class Task(Frozen):
    """Everything, apart from the row and the engine, that decides an answer."""

    service: Service
    model: str
    digest: str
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


class Slot(IntEnum):
    """The head of an explanation's record. The values follow, then their standard errors.

    A prediction's record is the predicted class, then the scores.
    """

    PREDICTED = 0
    TARGET = 1
    SCORE = 2
    OUTPUT = 3
    BASE = 4
    FIT = 5
    EVALUATIONS = 6
    ALGORITHM = 7
    CONVERGED = 8


HEAD = len(Slot)
