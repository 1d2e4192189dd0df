"""Checks feedback, and picks a study's cases. The one row is the question's bytes, and the one record the answer's."""

from collections.abc import Iterator

import numpy as np

from whyserve.core.task import Task
from whyserve.core.tensors import as_row
from whyserve.core.work import Work
from whyserve.feedback.study_cases import pick_cases
from whyserve.internal.v1.feedback_job_pb2 import FeedbackJob
from whyserve.models.model import Model, TableModel


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    question = FeedbackJob.FromString(rows.tobytes())
    if isinstance(model, TableModel) and question.HasField("study"):
        content = pick_cases(model, question.study, work).SerializeToString()
    else:
        from whyserve.concepts.data import Study  # loads torch
        from whyserve.feedback.conflicts import check
        from whyserve.feedback.lessons import Lessons

        lessons = Lessons(Study(model, work, lambda *_: None), question.concepts)
        content = check(lessons, question.feedback).SerializeToString()
    yield as_row(content), True
