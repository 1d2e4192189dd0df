import datetime

from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from whyserve.v1 import common_pb2 as _common_pb2
from whyserve.v1 import concepts_pb2 as _concepts_pb2
from whyserve.v1 import dialogue_pb2 as _dialogue_pb2
from whyserve.v1 import jobs_pb2 as _jobs_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Feedback(_message.Message):
    __slots__ = ("kind", "label", "inputs", "index", "about", "region", "rule", "note", "id", "model", "author", "create_time", "withdrawn", "concepts", "text", "conflicts")
    KIND_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    ABOUT_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWN_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    CONFLICTS_FIELD_NUMBER: _ClassVar[int]
    kind: str
    label: str
    inputs: _common_pb2.Inputs
    index: int
    about: str
    region: _containers.RepeatedScalarFieldContainer[float]
    rule: str
    note: str
    id: str
    model: str
    author: str
    create_time: _timestamp_pb2.Timestamp
    withdrawn: bool
    concepts: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Concept]
    text: str
    conflicts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, kind: _Optional[str] = ..., label: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., index: _Optional[int] = ..., about: _Optional[str] = ..., region: _Optional[_Iterable[float]] = ..., rule: _Optional[str] = ..., note: _Optional[str] = ..., id: _Optional[str] = ..., model: _Optional[str] = ..., author: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., withdrawn: _Optional[bool] = ..., concepts: _Optional[_Iterable[_Union[_concepts_pb2.Concept, _Mapping]]] = ..., text: _Optional[str] = ..., conflicts: _Optional[_Iterable[str]] = ...) -> None: ...

class GiveFeedbackRequest(_message.Message):
    __slots__ = ("model", "feedback")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    model: str
    feedback: Feedback
    def __init__(self, model: _Optional[str] = ..., feedback: _Optional[_Union[Feedback, _Mapping]] = ...) -> None: ...

class GiveFeedbackResponse(_message.Message):
    __slots__ = ("feedback",)
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    feedback: Feedback
    def __init__(self, feedback: _Optional[_Union[Feedback, _Mapping]] = ...) -> None: ...

class ListFeedbackRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class ListFeedbackResponse(_message.Message):
    __slots__ = ("feedback", "suspects")
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    SUSPECTS_FIELD_NUMBER: _ClassVar[int]
    feedback: _containers.RepeatedCompositeFieldContainer[Feedback]
    suspects: _containers.RepeatedCompositeFieldContainer[Suspect]
    def __init__(self, feedback: _Optional[_Iterable[_Union[Feedback, _Mapping]]] = ..., suspects: _Optional[_Iterable[_Union[Suspect, _Mapping]]] = ...) -> None: ...

class Suspect(_message.Message):
    __slots__ = ("index", "truth", "predicted", "score")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TRUTH_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    index: int
    truth: str
    predicted: str
    score: float
    def __init__(self, index: _Optional[int] = ..., truth: _Optional[str] = ..., predicted: _Optional[str] = ..., score: _Optional[float] = ...) -> None: ...

class WithdrawFeedbackRequest(_message.Message):
    __slots__ = ("model", "id")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    model: str
    id: str
    def __init__(self, model: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class WithdrawFeedbackResponse(_message.Message):
    __slots__ = ("feedback",)
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    feedback: Feedback
    def __init__(self, feedback: _Optional[_Union[Feedback, _Mapping]] = ...) -> None: ...

class ApplyFeedbackRequest(_message.Message):
    __slots__ = ("model", "settings", "seed", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    settings: _struct_pb2.Struct
    seed: int
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class ApplyFeedbackResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class InjectKnowledgeRequest(_message.Message):
    __slots__ = ("model", "rules", "data", "label_column", "settings", "seed", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    LABEL_COLUMN_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    rules: str
    data: _concepts_pb2.Examples
    label_column: str
    settings: _struct_pb2.Struct
    seed: int
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., rules: _Optional[str] = ..., data: _Optional[_Union[_concepts_pb2.Examples, _Mapping]] = ..., label_column: _Optional[str] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class InjectKnowledgeResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class Revision(_message.Message):
    __slots__ = ("model", "parent", "feedback_ids", "trained_on", "held_out", "measures", "changed", "rules_before", "rules_constrained", "rules_after", "rules", "seconds", "text")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_IDS_FIELD_NUMBER: _ClassVar[int]
    TRAINED_ON_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    MEASURES_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    RULES_BEFORE_FIELD_NUMBER: _ClassVar[int]
    RULES_CONSTRAINED_FIELD_NUMBER: _ClassVar[int]
    RULES_AFTER_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    model: str
    parent: str
    feedback_ids: _containers.RepeatedScalarFieldContainer[str]
    trained_on: int
    held_out: int
    measures: _containers.RepeatedCompositeFieldContainer[Measure]
    changed: _containers.RepeatedScalarFieldContainer[int]
    rules_before: str
    rules_constrained: str
    rules_after: str
    rules: _containers.RepeatedCompositeFieldContainer[GivenRule]
    seconds: float
    text: str
    def __init__(self, model: _Optional[str] = ..., parent: _Optional[str] = ..., feedback_ids: _Optional[_Iterable[str]] = ..., trained_on: _Optional[int] = ..., held_out: _Optional[int] = ..., measures: _Optional[_Iterable[_Union[Measure, _Mapping]]] = ..., changed: _Optional[_Iterable[int]] = ..., rules_before: _Optional[str] = ..., rules_constrained: _Optional[str] = ..., rules_after: _Optional[str] = ..., rules: _Optional[_Iterable[_Union[GivenRule, _Mapping]]] = ..., seconds: _Optional[float] = ..., text: _Optional[str] = ...) -> None: ...

class Measure(_message.Message):
    __slots__ = ("group", "name", "before", "after")
    GROUP_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    group: str
    name: str
    before: float
    after: float
    def __init__(self, group: _Optional[str] = ..., name: _Optional[str] = ..., before: _Optional[float] = ..., after: _Optional[float] = ...) -> None: ...

class GivenRule(_message.Message):
    __slots__ = ("text", "label", "coverage", "support", "adherence", "trust")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    ADHERENCE_FIELD_NUMBER: _ClassVar[int]
    TRUST_FIELD_NUMBER: _ClassVar[int]
    text: str
    label: str
    coverage: float
    support: float
    adherence: float
    trust: float
    def __init__(self, text: _Optional[str] = ..., label: _Optional[str] = ..., coverage: _Optional[float] = ..., support: _Optional[float] = ..., adherence: _Optional[float] = ..., trust: _Optional[float] = ...) -> None: ...

class AuditBiasRequest(_message.Message):
    __slots__ = ("model", "protected", "data", "target", "seed", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROTECTED_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    protected: _containers.RepeatedScalarFieldContainer[str]
    data: _concepts_pb2.Examples
    target: str
    seed: int
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., protected: _Optional[_Iterable[str]] = ..., data: _Optional[_Union[_concepts_pb2.Examples, _Mapping]] = ..., target: _Optional[str] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class AuditBiasResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class BiasReport(_message.Message):
    __slots__ = ("model", "digest", "target", "inputs", "findings", "attribution")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    model: str
    digest: str
    target: str
    inputs: int
    findings: _containers.RepeatedCompositeFieldContainer[BiasFinding]
    attribution: str
    def __init__(self, model: _Optional[str] = ..., digest: _Optional[str] = ..., target: _Optional[str] = ..., inputs: _Optional[int] = ..., findings: _Optional[_Iterable[_Union[BiasFinding, _Mapping]]] = ..., attribution: _Optional[str] = ...) -> None: ...

class Estimate(_message.Message):
    __slots__ = ("value", "low", "high")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    value: float
    low: float
    high: float
    def __init__(self, value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ...) -> None: ...

class BiasFinding(_message.Message):
    __slots__ = ("feature", "flagged", "text", "groups", "gap", "flips", "effect", "proxies", "rules")
    FEATURE_FIELD_NUMBER: _ClassVar[int]
    FLAGGED_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    GAP_FIELD_NUMBER: _ClassVar[int]
    FLIPS_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    PROXIES_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    feature: str
    flagged: bool
    text: str
    groups: _containers.RepeatedCompositeFieldContainer[BiasGroup]
    gap: Estimate
    flips: Estimate
    effect: Estimate
    proxies: _containers.RepeatedCompositeFieldContainer[Proxy]
    rules: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, feature: _Optional[str] = ..., flagged: _Optional[bool] = ..., text: _Optional[str] = ..., groups: _Optional[_Iterable[_Union[BiasGroup, _Mapping]]] = ..., gap: _Optional[_Union[Estimate, _Mapping]] = ..., flips: _Optional[_Union[Estimate, _Mapping]] = ..., effect: _Optional[_Union[Estimate, _Mapping]] = ..., proxies: _Optional[_Iterable[_Union[Proxy, _Mapping]]] = ..., rules: _Optional[_Iterable[str]] = ...) -> None: ...

class BiasGroup(_message.Message):
    __slots__ = ("name", "size", "favourable", "attribution")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    FAVOURABLE_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    size: int
    favourable: Estimate
    attribution: Estimate
    def __init__(self, name: _Optional[str] = ..., size: _Optional[int] = ..., favourable: _Optional[_Union[Estimate, _Mapping]] = ..., attribution: _Optional[_Union[Estimate, _Mapping]] = ...) -> None: ...

class Proxy(_message.Message):
    __slots__ = ("feature", "association", "carries", "attributions")
    FEATURE_FIELD_NUMBER: _ClassVar[int]
    ASSOCIATION_FIELD_NUMBER: _ClassVar[int]
    CARRIES_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    feature: str
    association: Estimate
    carries: Estimate
    attributions: _containers.RepeatedCompositeFieldContainer[Estimate]
    def __init__(self, feature: _Optional[str] = ..., association: _Optional[_Union[Estimate, _Mapping]] = ..., carries: _Optional[_Union[Estimate, _Mapping]] = ..., attributions: _Optional[_Iterable[_Union[Estimate, _Mapping]]] = ...) -> None: ...

class CreateStudyRequest(_message.Message):
    __slots__ = ("model", "protected", "arms", "cases", "biased", "title", "seed", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROTECTED_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    BIASED_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    protected: str
    arms: _containers.RepeatedScalarFieldContainer[str]
    cases: int
    biased: int
    title: str
    seed: int
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., protected: _Optional[str] = ..., arms: _Optional[_Iterable[str]] = ..., cases: _Optional[int] = ..., biased: _Optional[int] = ..., title: _Optional[str] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class CreateStudyResponse(_message.Message):
    __slots__ = ("study",)
    STUDY_FIELD_NUMBER: _ClassVar[int]
    study: Study
    def __init__(self, study: _Optional[_Union[Study, _Mapping]] = ...) -> None: ...

class Study(_message.Message):
    __slots__ = ("id", "model", "title", "protected", "arms", "cases")
    ID_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    PROTECTED_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    id: str
    model: str
    title: str
    protected: str
    arms: _containers.RepeatedScalarFieldContainer[str]
    cases: _containers.RepeatedCompositeFieldContainer[StudyCase]
    def __init__(self, id: _Optional[str] = ..., model: _Optional[str] = ..., title: _Optional[str] = ..., protected: _Optional[str] = ..., arms: _Optional[_Iterable[str]] = ..., cases: _Optional[_Iterable[_Union[StudyCase, _Mapping]]] = ...) -> None: ...

class StudyCase(_message.Message):
    __slots__ = ("inputs", "recommendation", "biased")
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_FIELD_NUMBER: _ClassVar[int]
    BIASED_FIELD_NUMBER: _ClassVar[int]
    inputs: _common_pb2.Inputs
    recommendation: str
    biased: bool
    def __init__(self, inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., recommendation: _Optional[str] = ..., biased: _Optional[bool] = ...) -> None: ...

class ListStudiesRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class ListStudiesResponse(_message.Message):
    __slots__ = ("studies",)
    STUDIES_FIELD_NUMBER: _ClassVar[int]
    studies: _containers.RepeatedCompositeFieldContainer[Study]
    def __init__(self, studies: _Optional[_Iterable[_Union[Study, _Mapping]]] = ...) -> None: ...

class ReviewRequest(_message.Message):
    __slots__ = ("id", "reviewer", "position", "approves", "answers")
    ID_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    APPROVES_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    id: str
    reviewer: str
    position: int
    approves: bool
    answers: _struct_pb2.Struct
    def __init__(self, id: _Optional[str] = ..., reviewer: _Optional[str] = ..., position: _Optional[int] = ..., approves: _Optional[bool] = ..., answers: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...

class ReviewResponse(_message.Message):
    __slots__ = ("stage", "position", "cases", "recommendation", "figures", "debrief", "questionnaire")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    RECOMMENDATION_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    DEBRIEF_FIELD_NUMBER: _ClassVar[int]
    QUESTIONNAIRE_FIELD_NUMBER: _ClassVar[int]
    stage: str
    position: int
    cases: int
    recommendation: str
    figures: _containers.RepeatedCompositeFieldContainer[_dialogue_pb2.Figure]
    debrief: str
    questionnaire: _containers.RepeatedCompositeFieldContainer[QuestionnaireItem]
    def __init__(self, stage: _Optional[str] = ..., position: _Optional[int] = ..., cases: _Optional[int] = ..., recommendation: _Optional[str] = ..., figures: _Optional[_Iterable[_Union[_dialogue_pb2.Figure, _Mapping]]] = ..., debrief: _Optional[str] = ..., questionnaire: _Optional[_Iterable[_Union[QuestionnaireItem, _Mapping]]] = ...) -> None: ...

class QuestionnaireItem(_message.Message):
    __slots__ = ("name", "text", "least", "most")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LEAST_FIELD_NUMBER: _ClassVar[int]
    MOST_FIELD_NUMBER: _ClassVar[int]
    name: str
    text: str
    least: int
    most: int
    def __init__(self, name: _Optional[str] = ..., text: _Optional[str] = ..., least: _Optional[int] = ..., most: _Optional[int] = ...) -> None: ...

class AnalyzeStudyRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class AnalyzeStudyResponse(_message.Message):
    __slots__ = ("study", "arms", "tests", "correlations", "needed", "unfinished")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    TESTS_FIELD_NUMBER: _ClassVar[int]
    CORRELATIONS_FIELD_NUMBER: _ClassVar[int]
    NEEDED_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    study: Study
    arms: _containers.RepeatedCompositeFieldContainer[StudyArm]
    tests: _containers.RepeatedCompositeFieldContainer[ArmTest]
    correlations: _containers.RepeatedCompositeFieldContainer[Correlation]
    needed: int
    unfinished: int
    def __init__(self, study: _Optional[_Union[Study, _Mapping]] = ..., arms: _Optional[_Iterable[_Union[StudyArm, _Mapping]]] = ..., tests: _Optional[_Iterable[_Union[ArmTest, _Mapping]]] = ..., correlations: _Optional[_Iterable[_Union[Correlation, _Mapping]]] = ..., needed: _Optional[int] = ..., unfinished: _Optional[int] = ...) -> None: ...

class StudyArm(_message.Message):
    __slots__ = ("name", "reviewers", "biased_overridden", "biased_supported", "sound_overridden", "sound_supported", "seconds")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REVIEWERS_FIELD_NUMBER: _ClassVar[int]
    BIASED_OVERRIDDEN_FIELD_NUMBER: _ClassVar[int]
    BIASED_SUPPORTED_FIELD_NUMBER: _ClassVar[int]
    SOUND_OVERRIDDEN_FIELD_NUMBER: _ClassVar[int]
    SOUND_SUPPORTED_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    reviewers: int
    biased_overridden: int
    biased_supported: int
    sound_overridden: int
    sound_supported: int
    seconds: float
    def __init__(self, name: _Optional[str] = ..., reviewers: _Optional[int] = ..., biased_overridden: _Optional[int] = ..., biased_supported: _Optional[int] = ..., sound_overridden: _Optional[int] = ..., sound_supported: _Optional[int] = ..., seconds: _Optional[float] = ...) -> None: ...

class ArmTest(_message.Message):
    __slots__ = ("measure", "first", "second", "difference", "t", "p_two_tailed", "p_one_tailed", "needed")
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    SECOND_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    T_FIELD_NUMBER: _ClassVar[int]
    P_TWO_TAILED_FIELD_NUMBER: _ClassVar[int]
    P_ONE_TAILED_FIELD_NUMBER: _ClassVar[int]
    NEEDED_FIELD_NUMBER: _ClassVar[int]
    measure: str
    first: str
    second: str
    difference: float
    t: float
    p_two_tailed: float
    p_one_tailed: float
    needed: int
    def __init__(self, measure: _Optional[str] = ..., first: _Optional[str] = ..., second: _Optional[str] = ..., difference: _Optional[float] = ..., t: _Optional[float] = ..., p_two_tailed: _Optional[float] = ..., p_one_tailed: _Optional[float] = ..., needed: _Optional[int] = ...) -> None: ...

class Correlation(_message.Message):
    __slots__ = ("name", "reviewers", "r", "p_value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REVIEWERS_FIELD_NUMBER: _ClassVar[int]
    R_FIELD_NUMBER: _ClassVar[int]
    P_VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    reviewers: int
    r: float
    p_value: float
    def __init__(self, name: _Optional[str] = ..., reviewers: _Optional[int] = ..., r: _Optional[float] = ..., p_value: _Optional[float] = ...) -> None: ...

class DeleteStudyRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class DeleteStudyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
