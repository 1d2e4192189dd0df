"""Explanations: it finds the method's engine."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from whyserve.attribution.question import Question
from whyserve.core.card import ModelCard
from whyserve.core.methods import LAYER_RANKING, METHODS, choose
from whyserve.core.task import Layout, Task
from whyserve.core.work import Work
from whyserve.models.model import Model


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """One record a row, and whether it is final. A record is valid until the next one is asked for."""
    method = METHODS.get(task.method, LAYER_RANKING)
    question, params = Question(model, task, rows, stepwise), method.parse(task.params)
    engine = method.engine if task.media else method.table_engine or method.engine
    if params.engine == "reference" and method.needs_gradients:
        steps = import_module(".gradients.reference", __package__).explain(method.name, model, question, params, work)
    else:
        steps = import_module(engine, __package__).explain(model, question, params, work)
    for _ in steps or ():
        yield question.records, False
    yield question.records, True


def usual_task(card: ModelCard, target: int | None) -> Task:
    """By the model's default method."""
    method, params = choose(card, "", {}, output := card.outputs[0].name)
    return Task.of(card, "attribution", method=method.name, params=params.dump(card), output=output, target=target)


def affordable(card: ModelCard, count: int) -> int:
    """So many inputs to explain for a report, and fewer where each has over a hundred features."""
    return count * 100 // int(np.clip(len(card.features), 100, 1000))


def usual_values(model: Model, rows: np.ndarray, target: int | None, work: Work) -> np.ndarray:
    """For the engines above. Where the model fails they are 0."""
    records = next(answer(model, task := usual_task(model.card, target), rows, work, False))[0]
    return np.nan_to_num(records[:, Layout.of(model.card, task.method).plane(0)], posinf=0, neginf=0)
