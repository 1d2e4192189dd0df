"""A visit as an entry of the audit log."""

import contextlib
import hashlib
import os
import time
from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor

from whyserve.core.errors import WhyserveError
from whyserve.core.work import Work
from whyserve.gateway.access.callers import question_of
from whyserve.gateway.audit.fingerprints import ANSWERS, hash_rows, sketch
from whyserve.gateway.visits import Visit
from whyserve.internal.v1.audit_entry_pb2 import AuditEntry
from whyserve.models.inputs import decode
from whyserve.models.repository import Repository, Version
from whyserve.v1.audit_log_pb2 import AuditRecord

OF_THE_LOG = frozenset({"ListAuditRecords", "ReplayAnswer", "Purge"})
"""Their records hold nothing of the data that they are about, which would escape its purge."""
_DATA_TYPES = ("Inputs", "Examples")
_DATA_FIELDS = ("masks", "facts", "examples", "bias", "subject", "text", "question", "reviewer", "answers")
_QUESTION_BYTES = 2**16


@cache
def _parts(kind: Descriptor) -> tuple[frozenset[str], frozenset[str]]:
    """A request's fields that hold the caller's data, and those that hold messages of ours."""
    inner = {field.name: field.message_type for field in kind.fields if field.message_type}
    data = {name for name, one in inner.items() if one.name in _DATA_TYPES} | set(_DATA_FIELDS)
    ours = {name for name, one in inner.items() if one.full_name.startswith("whyserve.")}
    return frozenset(data), frozenset(ours - data)


def without_data(request: Any, digest: Any = None) -> Any:
    """A copy, in which inputs that were set are empty. They go into the hash `digest`."""
    (data, ours), copy = _parts(request.DESCRIPTOR), {}
    for field, value in request.ListFields():
        name = field.name
        if name in ours:
            copy[name] = (
                [without_data(one, digest) for one in value] if field.is_repeated else without_data(value, digest)
            )
        elif name not in data:
            copy[name] = value
        else:
            if field.message_type:
                copy[name] = {}
            if digest:
                digest.update(type(request)(**{name: value}).SerializeToString(deterministic=True))
    return type(request)(**copy)


def input_hash(version: Version, inputs: Any, work: Work) -> str:
    """As an answer's record has it."""
    if version.card.modality == "facts":
        return hashlib.sha256(inputs.SerializeToString(deterministic=True)).hexdigest()
    return hash_rows(decode(version, inputs, 0, work).rows)


def _describe_answer(record: AuditRecord, repository: Repository, visit: Visit, response: Any, engine: str) -> None:
    call, question = visit.calls[0], question_of(visit.request)
    answer = response.estimate if visit.rpc == "StreamExplain" else response
    if visit.rpc == "Predict":
        made = record.provenance
        made.model, made.digest, made.engine_version = call.task.model, call.task.digest, engine
    else:
        record.provenance.CopyFrom(answer.provenance)
    if call.task.opaque:  # its replica decoded them
        record.input_hash = input_hash(repository.open(call.task.model), question.inputs, Work())
        record.inputs = response.scores.shape[0] if visit.rpc == "Predict" else len(response.explanations)
    else:
        record.inputs, record.cached = len(call.inputs), visit.hits
        record.input_hash = hash_rows(call.inputs[:, : call.card.row_width]) * question.HasField("inputs")
    if getattr(response, "final", True):
        record.sketch.extend(sketch(visit.rpc, response))


def _describe_other(record: AuditRecord, repository: Repository, visit: Visit, response: Any) -> None:
    """A job's own result has its engine and settings."""
    job, question = getattr(response, "job", None), question_of(visit.request)
    record.job_id = job.id if job else ""
    record.provenance.seed = getattr(question, "seed", 0)
    model = job.model if job else getattr(question, "model", "")
    with contextlib.suppress(WhyserveError):
        card = visit.calls[0].card if visit.calls else repository.open(model).card
        if visit.caller.may_use(card.ref):  # the caller can read this record
            record.provenance.model, record.provenance.digest = card.ref, card.digest


def make_entry(repository: Repository, visit: Visit, outcome: Any, engine: str, values: bool) -> AuditEntry:
    """`outcome` is the response, or the error."""
    failed = isinstance(outcome, WhyserveError)
    entry = AuditEntry(cache_keys=b"".join([key for call in visit.calls for key in call.last_keys]))
    record = entry.record
    record.id, record.request_id, record.caller = os.urandom(16).hex(), visit.id, visit.caller.name
    record.rpc, record.seconds = visit.rpc, time.time() - visit.started
    record.status, record.reason = (outcome.code.name, outcome.reason) if failed else ("OK", "")
    record.time.seconds, record.time.nanos = int(visit.started), int(visit.started % 1 * 1e9)
    record.subject_hashes.extend(visit.subject_hashes)
    if visit.request is None:
        return entry
    answered, of_the_log = visit.rpc in ANSWERS and not failed, visit.rpc in OF_THE_LOG
    digest = None if answered or failed or of_the_log else hashlib.sha256()
    question = without_data(visit.request, digest)
    if not failed or question.ByteSize() < _QUESTION_BYTES:  # one that was refused has passed no limit
        record.request.Pack(question)
    if answered:
        _describe_answer(record, repository, visit, outcome, engine)
    else:
        _describe_other(record, repository, visit, outcome)
    if digest and digest.digest() != hashlib.sha256().digest():
        record.input_hash = digest.hexdigest()
    if values and not failed and not of_the_log:
        (contents := AuditRecord()).request.Pack(visit.request)
        if answered:
            contents.response.Pack(outcome)
        entry.contents = contents.SerializeToString()
    return entry
