"""Finds similar cases, misses, prototypes and mistakes among a version's reference examples."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.cases import MISSES, WITHOUT_INPUTS, YES, case_labels, spoken
from whyserve.core.decoding import NOT_FINITE, report
from whyserve.core.wording import join, show_cell, show_number
from whyserve.core.work import Work
from whyserve.dialogue.distances import prototypes
from whyserve.dialogue.gallery import Gallery, Pair, View
from whyserve.internal.v1.case_question_pb2 import CaseQuestion
from whyserve.models.inputs import decode
from whyserve.models.model import Model
from whyserve.models.once import Once
from whyserve.v1 import dialogue_pb2 as pb

_SPARE = 100
_TIE = 1e-7  # the weight of the features, where concepts or rules see no difference


def _least(keys: np.ndarray, count: int) -> np.ndarray:
    """The positions of the smallest finite ones; of equal ones the first."""
    some = keys[:: max(len(keys) // (100 * count), 1)]  # their bound holds for all, and is quicker to find
    bound = np.sort(some)[count - 1] if count <= len(some) else np.inf
    close = np.flatnonzero((keys <= bound) & (keys < np.inf))
    return close[np.argsort(keys[close], kind="stable")[:count]]


class _Finder:
    def __init__(self, gallery: Gallery, request: pb.FindCasesRequest) -> None:
        self._gallery, self._request, self._card = gallery, request, gallery.card
        self._names = case_labels(gallery.card)
        self._wanted = self._names.index(request.target) if request.target else None

    def _view(self, label: int) -> View:
        """Attributions are compared for one class."""
        card = self._card
        target = label if card.task == "multiclass" else card.usual_target
        return self._gallery.view(self._request.by, target)

    def _add(self, search: pb.CaseSearch, at: int, **more: Any) -> pb.Case:
        gallery, label, truth = self._gallery, int(self._gallery.labels[at]), float(self._gallery.truths[at])
        case = search.found.add(index=gallery.positions[at], inputs=gallery.show(at), **{"distance": np.nan, **more})
        case.label, case.score = self._names[label], gallery.score_of(gallery.scores[[at]], label)[0]
        if not np.isnan(truth):
            case.truth = show_cell(truth) if self._card.task == "regression" else self._names[int(truth)]
        return case

    def _neighbours(self, search: pb.CaseSearch, row: np.ndarray, label: int, place: Any) -> None:
        gallery, kind, view = self._gallery, self._request.kind, self._view(label)
        among, distances = gallery.among(view.most), gallery.space(view).distances(view.vectors(row[None]))
        keys, labels = distances, gallery.labels[among]
        if self._request.by in ("concepts", "rules"):
            plain = gallery.view("features", 0)
            keys = keys + _TIE * gallery.space(plain).distances(plain.vectors(row[None]))[among]
        allowed = labels >= 0 if self._wanted is None else labels == self._wanted
        allowed &= (labels != label) | (kind not in MISSES)
        by_rules = kind in MISSES and self._request.by == "rules"  # then the rules too must tell the two apart
        allowed &= (distances > 0) | (not by_rules)
        keys = np.where(allowed, -keys if kind == "far_miss" else keys, np.inf)
        search.searched = len(among)
        for one in _least(keys, self._request.count + _SPARE * by_rules).tolist():
            case = self._add(search, at := int(among[one]), distance=distances[one])
            if kind in MISSES:
                both = np.vstack([row, gallery.rows(among[[one]])])
                gallery.contrast(Pair(both, (label, int(labels[one])), at, place), case)
            if by_rules and not case.differences:
                del search.found[-1]
            if len(search.found) == self._request.count:
                return

    def _prototypes(self, search: pb.CaseSearch, label: int | None) -> None:
        gallery, count = self._gallery, self._request.count
        if label is None:
            sizes = np.bincount(gallery.labels[gallery.labels >= 0], minlength=1)
            classes = [int(one) for one in np.argsort(-sizes, kind="stable")[: limits.RULE_CLASSES] if sizes[one]]
        for own in classes if label is None else [label]:
            among = gallery.among((view := self._view(own)).most)
            members, search.searched = np.flatnonzero(gallery.labels[among] == own), len(among)
            if len(members):
                find = partial(prototypes, gallery.space(view), members, count)
                for one, share in gallery.memory.get(view.key, Once).get(("prototypes", own, count), find):
                    self._add(search, int(among[one]), share=share)

    def _mistakes(self, search: pb.CaseSearch) -> None:
        """The surest first, or a regressor's largest."""
        gallery = self._gallery
        wrong = ~np.isnan(gallery.truths) & (gallery.labels >= 0)
        wrong &= True if self._wanted is None else gallery.labels == self._wanted
        if self._card.task == "regression":
            sizes = np.abs(gallery.scores[:, 0] - gallery.truths)
        else:
            sizes, wrong = gallery.scores.max(axis=1), wrong & (gallery.labels != gallery.truths)
        search.searched = int((~np.isnan(gallery.truths)).sum())
        for at in _least(np.where(wrong, -sizes, np.inf), self._request.count).tolist():
            self._add(search, at)

    def search(self, into: pb.CaseSearch, row: Any = None, label: int | None = None, place: Any = None) -> None:
        if label is not None:
            into.predicted = self._names[label]
        if self._request.kind == "prototypes":
            self._prototypes(into, label if self._wanted is None else self._wanted)
        elif self._request.kind == "mistakes":
            self._mistakes(into)
        else:
            assert label is not None
            self._neighbours(into, row, label, place)
        into.text = self._sentences(into)

    def _outcome(self, case: pb.Case) -> str:
        said = show_number(case.score) if self._card.task == "regression" else spoken(self._card, case.label)
        truth = case.truth if self._card.task == "regression" or not case.truth else spoken(self._card, case.truth)
        return said + f" (in truth {truth})" * (truth not in ("", said))

    def _sentences(self, search: pb.CaseSearch) -> str:
        kind, found, among = self._request.kind, search.found, f"among {search.searched:,} reference examples"
        if not found:
            unlabelled = kind == "mistakes" and not search.searched
            return "The reference data has no true labels." if unlabelled else f"There is no such case {among}."
        if kind == "prototypes":
            shares = [f"case {one.index} for {one.share:.0%} of {spoken(self._card, one.label)}" for one in found]
            return f"Typical {among}: {join(shares)}."
        listed = join([f"{self._outcome(one)} for case {one.index}" for one in found])
        if kind == "mistakes":
            return f"The model's worst mistakes {among}: it says {listed}."
        if kind == "similar":
            return f"Most like it {among}, by {self._request.by}: the model says {listed}."
        first, how = found[0], "most" if kind == "near_miss" else "least"
        opening = f"The {how} similar case with another outcome is case {first.index}, for which the model says "
        return f"{opening}{self._outcome(first)}.{_apart(first)}"


def _apart(case: pb.Case) -> str:
    clauses = [
        f"{one.name} is {one.own} here and {one.other} there"
        if case.inputs.HasField("table") and not case.rule_length
        else f"only {'here' if one.own == YES else 'there'} {one.name}"
        for one in case.differences
    ]
    return f" What tells them apart: {'; '.join(clauses)}." * bool(clauses)


def find_cases(model: Model, question: CaseQuestion, work: Work) -> pb.FindCasesResponse:
    modality, request, response = model.card.modality, question.request, pb.FindCasesResponse()
    kind = getattr(import_module(f"{__package__}.{modality}_gallery"), f"{modality.title()}Gallery")  # some load torch
    gallery: Gallery = kind(model, question, work)
    finder = _Finder(gallery, request)
    if request.kind in WITHOUT_INPUTS and not request.HasField("inputs"):
        finder.search(response.searches.add())
        return response
    decoded = decode(model.version, request.inputs, 0, work)
    limits.require_at_most(count := len(decoded.rows), limits.CASE_INPUTS, "inputs in this call", "split the batch")
    good, labels = np.delete(np.arange(count), list(decoded.errors)), np.full(count, -1)
    if len(good):
        labels[good] = gallery.decide(gallery.score(decoded.rows[good]))
    for at, label in enumerate(labels.tolist()):
        work.check()
        search = response.searches.add()
        if label >= 0:
            finder.search(search, decoded.rows[at], label, decoded.places[at] if decoded.places else None)
    response.errors.extend(report(dict.fromkeys(np.flatnonzero(labels < 0).tolist(), NOT_FINITE) | decoded.errors))
    return response
