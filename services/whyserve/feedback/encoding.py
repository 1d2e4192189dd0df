"""The features of a network that whyserve trains itself, and the fuzzy truths of rules' conditions beside them."""

from collections.abc import Sequence

import numpy as np

from whyserve.core.columns import UNSEEN, Column
from whyserve.feedback.knowledge import Condition
from whyserve.models.encoder import Encoder, Step

_CATEGORIES, _STEPS = 128, 40  # of a column
_CELLS = 10**8
_FUZZ = 0.01  # of the spread of a column: half the way over which a comparison becomes true
_CRISP = 1e-7


class _Features:
    def __init__(self, base: Encoder) -> None:
        self._columns, self._steps, self._outputs = base.columns, list(base.steps), list(base.outputs)
        self._next = base.columns + sum(step.width for step in base.steps)
        self._soft: list[tuple[int, int, float, float]] = []

    def add(self, inputs: Sequence[int], width: int, *operations: tuple[str, dict[str, object]]) -> None:
        """Each operation takes the results of the one before, and those of the last become features."""
        for operation, arguments in operations:
            self._steps.append(Step(operation, list(inputs), width, arguments))
            inputs, self._next = range(self._next, self._next + width), self._next + width
        self._outputs += inputs

    def among(self, at: int, keys: np.ndarray, table: np.ndarray) -> None:
        """`table` has a row for each sorted key, one for any other value, and one for a missing value."""
        self.add([at], table.shape[1], ("lookup", {"keys": keys.astype(float), "table": table.astype(float)}))

    def soft_steps(self, at: int, middles: np.ndarray, slopes: np.ndarray) -> None:
        for middle, slope in zip(middles, slopes, strict=True):
            self._soft.append((len(self._outputs), at, middle, slope))
            self._outputs.append(-1)

    def encoder(self) -> Encoder:
        """All columns' soft steps are one operation, since each costs every batch a few calls."""
        if self._soft:
            places, columns, middles, slopes = zip(*self._soft, strict=True)
            curves = {"slope": np.array(slopes), "offset": -np.multiply(slopes, middles)}
            self.add(columns, len(columns), ("logistic", curves), ("fill", {"values": np.zeros(len(columns))}))
            for place in reversed(places):
                self._outputs[place] = self._outputs.pop()
        return Encoder(self._columns, self._steps, self._outputs)


def _known(rows: np.ndarray, at: int) -> np.ndarray:
    return rows[~np.isnan(rows[:, at]), at]


def fresh_encoder(columns: Sequence[Column], rows: np.ndarray, steps: bool) -> Encoder:
    """With `steps` a number becomes soft steps at its quantiles, from which a network learns thresholds as trees do."""
    features, room = _Features(Encoder(len(columns), [], [])), max(_CELLS // rows.size, 2)
    for at, column in enumerate(columns):
        if column.kind == "unused":
            continue
        cells = _known(rows, at)
        distinct, counts = np.unique(cells[(cells != UNSEEN) | (column.kind != "text")], return_counts=True)
        if column.accepts_missing and len(cells) < len(rows):
            features.add([at], 1, ("is_missing", {}))
        if column.categorical and len(distinct):
            keys = np.sort(distinct[np.argsort(-counts, kind="stable")[: min(_CATEGORIES, room)]])
            features.among(at, keys, np.eye(len(keys) + 2, len(keys)))
        elif len(distinct) > 1 and steps:
            levels = np.linspace(0, 1, 1 + int(np.clip(len(cells) ** 0.5 / 4, 3, min(_STEPS, max(room // 2, 3)))))
            edges = np.unique([np.quantile(some, levels, method="nearest") for some in (cells, distinct)])
            features.soft_steps(at, (edges[1:] + edges[:-1]) / 2, 4 / np.diff(edges))
        elif len(distinct) > 1:
            centre = {"operator": "subtract", "operand": np.array([cells.mean()]), "float32": False}
            scale = centre | {"operator": "divide", "operand": np.array([cells.std()])}
            features.add([at], 1, ("arithmetic", centre), ("arithmetic", scale), ("fill", {"values": np.zeros(1)}))
    return features.encoder()


def with_conditions(encoder: Encoder, conditions: Sequence[Condition], rows: np.ndarray, fuzzy: bool) -> Encoder:
    """One more feature for each."""
    features = _Features(encoder)
    for one in conditions:
        if one.operator == "=":
            truths = [1] * len(one.values) + [0, int(not one.values)]
            features.among(one.column, np.array(one.values), np.array(truths)[:, None])
            continue
        cells, limit, sign = _known(rows, one.column), one.values[0], 1 if ">" in one.operator else -1
        spread = float(np.ptp(np.quantile(cells, [0.1, 0.9])) if len(cells) else 0) or 1
        width = _FUZZ * spread if fuzzy else _CRISP * max(abs(limit), spread)
        # Many rows may lie right on the limit, so the step stands to their side.
        middle = limit + sign * width * (-1 if "=" in one.operator else 1)
        features.soft_steps(one.column, np.array([middle]), np.array([sign * (4 if fuzzy else 40) / width]))
    return features.encoder()
