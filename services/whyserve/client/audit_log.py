"""Records of the audit log, and answers that were made again."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

from google.protobuf import json_format

from whyserve.client.results import from_message, plain
from whyserve.core.examples import unwrap
from whyserve.v1 import audit_log_pb2 as pb

_MADE = ("model", "digest", "engine_version", "method", "seed", "output")


def _as_dict(message: Any) -> dict[str, Any]:
    return json_format.MessageToDict(message, preserving_proto_field_name=True)


@dataclass(frozen=True)
class AuditRecord:
    """One call. `request` and `response` are protobuf messages, or None."""

    id: str
    request_id: str
    time: datetime
    caller: str
    rpc: str
    status: str
    reason: str
    model: str
    digest: str
    engine_version: str
    method: str
    params: dict[str, Any]
    seed: int
    output: str
    input_hash: str
    inputs: int
    cached: int
    job_id: str
    seconds: float
    subject_hashes: list[str]
    request: Any
    response: Any

    @staticmethod
    def of(record: pb.AuditRecord) -> AuditRecord:
        own = {name: getattr(record.provenance, name) for name in _MADE}
        own |= {
            name: unwrap(getattr(record, name)) if record.HasField(name) else None for name in ("request", "response")
        }
        own |= {"time": record.time.ToDatetime(UTC), "params": _as_dict(record.provenance.params)}
        return from_message(AuditRecord, record, **own)

    def to_dict(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)} | {"time": self.time.isoformat()}
        return own | {name: own[name] and _as_dict(own[name]) for name in ("request", "response")}


@dataclass(frozen=True)
class Replay:
    """`answer` is today's, as the call that was recorded gives it."""

    record: AuditRecord
    answer: Any
    reproduced: bool
    difference: float
    engine_version: str

    @property
    def text(self) -> str:
        verdict = "Reproduced" if self.reproduced else "Not reproduced"
        then, now = self.record.engine_version, self.engine_version
        engines = f"the same engine, {now}" if then == now else f"the engine {now}, where the record has {then}"
        return (
            f"{verdict}: the answer differs from the recorded one by {self.difference:.1e} of its size, with {engines}."
        )

    def to_dict(self) -> dict[str, Any]:
        return {field.name: plain(getattr(self, field.name)) for field in fields(self)} | {"text": self.text}
