"""Counterfactuals by a beam search that adds one changed column a round, so that the sparsest are found first.

The model is only ever asked for scores, a few thousand rows at a time.
"""

from dataclasses import dataclass

import numpy as np

from whyserve.core.counterfactuals import Wishes
from whyserve.core.work import Work
from whyserve.dialogue.habits import Pairs, Values
from whyserve.models.model import TableModel
from whyserve.models.reference import sample_rows

_STEPS = 6  # values that a number is tried at on either side, by rank and again by size
_FINE_STEPS = 24  # between a value that works and the row's own
_COLUMNS = 32  # that stay in the search after the first round
_BEAM = 16
_GUIDES = 2_000
_OVERLAP = 0.3  # the cost of changing a column that an earlier counterfactual changes too


@dataclass(frozen=True)
class Found:
    row: np.ndarray
    score: float
    columns: np.ndarray


def _spread(values: np.ndarray, count: int) -> np.ndarray:
    return values[np.unique(np.linspace(0, len(values) - 1, count).round().astype(int))] if len(values) else values


class Search:
    def __init__(self, model: TableModel, wishes: Wishes, row: np.ndarray, target: int, work: Work) -> None:
        self._model, self._wishes, self._row, self._target, self._work = model, wishes, row, target, work
        self._values: list[Values] = model.prepared.get(
            "values", lambda: list(map(Values.of, model.card.columns, model.reference.rows.T, strict=True))
        )
        self._allowed = [self._allowed_in(at) for at in range(len(row))]
        self._pairs: Pairs | None = None
        self.evaluations = 0

    def _allowed_in(self, at: int) -> np.ndarray:
        """In rising order."""
        wishes, column, own = self._wishes, self._model.card.columns[at], self._row[at]
        values, (low, high) = self._values[at].distinct, wishes.bounds(column.name)
        if column.name in wishes.fixed or column.kind == "unused":
            return values[:0]
        if column.name in wishes.categories:
            values = np.unique([column.read(str(one)) for one in wishes.categories[column.name]] or values[:0])
        elif column.name in wishes.ranges and not column.categorical:  # its ends, which the data may not reach
            ends = [np.ceil(low), np.floor(high)] if not (values % 1).any() else [low, high]
            values = np.union1d(values, [end for end in ends if np.isfinite(end)])
        kept = (values >= low) & (values <= high) & (values != own)
        kept &= (values > own) | (column.name not in wishes.increase_only)
        return values[kept & ((values < own) | (column.name not in wishes.decrease_only))]

    def _tried_in(self, at: int) -> np.ndarray:
        allowed, values, own = self._allowed[at], self._values[at], self._row[at]
        if not values.ordered or len(allowed) <= 2 * _STEPS:
            return allowed
        sides = [
            side
            for side in ([allowed] if np.isnan(own) else np.split(allowed, [allowed.searchsorted(own)]))
            if len(side)
        ]
        by_size = [
            side[side.searchsorted(np.linspace(side[0], side[-1], _STEPS // 2 + 1)).clip(max=len(side) - 1)]
            for side in sides
        ]
        return np.unique(np.concatenate([*(_spread(side, _STEPS) for side in sides), *by_size]))

    def judge(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which have the wanted outcome; how near each is to it, the higher the nearer; and the target's score."""
        model, self.evaluations = self._model, self.evaluations + len(rows)
        scores = model.link.scores(model.run(rows, self._work)) if len(rows) else np.zeros((0, len(model.card.labels)))
        own = scores[:, self._target]
        if model.card.task == "regression":
            low, high = self._wishes.interval
            nearness = np.minimum(own - low, high - own)
            reached = nearness >= 0
        else:
            rival = np.delete(scores, self._target, axis=1).max(axis=1)
            ratio = model.card.score_scale == "probability"
            nearness, reached = (
                np.log((own + 1e-300) / (rival + 1e-300)) if ratio else own - rival,
                model.decide(scores) == self._target,
            )
        usable = np.isfinite(scores).all(axis=1)
        return reached & usable, np.where(usable, nearness, -np.inf), own

    def _are_odd(self, rows: np.ndarray) -> np.ndarray:
        return self._pairs.are_odd(self._row, rows) if self._pairs else np.zeros(len(rows), bool)

    def _work_out(self, rows: np.ndarray) -> np.ndarray:
        return self.judge(rows)[0] & ~self._are_odd(rows)

    def _changed(self, rows: np.ndarray) -> np.ndarray:
        return (rows != self._row) & ~np.isnan(rows)

    def _kinds(self, rows: np.ndarray) -> list[bytes]:
        """Alike for rows that move the same numbers the same way, and take the same categories."""
        ordered = np.array([values.ordered for values in self._values])
        marks = np.where(self._changed(rows), np.where(ordered, rows > self._row, rows), np.inf)
        return [one.tobytes() for one in marks]

    def _costs(self, rows: np.ndarray) -> np.ndarray:
        changed, costs = self._changed(rows), np.zeros(len(rows))
        for at in np.flatnonzero(changed.any(axis=0)).tolist():
            costs[changed[:, at]] += self._values[at].costs(self._row[at], rows[changed[:, at], at])
        return costs

    def _first_of_each(self, keys: list[bytes], most: int) -> list[int]:
        return sorted(dict(zip(keys[::-1], range(len(keys) - 1, -1, -1), strict=True)).values())[:most]

    def _first_round(self) -> tuple[np.ndarray, np.ndarray]:
        """Each move's column and value. Of many columns, only those stay that help most by themselves."""
        tried = [self._tried_in(at) for at in range(len(self._row))]
        columns, values = np.repeat(np.arange(len(tried)), list(map(len, tried))), np.concatenate(tried)
        watched = np.arange(len(tried))
        if len(np.unique(columns)) > _COLUMNS:
            best = np.full(len(tried), -np.inf)
            for part in np.array_split(np.arange(len(columns)), -(-len(columns) * len(tried) // 2**20)):
                np.maximum.at(
                    best, columns[part], self.judge(self._moved(self._row[None], columns[part], values[part]))[1]
                )
            kept = np.isin(columns, helpful := np.sort(np.argsort(-best, kind="stable")[:_COLUMNS]))
            columns, values, watched = columns[kept], values[kept], helpful if len(tried) > 2 * _COLUMNS else watched
        elif len(tried) > 2 * _COLUMNS:
            watched = np.unique(columns)
        if self._wishes.plausible and len(columns):
            reference = self._model.reference.rows
            self._pairs = self._model.prepared.get(
                "pairs", lambda: Pairs(reference, self._values, watched), len(watched) == len(tried)
            )
        return columns, values

    def _moved(self, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each start with each move in a column that it has not changed yet."""
        owners, moves = np.nonzero(~self._changed(starts)[:, columns])
        rows = starts[owners]
        rows[np.arange(len(rows)), columns[moves]] = values[moves]
        return rows

    def _undone(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row without each of its changes, and whose that is."""
        owners, columns = np.nonzero(self._changed(rows))
        undone = rows[owners]
        undone[np.arange(len(undone)), columns] = self._row[columns]
        return owners, undone

    def _without_spare_changes(self, rows: np.ndarray) -> np.ndarray:
        """Those in which every change is needed."""
        owners, undone = self._undone(rows)
        return rows[np.bincount(owners, self._work_out(undone), len(rows)) == 0]

    def _drawn_in(self, rows: np.ndarray) -> np.ndarray:
        """Each changed number in turn, brought as near to the row's own as still works."""
        for at in np.flatnonzero(self._changed(rows).any(axis=0)).tolist():
            if not self._values[at].ordered or np.isnan(own := self._row[at]):
                continue
            allowed, owners = self._allowed[at], np.flatnonzero(self._changed(rows)[:, at])
            between = [
                allowed[(allowed - own) * (end - allowed) > 0][:: 1 if end > own else -1] for end in rows[owners, at]
            ]
            for _ in range(2):  # coarsely, then within the last step
                steps = [_spread(values, _FINE_STEPS) for values in between]
                if not len(trials := rows[owners.repeat(list(map(len, steps)))]):
                    break
                trials[:, at] = np.concatenate(steps)
                working = np.split(self._work_out(trials), np.cumsum(list(map(len, steps)))[:-1])
                for place, (values, works) in enumerate(zip(steps, working, strict=True)):
                    first = int(np.append(works, True).argmax())
                    rows[owners[place], at] = end = np.append(values, rows[owners[place], at])[first]
                    start = np.append(own, values)[first]
                    between[place] = between[place][(between[place] - start) * (end - between[place]) > 0]
        return rows

    def _choose(self, rows: np.ndarray, chosen: list[np.ndarray]) -> None:
        """The cheapest, where a column costs more once it has been changed."""
        costs, changed = self._costs(rows), self._changed(rows)
        used = sum(map(self._changed, chosen), np.zeros(len(self._row)))
        for _ in range(min(len(rows), self._wishes.count - len(chosen))):
            best = int((costs + _OVERLAP * changed @ used).argmin())
            chosen.append(rows[best])
            costs[best], used = np.inf, used + changed[best]

    def _polished(self, rows: np.ndarray) -> np.ndarray:
        """The cheapest of some that work, one of each kind."""
        rows = rows[self._costs(rows).argsort(kind="stable")]
        rows = rows[self._first_of_each(self._kinds(rows), 16 * self._wishes.count)]
        return self._without_spare_changes(self._drawn_in(self._without_spare_changes(rows)[: 4 * self._wishes.count]))

    def _by_adding(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """It looks one round past the first that finds any, and no further."""
        beam, found, last = self._row[None], self._row[None][:0], self._wishes.max_changes
        for size in range(1, last + 1):
            if size > last or len(found) >= self._wishes.count or not len(rows := self._moved(beam, columns, values)):
                break
            (reached, nearness, _), odd = self.judge(rows), self._are_odd(rows)
            found = np.vstack([found, self._polished(rows[reached & ~odd])])
            last = min(last, size + 1) if len(found) else last
            beam = self._next_beam(rows[rest := ~reached | odd], nearness[rest], odd[rest])
        return found

    def _by_undoing(self, columns: np.ndarray) -> np.ndarray:
        """From reference rows, back towards the row. It needs no slope, which the scores of a tree may lack."""
        reference = self._model.reference.rows
        guides = reference[sample_rows(len(reference), _GUIDES)]
        rows = np.tile(self._row, (len(guides), 1))
        for at in np.unique(columns).tolist():
            rows[:, at] = np.where(np.isin(guides[:, at], self._allowed[at]), guides[:, at], self._row[at])
        rows, found = rows[self._work_out(rows)], [rows[:0]]
        while len(rows):
            rows = rows[np.lexsort((self._costs(rows), self._changed(rows).sum(axis=1)))]
            rows = rows[self._first_of_each([one.tobytes() for one in self._changed(rows)], _BEAM)]
            found.append(rows)
            rows = (undone := self._undone(rows)[1])[self._work_out(undone)]
        return self._polished(np.vstack(found[-2:]))

    def run(self) -> list[Found]:
        columns, values = self._first_round()
        rows = self._by_adding(columns, values)
        if self._changed(rows).sum(axis=1).min(initial=3) > 2:
            rows = np.vstack([rows, self._by_undoing(columns)])
        rows = rows[self._first_of_each(self._kinds(rows), len(rows))]
        sizes, chosen = self._changed(rows).sum(axis=1), list[np.ndarray]()
        for size in np.unique(sizes[sizes <= self._wishes.max_changes])[:2].tolist():
            self._choose(rows[sizes == size], chosen)
        reached, _, scores = self.judge(rows := np.reshape(chosen, (-1, len(self._row))))
        return [
            Found(row, score, np.flatnonzero(self._changed(row)))
            for row, score in zip(rows[reached], scores[reached], strict=True)
        ]

    def _next_beam(self, rows: np.ndarray, nearness: np.ndarray, odd: np.ndarray) -> np.ndarray:
        """The nearest for each set of columns. A few odd ones stay, since a further change may make them usual."""
        parts = []
        for kept, most in ((~odd, _BEAM), (odd, _BEAM // 4)):
            best = np.flatnonzero(kept)[np.argsort(-nearness[kept], kind="stable")[:2_000]]
            sets = [one.tobytes() for one in self._changed(rows[best])]
            parts.append(rows[best[self._first_of_each(sets, most)]])
        return np.vstack(parts)
