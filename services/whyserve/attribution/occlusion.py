"""Occlusion for tables: how far the output falls when one feature is replaced."""

import numpy as np

from whyserve.attribution.question import Question
from whyserve.core.params import GIVEN, OcclusionParams
from whyserve.core.task import Slot
from whyserve.core.work import Work, spans
from whyserve.models.model import TableModel
from whyserve.models.predictor import chunk_rows


def explain(model: TableModel, question: Question, params: OcclusionParams, work: Work) -> None:
    question.predict(work)
    features = np.arange(len(model.card.features))

    def occlude(at: int) -> None:
        row = question.rows[at]
        if params.baseline == "background":
            others = model.reference.background
        elif params.baseline == GIVEN:
            others = question.baselines[at : at + 1]
        else:
            others = np.full((1, len(row)), 0.0 if params.baseline == "zero" else params.baseline)
        for some in spans(len(features), chunk_rows(model.predictor.breadth) // len(others)):
            hidden = model.feature_of_column == features[some, None]
            native = model.run(np.where(hidden[:, None], others, row).reshape(-1, len(row)), work)
            outputs = question.outputs_of(at, native).reshape(-1, len(others))
            unchanged = ~(hidden & (others != row).any(axis=0)).any(axis=1)
            question.values[at, some] = np.where(unchanged, 0, question.records[at, Slot.OUTPUT] - outputs.mean(axis=1))
        question.note(at, "direct", evaluations=len(features) * len(others))

    work.each(occlude, range(len(question.rows)))
