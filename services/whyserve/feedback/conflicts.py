"""Feedback that contradicts other feedback or the data, and examples that look mislabelled."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from whyserve.core.errors import InvalidArgument
from whyserve.feedback.knowledge import read_knowledge
from whyserve.feedback.lessons import Lessons
from whyserve.surrogate.scenes import Scenes
from whyserve.v1 import feedback_pb2 as pb

_SUSPECTS = 50
_TOLERATED = 0.1  # of the examples that a rule covers, with another true label


class _Claim:
    """One correction, worked out."""

    def __init__(self, lessons: Lessons, feedback: pb.Feedback) -> None:
        card, self.feedback = lessons.card, feedback
        self.row: np.ndarray | None = None
        self.knowledge = None
        self.covers: list[tuple[int, np.ndarray]] = []
        self.things = set[object](filter(None, [feedback.about, *(one.id for one in feedback.concepts)]))
        if feedback.kind == "label":
            self.label = lessons.label(feedback)
            if feedback.HasField("index"):
                self.covers = [(self.label, lessons.everything == feedback.index)]
            self.row = lessons.example(feedback)
        elif feedback.kind == "rule":
            self.covers = lessons.ruled(feedback)
            if not self.covers:
                raise InvalidArgument("MALFORMED_PROLOG", "rule: it says nothing about a class", "rule")
            if card.image:
                self.things = {one.name for one in lessons.concepts if one.name and one.name in feedback.rule}
            else:
                self.knowledge = read_knowledge(feedback.rule, card.columns, card.labels, "rule")
                self.things = {condition.column for condition in self.knowledge.conditions}
        elif card.image and feedback.kind == "matters":
            Scenes([], lessons.terms(), lessons.study.work).find(feedback.about, "about")
        elif not card.image:
            self.things = set(lessons.columns(feedback))

    def labels_for(self, row: np.ndarray) -> set[int]:
        if self.knowledge:
            return self.knowledge.labels_for(row)
        return {self.label} if self.row is not None and np.array_equal(self.row, row, equal_nan=True) else set()


def _clash(first: _Claim, second: _Claim) -> str:
    if (first.feedback.kind == "ignore") != (second.feedback.kind == "ignore") and first.things & second.things:
        return "one needs what the other ignores"
    for own, other in ((first, second), (second, first)):
        if own.row is not None and other.labels_for(own.row) - {own.label}:
            return "they give one case different labels"
    clashing = [own & theirs for a, own in first.covers for b, theirs in second.covers if a != b]
    count = int(np.any(clashing, axis=0).sum()) if clashing else 0
    return f"they give {count:,} reference examples different labels" * bool(count)


def _with_the_data(claim: _Claim, lessons: Lessons) -> Iterator[str]:
    names, truths = lessons.card.labels, lessons.truths
    for label, covered in claim.covers:
        known = covered & ~np.isnan(truths)
        against = int((truths[known] != label).sum())
        if claim.feedback.kind == "label" and against:
            yield f"The data labels it {names[int(truths[known][0])]}."
        elif not covered.any():
            yield f"The rule for {names[label]} covers no reference example."
        elif against > _TOLERATED * known.sum():
            yield f"It covers {known.sum():,} reference examples, and {against:,} are not labelled {names[label]}."


def _suspects(lessons: Lessons) -> Iterator[pb.Suspect]:
    """As in confident learning: the model is as sure of another class as it is, on average, of that class's own."""
    truths, names = lessons.truths, lessons.card.labels
    if np.isnan(truths).all():
        return
    scores, said = lessons.scores, lessons.study.model.decide(lessons.scores)
    usual = np.array([scores[truths == at, at].mean() if (truths == at).any() else np.inf for at in range(len(names))])
    sureness = np.take_along_axis(scores, said[:, None], 1)[:, 0]
    odd = np.flatnonzero(~np.isnan(truths) & (said != truths) & (sureness >= usual[said]))
    for at in odd[np.argsort(-sureness[odd], kind="stable")][:_SUSPECTS].tolist():
        yield pb.Suspect(index=at, truth=names[int(truths[at])], predicted=names[said[at]], score=sureness[at])


def check(lessons: Lessons, given: Sequence[pb.Feedback]) -> pb.ListFeedbackResponse:
    """A fault in one that is not stored yet is raised."""
    response, claims = pb.ListFeedbackResponse(feedback=given), []
    for feedback in response.feedback:
        try:
            claims.append(claim := _Claim(lessons, feedback))
            feedback.conflicts.extend(_with_the_data(claim, lessons))
        except InvalidArgument as error:
            if not feedback.id:
                raise
            feedback.conflicts.append(f"It does not fit {lessons.card.ref}: {error.message}.")
    for first, second in combinations(claims, 2):
        lessons.study.work.check()
        if problem := _clash(first, second):
            for own, other in ((first, second), (second, first)):
                own.feedback.conflicts.append(f"It contradicts “{other.feedback.text}”: {problem}.")
    if all(one.id for one in given):
        response.suspects.extend(_suspects(lessons))
    return response
