from whyserve.v1 import concepts_pb2 as _concepts_pb2
from whyserve.v1 import surrogate_pb2 as _surrogate_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RuleJob(_message.Message):
    __slots__ = ("rules", "program", "digest", "known", "chosen")
    RULES_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_FIELD_NUMBER: _ClassVar[int]
    rules: _surrogate_pb2.LearnRulesRequest
    program: _surrogate_pb2.LearnProgramRequest
    digest: str
    known: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Concept]
    chosen: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Concept]
    def __init__(self, rules: _Optional[_Union[_surrogate_pb2.LearnRulesRequest, _Mapping]] = ..., program: _Optional[_Union[_surrogate_pb2.LearnProgramRequest, _Mapping]] = ..., digest: _Optional[str] = ..., known: _Optional[_Iterable[_Union[_concepts_pb2.Concept, _Mapping]]] = ..., chosen: _Optional[_Iterable[_Union[_concepts_pb2.Concept, _Mapping]]] = ...) -> None: ...

class RuleQuestion(_message.Message):
    __slots__ = ("request", "rules", "names", "labels_only")
    class NamesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    LABELS_ONLY_FIELD_NUMBER: _ClassVar[int]
    request: _surrogate_pb2.ExplainRulesRequest
    rules: bytes
    names: _containers.ScalarMap[str, str]
    labels_only: bool
    def __init__(self, request: _Optional[_Union[_surrogate_pb2.ExplainRulesRequest, _Mapping]] = ..., rules: _Optional[bytes] = ..., names: _Optional[_Mapping[str, str]] = ..., labels_only: _Optional[bool] = ...) -> None: ...
