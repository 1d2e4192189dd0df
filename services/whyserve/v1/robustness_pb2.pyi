from google.protobuf import struct_pb2 as _struct_pb2
from whyserve.v1 import common_pb2 as _common_pb2
from whyserve.v1 import jobs_pb2 as _jobs_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AssessRobustnessRequest(_message.Message):
    __slots__ = ("model", "inputs", "methods", "checks", "other_models", "seed", "target", "target_index", "output", "settings", "skip_bad_inputs", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    METHODS_FIELD_NUMBER: _ClassVar[int]
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    OTHER_MODELS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_INDEX_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SKIP_BAD_INPUTS_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    methods: _containers.RepeatedCompositeFieldContainer[MethodChoice]
    checks: _containers.RepeatedScalarFieldContainer[str]
    other_models: _containers.RepeatedScalarFieldContainer[str]
    seed: int
    target: str
    target_index: int
    output: str
    settings: _struct_pb2.Struct
    skip_bad_inputs: bool
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., methods: _Optional[_Iterable[_Union[MethodChoice, _Mapping]]] = ..., checks: _Optional[_Iterable[str]] = ..., other_models: _Optional[_Iterable[str]] = ..., seed: _Optional[int] = ..., target: _Optional[str] = ..., target_index: _Optional[int] = ..., output: _Optional[str] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., skip_bad_inputs: _Optional[bool] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class MethodChoice(_message.Message):
    __slots__ = ("name", "params", "baseline")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    name: str
    params: _struct_pb2.Struct
    baseline: _common_pb2.Inputs
    def __init__(self, name: _Optional[str] = ..., params: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., baseline: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ...) -> None: ...

class AssessRobustnessResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class ReplayCounterExampleRequest(_message.Message):
    __slots__ = ("job_id", "check_index", "idempotency_key")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CHECK_INDEX_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    check_index: int
    idempotency_key: str
    def __init__(self, job_id: _Optional[str] = ..., check_index: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class ReplayCounterExampleResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class RobustnessReport(_message.Message):
    __slots__ = ("verdict", "summary", "needs", "robust_methods", "checks", "model", "digest", "methods", "settings", "seed", "target", "output", "engine_version", "feature_names", "models", "inputs", "explanations", "errors")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    NEEDS_FIELD_NUMBER: _ClassVar[int]
    ROBUST_METHODS_FIELD_NUMBER: _ClassVar[int]
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    METHODS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ENGINE_VERSION_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    verdict: str
    summary: str
    needs: _containers.RepeatedScalarFieldContainer[str]
    robust_methods: _containers.RepeatedScalarFieldContainer[str]
    checks: _containers.RepeatedCompositeFieldContainer[Check]
    model: str
    digest: str
    methods: _containers.RepeatedCompositeFieldContainer[MethodChoice]
    settings: _struct_pb2.Struct
    seed: int
    target: str
    output: str
    engine_version: str
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    models: _containers.RepeatedCompositeFieldContainer[ComparedModel]
    inputs: int
    explanations: int
    errors: _containers.RepeatedCompositeFieldContainer[_common_pb2.InputError]
    def __init__(self, verdict: _Optional[str] = ..., summary: _Optional[str] = ..., needs: _Optional[_Iterable[str]] = ..., robust_methods: _Optional[_Iterable[str]] = ..., checks: _Optional[_Iterable[_Union[Check, _Mapping]]] = ..., model: _Optional[str] = ..., digest: _Optional[str] = ..., methods: _Optional[_Iterable[_Union[MethodChoice, _Mapping]]] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., seed: _Optional[int] = ..., target: _Optional[str] = ..., output: _Optional[str] = ..., engine_version: _Optional[str] = ..., feature_names: _Optional[_Iterable[str]] = ..., models: _Optional[_Iterable[_Union[ComparedModel, _Mapping]]] = ..., inputs: _Optional[int] = ..., explanations: _Optional[int] = ..., errors: _Optional[_Iterable[_Union[_common_pb2.InputError, _Mapping]]] = ...) -> None: ...

class ComparedModel(_message.Message):
    __slots__ = ("name", "divergence", "role")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DIVERGENCE_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    divergence: float
    role: str
    def __init__(self, name: _Optional[str] = ..., divergence: _Optional[float] = ..., role: _Optional[str] = ...) -> None: ...

class Check(_message.Message):
    __slots__ = ("name", "methods", "status", "value", "low", "high", "threshold", "higher_is_better", "samples", "violations", "strict", "tolerance", "scores", "input_indices", "note", "counter_example")
    NAME_FIELD_NUMBER: _ClassVar[int]
    METHODS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    HIGHER_IS_BETTER_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    VIOLATIONS_FIELD_NUMBER: _ClassVar[int]
    STRICT_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    INPUT_INDICES_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    COUNTER_EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    methods: _containers.RepeatedScalarFieldContainer[str]
    status: str
    value: float
    low: float
    high: float
    threshold: float
    higher_is_better: bool
    samples: int
    violations: int
    strict: bool
    tolerance: float
    scores: _containers.RepeatedScalarFieldContainer[float]
    input_indices: _containers.RepeatedScalarFieldContainer[int]
    note: str
    counter_example: CounterExample
    def __init__(self, name: _Optional[str] = ..., methods: _Optional[_Iterable[str]] = ..., status: _Optional[str] = ..., value: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., threshold: _Optional[float] = ..., higher_is_better: _Optional[bool] = ..., samples: _Optional[int] = ..., violations: _Optional[int] = ..., strict: _Optional[bool] = ..., tolerance: _Optional[float] = ..., scores: _Optional[_Iterable[float]] = ..., input_indices: _Optional[_Iterable[int]] = ..., note: _Optional[str] = ..., counter_example: _Optional[_Union[CounterExample, _Mapping]] = ...) -> None: ...

class CounterExample(_message.Message):
    __slots__ = ("score", "draw", "input_index", "sides")
    SCORE_FIELD_NUMBER: _ClassVar[int]
    DRAW_FIELD_NUMBER: _ClassVar[int]
    INPUT_INDEX_FIELD_NUMBER: _ClassVar[int]
    SIDES_FIELD_NUMBER: _ClassVar[int]
    score: float
    draw: int
    input_index: int
    sides: _containers.RepeatedCompositeFieldContainer[Side]
    def __init__(self, score: _Optional[float] = ..., draw: _Optional[int] = ..., input_index: _Optional[int] = ..., sides: _Optional[_Iterable[_Union[Side, _Mapping]]] = ...) -> None: ...

class Side(_message.Message):
    __slots__ = ("model", "method", "seed", "target", "output", "inputs", "values", "words", "overlay")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    OVERLAY_FIELD_NUMBER: _ClassVar[int]
    model: str
    method: str
    seed: int
    target: str
    output: float
    inputs: _common_pb2.Inputs
    values: _common_pb2.Tensor
    words: _containers.RepeatedScalarFieldContainer[str]
    overlay: bytes
    def __init__(self, model: _Optional[str] = ..., method: _Optional[str] = ..., seed: _Optional[int] = ..., target: _Optional[str] = ..., output: _Optional[float] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., values: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., words: _Optional[_Iterable[str]] = ..., overlay: _Optional[bytes] = ...) -> None: ...

class Trust(_message.Message):
    __slots__ = ("verdict", "passed", "checks")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    CHECKS_FIELD_NUMBER: _ClassVar[int]
    verdict: str
    passed: bool
    checks: _containers.RepeatedCompositeFieldContainer[Check]
    def __init__(self, verdict: _Optional[str] = ..., passed: _Optional[bool] = ..., checks: _Optional[_Iterable[_Union[Check, _Mapping]]] = ...) -> None: ...
