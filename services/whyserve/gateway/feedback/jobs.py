"""Requests to train and to audit, checked before their jobs are recorded."""

from whyserve.core import limits
from whyserve.core.card import ModelCard, find_label
from whyserve.core.columns import find_names
from whyserve.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied, choices
from whyserve.core.job_settings import FeedbackSettings, KnowledgeSettings
from whyserve.core.tables import take_column
from whyserve.core.work import Work
from whyserve.gateway.concept_jobs import count_examples
from whyserve.gateway.feedback.calls import counting_for
from whyserve.gateway.feedback.questions import require_classifier
from whyserve.gateway.plans import read_struct
from whyserve.gateway.rules import RuleCalls
from whyserve.internal.v1.feedback_job_pb2 import FeedbackJob
from whyserve.models.repository import Repository, require_name
from whyserve.store.feedback import Corrections
from whyserve.store.jobs import Jobs
from whyserve.v1 import feedback_pb2 as pb


def to_apply(repository: Repository, jobs: Jobs, request: pb.ApplyFeedbackRequest, work: Work) -> FeedbackJob:
    require_classifier(card := repository.open(request.model).card, True)
    FeedbackSettings.parse(read_struct(request.settings, "settings")).with_usual(card)
    given = Corrections(jobs.store, card.name, jobs.origin).read()
    if not (counting := counting_for(repository, card, given)):
        raise FailedPrecondition("NO_FEEDBACK", f"model: {card.name} has no feedback to apply", "model")
    concepts = RuleCalls(repository, jobs.store).any_vocabulary(card)
    job = FeedbackJob(apply=request, digest=card.digest, feedback=counting, concepts=concepts)
    job.apply.model = card.ref
    return job


def to_inject(repository: Repository, jobs: Jobs, request: pb.InjectKnowledgeRequest, work: Work) -> FeedbackJob:
    job = FeedbackJob(inject=request)
    KnowledgeSettings.parse(read_struct(request.settings, "settings"))
    limits.require_at_most(len(request.rules.encode()), limits.KNOWLEDGE_BYTES, "bytes", "give fewer", "rules")
    if ":" not in request.model:
        require_name(request.model)
    if ":" in request.model or repository.versions(request.model):
        require_classifier(card := (version := repository.open(request.model)).card, False, False)
        count_examples(version, request.data, work, "data")
        job.inject.model, job.digest = card.ref, card.digest
    elif not request.data.HasField("inputs"):
        repository.open(request.model)  # names the models that there are
    elif not jobs.origin.sees_all:
        message = "model: a new name's first version serves at once, so making one needs the role admin"
        raise PermissionDenied("ROLE_NEEDED", message, "model")
    if request.data.HasField("inputs"):
        take_column(request.data.inputs.table, request.label_column, "label_column")
    return job


def _favourable(card: ModelCard, asked: str) -> str:
    if asked:
        return card.labels[find_label(card.labels, asked, "target")]
    if card.task != "binary":
        raise InvalidArgument(
            "UNKNOWN_TARGET", f"target: name the favourable class; {choices('', card.labels)}", "target"
        )
    return next(label for label in card.labels if label != card.adverse) if card.adverse else str(card.positive_class)


def to_audit(repository: Repository, jobs: Jobs, request: pb.AuditBiasRequest, work: Work) -> FeedbackJob:
    require_classifier(card := (version := repository.open(request.model)).card, False)
    if not request.protected:
        raise InvalidArgument("INVALID_PARAMETER", "protected: name one column or more", "protected")
    limits.require_at_most(len(request.protected), limits.PROTECTED, "columns", "give fewer", "protected")
    count_examples(version, request.data, work)
    names = card.used_names
    for name in request.protected:
        if find_names([name], names)[0] is not None:
            continue
        if not request.data.HasField("inputs"):
            problem = f"{card.ref} does not take {name[:60]!r}, so give rows that have it; {choices(name, names)}"
            raise InvalidArgument("MISSING_COLUMN", f"protected: {problem}", "protected")
        take_column(request.data.inputs.table, name, "protected")
    job = FeedbackJob(audit=request, digest=card.digest)
    job.audit.model, job.audit.target = card.ref, _favourable(card, request.target)
    return job
