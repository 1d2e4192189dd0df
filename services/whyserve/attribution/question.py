"""What an engine is asked, and where it writes its answer."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from whyserve.core.task import ALGORITHMS, HEAD, Slot
from whyserve.core.work import Work


@dataclass(frozen=True)
class Question:
    """An engine fills in `records`, and yields whenever they hold an estimate that it will improve on."""

    rows: np.ndarray
    targets: np.ndarray
    output: str
    seed: int
    stepwise: bool
    records: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.records[:, HEAD : (self.records.shape[1] + HEAD) // 2]

    @property
    def std_errors(self) -> np.ndarray:
        return self.records[:, (self.records.shape[1] + HEAD) // 2 :]

    def by_target(self) -> list[tuple[int, np.ndarray]]:
        """Each target, with the positions of its rows."""
        return [(target, np.flatnonzero(self.targets == target)) for target in sorted(set(self.targets.tolist()))]

    def note(
        self, at: int | np.ndarray, algorithm: str, base: float, evaluations: int = 0, fit: float = np.nan
    ) -> None:
        self.records[at, Slot.BASE : Slot.ALGORITHM + 1] = base, fit, evaluations, ALGORITHMS.index(algorithm)

    def is_within(self, at: int, tolerance: float | None) -> bool:
        """Whether a row's estimate meets the tolerance, which is recorded. With none, sampling goes on."""
        if tolerance is None:
            return False
        self.records[at, Slot.CONVERGED] = within = bool(self.std_errors[at].max() <= tolerance)
        return within or not np.isfinite(self.values[at]).all()

    def row_by_row(self, estimate: Callable[[int], Iterator[None]], work: Work) -> Iterator[None]:
        """Runs a generator for each row: in step if the caller listens, else each to its end."""
        if not self.stepwise:
            work.each(lambda at: deque(estimate(at), maxlen=0), range(len(self.rows)))
            return
        running = [estimate(at) for at in range(len(self.rows))]
        while running := [row for row in running if next(row, True) is None]:
            yield
