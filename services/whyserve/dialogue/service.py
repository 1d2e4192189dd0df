"""Counterfactuals as records, and examples as the bytes of a response."""

from collections.abc import Iterator

import numpy as np

from whyserve.core import limits
from whyserve.core.counterfactuals import Head, Wishes
from whyserve.core.task import CASES, Task
from whyserve.core.tensors import as_row
from whyserve.core.work import Work
from whyserve.dialogue.cases import find_cases
from whyserve.dialogue.counterfactuals import Search
from whyserve.internal.v1.case_question_pb2 import CaseQuestion
from whyserve.models.model import Model, TableModel


def _counterfactuals(model: TableModel, task: Task, rows: np.ndarray, work: Work) -> np.ndarray:
    wishes, scores = Wishes.model_validate(task.params), model.link.scores(model.run(rows, work))
    records = np.full((len(rows), wishes.width), np.nan)
    if model.card.task == "regression":
        predicted = targets = np.full(len(rows), task.target or 0)
    else:
        predicted = model.decide(scores)
        others = np.where(np.arange(scores.shape[1]) == predicted[:, None], -np.inf, scores)
        targets = others.argmax(axis=1) if task.target is None else np.full(len(rows), task.target)

    def search_for(at: int) -> None:
        search = Search(model, wishes, rows[at], int(targets[at]), work)
        (reached,), _, (score,) = search.judge(rows[at : at + 1])
        found = search.run() if np.isfinite(score) and not reached else []
        records[at, : len(Head)] = predicted[at], targets[at], score, reached, search.evaluations
        for part, one in zip(records[at, len(Head) :].reshape(-1, wishes.stride), found, strict=False):
            part[: 1 + 2 * len(one.columns)] = one.score, *np.ravel([one.columns, one.row[one.columns]], "F")

    work.each(search_for, range(len(rows)))
    return records


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    if task.method == CASES:
        response = find_cases(model, CaseQuestion.FromString(rows.tobytes()), work)
        limits.require_at_most(response.ByteSize(), limits.MESSAGE_BYTES - 2**20, "bytes of cases", "split the batch")
        yield as_row(response.SerializeToString()), True
    else:
        assert isinstance(model, TableModel)
        yield _counterfactuals(model, task, rows, work), True
