from google.protobuf import struct_pb2 as _struct_pb2
from whyserve.v1 import attribution_pb2 as _attribution_pb2
from whyserve.v1 import common_pb2 as _common_pb2
from whyserve.v1 import concepts_pb2 as _concepts_pb2
from whyserve.v1 import jobs_pb2 as _jobs_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Term(_message.Message):
    __slots__ = ("variable", "constant")
    VARIABLE_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    variable: int
    constant: str
    def __init__(self, variable: _Optional[int] = ..., constant: _Optional[str] = ...) -> None: ...

class Literal(_message.Message):
    __slots__ = ("predicate", "arguments", "negated")
    PREDICATE_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    NEGATED_FIELD_NUMBER: _ClassVar[int]
    predicate: str
    arguments: _containers.RepeatedCompositeFieldContainer[Term]
    negated: bool
    def __init__(self, predicate: _Optional[str] = ..., arguments: _Optional[_Iterable[_Union[Term, _Mapping]]] = ..., negated: _Optional[bool] = ...) -> None: ...

class Clause(_message.Message):
    __slots__ = ("head", "body")
    HEAD_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    head: Literal
    body: _containers.RepeatedCompositeFieldContainer[Literal]
    def __init__(self, head: _Optional[_Union[Literal, _Mapping]] = ..., body: _Optional[_Iterable[_Union[Literal, _Mapping]]] = ...) -> None: ...

class LearnProgramRequest(_message.Message):
    __slots__ = ("facts", "examples", "bias", "forbid", "require", "settings", "seed", "idempotency_key")
    FACTS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    FORBID_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    facts: str
    examples: str
    bias: str
    forbid: _containers.RepeatedScalarFieldContainer[str]
    require: _containers.RepeatedScalarFieldContainer[str]
    settings: _struct_pb2.Struct
    seed: int
    idempotency_key: str
    def __init__(self, facts: _Optional[str] = ..., examples: _Optional[str] = ..., bias: _Optional[str] = ..., forbid: _Optional[_Iterable[str]] = ..., require: _Optional[_Iterable[str]] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class LearnProgramResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class Program(_message.Message):
    __slots__ = ("prolog", "background", "clauses", "size", "true_positives", "false_positives", "true_negatives", "false_negatives", "timed_out")
    PROLOG_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_FIELD_NUMBER: _ClassVar[int]
    CLAUSES_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    TRUE_POSITIVES_FIELD_NUMBER: _ClassVar[int]
    FALSE_POSITIVES_FIELD_NUMBER: _ClassVar[int]
    TRUE_NEGATIVES_FIELD_NUMBER: _ClassVar[int]
    FALSE_NEGATIVES_FIELD_NUMBER: _ClassVar[int]
    TIMED_OUT_FIELD_NUMBER: _ClassVar[int]
    prolog: str
    background: str
    clauses: _containers.RepeatedCompositeFieldContainer[LearnedClause]
    size: int
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int
    timed_out: bool
    def __init__(self, prolog: _Optional[str] = ..., background: _Optional[str] = ..., clauses: _Optional[_Iterable[_Union[LearnedClause, _Mapping]]] = ..., size: _Optional[int] = ..., true_positives: _Optional[int] = ..., false_positives: _Optional[int] = ..., true_negatives: _Optional[int] = ..., false_negatives: _Optional[int] = ..., timed_out: _Optional[bool] = ...) -> None: ...

class LearnedClause(_message.Message):
    __slots__ = ("clause", "prolog", "positives", "negatives")
    CLAUSE_FIELD_NUMBER: _ClassVar[int]
    PROLOG_FIELD_NUMBER: _ClassVar[int]
    POSITIVES_FIELD_NUMBER: _ClassVar[int]
    NEGATIVES_FIELD_NUMBER: _ClassVar[int]
    clause: Clause
    prolog: str
    positives: int
    negatives: int
    def __init__(self, clause: _Optional[_Union[Clause, _Mapping]] = ..., prolog: _Optional[str] = ..., positives: _Optional[int] = ..., negatives: _Optional[int] = ...) -> None: ...

class LearnRulesRequest(_message.Message):
    __slots__ = ("model", "data", "concepts", "forbid", "require", "sequences", "labels", "settings", "seed", "idempotency_key")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    FORBID_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_FIELD_NUMBER: _ClassVar[int]
    SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    data: _concepts_pb2.Examples
    concepts: _containers.RepeatedScalarFieldContainer[str]
    forbid: _containers.RepeatedScalarFieldContainer[str]
    require: _containers.RepeatedScalarFieldContainer[str]
    sequences: _containers.RepeatedScalarFieldContainer[str]
    labels: _containers.RepeatedScalarFieldContainer[str]
    settings: _struct_pb2.Struct
    seed: int
    idempotency_key: str
    def __init__(self, model: _Optional[str] = ..., data: _Optional[_Union[_concepts_pb2.Examples, _Mapping]] = ..., concepts: _Optional[_Iterable[str]] = ..., forbid: _Optional[_Iterable[str]] = ..., require: _Optional[_Iterable[str]] = ..., sequences: _Optional[_Iterable[str]] = ..., labels: _Optional[_Iterable[str]] = ..., settings: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., seed: _Optional[int] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class LearnRulesResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _jobs_pb2.Job
    def __init__(self, job: _Optional[_Union[_jobs_pb2.Job, _Mapping]] = ...) -> None: ...

class Rule(_message.Message):
    __slots__ = ("label", "clause", "prolog", "text", "coverage", "precision", "probabilities", "stability")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CLAUSE_FIELD_NUMBER: _ClassVar[int]
    PROLOG_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    STABILITY_FIELD_NUMBER: _ClassVar[int]
    label: str
    clause: Clause
    prolog: str
    text: str
    coverage: float
    precision: float
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    stability: float
    def __init__(self, label: _Optional[str] = ..., clause: _Optional[_Union[Clause, _Mapping]] = ..., prolog: _Optional[str] = ..., text: _Optional[str] = ..., coverage: _Optional[float] = ..., precision: _Optional[float] = ..., probabilities: _Optional[_Iterable[float]] = ..., stability: _Optional[float] = ...) -> None: ...

class RuleTerm(_message.Message):
    __slots__ = ("key", "name", "concepts")
    KEY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONCEPTS_FIELD_NUMBER: _ClassVar[int]
    key: str
    name: str
    concepts: _containers.RepeatedCompositeFieldContainer[_concepts_pb2.Concept]
    def __init__(self, key: _Optional[str] = ..., name: _Optional[str] = ..., concepts: _Optional[_Iterable[_Union[_concepts_pb2.Concept, _Mapping]]] = ...) -> None: ...

class RuleSet(_message.Message):
    __slots__ = ("model", "digest", "label_type", "labels", "rules", "otherwise", "terms", "sequences", "cut", "fidelity", "fidelity_low", "fidelity_high", "baseline", "size", "stability", "agreement", "calibration_error", "inputs", "held_out", "timed_out", "seed", "text", "prolog", "problog", "tree", "tree_fidelity", "ablation", "clusters")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    LABEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    OTHERWISE_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    CUT_FIELD_NUMBER: _ClassVar[int]
    FIDELITY_FIELD_NUMBER: _ClassVar[int]
    FIDELITY_LOW_FIELD_NUMBER: _ClassVar[int]
    FIDELITY_HIGH_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    STABILITY_FIELD_NUMBER: _ClassVar[int]
    AGREEMENT_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_ERROR_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    HELD_OUT_FIELD_NUMBER: _ClassVar[int]
    TIMED_OUT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    PROLOG_FIELD_NUMBER: _ClassVar[int]
    PROBLOG_FIELD_NUMBER: _ClassVar[int]
    TREE_FIELD_NUMBER: _ClassVar[int]
    TREE_FIDELITY_FIELD_NUMBER: _ClassVar[int]
    ABLATION_FIELD_NUMBER: _ClassVar[int]
    CLUSTERS_FIELD_NUMBER: _ClassVar[int]
    model: str
    digest: str
    label_type: str
    labels: _containers.RepeatedScalarFieldContainer[str]
    rules: _containers.RepeatedCompositeFieldContainer[Rule]
    otherwise: Rule
    terms: _containers.RepeatedCompositeFieldContainer[RuleTerm]
    sequences: bool
    cut: float
    fidelity: float
    fidelity_low: float
    fidelity_high: float
    baseline: float
    size: int
    stability: float
    agreement: float
    calibration_error: float
    inputs: int
    held_out: _containers.RepeatedScalarFieldContainer[int]
    timed_out: bool
    seed: int
    text: str
    prolog: str
    problog: str
    tree: _containers.RepeatedCompositeFieldContainer[Rule]
    tree_fidelity: float
    ablation: _concepts_pb2.AblationReport
    clusters: _containers.RepeatedCompositeFieldContainer[RuleCluster]
    def __init__(self, model: _Optional[str] = ..., digest: _Optional[str] = ..., label_type: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ..., rules: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., otherwise: _Optional[_Union[Rule, _Mapping]] = ..., terms: _Optional[_Iterable[_Union[RuleTerm, _Mapping]]] = ..., sequences: _Optional[bool] = ..., cut: _Optional[float] = ..., fidelity: _Optional[float] = ..., fidelity_low: _Optional[float] = ..., fidelity_high: _Optional[float] = ..., baseline: _Optional[float] = ..., size: _Optional[int] = ..., stability: _Optional[float] = ..., agreement: _Optional[float] = ..., calibration_error: _Optional[float] = ..., inputs: _Optional[int] = ..., held_out: _Optional[_Iterable[int]] = ..., timed_out: _Optional[bool] = ..., seed: _Optional[int] = ..., text: _Optional[str] = ..., prolog: _Optional[str] = ..., problog: _Optional[str] = ..., tree: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., tree_fidelity: _Optional[float] = ..., ablation: _Optional[_Union[_concepts_pb2.AblationReport, _Mapping]] = ..., clusters: _Optional[_Iterable[_Union[RuleCluster, _Mapping]]] = ...) -> None: ...

class RuleCluster(_message.Message):
    __slots__ = ("rules", "members", "prototype", "description", "picture", "fidelity")
    RULES_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    PROTOTYPE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    FIDELITY_FIELD_NUMBER: _ClassVar[int]
    rules: _containers.RepeatedScalarFieldContainer[int]
    members: _containers.RepeatedScalarFieldContainer[int]
    prototype: int
    description: str
    picture: bytes
    fidelity: float
    def __init__(self, rules: _Optional[_Iterable[int]] = ..., members: _Optional[_Iterable[int]] = ..., prototype: _Optional[int] = ..., description: _Optional[str] = ..., picture: _Optional[bytes] = ..., fidelity: _Optional[float] = ...) -> None: ...

class GetRulesRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class GetRulesResponse(_message.Message):
    __slots__ = ("rules",)
    RULES_FIELD_NUMBER: _ClassVar[int]
    rules: RuleSet
    def __init__(self, rules: _Optional[_Union[RuleSet, _Mapping]] = ...) -> None: ...

class ForgetRulesRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class ForgetRulesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExplainRulesRequest(_message.Message):
    __slots__ = ("model", "inputs", "why_not", "sequences")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    WHY_NOT_FIELD_NUMBER: _ClassVar[int]
    SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: _common_pb2.Inputs
    why_not: _containers.RepeatedScalarFieldContainer[str]
    sequences: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[_common_pb2.Inputs, _Mapping]] = ..., why_not: _Optional[_Iterable[str]] = ..., sequences: _Optional[_Iterable[str]] = ...) -> None: ...

class Proof(_message.Message):
    __slots__ = ("goal", "text", "because")
    GOAL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    BECAUSE_FIELD_NUMBER: _ClassVar[int]
    goal: str
    text: str
    because: _containers.RepeatedCompositeFieldContainer[Proof]
    def __init__(self, goal: _Optional[str] = ..., text: _Optional[str] = ..., because: _Optional[_Iterable[_Union[Proof, _Mapping]]] = ...) -> None: ...

class NearMiss(_message.Message):
    __slots__ = ("label", "rule", "failed", "text")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    label: str
    rule: int
    failed: _containers.RepeatedCompositeFieldContainer[Proof]
    text: str
    def __init__(self, label: _Optional[str] = ..., rule: _Optional[int] = ..., failed: _Optional[_Iterable[_Union[Proof, _Mapping]]] = ..., text: _Optional[str] = ...) -> None: ...

class Region(_message.Message):
    __slots__ = ("id", "name", "probability", "used", "image", "outline")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    OUTLINE_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    probability: float
    used: bool
    image: int
    outline: _concepts_pb2.Polygon
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., probability: _Optional[float] = ..., used: _Optional[bool] = ..., image: _Optional[int] = ..., outline: _Optional[_Union[_concepts_pb2.Polygon, _Mapping]] = ...) -> None: ...

class RuleExplanation(_message.Message):
    __slots__ = ("label", "predicted", "rule", "prolog", "probabilities", "proof", "text", "near_misses", "regions", "facts", "weighted_facts")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    PROLOG_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    NEAR_MISSES_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTED_FACTS_FIELD_NUMBER: _ClassVar[int]
    label: str
    predicted: str
    rule: int
    prolog: str
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    proof: Proof
    text: str
    near_misses: _containers.RepeatedCompositeFieldContainer[NearMiss]
    regions: _containers.RepeatedCompositeFieldContainer[Region]
    facts: str
    weighted_facts: str
    def __init__(self, label: _Optional[str] = ..., predicted: _Optional[str] = ..., rule: _Optional[int] = ..., prolog: _Optional[str] = ..., probabilities: _Optional[_Iterable[float]] = ..., proof: _Optional[_Union[Proof, _Mapping]] = ..., text: _Optional[str] = ..., near_misses: _Optional[_Iterable[_Union[NearMiss, _Mapping]]] = ..., regions: _Optional[_Iterable[_Union[Region, _Mapping]]] = ..., facts: _Optional[str] = ..., weighted_facts: _Optional[str] = ...) -> None: ...

class ExplainRulesResponse(_message.Message):
    __slots__ = ("provenance", "labels", "label_type", "fidelity", "explanations", "errors")
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LABEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    FIDELITY_FIELD_NUMBER: _ClassVar[int]
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    provenance: _attribution_pb2.Provenance
    labels: _containers.RepeatedScalarFieldContainer[str]
    label_type: str
    fidelity: float
    explanations: _containers.RepeatedCompositeFieldContainer[RuleExplanation]
    errors: _containers.RepeatedCompositeFieldContainer[_common_pb2.InputError]
    def __init__(self, provenance: _Optional[_Union[_attribution_pb2.Provenance, _Mapping]] = ..., labels: _Optional[_Iterable[str]] = ..., label_type: _Optional[str] = ..., fidelity: _Optional[float] = ..., explanations: _Optional[_Iterable[_Union[RuleExplanation, _Mapping]]] = ..., errors: _Optional[_Iterable[_Union[_common_pb2.InputError, _Mapping]]] = ...) -> None: ...
