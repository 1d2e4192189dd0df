"""Explanations: it finds the method's engine."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from whyserve.attribution.question import Question
from whyserve.core.methods import LAYER_RANKING, METHODS
from whyserve.core.task import Task
from whyserve.core.work import Work
from whyserve.models.model import Model


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """One record a row, and whether it is final. A record is valid until the next one is asked for."""
    method = METHODS.get(task.method, LAYER_RANKING)
    question, params = Question(model, task, rows, stepwise), method.parse(task.params)
    engine = method.engine if task.media else method.table_engine or method.engine
    if params.engine == "reference" and method.needs_gradients:
        engine = "gradients.reference"
        steps = import_module(f"{__package__}.{engine}").explain(method.name, model, question, params, work)
    else:
        steps = import_module(f"{__package__}.{engine}").explain(model, question, params, work)
    for _ in steps or ():
        yield question.records, False
    yield question.records, True
