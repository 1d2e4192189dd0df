"""The calls that give, list and withdraw feedback."""

from collections.abc import Sequence
from functools import cache

from whyserve.core import limits
from whyserve.core.card import ModelCard, find_label
from whyserve.core.cases import spoken
from whyserve.core.concepts import require_spatial, select
from whyserve.core.errors import FailedPrecondition, InvalidArgument, choices, quote
from whyserve.core.feedback import KINDS
from whyserve.gateway.feedback.questions import ASK_THE_SERVICE, require_classifier
from whyserve.gateway.rules import RuleCalls, stripped
from whyserve.gateway.scope import Scope
from whyserve.internal.v1.feedback_job_pb2 import FeedbackJob
from whyserve.models.reference import REFERENCE, Reference
from whyserve.models.repository import Repository
from whyserve.store.concepts import Concepts
from whyserve.store.feedback import Corrections
from whyserve.v1 import feedback_pb2 as pb

_TAKEN = {"label": {"inputs", "index"}, "ignore": {"about", "region"}, "matters": {"about"}, "rule": {"rule"}}


def _unfit(field: str, problem: str) -> InvalidArgument:
    return InvalidArgument("INVALID_PARAMETER", f"{field}: {problem}", f"feedback.{field}")


def _taken(card: ModelCard, given: pb.Feedback) -> pb.Feedback:
    """What the caller may set of it, checked as far as that needs no model."""
    if given.kind not in KINDS:
        raise _unfit("kind", f"{quote(given.kind)} is unknown; {choices(given.kind, KINDS)}")
    fields = {field.name: value for field, value in given.ListFields() if field.name in set().union(*_TAKEN.values())}
    if len(fields) != 1 or not fields.keys() <= _TAKEN[given.kind]:
        raise _unfit("kind", f"{given.kind} takes just {' or '.join(sorted(_TAKEN[given.kind]))}")
    limits.require_at_most(len(given.note) + len(given.about), limits.NOTE, "characters", "shorten it", "note")
    limits.require_at_most(len(given.rule), limits.STATEMENT, "characters", "give one rule at a time", "rule")
    limits.require_at_most(given.inputs.ByteSize(), limits.FEEDBACK_BYTES, "bytes", "send one smaller input")
    if given.HasField("index") and given.index >= card.reference_rows:
        raise _unfit("index", f"{card.ref} has {card.reference_rows:,} reference examples, from 0; got {given.index}")
    box = list(given.region)
    if box and not (card.image and len(box) == 4 and 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise _unfit("region", "give an image model's box as left, top, right and bottom, from 0 to 1")
    return pb.Feedback(kind=given.kind, note=given.note, model=card.ref, **fields)


def _in_words(card: ModelCard, one: pb.Feedback) -> str:
    if one.kind == "label":
        which = f"Case {one.index}" if one.HasField("index") else "The given case"
        return f"{which} should be {spoken(card, one.label)}"
    if one.region:
        left, top, right, bottom = (f"{edge:.0%}" for edge in one.region)
        return f"Ignore the region from {left} to {right} across and {top} to {bottom} down"
    said = {"ignore": f"Ignore {one.about}", "matters": f"{one.about} matters"}
    return said.get(one.kind, " ".join(one.rule.split()))


def counting_for(repository: Repository, card: ModelCard, given: Sequence[pb.Feedback]) -> list[pb.Feedback]:
    """A label that is given by position counts for the versions that have the same reference examples."""

    @cache
    def examples(ref: str) -> object:
        version = repository.open(ref)
        if version.card.columns:
            return Reference.load(version.read(REFERENCE)).rows.tobytes()
        lineage = version.manifest.lineage  # pictures are too large to read for this
        return repository.open((lineage and lineage.base) or ref).manifest.files[REFERENCE]

    def fits(one: pb.Feedback) -> bool:
        return not one.HasField("index") or one.model == card.ref or examples(one.model) == examples(card.ref)

    return [one for one in given if not one.withdrawn and fits(one)]


class FeedbackCalls:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def _open(self, model: str) -> tuple[ModelCard, Corrections]:
        card = self._scope.repository.open(model).card
        return card, Corrections(self._scope.store, card.name, self._scope.visit.origin)

    def _checked(self, card: ModelCard, feedback: list[pb.Feedback]) -> pb.ListFeedbackResponse:
        require_classifier(card, True)
        concepts = RuleCalls(self._scope.repository, self._scope.store).any_vocabulary(card)
        counting = counting_for(self._scope.repository, card, feedback)
        question = FeedbackJob(check={"model": card.ref}, feedback=counting, concepts=concepts)
        return pb.ListFeedbackResponse.FromString(self._scope.unchecked(ASK_THE_SERVICE, question))

    def give(self, request: pb.GiveFeedbackRequest) -> pb.GiveFeedbackResponse:
        card, stored = self._open(request.model)
        require_classifier(card, True)
        new = _taken(card, request.feedback)
        if new.kind == "label":
            new.label = card.labels[find_label(card.labels, request.feedback.label, "label")]
        elif new.about and not card.image:
            new.about = card.features[card.find_feature(new.about, "about")].name
        elif card.image and not new.region:
            require_spatial(card)
            known = Concepts(self._scope.store, card.ref, card.digest).read(False)
            if new.kind == "ignore":
                new.concepts.extend(stripped(select(card, known, [new.about], "about")))
            elif not known:
                raise FailedPrecondition("NO_CONCEPTS", f"model: {card.ref} has no concepts; discover or teach some")
        new.text = _in_words(card, new)
        conflicts = self._checked(card, [*stored.read(), new]).feedback[-1].conflicts
        (given := stored.give(new)).conflicts.extend(conflicts)
        return pb.GiveFeedbackResponse(feedback=given)

    def listed(self, request: pb.ListFeedbackRequest) -> pb.ListFeedbackResponse:
        card, stored = self._open(request.model)
        checked = self._checked(card, every := stored.read())
        counting = {one.id: one for one in checked.feedback}
        for one in (one for one in every if not one.withdrawn and one.id not in counting):
            one.conflicts.append(f"It does not count for {card.ref}, whose reference data is not that of {one.model}.")
        return pb.ListFeedbackResponse(feedback=[counting.get(one.id, one) for one in every], suspects=checked.suspects)

    def withdraw(self, request: pb.WithdrawFeedbackRequest) -> pb.WithdrawFeedbackResponse:
        return pb.WithdrawFeedbackResponse(feedback=self._open(request.model)[1].withdraw(request.id))
