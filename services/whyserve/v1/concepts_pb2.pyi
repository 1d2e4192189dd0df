from google.protobuf import struct_pb2 as _struct_pb2
from whyserve.v1 import attribution_pb2 as _attribution_pb2
from whyserve.v1 import common_pb2 as _common_pb2
from whyserve.v1 import jobs_pb2 as _jobs_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Concept(_message.Message):
    __slots__ = ("id", "name", "kind", "layer", "channels", "detector", "classes", "examples", "teaching", "tcav")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    DETECTOR_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    TEACHING_FIELD_NUMBER: _ClassVar[int]
    TCAV_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    kind: str
    layer: str
    channels: _containers.RepeatedScalarFieldContainer[int]
    detector: Detector
    classes: _containers.RepeatedCompositeFieldContainer[ClassShare]
    examples: _containers.RepeatedCompositeFieldContainer[Crop]
    teaching: Teaching
    tcav: _containers.RepeatedCompositeFieldContainer[Tcav]
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., kind: _Optional[str] = ..., layer: _Optional[str] = ..., channels: _Optional[_Iterable[int]] = ..., detector: _Optional[_Union[Detector, _Mapping]] = ..., classes: _Optional[_Iterable[_Union[ClassShare, _Mapping]]] = ..., examples: _Optional[_Iterable[_Union[Crop, _Mapping]]] = ..., teaching: _Optional[_Union[Teaching, _Mapping]] = ..., tcav: _Optional[_Iterable[_Union[Tcav, _Mapping]]] = ...) -> None: ...

class Detector(_message.Message):
    __slots__ = ("vector", "weights", "bias", "peak", "floor")
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    PEAK_FIELD_NUMBER: _ClassVar[int]
    FLOOR_FIELD_NUMBER: _ClassVar[int]
    vector: _containers.RepeatedScalarFieldContainer[float]
    weights: _containers.RepeatedScalarFieldContainer[float]
    bias: float
    peak: float
    floor: float
    def __init__(self, vector: _Optional[_Iterable[float]] = ..., weights: _Optional[_Iterable[float]] = ..., bias: _Optional[float] = ..., peak: _Optional[float] = ..., floor: _Optional[float] = ...) -> None: ...

class ClassShare(_message.Message):
    __slots__ = ("label", "share", "std_error", "inputs")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    STD_ERROR_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    label: str
    share: float
    std_error: float
    inputs: int
    def __init__(self, label: _Optional[str] = ..., share: _Optional[float] = ..., std_error: _Optional[float] = ..., inputs: _Optional[int] = ...) -> None: ...

class Crop(_message.Message):
    __slots__ = ("index", "source", "label", "relevance", "picture")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    RELEVANCE_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    index: int
    source: str
    label: str
    relevance: float
    picture: bytes
    def __init__(self, index: _Optional[int] = ..., source: _Optional[str] = ..., label: _Optional[str] = ..., relevance: _Optional[float] = ..., picture: _Optional[bytes] = ...) -> None: ...

class Teaching(_message.Message):
    __slots__ = ("examples", "counterexamples", "located", "overlap", "separation", "false_finds")
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    COUNTEREXAMPLES_FIELD_NUMBER: _ClassVar[int]
    LOCATED_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    SEPARATION_FIELD_NUMBER: _ClassVar[int]
    FALSE_FINDS_FIELD_NUMBER: _ClassVar[int]
    examples: int
    counterexamples: int
    located: float
    overlap: float
    separation: float
    false_finds: float
    def __init__(self, examples: _Optional[int] = ..., counterexamples: _Optional[int] = ..., located: _Optional[float] = ..., overlap: _Optional[float] = ..., separation: _Optional[float] = ..., false_finds: _Optional[float] = ...) -> None: ...

class Tcav(_message.Message):
    __slots__ = ("label", "score", "low", "high", "random_score", "effect", "p_value", "significant", "inputs")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    RANDOM_SCORE_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    P_VALUE_FIELD_NUMBER: _ClassVar[int]
    SIGNIFICANT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    label: str
    score: float
    low: float
    high: float
    random_score: float
    effect: float
    p_value: float
    significant: bool
    inputs: int
    def __init__(self, label: _Optional[str] = ..., score: _Optional[float] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., random_score: _Optional[float] = ..., effect: _Optional[float] = ..., p_value: _Optional[float] = ..., significant: _Optional[bool] = ..., inputs: _Optional[int] = ...) -> None: ...

class ConceptIndex(_message.Message):
    __slots__ = ("model", "digest", "concepts", "layer", "inputs", "label_type")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    LABEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    model: str
    digest: str
    concepts: _containers.RepeatedCompositeFieldContainer[Concept]
    layer: str
    inputs: int
    label_type: str
    def __init__(self, model: _Optional[str] = ..., digest: _Optional[str] = ..., concepts: _Optional[_Iterable[_Union[Concept, _Mapping]]] = ..., layer: _Optional[str] = ..., inputs: _Optional[int] = ..., label_type: _Optional[str] = ...) -> None: ...

class Examples(_message.Message):
    __slots__ = ("inputs", "names")
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    inputs: _common_pb2.Inputs
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., names: _Optional[_Iterable[str]] = ...) -> None: ...

class ExplainConceptsRequest(_message.Message):
    __slots__ = ("model", "inputs", "target", "target_index", "layer", "top", "concepts", "params", "skip_cache", "skip_heatmaps")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_INDEX_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    SKIP_CACHE_FIELD_NUMBER: _ClassVar[int]
    SKIP_HEATMAPS_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    target: str
    target_index: int
    layer: str
    top: int
    concepts: _containers.RepeatedScalarFieldContainer[str]
    params: _struct_pb2.Struct
    skip_cache: bool
    skip_heatmaps: bool
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., target: _Optional[str] = ..., target_index: _Optional[int] = ..., layer: _Optional[str] = ..., top: _Optional[int] = ..., concepts: _Optional[_Iterable[str]] = ..., params: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., skip_cache: _Optional[bool] = ..., skip_heatmaps: _Optional[bool] = ...) -> None: ...

class ExplainConceptsResponse(_message.Message):
    __slots__ = ("provenance", "layer", "explanations", "errors")
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    provenance: _attribution_pb2.Provenance
    layer: str
    explanations: _containers.RepeatedCompositeFieldContainer[ConceptExplanation]
    errors: _containers.RepeatedCompositeFieldContainer[_common_pb2.InputError]
    def __init__(self, provenance: _Optional[_Union[_attribution_pb2.Provenance, _Mapping]] = ..., layer: _Optional[str] = ..., explanations: _Optional[_Iterable[_Union[ConceptExplanation, _Mapping]]] = ..., errors: _Optional[_Iterable[_Union[_common_pb2.InputError, _Mapping]]] = ...) -> None: ...

class ConceptExplanation(_message.Message):
    __slots__ = ("target", "predicted", "output", "score", "layer_relevance", "rest", "concepts", "frame", "cached")
    TARGET_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    LAYER_RELEVANCE_FIELD_NUMBER: _ClassVar[int]
    REST_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    CACHED_FIELD_NUMBER: _ClassVar[int]
    target: str
    predicted: str
    output: float
    score: float
    layer_relevance: float
    rest: float
    concepts: _containers.RepeatedCompositeFieldContainer[FoundConcept]
    frame: _attribution_pb2.Frame
    cached: bool
    def __init__(self, target: _Optional[str] = ..., predicted: _Optional[str] = ..., output: _Optional[float] = ..., score: _Optional[float] = ..., layer_relevance: _Optional[float] = ..., rest: _Optional[float] = ..., concepts: _Optional[_Iterable[_Union[FoundConcept, _Mapping]]] = ..., frame: _Optional[_Union[_attribution_pb2.Frame, _Mapping]] = ..., cached: _Optional[bool] = ...) -> None: ...

class FoundConcept(_message.Message):
    __slots__ = ("concept", "relevance", "heatmap", "regions", "gap")
    CONCEPT_FIELD_NUMBER: _ClassVar[int]
    RELEVANCE_FIELD_NUMBER: _ClassVar[int]
    HEATMAP_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    GAP_FIELD_NUMBER: _ClassVar[int]
    concept: Concept
    relevance: float
    heatmap: _common_pb2.Tensor
    regions: _containers.RepeatedCompositeFieldContainer[Polygon]
    gap: float
    def __init__(self, concept: _Optional[_Union[Concept, _Mapping]] = ..., relevance: _Optional[float] = ..., heatmap: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., regions: _Optional[_Iterable[_Union[Polygon, _Mapping]]] = ..., gap: _Optional[float] = ...) -> None: ...

class Polygon(_message.Message):
    __slots__ = ("x", "y")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    x: _containers.RepeatedScalarFieldContainer[float]
    y: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, x: _Optional[_Iterable[float]] = ..., y: _Optional[_Iterable[float]] = ...) -> None: ...

class DiscoverConceptsRequest(_message.Message):
    __slots__ = ("model", "data", "layer", "settings", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    data: Examples
    layer: str
    settings: _struct_pb2.Struct
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., data: _Optional[_Union[Examples, _Mapping]] = ..., layer: _Optional[str] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class DiscoverConceptsResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class TeachConceptRequest(_message.Message):
    __slots__ = ("model", "name", "examples", "masks", "counterexamples", "layer", "classes", "seed", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    MASKS_FIELD_NUMBER: _ClassVar[int]
    COUNTEREXAMPLES_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    name: str
    examples: Examples
    masks: _containers.RepeatedScalarFieldContainer[bytes]
    counterexamples: Examples
    layer: str
    classes: _containers.RepeatedScalarFieldContainer[str]
    seed: int
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., name: _Optional[str] = ..., examples: _Optional[_Union[Examples, _Mapping]] = ..., masks: _Optional[_Iterable[bytes]] = ..., counterexamples: _Optional[_Union[Examples, _Mapping]] = ..., layer: _Optional[str] = ..., classes: _Optional[_Iterable[str]] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class TeachConceptResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class ListConceptsRequest(_message.Message):
    __slots__ = ("model", "layer")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    model: str
    layer: str
    def __init__(self, model: _Optional[str] = ..., layer: _Optional[str] = ...) -> None: ...

class ListConceptsResponse(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: ConceptIndex
    def __init__(self, index: _Optional[_Union[ConceptIndex, _Mapping]] = ...) -> None: ...

class NameConceptRequest(_message.Message):
    __slots__ = ("model", "concept", "name")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    CONCEPT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    model: str
    concept: str
    name: str
    def __init__(self, model: _Optional[str] = ..., concept: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class NameConceptResponse(_message.Message):
    __slots__ = ("index",)
    INDEX_FIELD_NUMBER: _ClassVar[int]
    index: ConceptIndex
    def __init__(self, index: _Optional[_Union[ConceptIndex, _Mapping]] = ...) -> None: ...

class ForgetConceptsRequest(_message.Message):
    __slots__ = ("model", "concepts", "all")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    ALL_FIELD_NUMBER: _ClassVar[int]
    model: str
    concepts: _containers.RepeatedScalarFieldContainer[str]
    all: bool
    def __init__(self, model: _Optional[str] = ..., concepts: _Optional[_Iterable[str]] = ..., all: _Optional[bool] = ...) -> None: ...

class ForgetConceptsResponse(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Iterable[str]] = ...) -> None: ...

class AblateConceptsRequest(_message.Message):
    __slots__ = ("model", "data", "concepts", "layer", "labels", "labels_guessed", "settings", "seed", "idempotency_key", "target", "target_index")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    LAYER_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LABELS_GUESSED_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_INDEX_FIELD_NUMBER: _ClassVar[int]
    model: str
    data: Examples
    concepts: _containers.RepeatedScalarFieldContainer[str]
    layer: str
    labels: _containers.RepeatedScalarFieldContainer[str]
    labels_guessed: bool
    settings: _struct_pb2.Struct
    seed: int
    idempotency_key: str
    target: str
    target_index: int
    def __init__(self, model: _Optional[str] = ..., data: _Optional[_Union[Examples, _Mapping]] = ..., concepts: _Optional[_Iterable[str]] = ..., layer: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ..., labels_guessed: _Optional[bool] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ..., target: _Optional[str] = ..., target_index: _Optional[int] = ...) -> None: ...

class AblateConceptsResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class AblationReport(_message.Message):
    __slots__ = ("model", "digest", "seed", "truth", "f1", "arms", "names", "labels_before", "labels_after", "scores_before", "scores_after", "label_type")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TRUTH_FIELD_NUMBER: _ClassVar[int]
    F1_FIELD_NUMBER: _ClassVar[int]
    ARMS_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    LABELS_BEFORE_FIELD_NUMBER: _ClassVar[int]
    LABELS_AFTER_FIELD_NUMBER: _ClassVar[int]
    SCORES_BEFORE_FIELD_NUMBER: _ClassVar[int]
    SCORES_AFTER_FIELD_NUMBER: _ClassVar[int]
    LABEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    model: str
    digest: str
    seed: int
    truth: str
    f1: float
    arms: _containers.RepeatedCompositeFieldContainer[AblationArm]
    names: _containers.RepeatedScalarFieldContainer[str]
    labels_before: _containers.RepeatedScalarFieldContainer[str]
    labels_after: _containers.RepeatedScalarFieldContainer[str]
    scores_before: _containers.RepeatedScalarFieldContainer[float]
    scores_after: _containers.RepeatedScalarFieldContainer[float]
    label_type: str
    def __init__(self, model: _Optional[str] = ..., digest: _Optional[str] = ..., seed: _Optional[int] = ..., truth: _Optional[str] = ..., f1: _Optional[float] = ..., arms: _Optional[_Iterable[_Union[AblationArm, _Mapping]]] = ..., names: _Optional[_Iterable[str]] = ..., labels_before: _Optional[_Iterable[str]] = ..., labels_after: _Optional[_Iterable[str]] = ..., scores_before: _Optional[_Iterable[float]] = ..., scores_after: _Optional[_Iterable[float]] = ..., label_type: _Optional[str] = ...) -> None: ...

class AblationArm(_message.Message):
    __slots__ = ("name", "concepts", "count", "channels", "f1", "f1_low", "f1_high", "changed", "output_change", "as_costly")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    F1_FIELD_NUMBER: _ClassVar[int]
    F1_LOW_FIELD_NUMBER: _ClassVar[int]
    F1_HIGH_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_CHANGE_FIELD_NUMBER: _ClassVar[int]
    AS_COSTLY_FIELD_NUMBER: _ClassVar[int]
    name: str
    concepts: _containers.RepeatedCompositeFieldContainer[Concept]
    count: float
    channels: float
    f1: float
    f1_low: float
    f1_high: float
    changed: float
    output_change: float
    as_costly: float
    def __init__(self, name: _Optional[str] = ..., concepts: _Optional[_Iterable[_Union[Concept, _Mapping]]] = ..., count: _Optional[float] = ..., channels: _Optional[float] = ..., f1: _Optional[float] = ..., f1_low: _Optional[float] = ..., f1_high: _Optional[float] = ..., changed: _Optional[float] = ..., output_change: _Optional[float] = ..., as_costly: _Optional[float] = ...) -> None: ...

class FindClustersRequest(_message.Message):
    __slots__ = ("model", "data", "target", "target_index", "method", "params", "sequences", "clusters", "seed", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TARGET_INDEX_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    data: Examples
    target: str
    target_index: int
    method: str
    params: _struct_pb2.Struct
    sequences: _containers.RepeatedScalarFieldContainer[str]
    clusters: int
    seed: int
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., data: _Optional[_Union[Examples, _Mapping]] = ..., target: _Optional[str] = ..., target_index: _Optional[int] = ..., method: _Optional[str] = ..., params: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., sequences: _Optional[_Iterable[str]] = ..., clusters: _Optional[int] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class FindClustersResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class ClusterReport(_message.Message):
    __slots__ = ("provenance", "target", "clusters", "indices", "names", "assignments", "embedding", "eigenvalues", "feature_names", "temporal_prototypes", "label_type")
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENTS_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    FEATURE_NAMES_FIELD_NUMBER: _ClassVar[int]
    TEMPORAL_PROTOTYPES_FIELD_NUMBER: _ClassVar[int]
    LABEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    provenance: _attribution_pb2.Provenance
    target: str
    clusters: _containers.RepeatedCompositeFieldContainer[Cluster]
    indices: _containers.RepeatedScalarFieldContainer[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    assignments: _containers.RepeatedScalarFieldContainer[int]
    embedding: _common_pb2.Tensor
    eigenvalues: _containers.RepeatedScalarFieldContainer[float]
    feature_names: _containers.RepeatedScalarFieldContainer[str]
    temporal_prototypes: _containers.RepeatedCompositeFieldContainer[TemporalPrototype]
    label_type: str
    def __init__(self, provenance: _Optional[_Union[_attribution_pb2.Provenance, _Mapping]] = ..., target: _Optional[str] = ..., clusters: _Optional[_Iterable[_Union[Cluster, _Mapping]]] = ..., indices: _Optional[_Iterable[int]] = ..., names: _Optional[_Iterable[str]] = ..., assignments: _Optional[_Iterable[int]] = ..., embedding: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ..., eigenvalues: _Optional[_Iterable[float]] = ..., feature_names: _Optional[_Iterable[str]] = ..., temporal_prototypes: _Optional[_Iterable[_Union[TemporalPrototype, _Mapping]]] = ..., label_type: _Optional[str] = ...) -> None: ...

class Cluster(_message.Message):
    __slots__ = ("kind", "shortcut", "rarity", "size", "coherence", "focus", "separation", "prototype", "picture", "mean_map")
    KIND_FIELD_NUMBER: _ClassVar[int]
    SHORTCUT_FIELD_NUMBER: _ClassVar[int]
    RARITY_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    COHERENCE_FIELD_NUMBER: _ClassVar[int]
    FOCUS_FIELD_NUMBER: _ClassVar[int]
    SEPARATION_FIELD_NUMBER: _ClassVar[int]
    PROTOTYPE_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    MEAN_MAP_FIELD_NUMBER: _ClassVar[int]
    kind: str
    shortcut: float
    rarity: float
    size: int
    coherence: float
    focus: float
    separation: float
    prototype: int
    picture: bytes
    mean_map: _common_pb2.Tensor
    def __init__(self, kind: _Optional[str] = ..., shortcut: _Optional[float] = ..., rarity: _Optional[float] = ..., size: _Optional[int] = ..., coherence: _Optional[float] = ..., focus: _Optional[float] = ..., separation: _Optional[float] = ..., prototype: _Optional[int] = ..., picture: _Optional[bytes] = ..., mean_map: _Optional[_Union[_common_pb2.Tensor, _Mapping]] = ...) -> None: ...

class TemporalPrototype(_message.Message):
    __slots__ = ("clusters", "durations", "sequences", "fit", "compression")
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    DURATIONS_FIELD_NUMBER: _ClassVar[int]
    SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    FIT_FIELD_NUMBER: _ClassVar[int]
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    clusters: _containers.RepeatedScalarFieldContainer[int]
    durations: _containers.RepeatedScalarFieldContainer[float]
    sequences: _containers.RepeatedScalarFieldContainer[str]
    fit: float
    compression: float
    def __init__(self, clusters: _Optional[_Iterable[int]] = ..., durations: _Optional[_Iterable[float]] = ..., sequences: _Optional[_Iterable[str]] = ..., fit: _Optional[float] = ..., compression: _Optional[float] = ...) -> None: ...
