from whyserve.v1 import concepts_pb2 as _concepts_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ConceptJob(_message.Message):
    __slots__ = ("discover", "teach", "ablate", "cluster", "digest", "known", "chosen")
    DISCOVER_FIELD_NUMBER: _ClassVar[int]
    TEACH_FIELD_NUMBER: _ClassVar[int]
    ABLATE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_FIELD_NUMBER: _ClassVar[int]
    discover: _concepts_pb2.DiscoverConceptsRequest
    teach: _concepts_pb2.TeachConceptRequest
    ablate: _concepts_pb2.AblateConceptsRequest
    cluster: _concepts_pb2.FindClustersRequest
    digest: str
    known: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Concept]
    chosen: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Concept]
    def __init__(self, discover: _Optional[_Union[_concepts_pb2.DiscoverConceptsRequest, _Mapping]] = ..., teach: _Optional[_Union[_concepts_pb2.TeachConceptRequest, _Mapping]] = ..., ablate: _Optional[_Union[_concepts_pb2.AblateConceptsRequest, _Mapping]] = ..., cluster: _Optional[_Union[_concepts_pb2.FindClustersRequest, _Mapping]] = ..., digest: _Optional[str] = ..., known: _Optional[_Iterable[_Union[_concepts_pb2.Concept, _Mapping]]] = ..., chosen: _Optional[_Iterable[_Union[_concepts_pb2.Concept, _Mapping]]] = ...) -> None: ...
