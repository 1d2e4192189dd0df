"""What an engine is asked, and where it writes its answer."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from whyserve.core.task import ALGORITHMS, Layout, Slot, Task
from whyserve.core.work import Work
from whyserve.models.model import Model

Positions = int | slice | np.ndarray


class Question:
    """An engine fills in `records`, and yields whenever they hold an estimate that it will improve on.

    It starts with `predict`, or else calls `observe` from a forward pass that it needs anyway.
    """

    def __init__(
        self, model: Model, task: Task, rows: np.ndarray, stepwise: bool, layout: Layout | None = None
    ) -> None:
        self._model, self._target = model, task.target
        self.output, self.seed, self.stepwise = task.output, task.seed, stepwise
        self.rows, self.baselines = np.split(rows, [model.card.row_width], axis=1)
        self.rows = np.ascontiguousarray(self.rows)
        layout = layout or Layout.of(model.card, task.method)
        self.records = np.zeros((len(rows), layout.width), task.dtype)
        self.records[:, Slot.GAP], self.records[:, Slot.CONVERGED] = np.nan, 1
        self.values, self.std_errors, self.segments = (self.records[:, layout.plane(number)] for number in range(3))
        self.extra = self.records[:, layout.width - layout.extra :]
        self.targets = np.zeros(len(rows), int)

    def observe(self, at: Positions, native: np.ndarray) -> None:
        """Settles some rows' predictions and targets, given their native scores."""
        model, scores = self._model, self._model.link.scores(native)
        regresses = model.card.task == "regression"
        predicted = np.full(len(native), self._target or 0) if regresses else model.decide(scores)
        self.targets[at] = targets = predicted if self._target is None else np.full(len(native), self._target)
        facts = predicted, targets, scores[np.arange(len(scores)), targets], self.outputs_of(at, native)
        self.records[at, : Slot.OUTPUT + 1] = np.transpose(facts)

    def predict(self, work: Work) -> None:
        self.observe(slice(None), self._model.run(self.rows, work))

    def outputs_of(self, at: Positions, native: np.ndarray) -> np.ndarray:
        """The explained output, from one row of native scores for each position, or from many for one."""
        targets, outputs = np.broadcast_to(self.targets[at], len(native)), np.empty(len(native))
        for target in set(targets.tolist()):
            own = targets == target
            outputs[own] = self._model.link.select(native[own], target, self.output)
        return outputs

    def by_target(self) -> list[tuple[int, np.ndarray]]:
        """Each target, with the positions of its rows."""
        return [(target, np.flatnonzero(self.targets == target)) for target in sorted(set(self.targets.tolist()))]

    def note(
        self, at: Positions, algorithm: str, base: float | np.ndarray = 0.0, evaluations: int = 0, fit: float = np.nan
    ) -> None:
        self.records[at, Slot.BASE], self.records[at, Slot.FIT] = base, fit
        self.records[at, Slot.EVALUATIONS : Slot.ALGORITHM + 1] = evaluations, ALGORITHMS.index(algorithm)

    def note_gap(self, at: Positions, total: np.ndarray | None = None) -> None:
        """How far the values are from adding up to `total`, which is usually the output less the base."""
        total = self.records[at, Slot.OUTPUT] - self.records[at, Slot.BASE] if total is None else total
        self.records[at, Slot.GAP] = self.values[at].sum(axis=-1, dtype=float) - total

    def is_within(self, at: int, tolerance: float | None, error: float | None = None) -> bool:
        """Whether a row's error, by default its largest standard error, meets the tolerance, which is recorded.

        With no tolerance, sampling goes on.
        """
        if tolerance is None:
            return False
        within = bool((self.std_errors[at].max() if error is None else error) <= tolerance)
        self.records[at, Slot.CONVERGED] = within
        return within or not np.isfinite(self.values[at]).all()

    def budgets(self, most: int, least: int, tolerance: float | None) -> list[int]:
        """The counts of samples at which to estimate: doubling up to `most` if anyone looks in between."""
        counts = [most]
        while (self.stepwise or tolerance) and counts[0] // 2 >= least:
            counts.insert(0, counts[0] // 2)
        return counts

    def row_by_row(self, estimate: Callable[[int], Iterator[None]], work: Work) -> Iterator[None]:
        """Runs a generator for each row: in step if the caller listens, else each to its end."""
        if self.stepwise:
            running = [estimate(at) for at in range(len(self.rows))]
            while running := [row for row in running if next(row, True) is None]:
                yield
        elif self._model.card.modality == "table":
            work.each(lambda at: deque(estimate(at), maxlen=0), range(len(self.rows)))
        else:  # one image or text already fills the device
            deque((None for at in range(len(self.rows)) for _ in estimate(at)), maxlen=0)
