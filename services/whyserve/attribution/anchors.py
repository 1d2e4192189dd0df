"""Anchors: a few conditions on a row, under which the model nearly always gives the same label.

Neighbours are reference rows in which each cell that fails a condition is replaced by one that meets it.
"""

from functools import cached_property

import numpy as np
from scipy.special import betaincinv

from whyserve.attribution.question import Question
from whyserve.core.params import AnchorParams
from whyserve.core.task import Slot
from whyserve.core.thresholds import cuts
from whyserve.core.work import Work, spans
from whyserve.models.model import TableModel

Condition = tuple[int, float, float]
"""A column, and the cells over one number up to another. Twice the same number is that alone, and NaN is missing."""
_CUTS = 12
_LONGEST = 12
_FIRST_LOOK, _FINALISTS = 32, 6
_COLUMNS, _SCREENED = 40, 2048  # of more columns, only those that count most on so many pairs get conditions
_LEVEL = 0.05
_CELLS = 2**21


def _meets(cells: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.isnan(cells) if low != low else cells == low if low == high else (cells > low) & (cells <= high)


class _Search:
    def __init__(self, model: TableModel, row: np.ndarray, target: int, seed: int, work: Work) -> None:
        self._model, self._row, self._target, self._work = model, row, target, work
        self._random, self._rows, self.evaluations = np.random.default_rng(seed), model.reference.rows, 0
        self._pools: dict[Condition, np.ndarray] = {}

    @cached_property
    def _columns(self) -> list[int]:
        """Each pair has one reference row, and takes complementary halves of the row's own cells."""
        model, width = self._model, len(self._row)
        if width <= _COLUMNS:
            return list(range(width))
        gains = np.zeros(width)
        for some in spans(_SCREENED, _CELLS // width):
            others = self._rows[self._random.integers(len(self._rows), size=some.stop - some.start)]
            own = self._random.random(others.shape) < 0.5
            first, second = (
                model.link.scores(model.run(np.where(half, self._row, others), self._work))[:, self._target]
                for half in (own, ~own)
            )
            gains += np.nan_to_num(first - second) @ (own - 0.5)
        self.evaluations += 2 * _SCREENED
        return np.sort(np.argsort(-gains, kind="stable")[:_COLUMNS]).tolist()

    def _candidates(self, chosen: list[Condition]) -> list[Condition]:
        """Each is met by the row, and takes the place of any on its column."""
        model, bounds = self._model, {column: (low, high) for column, low, high in chosen}
        every = model.prepared.get("cuts", lambda: [cuts(cells, _CUTS) for cells in self._rows.T])
        found = []
        for at in self._columns:
            column, cell = model.card.columns[at], float(self._row[at])
            low, high = bounds.get(at, (-np.inf, np.inf))
            if column.categorical or cell != cell:
                found += [(at, cell, cell)] * (at not in bounds and column.kind != "unused")
            else:
                found += [(at, cut, high) if cut < cell else (at, low, cut) for cut in every[at] if low < cut < high]
        return found

    def _pool(self, condition: Condition) -> np.ndarray:
        if condition not in self._pools:
            cells = self._rows[:, condition[0]]
            self._pools[condition] = np.append(cells[_meets(cells, *condition[1:])], self._row[condition[0]])
        return self._pools[condition]

    def _impose(self, rows: np.ndarray, condition: Condition, draws: np.ndarray) -> None:
        pool, cells = self._pool(condition), rows[:, condition[0]]
        cells[:] = np.where(_meets(cells, *condition[1:]), cells, pool[(draws * len(pool)).astype(int)])

    def precisions(self, chosen: list[Condition], further: list[Condition | None], count: int) -> np.ndarray:
        """With each further condition in turn, all on the same draws."""
        base, model = self._rows[self._random.integers(len(self._rows), size=count)], self._model
        for condition in chosen:
            self._impose(base, condition, self._random.random(count))
        draws, found = self._random.random(count), []
        for some in spans(len(further), _CELLS // base.size):
            rows = np.repeat(base[:, None], some.stop - some.start, axis=1)  # trees are quicker on like neighbours
            for own, more in zip(rows.swapaxes(0, 1), further[some], strict=True):
                if more:
                    self._impose(own, more, draws)
            labels = model.decide(model.link.scores(model.run(rows.reshape(-1, base.shape[1]), self._work)))
            found.append((labels == self._target).reshape(count, -1).mean(axis=0))
        self.evaluations += count * len(further)
        return np.concatenate(found)

    def coverage(self, chosen: list[Condition]) -> float:
        return float(
            np.all(
                [np.ones(len(self._rows), bool), *(_meets(self._rows[:, at], *ends) for at, *ends in chosen)], axis=0
            ).mean()
        )

    def best(self, chosen: list[Condition], wanted: float, samples: int) -> Condition | None:
        """Most candidates get one short look. Of those that are precise enough, the widest wins."""
        if not (candidates := self._candidates(chosen)):
            return None
        for count, kept in ((_FIRST_LOOK, 4 * _FINALISTS), (4 * _FIRST_LOOK, _FINALISTS), (samples // 2, 1)):
            precisions = self.precisions(chosen, [*candidates], count)
            widths = [len(self._pool(one)) for one in candidates] / np.array(
                [
                    len(self._pool(next((old for old in chosen if old[0] == one[0]), (one[0], -np.inf, np.inf))))
                    for one in candidates
                ]
            )
            order = np.lexsort((-widths, -np.minimum(precisions, wanted)))
            candidates = [candidates[at] for at in order[:kept]]
        return candidates[0]


def _bound(precision: float, samples: int, level: float) -> float:
    """Clopper and Pearson's."""
    hits = round(precision * samples)
    return float(betaincinv(hits, samples - hits + 1, level)) if hits else 0.0


def explain(model: TableModel, question: Question, params: AnchorParams, work: Work) -> None:
    """A feature's value is the precision that its conditions added."""
    question.predict(work)
    samples, level = params.samples, _LEVEL / (_LONGEST + 1)  # the search may stop at any of its looks
    # What a sample's precision must reach for its bound to pass, with a little to spare.
    wanted = min(params.precision + 3.5 * (params.precision * (1 - params.precision) / samples) ** 0.5, 1)

    def anchor(at: int) -> None:
        search, chosen = _Search(model, question.rows[at], question.targets[at], question.seed, work), list[Condition]()
        base = precision = search.precisions([], [None], samples)[0]
        for _ in range(_LONGEST):
            if _bound(precision, samples, level) >= params.precision or not (
                best := search.best(chosen, wanted, samples)
            ):
                break
            chosen = [*(one for one in chosen if one[0] != best[0]), best]
            before, precision = precision, search.precisions(chosen, [None], samples)[0]
            question.values[at, model.feature_of_column[best[0]]] += precision - before
        bound, ends = _bound(precision, samples, level), np.tile([-np.inf, np.inf], (len(model.card.columns), 1))
        for column, *own in chosen:
            ends[column] = own
        question.extra[at] = [precision, bound, search.coverage(chosen), *ends.ravel()]
        question.std_errors[at] = (question.values[at] != 0) * (0.5 / samples) ** 0.5
        question.note(at, "sampled", base, search.evaluations)
        question.records[at, Slot.CONVERGED] = bound >= params.precision

    work.each(anchor, range(len(question.rows)))
