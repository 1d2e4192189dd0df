"""Runs tasks on loaded models: the same in a Ray Serve replica and in the in-process client."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from whyserve.core.task import Task
from whyserve.core.work import Work
from whyserve.models.loaded import LoadedModels
from whyserve.models.model import Model
from whyserve.models.repository import Repository


class Worker:
    def __init__(self, repository: Repository) -> None:
        self.models = LoadedModels(repository)

    def model(self, task: Task) -> Model:
        return self.models.get(task.model, task.digest, task.media)

    def refine(
        self, task: Task, rows: np.ndarray, work: Work, stepwise: bool = True
    ) -> Iterator[tuple[np.ndarray, bool]]:
        """Ever better records, each with whether it is the last. `rows` may be flat."""
        work.check()
        model = self.model(task)
        if not task.opaque:
            rows = np.require(rows, task.dtype, ["C", "W"]).reshape(
                -1, model.card.row_width * (1 + task.brings_baseline)
            )
        yield from import_module(f"whyserve.{task.service}.service").answer(model, task, rows, work, stepwise)

    def compute(self, task: Task, rows: np.ndarray, work: Work) -> np.ndarray:
        return next(self.refine(task, rows, work, stepwise=False))[0]
