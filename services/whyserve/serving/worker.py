"""Runs tasks on loaded models: the same in a Ray Serve replica and in the in-process client."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

import numpy as np

from whyserve.core.task import Task
from whyserve.core.work import Work
from whyserve.models.model import LoadedModels
from whyserve.models.repository import Repository

_ENGINE_PACKAGES = ("core", "models", "inference", "attribution")
_ENGINE_LIBRARIES = ("numpy", "onnxruntime", "shap", "lime")


@cache
def engine_version() -> str:
    """Made from the code itself, so that no release can forget to retire cached answers."""
    digest = hashlib.sha256(" ".join(map(metadata.version, _ENGINE_LIBRARIES)).encode())
    for package in _ENGINE_PACKAGES:
        for file in sorted((Path(__file__).parents[1] / package).glob("*.py")):
            digest.update(file.read_bytes())
    return f"{metadata.version('whyserve')}+{digest.hexdigest()[:12]}"


class Worker:
    def __init__(self, repository: Repository) -> None:
        self._models = LoadedModels(repository)

    def refine(
        self, task: Task, rows: np.ndarray, work: Work, stepwise: bool = True
    ) -> Iterator[tuple[np.ndarray, bool]]:
        """Ever better records, each with whether it is the last. `rows` may be flat."""
        work.check()
        model = self._models.get(task.model, task.digest)
        rows = np.require(rows, float, ["C", "W"]).reshape(-1, len(model.card.columns))
        yield from import_module(f"whyserve.{task.service}.service").answer(model, task, rows, work, stepwise)

    def compute(self, task: Task, rows: np.ndarray, work: Work) -> np.ndarray:
        return next(self.refine(task, rows, work, stepwise=False))[0]
