"""What a table's reference rows show: the values that each column takes, and those that never go together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyserve.core.columns import UNSEEN, Column

_CATEGORIES = 48  # of a column, the commonest
_BINS = 8
_ROWS = 20_000
_EXPECTED = 8  # rows that chance would give two values together, for their absence to count
_RARITY = 0.01  # of those
_ODDS = 25  # as a natural logarithm


@dataclass(frozen=True)
class Values:
    """One column's."""

    distinct: np.ndarray
    ranks: np.ndarray
    """The share of the rows below each."""
    ordered: bool

    @staticmethod
    def of(column: Column, cells: np.ndarray) -> Values:
        known = cells[~np.isnan(cells) & ((cells != UNSEEN) | (column.kind != "text"))]
        distinct, counts = np.unique(known, return_counts=True)
        if column.categorical:
            kept = np.sort(np.argsort(-counts, kind="stable")[:_CATEGORIES])
            distinct, counts = distinct[kept], counts[kept]
        return Values(distinct, (counts.cumsum() - counts / 2) / max(len(known), 1), not column.categorical)

    def costs(self, start: float, others: np.ndarray) -> np.ndarray:
        """From 0 to 1: half for the share of the rows that a change passes, and half for that of the span."""
        if not self.ordered or np.isnan(start) or len(self.distinct) < 2:
            return np.full(len(others), 0.5)
        passed = np.interp(others, self.distinct, self.ranks) - np.interp(start, self.distinct, self.ranks)
        return (np.abs(passed) + np.minimum(np.abs(others - start) / np.ptp(self.distinct), 1)) / 2

    def edges(self) -> np.ndarray:
        """The last value of each bin. With few values, each has its own."""
        if not self.ordered or len(self.distinct) <= 3 * _BINS:
            return self.distinct
        return np.unique(
            self.distinct[self.ranks.searchsorted(np.arange(1, _BINS) / _BINS).clip(max=len(self.ranks) - 1)]
        )


class Pairs:
    """Pairs of values, in some of the columns, that the rows nearly never hold though chance would have them do so."""

    def __init__(self, rows: np.ndarray, values: Sequence[Values], columns: np.ndarray) -> None:
        self._columns, self._edges = columns, [values[at].edges() for at in columns]
        self._ordered = [values[at].ordered for at in columns]
        self._starts = np.cumsum([0, *(len(edges) + 2 for edges in self._edges)])
        codes = self._codes(rows[:: -(-len(rows) // _ROWS)])
        together = np.zeros((self._starts[-1],) * 2)
        for part in np.array_split(codes, -(-len(codes) // 2_000)):
            hot = np.zeros((len(part), self._starts[-1]), np.float32)
            np.put_along_axis(hot, part, 1, axis=1)
            together += hot.T @ hot
        expected = np.outer(*[together.diagonal()] * 2) / len(codes)
        # A value that always comes with one other, against such odds, rules out even the rare rest of that column.
        counts = together.diagonal()
        always = (together == counts[:, None]) & (counts[:, None] * np.log(len(codes) / np.maximum(counts, 1)) > _ODDS)
        settles = np.logical_or.reduceat(always, self._starts[:-1], axis=1).repeat(np.diff(self._starts), axis=1)
        self._odd = ((expected >= _EXPECTED) & (together <= _RARITY * expected)) | (
            (settles | settles.T) & (together == 0)
        )

    def _codes(self, rows: np.ndarray) -> np.ndarray:
        """A column's last code is for a missing value, and the one before for any other outside its bins."""
        codes: Any = np.empty((len(rows), len(self._columns)), np.intp)
        for place, (edges, ordered) in enumerate(zip(self._edges, self._ordered, strict=True)):
            found = edges.searchsorted(cells := rows[:, self._columns[place]])
            if not ordered:
                found[np.append(edges, np.nan)[found] != cells] = len(edges)
            codes[:, place] = self._starts[place] + np.where(np.isnan(cells), len(edges) + 1, found)
        return codes

    def are_odd(self, row: np.ndarray, others: np.ndarray) -> np.ndarray:
        """For each of the `others`, whether a change from `row` has brought about such a pair."""
        codes = self._codes(np.vstack([row, others]))
        owners, places = np.nonzero(codes[1:] != codes[0])
        odd = self._odd[codes[1:][owners, places, None], codes[1:][owners]].any(axis=1)
        return np.bincount(owners, odd, len(others)) > 0
