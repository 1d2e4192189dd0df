"""Runs tasks on loaded models: the same in a Ray Serve replica and in the in-process client."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

import numpy as np

from whyserve.core.task import Task
from whyserve.core.work import Work
from whyserve.models.loaded import LoadedModels
from whyserve.models.model import Model
from whyserve.models.repository import Repository

_ENGINE_PACKAGES = ("core", "models", "inference", "attribution")
_ENGINE_LIBRARIES = ("numpy", "onnxruntime", "shap", "lime", "torch", "captum", "scikit-image")


def _version(package: str) -> str:
    """A bare host that only runs the engines may lack a peer, or whyserve's own installation."""
    return next((found.version for found in metadata.distributions(name=package)), "0")


@cache
def engine_version() -> str:
    """Made from the code itself, so that no release can forget to retire cached answers."""
    digest = hashlib.sha256(" ".join(map(_version, _ENGINE_LIBRARIES)).encode())
    for package in _ENGINE_PACKAGES:
        for file in sorted((Path(__file__).parents[1] / package).rglob("*.py")):
            digest.update(file.read_bytes())
    return f"{_version('whyserve')}+{digest.hexdigest()[:12]}"


class Worker:
    def __init__(self, repository: Repository) -> None:
        self._models = LoadedModels(repository)

    def model(self, task: Task) -> Model:
        return self._models.get(task.model, task.digest, task.media)

    def refine(
        self, task: Task, rows: np.ndarray, work: Work, stepwise: bool = True
    ) -> Iterator[tuple[np.ndarray, bool]]:
        """Ever better records, each with whether it is the last. `rows` may be flat."""
        work.check()
        model = self.model(task)
        rows = np.require(rows, task.dtype, ["C", "W"]).reshape(-1, model.card.row_width * (1 + task.brings_baseline))
        yield from import_module(f"whyserve.{task.service}.service").answer(model, task, rows, work, stepwise)

    def compute(self, task: Task, rows: np.ndarray, work: Work) -> np.ndarray:
        return next(self.refine(task, rows, work, stepwise=False))[0]
