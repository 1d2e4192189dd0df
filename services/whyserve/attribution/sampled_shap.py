"""Shapley values of any model, from walks through its coalitions.

Each background row gets walks of its own, so that their errors cancel in the mean.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from whyserve.attribution import walks
from whyserve.attribution.question import Question
from whyserve.core.params import ShapParams
from whyserve.core.work import Work, spans
from whyserve.models.forest import Forest
from whyserve.models.graphs import Graph
from whyserve.models.heads import Linear
from whyserve.models.model import TableModel
from whyserve.models.predictor import chunk_rows

_BATCH_STEPS = 4096
_FIRST_WALKS = 64  # over all background rows: fewer make the standard errors too rough to stop on


class Stage:
    """The latest point in the model at which a coalition can be formed, so that all before it runs once.

    That is the first linear layer's output or a forest's ranks, or else the encoded features, or else the raw columns.
    """

    def __init__(self, model: TableModel, fold: bool = True) -> None:
        encoder, head = model.predictor.encoder, model.predictor.head
        self.prepare: Callable[[np.ndarray], np.ndarray] = encoder
        self.finish: Callable[[np.ndarray], np.ndarray] = head
        columns: np.ndarray
        self.dtype, columns, breadth = head.dtype, encoder.sources, head.breadth
        if not encoder.columnwise:
            self.prepare, self.finish, self.dtype = np.asarray, model.predictor, np.dtype(float)
            columns, breadth = np.arange(encoder.columns, dtype=np.int32), model.predictor.breadth
        elif isinstance(head, Forest):  # two values of equal rank then count as no difference
            self.prepare = lambda rows: head.rank(encoder(rows))
            self.finish, self.dtype = head.from_ranks, head.rank_dtype
            columns = columns[head.used]
        owners = model.feature_of_column[columns]
        self.order = owners.argsort(kind="stable")
        self.bounds = owners[self.order].searchsorted(np.arange(len(model.card.features) + 1))
        self.origins = self.background = np.array(self.prepare(model.reference.background), float, order="C")
        self.weights = np.zeros((0, 0))
        breadth = max(len(owners) * self.dtype.itemsize // 4, breadth)
        if fold and encoder.columnwise and np.isfinite(self.background).all():
            if isinstance(head, Linear):
                self.weights = np.array(head.weights, order="C")
                self.origins, self.finish = head(self.background), np.asarray
                breadth = len(head.bias)
            elif isinstance(head, Graph) and (split := head.split_stem(self.background)):
                self.weights, bias, tail = split
                self.origins = self.background @ self.weights + bias
                self.finish, self.dtype = tail, tail.dtype
                breadth = max(len(bias), tail.breadth)
        self.chunk = chunk_rows(breadth)

    def run(self, steps: np.ndarray, moves: walks.Moves, work: Work) -> Iterator[tuple[slice, np.ndarray]]:
        """The native scores after each step, a chunk at a time."""
        state = np.empty(self.origins.shape[1], float if self.weights.size else self.dtype)
        for chunk in spans(len(steps), self.chunk):
            work.spend(chunk.stop - chunk.start)
            states = np.empty((chunk.stop - chunk.start, len(state)), self.dtype)
            walks.follow(steps[chunk], moves, self.origins, self.weights, state, states)
            yield chunk, self.finish(states)


def explain(model: TableModel, question: Question, params: ShapParams, work: Work) -> Iterator[None]:
    rows, players = len(model.reference.background), len(model.card.features)
    budgets = question.budgets(params.samples or 0, 2 * players * max(2, _FIRST_WALKS // rows), params.tolerance)

    def estimate(at: int) -> Iterator[None]:
        stage = model.prepared.get("stage", lambda: Stage(model))
        row = np.array(stage.prepare(question.rows[at : at + 1])[0], float)
        if stage.weights.size and not np.isfinite(row).all():
            stage = model.prepared.get("unfolded stage", lambda: Stage(model, fold=False))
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
