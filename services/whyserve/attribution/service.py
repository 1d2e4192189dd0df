"""Explanations: it predicts each row, and hands the rest to the method's engine."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from whyserve.attribution.question import Question
from whyserve.core.methods import METHODS
from whyserve.core.task import HEAD, Slot, Task
from whyserve.core.work import Work
from whyserve.models.model import Model


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """One record a row, and whether it is final. A record is valid until the next one is asked for."""
    native = model.predictor.run(rows, work)
    scores = model.link.scores(native)
    records = np.zeros((len(rows), HEAD + 2 * len(model.card.features)))
    records[:, Slot.CONVERGED] = 1
    predicted = np.full(len(rows), task.target or 0) if model.card.task == "regression" else model.decide(scores)
    targets = predicted if task.target is None else np.full(len(rows), task.target)
    records[:, Slot.PREDICTED], records[:, Slot.TARGET] = predicted, targets
    question = Question(rows, targets, task.output, task.seed, stepwise, records)
    for target, at in question.by_target():
        records[at, Slot.SCORE] = scores[at, target]
        records[at, Slot.OUTPUT] = model.link.select(native[at], target, task.output)
    method = METHODS[task.method]
    for _ in import_module(method.engine).explain(model, question, method.parse(task.params), work):
        yield records, False
    yield records, True
