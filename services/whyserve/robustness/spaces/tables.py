"""Rows of a table."""

import numpy as np

from whyserve.core.tables import pack_columns
from whyserve.models.model import TableModel
from whyserve.models.reference import sample_rows
from whyserve.robustness.spaces.base import INSIDE, Augmented, Random, Space, standardised
from whyserve.v1 import common_pb2

_EXAMPLES = 512
_FILLERS = 16
_WIDE = 32  # columns, past which the reach shrinks


class Tables(Space):
    """The distance of two rows is the root mean square over the columns that vary.

    A number counts by its difference over √2 standard deviations, and a category by 1 if it differs.
    """

    BATCH, PROBE_BATCH, SAMPLES, CANDIDATES, SEARCHED, BY_PATTERN = 32, 16, 384, 4, 32, False
    TWINS, KEPT_TWINS = 2, 12

    def __init__(self, model: TableModel) -> None:
        super().__init__(model)
        rows, self._owners = model.reference.rows, model.feature_of_column
        self._fillers = model.reference.background[:_FILLERS]
        self.examples = rows[sample_rows(len(rows), _EXAMPLES)]
        known = np.ma.masked_invalid(rows[sample_rows(len(rows), 8 * _EXAMPLES)])
        self._low, self._high = known.min(axis=0).filled(0), known.max(axis=0).filled(0)
        self.spread, self._whole = known.std(axis=0).filled(0), (known % 1 == 0).all(axis=0).filled(False)
        self._filled = np.where(np.isnan(self.examples), known.mean(axis=0).filled(0), self.examples)
        self._varying = self._high > self._low
        self.numeric = self._varying & ~np.array([column.categorical for column in self.card.columns])
        self._count = max(int(self._varying.sum()), 1)
        # Many small steps add up: without this, rows "within reach" of a wide linear model differ in output.
        self.reach = Space.reach * min(1, (_WIDE / self._count) ** 0.5)
        self._unit = np.where(self.numeric, 2**0.5 * self.spread, np.inf)
        self._fine = self.numeric & (~self._whole | (self.reach * self._unit >= 0.5))
        self._coarse = np.flatnonzero(self._varying & ~self._fine)
        self._directions = np.where(self._fine, self._filled / self._unit, 0)
        self._stride = np.where(self._fine, self._unit, 0)
        if not self._fine.any():  # the least change is that of one column
            self.reach = min(1.0, (1.01 / self._count) ** 0.5)

    def _in_range(self, changed: np.ndarray, row: np.ndarray) -> np.ndarray:
        """So that an amount of zero does not turn negative."""
        return np.minimum(np.maximum(changed, np.minimum(self._low, row)), np.maximum(self._high, row))

    def nearby(self, row: np.ndarray, random: Random, count: int, reach: float, lean: np.ndarray | None) -> np.ndarray:
        """Numbers move along the difference of two examples, so that columns which go together stay together."""
        first, second = random.integers(len(self.examples), size=(2, count))
        steps = self._directions[first] - self._directions[second]
        if lean is not None:
            steps += np.nan_to_num((lean - row) / self._unit) * (2 / reach)
        budget = reach**2 * self._count
        swaps = min(int(budget), len(self._coarse))
        length = INSIDE * min(reach**2 * np.count_nonzero(self._fine), budget - swaps) ** 0.5
        steps *= length / (np.sqrt(np.einsum("ij,ij->i", steps, steps))[:, None] + 1e-300)
        rows = row + steps * self._stride
        rows = np.where(self._whole & self._fine & (steps != 0), np.rint(rows), rows)
        rows = self._in_range(rows, row)
        for changed, donor in zip(rows, self.examples[first] if swaps else (), strict=False):
            columns = random.choice(self._coarse, swaps, replace=False)
            changed[columns] = donor[columns]
        differs = (rows != row) & ((rows == rows) | (row == row))
        squares = np.where(self._fine & differs & (row == row), ((rows - row) / self._unit) ** 2, differs).sum(axis=1)
        return rows[(squares > 0) & (squares < budget)]

    def radius(self, reach: float) -> float:
        return 6**0.5 * reach

    def jittered(self, row: np.ndarray, random: Random, count: int, reach: float, radius: float) -> np.ndarray:
        free = self.numeric & np.array([column.kind != "integer" for column in self.card.columns])
        if not free.any():
            return super().jittered(row, random, count, reach, radius)
        return self._in_range(row + random.uniform(-radius, radius, (count, len(row))) * (self.spread * free), row)

    def augmented(self, row: np.ndarray, random: Random) -> Augmented | None:
        """Rounded as a person would, to the power of ten under a third of each column's standard deviation."""
        step = 10 ** np.floor(np.log10(np.where(self.numeric, self.spread, 1) / 3))
        rounded = self._in_range(np.rint(row / step) * step, row)
        rounded = np.where(self.numeric & ~(self._whole & (step <= 1)), rounded, row)
        return None if np.array_equal(rounded, row, equal_nan=True) else (rounded, np.asarray)

    def yardsticks(self) -> list[np.ndarray]:
        return list(standardised(self._filled, 0)[:, [feature.columns[0] for feature in self.card.features]])

    def parts(self, row: np.ndarray) -> np.ndarray:
        return np.arange(len(self.card.features))

    def hidden(self, row: np.ndarray, absent: np.ndarray) -> np.ndarray:
        return np.where(absent[:, None, self._owners], self._fillers, row).reshape(-1, len(row))

    def inputs(self, rows: np.ndarray) -> common_pb2.Inputs:
        inputs, columns = common_pb2.Inputs(), self.card.columns
        cells = [
            list(map(column.value, own.tolist())) if column.kind == "text" else own
            for column, own in zip(columns, rows.T, strict=True)
        ]
        pack_columns([column.name for column in columns], cells, inputs.table)
        return inputs
