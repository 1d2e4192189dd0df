"""Rows as they would be with another value in some columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from whyserve.core.card import ModelCard

_CATEGORIES = 48
_LEVELS = 0, 0.02, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.98, 1  # with the tails, where a limit on age would lie


def other_values(card: ModelCard, known: np.ndarray, rows: np.ndarray, columns: Sequence[int]) -> Iterator[np.ndarray]:
    """All `rows` with each of the commonest values in the `known` rows or, for a number, with some quantiles."""
    cells = known[:, columns]
    cells = cells[~np.isnan(cells).any(axis=1)]
    values, counts = np.unique(cells, axis=0, return_counts=True)
    if len(values) > len(_LEVELS) and not any(card.columns[at].categorical for at in columns):
        values = np.unique(np.quantile(cells, _LEVELS, axis=0, method="nearest"), axis=0)
    else:
        values = values[np.argsort(-counts, kind="stable")[:_CATEGORIES]]
    for value in values if len(values) else [rows[:, columns]]:
        (variant := rows.copy())[:, columns] = value
        yield variant
