from whyserve.v1 import concepts_pb2 as _concepts_pb2
from whyserve.v1 import feedback_pb2 as _feedback_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FeedbackJob(_message.Message):
    __slots__ = ("apply", "inject", "audit", "check", "study", "digest", "feedback", "concepts")
    APPLY_FIELD_NUMBER: _ClassVar[int]
    INJECT_FIELD_NUMBER: _ClassVar[int]
    AUDIT_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    STUDY_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    apply: _feedback_pb2.ApplyFeedbackRequest
    inject: _feedback_pb2.InjectKnowledgeRequest
    audit: _feedback_pb2.AuditBiasRequest
    check: _feedback_pb2.ListFeedbackRequest
    study: _feedback_pb2.CreateStudyRequest
    digest: str
    feedback: _containers.RepeatedCompositeFieldContainer[_feedback_pb2.Feedback]
    concepts: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Concept]
    def __init__(self, apply: _Optional[_Union[_feedback_pb2.ApplyFeedbackRequest, _Mapping]] = ..., inject: _Optional[_Union[_feedback_pb2.InjectKnowledgeRequest, _Mapping]] = ..., audit: _Optional[_Union[_feedback_pb2.AuditBiasRequest, _Mapping]] = ..., check: _Optional[_Union[_feedback_pb2.ListFeedbackRequest, _Mapping]] = ..., study: _Optional[_Union[_feedback_pb2.CreateStudyRequest, _Mapping]] = ..., digest: _Optional[str] = ..., feedback: _Optional[_Iterable[_Union[_feedback_pb2.Feedback, _Mapping]]] = ..., concepts: _Optional[_Iterable[_Union[_concepts_pb2.Concept, _Mapping]]] = ...) -> None: ...

class ReviewRecord(_message.Message):
    __slots__ = ("arm", "order", "approvals", "seconds", "shown", "answers", "done")
    class AnswersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    ARM_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    SHOWN_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    arm: str
    order: _containers.RepeatedScalarFieldContainer[int]
    approvals: _containers.RepeatedScalarFieldContainer[bool]
    seconds: _containers.RepeatedScalarFieldContainer[float]
    shown: float
    answers: _containers.ScalarMap[str, float]
    done: bool
    def __init__(self, arm: _Optional[str] = ..., order: _Optional[_Iterable[int]] = ..., approvals: _Optional[_Iterable[bool]] = ..., seconds: _Optional[_Iterable[float]] = ..., shown: _Optional[float] = ..., answers: _Optional[_Mapping[str, float]] = ..., done: _Optional[bool] = ...) -> None: ...
