"""Occlusion for tables: how far the output falls when one feature is replaced."""

import numpy as np

from whyserve.attribution.question import Question
from whyserve.attribution.stage import stage_for
from whyserve.core.params import GIVEN, OcclusionParams
from whyserve.core.task import Slot
from whyserve.core.work import Work, spans
from whyserve.models.model import TableModel
from whyserve.models.predictor import chunk_rows


def explain(model: TableModel, question: Question, params: OcclusionParams, work: Work) -> None:
    question.predict(work)
    features = np.arange(len(model.card.features))

    def by_the_background(at: int) -> None:
        stage, row = stage_for(model, question.rows[at])
        cells, scores = stage.singly(row, work)
        falls = question.records[at, Slot.OUTPUT] - np.concatenate(
            [[], *(question.outputs_of(at, one) for one in scores)]
        )
        question.values[at] = np.bincount(cells % len(features), falls, len(features)) / len(stage.background)
        question.note(at, "direct", evaluations=len(cells))

    def by_one_row(at: int) -> None:
        row, constant = question.rows[at], 0.0 if params.baseline == "zero" else params.baseline
        other = question.baselines[at] if params.baseline == GIVEN else np.full(len(row), constant)
        for some in spans(len(features), chunk_rows(model.predictor.breadth)):
            hidden = model.feature_of_column == features[some, None]
            outputs = question.outputs_of(at, model.run(np.where(hidden, other, row), work))
            changed = (hidden & (other != row)).any(axis=1)
            question.values[at, some] = np.where(changed, question.records[at, Slot.OUTPUT] - outputs, 0)
        question.note(at, "direct", evaluations=len(features))

    work.each(by_the_background if params.baseline == "background" else by_one_row, range(len(question.rows)))
