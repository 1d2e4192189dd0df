"""The calls that learn, give and forget rules."""

import contextlib
from collections.abc import Callable
from typing import Any

from whyserve.core import limits
from whyserve.core.card import ModelCard, find_label
from whyserve.core.concepts import TAUGHT, require_spatial, select
from whyserve.core.errors import FailedPrecondition, InvalidArgument
from whyserve.core.job_settings import ProgramSettings, SurrogateSettings
from whyserve.core.methods import require_supported
from whyserve.core.rule_text import render
from whyserve.core.work import Work
from whyserve.gateway.concept_jobs import count_examples, require_one_each
from whyserve.gateway.plans import read_struct
from whyserve.gateway.proofs import ProofCall
from whyserve.internal.v1.rule_job_pb2 import RuleJob, RuleQuestion
from whyserve.models.repository import Repository
from whyserve.store.concepts import Concepts
from whyserve.store.database import Store
from whyserve.store.rules import Rules
from whyserve.v1 import concepts_pb2
from whyserve.v1 import surrogate_pb2 as pb

_DISCOVERED = 12  # that rules speak of, unless some are named


def _check_wishes(request: Any) -> None:
    for field in ("forbid", "require"):
        limits.require_at_most(len(getattr(request, field)), limits.WISHES, "names and clauses", "give fewer", field)


def prepare_program(request: pb.LearnProgramRequest) -> tuple[str, RuleJob]:
    ProgramSettings.parse(read_struct(request.settings, "settings"))
    _check_wishes(request)
    return "", RuleJob(program=request)


def _vocabulary(card: ModelCard, known: list[concepts_pb2.Concept], wanted: Any) -> list[concepts_pb2.Concept]:
    """By default those that are taught or named, or else the first that were discovered."""
    require_spatial(card)
    named = [concept for concept in known if concept.name][: limits.RULE_CONCEPTS]
    chosen = select(card, known, wanted) or named or [concept for concept in known if concept.classes][:_DISCOVERED]
    if not chosen:
        message = f"model: rules about images speak of concepts, and {card.ref} has none; discover or teach some"
        raise FailedPrecondition("NO_CONCEPTS", message, "model")
    limits.require_at_most(len(chosen), limits.RULE_CONCEPTS, "concepts", "give fewer", "concepts")
    if any(concept.kind == TAUGHT for concept in chosen):
        require_supported(card, "gradcam")
    return chosen


def stripped(concepts: list[concepts_pb2.Concept]) -> list[concepts_pb2.Concept]:
    for concept in concepts:
        for detail in ("classes", "examples", "teaching", "tcav"):
            concept.ClearField(detail)
    return concepts


class RuleCalls:
    """They wait on the store."""

    def __init__(self, repository: Repository, store: Store) -> None:
        self._repository, self._store = repository, store
        self.calls: dict[str, Callable[[Any], Any]] = {"GetRules": self._get, "ForgetRules": self._forget}

    def _rules(self, card: ModelCard) -> Rules:
        if card.modality == "facts":
            raise FailedPrecondition(
                "NO_RULES",
                f"model: {card.ref} is a program itself; see program.pl in its version's folder",
                "model",
            )
        return Rules(self._store, card.ref, card.digest)

    def _concepts(self, card: ModelCard, details: bool = False) -> list[concepts_pb2.Concept]:
        return Concepts(self._store, card.ref, card.digest).read(details) if card.image else []

    def names(self, card: ModelCard) -> dict[str, str]:
        return {concept.id: concept.name for concept in self._concepts(card) if concept.name}

    def definition(self, card: ModelCard) -> bytes:
        return self._rules(card).read(False)

    def vocabulary(self, card: ModelCard) -> list[concepts_pb2.Concept]:
        """The concepts that rules would speak of, with no more than it takes to find them."""
        return stripped(_vocabulary(card, self._concepts(card, True), ()))

    def any_vocabulary(self, card: ModelCard) -> list[concepts_pb2.Concept]:
        """The same, or none."""
        with contextlib.suppress(FailedPrecondition, InvalidArgument):
            return self.vocabulary(card) if card.image else []
        return []

    def _get(self, request: pb.GetRulesRequest) -> pb.GetRulesResponse:
        card = self._repository.open(request.model).card
        return pb.GetRulesResponse(
            rules=render(card, pb.RuleSet.FromString(self._rules(card).read(True)), self.names(card))
        )

    def _forget(self, request: pb.ForgetRulesRequest) -> pb.ForgetRulesResponse:
        self._rules(self._repository.open(request.model).card).forget()
        return pb.ForgetRulesResponse()

    def open(self, request: pb.ExplainRulesRequest) -> ProofCall:
        card = self._repository.open(request.model).card
        stored = b"" if card.modality == "facts" else self.definition(card)
        return ProofCall(card, RuleQuestion(request=request, rules=stored, names=self.names(card)))

    def prepare(self, request: pb.LearnRulesRequest, work: Work) -> tuple[str, RuleJob]:
        version = self._repository.open(request.model)
        card, job = version.card, RuleJob(rules=request, digest=version.card.digest)
        settings = SurrogateSettings.parse(read_struct(request.settings, "settings"))
        _check_wishes(request)
        if card.modality not in ("table", "image") or (card.task == "regression" and len(card.labels) > 1):
            message = f"model: rules need a model of tables or images, with classes or one value; {card.ref} is none"
            raise FailedPrecondition("UNSUPPORTED_METHOD", message, "model")
        for field, given, fits, what in (
            ("concepts", request.concepts, card.image, "an image model"),
            ("sequences", request.sequences, card.image, "an image model"),
            ("labels", request.labels, request.sequences and card.task != "regression", "a classifier's sequences"),
            ("cut", settings.cut is not None, card.task == "regression", "a regressor"),
        ):
            if given and not fits:
                raise InvalidArgument("INVALID_PARAMETER", f"{field}: that is for {what}; leave it out", field)
        if card.image:
            job.known.extend(self._concepts(card, True))
            job.chosen.extend(_vocabulary(card, list(job.known), request.concepts))
            stripped([*job.known, *job.chosen])
        count = count_examples(version, request.data, work)
        for field in ("sequences", "labels"):
            require_one_each(getattr(request, field), count, field)
        job.rules.labels[:] = [card.labels[find_label(card.labels, label, "labels")] for label in request.labels]
        if len(set(zip(request.sequences, job.rules.labels, strict=False))) > len(set(request.sequences)):
            raise InvalidArgument("MALFORMED_INPUTS", "labels: all frames of a sequence need the same", "labels")
        job.rules.model = card.ref
        return card.ref, job
