from whyserve.v1 import audit_log_pb2 as _audit_log_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AuditEntry(_message.Message):
    __slots__ = ("record", "contents", "cache_keys")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    CONTENTS_FIELD_NUMBER: _ClassVar[int]
    CACHE_KEYS_FIELD_NUMBER: _ClassVar[int]
    record: _audit_log_pb2.AuditRecord
    contents: bytes
    cache_keys: bytes
    def __init__(self, record: _Optional[_Union[_audit_log_pb2.AuditRecord, _Mapping]] = ..., contents: _Optional[bytes] = ..., cache_keys: _Optional[bytes] = ...) -> None: ...
