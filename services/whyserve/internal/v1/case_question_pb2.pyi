from whyserve.v1 import concepts_pb2 as _concepts_pb2
from whyserve.v1 import dialogue_pb2 as _dialogue_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CaseQuestion(_message.Message):
    __slots__ = ("request", "rules", "names", "concepts")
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
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    request: _dialogue_pb2.FindCasesRequest
    rules: bytes
    names: _containers.ScalarMap[str, str]
    concepts: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Concept]
    def __init__(self, request: _Optional[_Union[_dialogue_pb2.FindCasesRequest, _Mapping]] = ..., rules: _Optional[bytes] = ..., names: _Optional[_Mapping[str, str]] = ..., concepts: _Optional[_Iterable[_Union[_concepts_pb2.Concept, _Mapping]]] = ...) -> None: ...
