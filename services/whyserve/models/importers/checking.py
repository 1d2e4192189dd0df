"""Holds a stored model against its original."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyserve.core.columns import UNSEEN, Column
from whyserve.core.errors import FailedPrecondition, WhyserveError
from whyserve.models.importers.trace import Converted, Trace
from whyserve.models.links import Link
from whyserve.models.model import mismatches
from whyserve.models.predictor import Predictor


@dataclass(frozen=True)
class Check:
    kind: str
    converted: Converted
    predictor: Predictor
    trace: Trace
    columns: Sequence[Column]

    def _original(self, rows: np.ndarray) -> np.ndarray:
        scores = self.converted.original(self.trace.frame(self.columns, rows))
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
        native = self.predictor(rows)
        links = [Link(name, self.converted.task, self.converted.slope) for name in self.converted.links]
        with np.errstate(all="ignore"):
            wrong = [int(mismatches(link.scores(native), expected).sum()) for link in links]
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

        def accepted(changes: dict[int, float]) -> set[int]:
            """The columns that take their change. It halves the set until each part agrees."""
            if not changes:
                return set()
            probes = np.repeat(plain[:4], len(changes), axis=0)
            probes[np.arange(len(probes)), np.resize(list(changes), len(probes))] = np.resize(
                list(changes.values()), len(probes)
            )
            try:
                theirs, ours = self._original(probes), link.scores(self.predictor(probes))
            except Exception:  # whatever the library raises, it is a refusal
                if len(changes) == 1 or not self.predictor.encoder.steps:
                    return set()
                items = list(changes.items())
                return accepted(dict(items[::2])) | accepted(dict(items[1::2]))
            wrong = mismatches(np.vstack([ours, expected]), np.vstack([theirs, expected]))[: len(probes)]
            wrong |= ~np.isfinite(theirs).all(axis=1)
            return {
                at
                for at, bad in zip(changes, np.array(wrong.reshape(-1, len(changes)).any(axis=0)), strict=True)
                if not bad
            }

        used = {at: column for at, column in enumerate(self.columns) if column.kind != "unused"}
        missing = accepted({at: np.nan for at in used if at not in self.converted.whole})
        unseen = accepted(
            {
                at: UNSEEN if column.kind == "text" else max(column.levels) + 1
                for at, column in used.items()
                if column.kind == "text" or column.levels
            }
        )
        return [
            column.model_copy(
                update={"accepts_missing": at in missing or at not in used, "accepts_unseen": at in unseen}
            )
            for at, column in enumerate(self.columns)
        ]
