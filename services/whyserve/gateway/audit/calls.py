"""The calls that read the audit log and replay its answers. They wait on the store."""

from dataclasses import dataclass
from typing import Any

from whyserve.core import limits
from whyserve.core.errors import FailedPrecondition, InvalidArgument, NotFound, quote
from whyserve.core.examples import unwrap
from whyserve.core.work import Work
from whyserve.gateway.access.callers import question_of
from whyserve.gateway.audit.fingerprints import ANSWERS, difference, sketch
from whyserve.gateway.audit.records import input_hash
from whyserve.gateway.plans import read_struct
from whyserve.gateway.visits import require_id
from whyserve.models.repository import Repository
from whyserve.store import audit_log
from whyserve.store.database import Store
from whyserve.store.origin import Origin
from whyserve.v1 import audit_log_pb2 as pb

_ROUNDING = 1e-3  # of an answer's length


def list_records(store: Store, origin: Origin, request: pb.ListAuditRecordsRequest) -> pb.ListAuditRecordsResponse:
    limits.require_at_most(request.limit, limits.LISTED_RECORDS, "records", "page through them with `before`", "limit")
    for field in ("request_id", "before"):
        require_id(getattr(request, field) or "-", field)
    if not request.caller.isprintable():
        raise InvalidArgument("INVALID_PARAMETER", f"caller: {quote(request.caller)} is no name", "caller")
    response, room = pb.ListAuditRecordsResponse(), limits.MESSAGE_BYTES // 2
    for record in audit_log.page(store, origin, request, request.limit or 50):
        whole = audit_log.with_values(store, record) if request.request_id and room > 0 else record
        room -= whole.ByteSize()
        response.records.append(whole if room > 0 else record)
    return response


@dataclass(frozen=True)
class Replay:
    """`request` is to be answered as a call of `rpc`."""

    record: pb.AuditRecord
    rpc: str
    request: Any

    def judge(self, response: Any, engine: str) -> pb.ReplayAnswerResponse:
        gap = difference(self.record.sketch, sketch(self.rpc, response))
        engine = response.provenance.engine_version if self.rpc != "Predict" else engine
        verdict = pb.ReplayAnswerResponse(
            record=self.record, engine_version=engine, difference=gap, reproduced=gap <= _ROUNDING
        )
        verdict.request.Pack(self.request)
        verdict.response.Pack(response)
        return verdict


def _answer_record(store: Store, origin: Origin, request_id: str) -> pb.AuditRecord:
    asked = pb.ListAuditRecordsRequest(request_id=require_id(request_id, "request_id"))
    records = audit_log.page(store, origin, asked, limits.LISTED_RECORDS)
    if not records:
        message = f"request_id: the audit log has no request {request_id}; `whyserve audit-log` lists those that it has"
        raise NotFound("UNKNOWN_REQUEST", message, "request_id")
    for record in records:
        if record.rpc in ANSWERS and record.sketch:
            return record
    last = records[0]
    what = f"is about job {last.job_id}; see `whyserve jobs wait`" if last.job_id else "gave no answer to make again"
    raise FailedPrecondition("NO_ANSWER", f"request_id: this {last.rpc} call {what}", "request_id")


def _pin(rpc: str, question: Any, made: Any) -> None:
    """Spells out all that was left to the server, whose choices may have changed since."""
    question.model = made.model
    if rpc in ("Explain", "StreamExplain", "Summarize"):
        question.method, question.output, question.verify = made.method, made.output, False
        params = read_struct(made.params, "params")
        question.params.update({name: value for name, value in params.items() if value is not None})
    if hasattr(question, "skip_cache"):
        question.skip_cache = True


def _bring_back(question: Any, asked: pb.ReplayAnswerRequest, field: str) -> None:
    was_given = hasattr(question, field) and question.HasField(field)
    if asked.HasField(field) and not was_given:
        raise InvalidArgument("OTHER_INPUTS", f"{field}: that request had none; leave it out", field)
    if asked.HasField(field):
        getattr(question, field).CopyFrom(getattr(asked, field))
    elif was_given and not getattr(question, field).WhichOneof("kind"):
        raise InvalidArgument("NO_INPUTS", f"{field}: the audit log does not keep values; give the same again", field)


def open_replay(repository: Repository, store: Store, origin: Origin, asked: Any, work: Work) -> Replay:
    record = _answer_record(store, origin, asked.request_id)
    request, made = unwrap(audit_log.with_values(store, record).request), record.provenance
    question, version = question_of(request), repository.open(made.model)
    if version.card.digest != made.digest:
        raise FailedPrecondition("OTHER_MODEL", f"{made.model} has been replaced since it gave that answer", "model")
    _pin(record.rpc, question, made)
    for field in ("inputs", "baseline"):
        _bring_back(question, asked, field)
    if asked.HasField("inputs") and input_hash(version, asked.inputs, work) != record.input_hash:
        message = f"inputs: these differ from the {record.inputs:,} of that request, in a value, their number or order"
        raise InvalidArgument("OTHER_INPUTS", message, "inputs")
    return Replay(record, "Explain", question) if record.rpc == "StreamExplain" else Replay(record, record.rpc, request)
