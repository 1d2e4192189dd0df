"""Holds a stored model against its original."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyserve.core.columns import UNSEEN, Column
from whyserve.core.errors import FailedPrecondition, WhyserveError
from whyserve.core.work import Work
from whyserve.models.importers.trace import Converted, Trace
from whyserve.models.links import Link
from whyserve.models.model import mismatches
from whyserve.models.predictor import Predictor
from whyserve.models.remote.endpoint import DOWN
from whyserve.models.remote.head import Remote


@dataclass(frozen=True)
class Check:
    kind: str
    converted: Converted
    predictor: Predictor
    trace: Trace
    columns: Sequence[Column]

    @property
    def _is_remote(self) -> bool:
        return isinstance(self.converted.head, Remote)

    def _original(self, rows: np.ndarray) -> np.ndarray:
        scores = self.converted.original(rows if self._is_remote else self.trace.frame(self.columns, rows))
        return np.asarray(scores, float).reshape(len(rows), -1)

    def find_link(self, rows: np.ndarray) -> tuple[Link, np.ndarray]:
        """The link under which the two agree on all `rows`, and the original's scores."""
        try:
            expected = self._original(rows)
        except WhyserveError:
            raise
        except Exception as error:
            message = f"the {self.kind} itself fails on the data: {type(error).__name__}: {error}"
            raise FailedPrecondition("MODEL_FAILS", message, "data") from error
        if not np.isfinite(expected).all():
            message = f"the {self.kind} gives NaN or infinity on some rows of the data; remove those rows"
            raise FailedPrecondition("MODEL_FAILS", message, "data")
        native = self.predictor.run(rows, Work())
        links = [Link(name, self.converted.task, self.converted.slope) for name in self.converted.links]
        with np.errstate(all="ignore"):
            wrong = [int(mismatches(link.scores(native), expected).sum()) for link in links]
        if min(wrong) and self._is_remote:
            message = "the model's server gives the same rows other scores each time; switch its randomness off"
            raise FailedPrecondition("CONVERSION_MISMATCH", message, "model")
        if min(wrong):
            raise FailedPrecondition(
                "CONVERSION_MISMATCH",
                f"the stored form of this {self.kind} differs from the original on {min(wrong)} of {len(rows)} rows, "
                "so nothing was stored; one of its options has no stored form, and an ONNX export of your own may do",
                "model",
            )
        return links[wrong.index(0)], expected

    def find_what_is_accepted(self, rows: np.ndarray) -> list[Column]:
        """The columns, accepting a missing or unseen value only where both models give it the same answer."""
        texts = np.array([column.kind == "text" for column in self.columns])
        odd = np.isnan(rows) | (texts & (rows == UNSEEN))
        usual = np.nan_to_num(rows[odd.argmin(axis=0), np.arange(len(self.columns))])
        plain = np.where(odd[:32], usual, rows[:32])
        link, expected = self.find_link(plain)

        def probe(changes: dict[int, float]) -> np.ndarray:
            """A few rows for each change, the changes taking turns."""
            probes = np.repeat(plain[:4], len(changes), axis=0)
            count = len(probes)
            probes[np.arange(count), np.resize(list(changes), count)] = np.resize(list(changes.values()), count)
            return probes

        def passing(changes: dict[int, float], good: np.ndarray) -> dict[int, float]:
            passed = np.array(good.reshape(-1, len(changes)).all(axis=0))
            return {at: value for (at, value), ok in zip(changes.items(), passed, strict=True) if ok}

        def agreeing(changes: dict[int, float]) -> set[int]:
            """One refusal fails the original's whole batch, so the changes are halved until each part passes."""
            if not changes:
                return set()
            try:
                theirs = self._original(probe(changes))
            except Exception as error:  # whatever the library raises, it is a refusal
                if getattr(error, "reason", "") == DOWN:
                    raise
                if len(changes) == 1 or not (self.predictor.encoder.steps or self._is_remote):
                    return set()
                items = list(changes.items())
                return agreeing(dict(items[::2])) | agreeing(dict(items[1::2]))
            ours = link.scores(self.predictor.run(probe(changes), Work()))
            wrong = mismatches(np.vstack([ours, expected]), np.vstack([theirs, expected]))[: len(theirs)]
            return set(passing(changes, ~wrong))

        def accepted(changes: dict[int, float]) -> set[int]:
            if changes and not self._is_remote:
                changes = passing(changes, np.isfinite(self.predictor.run(probe(changes), Work())).all(axis=1))
            return agreeing(changes)

        used = {at: column for at, column in enumerate(self.columns) if column.kind != "unused"}
        missing = accepted({at: np.nan for at in used if at not in self.converted.whole})
        unseen = accepted(
            {
                at: UNSEEN if column.kind == "text" else max(column.levels) + 1
                for at, column in used.items()
                if (column.kind == "text" or column.levels) and at not in self.converted.closed
            }
        )
        return [
            column.model_copy(
                update={"accepts_missing": at in missing or at not in used, "accepts_unseen": at in unseen}
            )
            for at, column in enumerate(self.columns)
        ]
