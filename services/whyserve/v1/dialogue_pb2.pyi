from google.protobuf import struct_pb2 as _struct_pb2
from whyserve.v1 import attribution_pb2 as _attribution_pb2
from whyserve.v1 import common_pb2 as _common_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FindCounterfactualsRequest(_message.Message):
    __slots__ = ("model", "inputs", "target", "target_index", "params", "skip_cache")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_INDEX_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    SKIP_CACHE_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    target: str
    target_index: int
    params: _struct_pb2.Struct
    skip_cache: bool
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., target: _Optional[str] = ..., target_index: _Optional[int] = ..., params: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., skip_cache: _Optional[bool] = ...) -> None: ...

class FindCounterfactualsResponse(_message.Message):
    __slots__ = ("provenance", "searches", "errors")
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    provenance: _attribution_pb2.Provenance
    searches: _containers.RepeatedCompositeFieldContainer[CounterfactualSearch]
    errors: _containers.RepeatedCompositeFieldContainer[_common_pb2.InputError]
    def __init__(self, provenance: _Optional[_Union[_attribution_pb2.Provenance, _Mapping]] = ..., searches: _Optional[_Iterable[_Union[CounterfactualSearch, _Mapping]]] = ..., errors: _Optional[_Iterable[_Union[_common_pb2.InputError, _Mapping]]] = ...) -> None: ...

class CounterfactualSearch(_message.Message):
    __slots__ = ("predicted", "target", "score", "reached", "found", "evaluations", "text")
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    REACHED_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    predicted: str
    target: str
    score: float
    reached: bool
    found: _containers.RepeatedCompositeFieldContainer[Counterfactual]
    evaluations: int
    text: str
    def __init__(self, predicted: _Optional[str] = ..., target: _Optional[str] = ..., score: _Optional[float] = ..., reached: _Optional[bool] = ..., found: _Optional[_Iterable[_Union[Counterfactual, _Mapping]]] = ..., evaluations: _Optional[int] = ..., text: _Optional[str] = ...) -> None: ...

class Counterfactual(_message.Message):
    __slots__ = ("changes", "score")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    score: float
    def __init__(self, changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., score: _Optional[float] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("column", "number", "category")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    column: str
    number: float
    category: str
    def __init__(self, column: _Optional[str] = ..., number: _Optional[float] = ..., category: _Optional[str] = ...) -> None: ...
