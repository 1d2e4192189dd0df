import datetime

from google.protobuf import any_pb2 as _any_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from whyserve.v1 import attribution_pb2 as _attribution_pb2
from whyserve.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AuditRecord(_message.Message):
    __slots__ = ("id", "request_id", "time", "caller", "rpc", "status", "reason", "provenance", "input_hash", "inputs", "cached", "job_id", "seconds", "request", "response", "sketch", "subject_hashes")
    ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    RPC_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    INPUT_HASH_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    SKETCH_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_HASHES_FIELD_NUMBER: _ClassVar[int]
    id: str
    request_id: str
    time: _timestamp_pb2.Timestamp
    caller: str
    rpc: str
    status: str
    reason: str
    provenance: _attribution_pb2.Provenance
    input_hash: str
    inputs: int
    cached: int
    job_id: str
    seconds: float
    request: _any_pb2.Any
    response: _any_pb2.Any
    sketch: _containers.RepeatedScalarFieldContainer[float]
    subject_hashes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., request_id: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., caller: _Optional[str] = ..., rpc: _Optional[str] = ..., status: _Optional[str] = ..., reason: _Optional[str] = ..., provenance: _Optional[_Union[_attribution_pb2.Provenance, _Mapping]] = ..., input_hash: _Optional[str] = ..., inputs: _Optional[int] = ..., cached: _Optional[int] = ..., job_id: _Optional[str] = ..., seconds: _Optional[float] = ..., request: _Optional[_Union[_any_pb2.Any, _Mapping]] = ..., response: _Optional[_Union[_any_pb2.Any, _Mapping]] = ..., sketch: _Optional[_Iterable[float]] = ..., subject_hashes: _Optional[_Iterable[str]] = ...) -> None: ...

class ListAuditRecordsRequest(_message.Message):
    __slots__ = ("request_id", "subject", "caller", "limit", "before")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    subject: str
    caller: str
    limit: int
    before: str
    def __init__(self, request_id: _Optional[str] = ..., subject: _Optional[str] = ..., caller: _Optional[str] = ..., limit: _Optional[int] = ..., before: _Optional[str] = ...) -> None: ...

class ListAuditRecordsResponse(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[AuditRecord]
    def __init__(self, records: _Optional[_Iterable[_Union[AuditRecord, _Mapping]]] = ...) -> None: ...

class ReplayAnswerRequest(_message.Message):
    __slots__ = ("request_id", "inputs", "baseline")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    inputs: _common_pb2.Inputs
    baseline: _common_pb2.Inputs
    def __init__(self, request_id: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., baseline: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ...) -> None: ...

class ReplayAnswerResponse(_message.Message):
    __slots__ = ("record", "request", "response", "engine_version", "difference", "reproduced")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_VERSION_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    REPRODUCED_FIELD_NUMBER: _ClassVar[int]
    record: AuditRecord
    request: _any_pb2.Any
    response: _any_pb2.Any
    engine_version: str
    difference: float
    reproduced: bool
    def __init__(self, record: _Optional[_Union[AuditRecord, _Mapping]] = ..., request: _Optional[_Union[_any_pb2.Any, _Mapping]] = ..., response: _Optional[_Union[_any_pb2.Any, _Mapping]] = ..., engine_version: _Optional[str] = ..., difference: _Optional[float] = ..., reproduced: _Optional[bool] = ...) -> None: ...

class PurgeRequest(_message.Message):
    __slots__ = ("request_id", "subject")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    subject: str
    def __init__(self, request_id: _Optional[str] = ..., subject: _Optional[str] = ...) -> None: ...

class PurgeResponse(_message.Message):
    __slots__ = ("records", "jobs", "examples", "dialogues", "feedback")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    DIALOGUES_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    records: int
    jobs: int
    examples: int
    dialogues: int
    feedback: int
    def __init__(self, records: _Optional[int] = ..., jobs: _Optional[int] = ..., examples: _Optional[int] = ..., dialogues: _Optional[int] = ..., feedback: _Optional[int] = ...) -> None: ...
