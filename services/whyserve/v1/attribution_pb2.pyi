from google.protobuf import struct_pb2 as _struct_pb2
from whyserve.v1 import common_pb2 as _common_pb2
from whyserve.v1 import robustness_pb2 as _robustness_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExplainRequest(_message.Message):
    __slots__ = ("model", "inputs", "method", "target", "target_index", "output", "seed", "params", "skip_cache", "include_text", "reasons", "baseline", "include_overlays", "verify")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_INDEX_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    SKIP_CACHE_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_TEXT_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_OVERLAYS_FIELD_NUMBER: _ClassVar[int]
    VERIFY_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    method: str
    target: str
    target_index: int
    output: str
    seed: int
    params: _struct_pb2.Struct
    skip_cache: bool
    include_text: bool
    reasons: int
    baseline: _common_pb2.Inputs
    include_overlays: bool
    verify: bool
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., method: _Optional[str] = ..., target: _Optional[str] = ..., target_index: _Optional[int] = ..., output: _Optional[str] = ..., seed: _Optional[int] = ..., params: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., skip_cache: _Optional[bool] = ..., include_text: _Optional[bool] = ..., reasons: _Optional[int] = ..., baseline: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., include_overlays: _Optional[bool] = ..., verify: _Optional[bool] = ...) -> None: ...

class Provenance(_message.Message):
    __slots__ = ("model", "digest", "method", "params", "seed", "output", "scale", "engine_version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    digest: str
    method: str
    params: _struct_pb2.Struct
    seed: int
    output: str
    scale: str
    engine_version: str
    def __init__(self, model: _Optional[str] = ..., digest: _Optional[str] = ..., method: _Optional[str] = ..., params: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., seed: _Optional[int] = ..., output: _Optional[str] = ..., scale: _Optional[str] = ..., engine_version: _Optional[str] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("provenance", "feature_names", "values", "std_errors", "base_values", "outputs", "targets", "predicted", "scores", "algorithms", "fit", "evaluations", "converged", "cached", "texts", "reasons", "errors", "gaps", "words", "frames", "segments", "overlays", "trust", "anchors", "importance", "utility")
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    STD_ERRORS_FIELD_NUMBER: _ClassVar[int]
    BASE_VALUES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    ALGORITHMS_FIELD_NUMBER: _ClassVar[int]
    FIT_FIELD_NUMBER: _ClassVar[int]
    EVALUATIONS_FIELD_NUMBER: _ClassVar[int]
    CONVERGED_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    OVERLAYS_FIELD_NUMBER: _ClassVar[int]
    TRUST_FIELD_NUMBER: _ClassVar[int]
    ANCHORS_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    UTILITY_FIELD_NUMBER: _ClassVar[int]
    provenance: Provenance
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    values: _common_pb2.Tensor
    std_errors: _common_pb2.Tensor
    base_values: _containers.RepeatedScalarFieldContainer[float]
    outputs: _containers.RepeatedScalarFieldContainer[float]
    targets: _containers.RepeatedScalarFieldContainer[str]
    predicted: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedScalarFieldContainer[float]
    algorithms: _containers.RepeatedScalarFieldContainer[str]
    fit: _containers.RepeatedScalarFieldContainer[float]
    evaluations: _containers.RepeatedScalarFieldContainer[int]
    converged: _containers.RepeatedScalarFieldContainer[bool]
    cached: _containers.RepeatedScalarFieldContainer[bool]
    texts: _containers.RepeatedScalarFieldContainer[str]
    reasons: _containers.RepeatedCompositeFieldContainer[Reasons]
    errors: _containers.RepeatedCompositeFieldContainer[_common_pb2.InputError]
    gaps: _containers.RepeatedScalarFieldContainer[float]
    words: _containers.RepeatedCompositeFieldContainer[Words]
    frames: _containers.RepeatedCompositeFieldContainer[Frame]
    segments: _common_pb2.Tensor
    overlays: _containers.RepeatedScalarFieldContainer[bytes]
    trust: _containers.RepeatedCompositeFieldContainer[_robustness_pb2.Trust]
    anchors: _containers.RepeatedCompositeFieldContainer[Anchor]
    importance: _common_pb2.Tensor
    utility: _common_pb2.Tensor
    def __init__(self, provenance: _Optional[_Union[Provenance, _Mapping]] = ..., feature_names: _Optional[_Iterable[str]] = ..., values: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., std_errors: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., base_values: _Optional[_Iterable[float]] = ..., outputs: _Optional[_Iterable[float]] = ..., targets: _Optional[_Iterable[str]] = ..., predicted: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[float]] = ..., algorithms: _Optional[_Iterable[str]] = ..., fit: _Optional[_Iterable[float]] = ..., evaluations: _Optional[_Iterable[int]] = ..., converged: _Optional[_Iterable[bool]] = ..., cached: _Optional[_Iterable[bool]] = ..., texts: _Optional[_Iterable[str]] = ..., reasons: _Optional[_Iterable[_Union[Reasons, _Mapping]]] = ..., errors: _Optional[_Iterable[_Union[_common_pb2.InputError, _Mapping]]] = ..., gaps: _Optional[_Iterable[float]] = ..., words: _Optional[_Iterable[_Union[Words, _Mapping]]] = ..., frames: _Optional[_Iterable[_Union[Frame, _Mapping]]] = ..., segments: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., overlays: _Optional[_Iterable[bytes]] = ..., trust: _Optional[_Iterable[_Union[_robustness_pb2.Trust, _Mapping]]] = ..., anchors: _Optional[_Iterable[_Union[Anchor, _Mapping]]] = ..., importance: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., utility: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Anchor(_message.Message):
    __slots__ = ("conditions", "precision", "precision_bound", "coverage")
    CONDITIONS_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    PRECISION_BOUND_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    conditions: _containers.RepeatedCompositeFieldContainer[AnchorCondition]
    precision: float
    precision_bound: float
    coverage: float
    def __init__(self, conditions: _Optional[_Iterable[_Union[AnchorCondition, _Mapping]]] = ..., precision: _Optional[float] = ..., precision_bound: _Optional[float] = ..., coverage: _Optional[float] = ...) -> None: ...

class AnchorCondition(_message.Message):
    __slots__ = ("column", "text", "equals", "over", "at_most")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    EQUALS_FIELD_NUMBER: _ClassVar[int]
    OVER_FIELD_NUMBER: _ClassVar[int]
    AT_MOST_FIELD_NUMBER: _ClassVar[int]
    column: str
    text: str
    equals: str
    over: float
    at_most: float
    def __init__(self, column: _Optional[str] = ..., text: _Optional[str] = ..., equals: _Optional[str] = ..., over: _Optional[float] = ..., at_most: _Optional[float] = ...) -> None: ...

class Words(_message.Message):
    __slots__ = ("texts", "starts", "ends")
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    ENDS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    starts: _containers.RepeatedScalarFieldContainer[int]
    ends: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., starts: _Optional[_Iterable[int]] = ..., ends: _Optional[_Iterable[int]] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("width", "height", "left", "top", "right", "bottom")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    RIGHT_FIELD_NUMBER: _ClassVar[int]
    BOTTOM_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    left: float
    top: float
    right: float
    bottom: float
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., left: _Optional[float] = ..., top: _Optional[float] = ..., right: _Optional[float] = ..., bottom: _Optional[float] = ...) -> None: ...

class Reasons(_message.Message):
    __slots__ = ("factors",)
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    factors: _containers.RepeatedCompositeFieldContainer[Reason]
    def __init__(self, factors: _Optional[_Iterable[_Union[Reason, _Mapping]]] = ...) -> None: ...

class Reason(_message.Message):
    __slots__ = ("feature", "display_name", "code", "text", "weight")
    FEATURE_FIELD_NUMBER: _ClassVar[int]
    DISPLAY_NAME_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    feature: str
    display_name: str
    code: str
    text: str
    weight: float
    def __init__(self, feature: _Optional[str] = ..., display_name: _Optional[str] = ..., code: _Optional[str] = ..., text: _Optional[str] = ..., weight: _Optional[float] = ...) -> None: ...

class StreamExplainRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: ExplainRequest
    def __init__(self, request: _Optional[_Union[ExplainRequest, _Mapping]] = ...) -> None: ...

class StreamExplainResponse(_message.Message):
    __slots__ = ("estimate", "final")
    ESTIMATE_FIELD_NUMBER: _ClassVar[int]
    FINAL_FIELD_NUMBER: _ClassVar[int]
    estimate: ExplainResponse
    final: bool
    def __init__(self, estimate: _Optional[_Union[ExplainResponse, _Mapping]] = ..., final: _Optional[bool] = ...) -> None: ...

class SummarizeRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: ExplainRequest
    def __init__(self, request: _Optional[_Union[ExplainRequest, _Mapping]] = ...) -> None: ...

class SummarizeResponse(_message.Message):
    __slots__ = ("provenance", "target", "feature_names", "importance", "values", "ranks", "errors")
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    RANKS_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    provenance: Provenance
    target: str
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    importance: _containers.RepeatedScalarFieldContainer[float]
    values: _common_pb2.Tensor
    ranks: _common_pb2.Tensor
    errors: _containers.RepeatedCompositeFieldContainer[_common_pb2.InputError]
    def __init__(self, provenance: _Optional[_Union[Provenance, _Mapping]] = ..., target: _Optional[str] = ..., feature_names: _Optional[_Iterable[str]] = ..., importance: _Optional[_Iterable[float]] = ..., values: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., ranks: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., errors: _Optional[_Iterable[_Union[_common_pb2.InputError, _Mapping]]] = ...) -> None: ...

class RankLayersRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: ExplainRequest
    def __init__(self, request: _Optional[_Union[ExplainRequest, _Mapping]] = ...) -> None: ...

class RankLayersResponse(_message.Message):
    __slots__ = ("provenance", "target", "layers", "importance", "errors")
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    provenance: Provenance
    target: str
    layers: _containers.RepeatedScalarFieldContainer[str]
    importance: _containers.RepeatedScalarFieldContainer[float]
    errors: _containers.RepeatedCompositeFieldContainer[_common_pb2.InputError]
    def __init__(self, provenance: _Optional[_Union[Provenance, _Mapping]] = ..., target: _Optional[str] = ..., layers: _Optional[_Iterable[str]] = ..., importance: _Optional[_Iterable[float]] = ..., errors: _Optional[_Iterable[_Union[_common_pb2.InputError, _Mapping]]] = ...) -> None: ...
