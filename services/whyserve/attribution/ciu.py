"""Contextual importance and utility: how far a feature can move this row's output, and where the row stands in that."""

import numpy as np

from whyserve.attribution.question import Question
from whyserve.core.columns import UNSEEN
from whyserve.core.params import CiuParams
from whyserve.core.task import Slot
from whyserve.core.work import Work, spans
from whyserve.models.model import TableModel
from whyserve.models.predictor import chunk_rows
from whyserve.models.reference import sample_rows

_RANGE_ROWS = 2_000


def _settings(model: TableModel, columns: tuple[int, ...], steps: int) -> np.ndarray:
    """The values that a feature is tried at, by its columns. A group takes those of reference rows."""
    cells, column = model.reference.rows[:, columns], model.card.columns[columns[0]]
    if len(columns) > 1 or not len(known := cells[~np.isnan(cells)]):
        return cells[sample_rows(len(cells), steps)]
    if column.categorical:
        return np.unique(known[(known != UNSEEN) | (column.kind != "text")] if known.max() != UNSEEN else known)[
            :, None
        ]
    grid = np.linspace(known.min(), known.max(), steps)
    return np.unique(grid if (known % 1).any() else grid.round())[:, None]


def explain(model: TableModel, question: Question, params: CiuParams, work: Work) -> None:
    question.predict(work)
    features, reference = model.card.features, model.reference.rows
    usual = params.steps == CiuParams().steps
    settings = model.prepared.get(
        "ciu settings", lambda: [_settings(model, one.columns, params.steps) for one in features], usual
    )
    everywhere = model.prepared.get(
        "range scores", lambda: model.run(reference[sample_rows(len(reference), _RANGE_ROWS)], work)
    )
    at_once = max(1, chunk_rows(model.predictor.breadth) // params.steps)

    def vary(at: int) -> None:
        output, low, high = question.records[at, Slot.OUTPUT], np.empty(len(features)), np.empty(len(features))
        for some in spans(len(features), at_once):
            starts = np.cumsum([0, *map(len, settings[some])])
            rows = np.tile(question.rows[at], (starts[-1], 1))
            for start, feature, values in zip(starts, features[some], settings[some], strict=False):
                rows[start : start + len(values), feature.columns] = values
            outputs = question.outputs_of(at, model.run(rows, work))
            low[some], high[some] = np.fmin.reduceat(outputs, starts[:-1]), np.fmax.reduceat(outputs, starts[:-1])
        low, high = np.fmin(low, output), np.fmax(high, output)
        ends = [0, 1] if question.output == "probability" else question.outputs_of(at, everywhere)
        whole, reach = np.ptp(np.concatenate([ends, low, high])), high - low
        question.values[at] = output - (low + high) / 2
        utility = np.divide(output - low, reach, out=np.full(len(reach), 0.5), where=reach > 0)
        question.extra[at] = np.concatenate([reach / (whole or 1), utility])
        question.note(at, "direct", evaluations=sum(map(len, settings)))

    work.each(vary, range(len(question.rows)))
