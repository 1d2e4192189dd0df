"""Predictions."""

from collections.abc import Iterator

import numpy as np

from whyserve.core.task import Task
from whyserve.core.work import Work
from whyserve.models.model import Model


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """One record a row: its class, then its scores."""
    scores = model.link.scores(model.run(rows, work))
    yield np.column_stack([model.decide(scores), scores]).astype(task.dtype, copy=False), True
