"""A table's reference rows as cases."""

from functools import partial

import numpy as np

from whyserve.core import limits
from whyserve.core.cases import as_inputs
from whyserve.core.logic import Clause
from whyserve.core.rules import HEAD
from whyserve.core.wording import cells_of
from whyserve.core.work import Work
from whyserve.dialogue.distances import Gower
from whyserve.dialogue.gallery import Gallery, Pair, View
from whyserve.dialogue.smallest import smallest
from whyserve.internal.v1.case_question_pb2 import CaseQuestion
from whyserve.models.model import TableModel
from whyserve.models.reference import sample_rows
from whyserve.surrogate.tables import Rows
from whyserve.v1 import common_pb2
from whyserve.v1 import dialogue_pb2 as pb

_MISSING = -3.0  # at least 1 away from any rank or category
_EXPLAINED, _SAMPLED, _REMOTE = 5_000, 500, 50  # rows, by what an explanation costs
_SETS = 1_000  # of features to exchange


class TableGallery(Gallery):
    model: TableModel

    def __init__(self, model: TableModel, question: CaseQuestion, work: Work) -> None:
        super().__init__(model, question, work, model.card.reference_rows, model.reference.truths)

    def rows(self, some: np.ndarray) -> np.ndarray:
        return self.model.reference.rows[some]

    def show(self, at: int) -> common_pb2.Inputs:
        return as_inputs(self.card, self.model.reference.rows[at])

    def _ranks(self, rows: np.ndarray) -> np.ndarray:
        """A number stands for its rank among the reference rows, so that neither units nor outliers matter."""

        def scale(at: int) -> tuple[np.ndarray, np.ndarray]:
            cells = self.model.reference.rows[:, at]
            distinct, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            below = counts.cumsum() - counts / 2
            return distinct, (below - below[:1]) / max(np.ptp(below) if len(below) else 0, 1)

        used = [(at, column) for at, column in enumerate(self.card.columns) if column.kind != "unused"]
        scales = self.model.prepared.get("ranks", lambda: [scale(at) for at, _ in used])
        ranks = rows.T[[at for at, _ in used]]
        for cells, (_, column), (distinct, shares) in zip(ranks, used, scales, strict=True):
            if column.levels:  # they may lie closer together than 1
                cells[:] = np.where(np.isnan(cells), np.nan, distinct.searchsorted(cells))
            elif not column.categorical and len(distinct):
                cells[:] = np.interp(cells, distinct, shares)
        return np.nan_to_num(ranks.T, nan=_MISSING)

    def _shares(self, target: int, rows: np.ndarray) -> np.ndarray:
        """Attributions, as shares of the span of the model's output."""

        def span() -> float:
            some = self.rows(sample_rows(self.card.reference_rows, limits.SUMMARY_ROWS))
            outputs = self.model.link.select(self.model.run(some, self.work), target, self.card.outputs[0].name)
            return float(np.ptp(np.nan_to_num(outputs, posinf=0, neginf=0))) or 1.0

        return self.attributions(target, rows) / self.model.prepared.get(("span", target), span)

    def view(self, by: str, target: int) -> View:
        if by == "features":
            return View(by, Gower, self._ranks, len(self.positions))
        if by == "attributions":
            exact = self.card.exact_trees or self.card.family == "linear"
            most = _EXPLAINED if exact else _REMOTE if self.card.family == "remote" else _SAMPLED
            return View((by, target), Gower, partial(self._shares, target), most)
        conditions = [Clause(HEAD, (one,)) for one in dict.fromkeys(one for c in self.clauses for one in c.body)]
        most = limits.REFERENCE_CELLS // max(len(conditions), 1)
        return View(self.question.rules, Gower, lambda rows: Rows(self.card, rows).covers(conditions).T, most)

    def contrast(self, pair: Pair, case: pb.Case) -> None:
        """The fewest features that the two must exchange for the model to exchange their labels."""
        if self.question.request.by == "rules":
            return self.contrast_in_rules(Rows(self.card, pair.rows), case)
        own, other, feature_of = pair.rows[0], pair.rows[1], self.model.feature_of_column
        used = np.array([column.kind != "unused" for column in self.card.columns])
        differing = np.unique(feature_of[used & (own != other) & ~(np.isnan(own) & np.isnan(other))])

        def judge(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            features = np.zeros((len(sets), len(self.card.features)), bool)
            features[:, differing] = sets
            taken = features[:, feature_of]
            there = self.reaches(np.where(taken, other, own), pair.labels[1])
            back = self.reaches(np.where(taken, own, other), pair.labels[0])
            return there[0] & back[0], there[1] + back[1]

        chosen, case.minimal = smallest(len(differing), judge, _SETS)
        for feature in (self.card.features[at] for at in (() if chosen is None else differing[chosen])):
            values = (cells_of(self.card, feature, row) for row in pair.rows)
            case.differences.add(name=feature.display_name, own=next(values), other=next(values))
        return None
