"""Runs a table's model on inputs that differ from the one before in one feature."""

from collections.abc import Callable, Iterator

import numpy as np

from whyserve.attribution import walks
from whyserve.core.work import Work, spans
from whyserve.models.forest import Forest
from whyserve.models.heads import first_layer
from whyserve.models.model import TableModel
from whyserve.models.predictor import chunk_rows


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
        foldable = fold and encoder.columnwise and np.isfinite(self.background).all()
        if foldable and (split := first_layer(head, self.background)):
            self.weights, bias, self.finish, self.dtype, breadth = split
            self.origins = self.background @ self.weights + bias
        self.chunk = chunk_rows(breadth)

    def _follower(self, moves: walks.Moves, origins: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Gives the state after each step, and goes on from there when it is called again."""
        state = np.empty(origins.shape[1], float if self.weights.size else self.dtype)

        def follow(steps: np.ndarray) -> np.ndarray:
            states = np.empty((len(steps), len(state)), self.dtype)
            walks.follow(steps, moves, origins, self.weights, state, states)
            return states

        return follow

    def run(self, steps: np.ndarray, moves: walks.Moves, work: Work) -> Iterator[tuple[slice, np.ndarray]]:
        """The native scores after each step, a chunk at a time."""
        follow = self._follower(moves, self.origins)
        for chunk in spans(len(steps), self.chunk):
            work.spend(chunk.stop - chunk.start)
            yield chunk, self.finish(follow(steps[chunk]))

    def singly(self, row: np.ndarray, work: Work) -> tuple[np.ndarray, list[np.ndarray]]:
        """The cells in which a row differs from the background, and its native scores with each alone replaced."""
        moves = walks.find_moves(row, self.background, self.order, self.bounds)
        cells, back = np.flatnonzero(np.diff(moves.start)), moves._replace(ours=moves.theirs, theirs=moves.ours)
        own = self.origins[0] + (row - self.background[0]) @ self.weights if self.weights.size else row
        origins, scores = np.tile(own, (len(self.origins), 1)), {}

        def run(some: slice) -> None:
            work.spend(some.stop - some.start)
            steps = (4 * cells[some, None] + [walks.START, walks.ON]).astype(np.uint32).ravel()
            scores[some.start] = self.finish(np.ascontiguousarray(self._follower(back, origins)(steps)[1::2]))

        work.each(run, spans(len(cells), self.chunk))
        return cells, [scores[start] for start in sorted(scores)]


def stage_for(model: TableModel, raw: np.ndarray) -> tuple[Stage, np.ndarray]:
    """With the row as that stage takes it."""
    stage = model.prepared.get("stage", lambda: Stage(model))
    row = np.array(stage.prepare(raw[None])[0], float)
    if stage.weights.size and not np.isfinite(row).all():
        stage = model.prepared.get("unfolded stage", lambda: Stage(model, fold=False))
    return stage, row
