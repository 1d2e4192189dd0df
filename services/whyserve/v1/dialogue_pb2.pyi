from google.protobuf import struct_pb2 as _struct_pb2
from whyserve.v1 import attribution_pb2 as _attribution_pb2
from whyserve.v1 import common_pb2 as _common_pb2
from whyserve.v1 import concepts_pb2 as _concepts_pb2
from whyserve.v1 import surrogate_pb2 as _surrogate_pb2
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

class FindCasesRequest(_message.Message):
    __slots__ = ("model", "inputs", "kind", "by", "target", "count", "blend")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    BLEND_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    kind: str
    by: str
    target: str
    count: int
    blend: bool
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., kind: _Optional[str] = ..., by: _Optional[str] = ..., target: _Optional[str] = ..., count: _Optional[int] = ..., blend: _Optional[bool] = ...) -> None: ...

class FindCasesResponse(_message.Message):
    __slots__ = ("provenance", "searches", "errors")
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    SEARCHES_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    provenance: _attribution_pb2.Provenance
    searches: _containers.RepeatedCompositeFieldContainer[CaseSearch]
    errors: _containers.RepeatedCompositeFieldContainer[_common_pb2.InputError]
    def __init__(self, provenance: _Optional[_Union[_attribution_pb2.Provenance, _Mapping]] = ..., searches: _Optional[_Iterable[_Union[CaseSearch, _Mapping]]] = ..., errors: _Optional[_Iterable[_Union[_common_pb2.InputError, _Mapping]]] = ...) -> None: ...

class CaseSearch(_message.Message):
    __slots__ = ("predicted", "found", "searched", "text")
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    SEARCHED_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    predicted: str
    found: _containers.RepeatedCompositeFieldContainer[Case]
    searched: int
    text: str
    def __init__(self, predicted: _Optional[str] = ..., found: _Optional[_Iterable[_Union[Case, _Mapping]]] = ..., searched: _Optional[int] = ..., text: _Optional[str] = ...) -> None: ...

class Case(_message.Message):
    __slots__ = ("index", "inputs", "label", "score", "truth", "distance", "share", "differences", "minimal", "rule_length", "blend", "blend_score", "blended")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    TRUTH_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    MINIMAL_FIELD_NUMBER: _ClassVar[int]
    RULE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    BLEND_FIELD_NUMBER: _ClassVar[int]
    BLEND_SCORE_FIELD_NUMBER: _ClassVar[int]
    BLENDED_FIELD_NUMBER: _ClassVar[int]
    index: int
    inputs: _common_pb2.Inputs
    label: str
    score: float
    truth: str
    distance: float
    share: float
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    minimal: bool
    rule_length: int
    blend: _common_pb2.Inputs
    blend_score: float
    blended: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Polygon]
    def __init__(self, index: _Optional[int] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., label: _Optional[str] = ..., score: _Optional[float] = ..., truth: _Optional[str] = ..., distance: _Optional[float] = ..., share: _Optional[float] = ..., differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ..., minimal: _Optional[bool] = ..., rule_length: _Optional[int] = ..., blend: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., blend_score: _Optional[float] = ..., blended: _Optional[_Iterable[_Union[_concepts_pb2.Polygon, _Mapping]]] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("name", "own", "other")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OWN_FIELD_NUMBER: _ClassVar[int]
    OTHER_FIELD_NUMBER: _ClassVar[int]
    name: str
    own: str
    other: str
    def __init__(self, name: _Optional[str] = ..., own: _Optional[str] = ..., other: _Optional[str] = ...) -> None: ...

class StartDialogueRequest(_message.Message):
    __slots__ = ("model", "inputs", "register", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    REGISTER_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    register: str
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., register: _Optional[str] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class StartDialogueResponse(_message.Message):
    __slots__ = ("dialogue",)
    DIALOGUE_FIELD_NUMBER: _ClassVar[int]
    dialogue: Dialogue
    def __init__(self, dialogue: _Optional[_Union[Dialogue, _Mapping]] = ...) -> None: ...

class Dialogue(_message.Message):
    __slots__ = ("id", "model", "inputs", "turns")
    ID_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    id: str
    model: str
    inputs: _common_pb2.Inputs
    turns: _containers.RepeatedCompositeFieldContainer[Turn]
    def __init__(self, id: _Optional[str] = ..., model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., turns: _Optional[_Iterable[_Union[Turn, _Mapping]]] = ...) -> None: ...

class AskRequest(_message.Message):
    __slots__ = ("id", "text", "question", "idempotency_key")
    ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    id: str
    text: str
    question: Question
    idempotency_key: str
    def __init__(self, id: _Optional[str] = ..., text: _Optional[str] = ..., question: _Optional[_Union[Question, _Mapping]] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class AskResponse(_message.Message):
    __slots__ = ("turn",)
    TURN_FIELD_NUMBER: _ClassVar[int]
    turn: Turn
    def __init__(self, turn: _Optional[_Union[Turn, _Mapping]] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("kind", "label", "about", "changes", "fixed", "by", "step", "detail", "register", "at_least", "at_most")
    KIND_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    ABOUT_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    REGISTER_FIELD_NUMBER: _ClassVar[int]
    AT_LEAST_FIELD_NUMBER: _ClassVar[int]
    AT_MOST_FIELD_NUMBER: _ClassVar[int]
    kind: str
    label: str
    about: str
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    fixed: _containers.RepeatedScalarFieldContainer[str]
    by: str
    step: _containers.RepeatedScalarFieldContainer[int]
    detail: int
    register: str
    at_least: float
    at_most: float
    def __init__(self, kind: _Optional[str] = ..., label: _Optional[str] = ..., about: _Optional[str] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., fixed: _Optional[_Iterable[str]] = ..., by: _Optional[str] = ..., step: _Optional[_Iterable[int]] = ..., detail: _Optional[int] = ..., register: _Optional[str] = ..., at_least: _Optional[float] = ..., at_most: _Optional[float] = ...) -> None: ...

class Turn(_message.Message):
    __slots__ = ("number", "asked", "question", "text", "figures", "follow_ups", "answered", "job_id", "parent", "shows_examples", "verdict", "feedback_id")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ASKED_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_UPS_FIELD_NUMBER: _ClassVar[int]
    ANSWERED_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    SHOWS_EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_ID_FIELD_NUMBER: _ClassVar[int]
    number: int
    asked: str
    question: Question
    text: str
    figures: _containers.RepeatedCompositeFieldContainer[Figure]
    follow_ups: _containers.RepeatedScalarFieldContainer[str]
    answered: bool
    job_id: str
    parent: int
    shows_examples: bool
    verdict: str
    feedback_id: str
    def __init__(self, number: _Optional[int] = ..., asked: _Optional[str] = ..., question: _Optional[_Union[Question, _Mapping]] = ..., text: _Optional[str] = ..., figures: _Optional[_Iterable[_Union[Figure, _Mapping]]] = ..., follow_ups: _Optional[_Iterable[str]] = ..., answered: _Optional[bool] = ..., job_id: _Optional[str] = ..., parent: _Optional[int] = ..., shows_examples: _Optional[bool] = ..., verdict: _Optional[str] = ..., feedback_id: _Optional[str] = ...) -> None: ...

class Figure(_message.Message):
    __slots__ = ("kind", "title", "labels", "values", "std_errors", "rows", "pictures", "proof", "step")
    KIND_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    STD_ERRORS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    PICTURES_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    kind: str
    title: str
    labels: _containers.RepeatedScalarFieldContainer[str]
    values: _containers.RepeatedScalarFieldContainer[float]
    std_errors: _containers.RepeatedScalarFieldContainer[float]
    rows: _containers.RepeatedCompositeFieldContainer[FigureRow]
    pictures: _containers.RepeatedScalarFieldContainer[bytes]
    proof: _surrogate_pb2.Proof
    step: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, kind: _Optional[str] = ..., title: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ..., values: _Optional[_Iterable[float]] = ..., std_errors: _Optional[_Iterable[float]] = ..., rows: _Optional[_Iterable[_Union[FigureRow, _Mapping]]] = ..., pictures: _Optional[_Iterable[bytes]] = ..., proof: _Optional[_Union[_surrogate_pb2.Proof, _Mapping]] = ..., step: _Optional[_Iterable[int]] = ...) -> None: ...

class FigureRow(_message.Message):
    __slots__ = ("cells", "marked")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    MARKED_FIELD_NUMBER: _ClassVar[int]
    cells: _containers.RepeatedScalarFieldContainer[str]
    marked: bool
    def __init__(self, cells: _Optional[_Iterable[str]] = ..., marked: _Optional[bool] = ...) -> None: ...

class GetDialogueRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class GetDialogueResponse(_message.Message):
    __slots__ = ("dialogue",)
    DIALOGUE_FIELD_NUMBER: _ClassVar[int]
    dialogue: Dialogue
    def __init__(self, dialogue: _Optional[_Union[Dialogue, _Mapping]] = ...) -> None: ...

class DeleteDialogueRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class DeleteDialogueResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
