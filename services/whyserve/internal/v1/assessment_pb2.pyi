from whyserve.v1 import robustness_pb2 as _robustness_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Assessment(_message.Message):
    __slots__ = ("request", "digests", "replay")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    REPLAY_FIELD_NUMBER: _ClassVar[int]
    request: _robustness_pb2.AssessRobustnessRequest
    digests: _containers.RepeatedScalarFieldContainer[str]
    replay: _robustness_pb2.Check
    def __init__(self, request: _Optional[_Union[_robustness_pb2.AssessRobustnessRequest, _Mapping]] = ..., digests: _Optional[_Iterable[str]] = ..., replay: _Optional[_Union[_robustness_pb2.Check, _Mapping]] = ...) -> None: ...
