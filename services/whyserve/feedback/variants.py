"""Rows as they would be with another value in some columns."""

from collections.abc import Sequence

import numpy as np

from whyserve.core.card import ModelCard

_VALUES = 12


def other_values(card: ModelCard, known: np.ndarray, rows: np.ndarray, columns: Sequence[int]) -> list[np.ndarray]:
    """All `rows` with each of the commonest values in the `known` rows or, for a number, with a few quantiles."""
    cells = known[:, columns]
    cells = cells[~np.isnan(cells).any(axis=1)]
    values, counts = np.unique(cells, axis=0, return_counts=True)
    if len(values) > _VALUES and not any(card.columns[at].categorical for at in columns):
        values = np.quantile(cells, [0.125, 0.375, 0.625, 0.875], axis=0, method="nearest")
    else:
        values = values[np.argsort(-counts, kind="stable")[:_VALUES]]
    variants = [rows.copy() for _ in values]
    for variant, value in zip(variants, values, strict=True):
        variant[:, columns] = value
    return variants or [rows]
