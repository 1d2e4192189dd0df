"""Shapley values of any model, from walks through its coalitions.

Each background row gets walks of its own, so that their errors cancel in the mean.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from whyserve.attribution import walks
from whyserve.attribution.question import Question
from whyserve.attribution.stage import stage_for
from whyserve.core.params import ShapParams
from whyserve.core.work import Work
from whyserve.models.model import TableModel

_BATCH_STEPS = 4096
_FIRST_WALKS = 64  # over all background rows: fewer make the standard errors too rough to stop on


def explain(model: TableModel, question: Question, params: ShapParams, work: Work) -> Iterator[None]:
    rows, players = len(model.reference.background), len(model.card.features)
    budgets = question.budgets(params.samples or 0, 2 * players * max(2, _FIRST_WALKS // rows), params.tolerance)

    def estimate(at: int) -> Iterator[None]:
        stage, row = stage_for(model, question.rows[at])
        target = int(question.targets[at])
        base = float(model.link.select(model.background_scores, target, question.output).mean())
        tally = walks.Tally(np.zeros((rows, players)), np.zeros((rows, players)), np.zeros(rows, np.int64))

        def walk(samples: int) -> int:
            moves = walks.find_moves(row, stage.background, stage.order, stage.bounds)

            def run(batch: np.ndarray) -> None:
                steps = walks.plan(batch, moves, np.uint64(question.seed))
                outputs = np.empty(len(steps))
                for chunk, native in stage.run(steps, moves, work):
                    outputs[chunk] = model.link.select(native, target, question.output)
                walks.count_in(batch, steps, outputs, moves, tally)

            segments, bounds = walks.schedule(moves.differing, tally.pairs, samples, _BATCH_STEPS)
            work.each(run, [segments[start:stop] for start, stop in pairwise(bounds.tolist())])
            return int(segments[:, 3].sum())

        evaluations = 0
        for samples in budgets:
            evaluations += walk(samples)
            walks.estimate(tally, question.values[at], question.std_errors[at])
            exact = bool((tally.pairs == walks.ENUMERATED).all())
            question.note(at, "enumerated" if exact else "sampled", base, evaluations)
            if question.is_within(at, params.tolerance) or exact or samples == budgets[-1]:
                return
            yield

    return question.row_by_row(estimate, work)
