"""A stored request, run to its result. A new version is stored whole or not at all, and is never promoted here."""

from typing import Any

from whyserve.core.work import Tell, Work
from whyserve.internal.v1.feedback_job_pb2 import FeedbackJob
from whyserve.models.loaded import LoadedModels
from whyserve.v1 import feedback_pb2 as pb


def run(models: LoadedModels, stored: bytes, engine: str, work: Work, tell: Tell) -> pb.Revision | pb.BiasReport:
    """Each kind loads only its own libraries."""
    job = FeedbackJob.FromString(stored)
    ref = getattr(job, kind := str(job.WhichOneof("request"))).model
    model: Any = job.digest and models.get(ref, job.digest, bool(models.repository.open(ref).card.image))
    if kind == "audit":
        from whyserve.feedback.bias import audit

        return audit(model, job.audit, work, tell)
    models.repository.require_writable()
    if kind == "inject":
        from whyserve.feedback.injection import inject

        return inject(models, model or None, job.inject, work, tell)
    from whyserve.feedback.correction import apply

    return apply(models, model, job, work, tell)
