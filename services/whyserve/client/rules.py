"""Learned rules and programs, and proofs. surrogate.proto describes their fields."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from whyserve.client.concept_reports import AblationReport, Report
from whyserve.client.results import Each, File, OnErrors, Result, from_message
from whyserve.core.card import Label, ModelCard, read_label
from whyserve.v1 import surrogate_pb2 as pb


def rule_plots() -> Any:
    return import_module("whyserve.client.rule_plots")  # matplotlib takes half a second to load


def _copy(result: object, message: Any, names: str) -> None:
    vars(result).update({name: getattr(message, name) for name in names.split()})


@dataclass(frozen=True)
class LearnedClause:
    prolog: str
    positives: int
    negatives: int


class Program(Report):
    """`whyserve.add_model` takes it."""

    prolog: str
    background: str
    size: int
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int
    timed_out: bool

    def __init__(self, message: pb.Program) -> None:
        _copy(self, message, " ".join(Program.__annotations__))
        self.clauses = [from_message(LearnedClause, one) for one in message.clauses]
        right = message.true_positives + message.true_negatives
        self.accuracy = right / (right + message.false_positives + message.false_negatives)
        """On the examples that it was learned from."""

    def __repr__(self) -> str:
        return f"<Program of {len(self.clauses)} clauses, right on {self.accuracy:.1%}>"


@dataclass(frozen=True)
class Rule:
    label: Label
    text: str
    prolog: str
    coverage: float
    precision: float
    probability: float
    """That the model gives its label where it is the first to fire."""
    stability: float


@dataclass(frozen=True)
class RuleCluster:
    rules: list[int]
    members: list[int] = field(repr=False)
    prototype: int
    description: str
    picture: bytes = field(repr=False)
    fidelity: float


class RuleSet(Report):
    model: str
    digest: str
    text: str
    prolog: str
    problog: str
    fidelity: float
    fidelity_low: float
    fidelity_high: float
    baseline: float
    size: int
    stability: float
    agreement: float
    calibration_error: float
    inputs: int
    sequences: bool
    timed_out: bool
    seed: int

    def __init__(self, message: pb.RuleSet) -> None:
        def read(rule: pb.Rule) -> Rule:
            chance = dict(zip(message.labels, rule.probabilities, strict=False)).get(rule.label, np.nan)
            return from_message(Rule, rule, label=read_label(rule.label, message.label_type), probability=chance)

        _copy(self, message, " ".join(RuleSet.__annotations__))
        self.rules, self.otherwise = list(map(read, message.rules)), read(message.otherwise)
        self.tree, self.tree_fidelity = list(map(read, message.tree)), message.tree_fidelity if message.tree else None
        self.cut = message.cut if message.HasField("cut") else None
        self.concepts, self.held_out = [term.name for term in message.terms], np.array(message.held_out)
        self.ablation = AblationReport(message.ablation) if message.HasField("ablation") else None
        self.clusters = [from_message(RuleCluster, one) for one in message.clusters]

    def plot(self, file: File = None) -> Any:
        """A matplotlib figure of its clusters with their prototypes, also saved if `file` is given."""
        return rule_plots().plot_clusters(self, file)

    def __repr__(self) -> str:
        return f"<RuleSet of {self.model}: {len(self.rules)} rules, fidelity {self.fidelity:.3f}>"


@dataclass(frozen=True)
class Proof:
    """`str` gives the whole tree."""

    goal: str
    text: str
    because: list[Proof]

    @staticmethod
    def read(message: pb.Proof) -> Proof:
        return Proof(message.goal, message.text, list(map(Proof.read, message.because)))

    def __str__(self) -> str:
        return "\n  ".join([self.goal, *(line for step in self.because for line in str(step).split("\n"))])


@dataclass(frozen=True)
class NearMiss:
    label: Label
    rule: int | None
    failed: list[Proof]
    text: str


@dataclass(frozen=True)
class Region:
    id: str
    name: str
    probability: float
    used: bool
    image: int
    outline: np.ndarray = field(repr=False)


class RuleExplanation(Report):
    """`label` is what the rules say, and `predicted` what the model does. `proof` is None where no rule fired."""

    def __init__(self, batch: RuleExplanations, index: int, message: pb.RuleExplanation, label_type: str) -> None:
        self._batch, self.index = batch, index
        self.label, self.predicted = (read_label(label, label_type) for label in (message.label, message.predicted))
        self.agrees, self.rule = message.label == message.predicted, None if message.rule < 0 else message.rule
        self.probabilities = dict(zip(batch.labels, message.probabilities, strict=True))
        self.probability, self.text, self.prolog = self.probabilities[self.label], message.text, message.prolog
        self.proof = Proof.read(message.proof) if message.HasField("proof") else None
        self.near_misses = [
            NearMiss(
                read_label(one.label, label_type),
                None if one.rule < 0 else one.rule,
                list(map(Proof.read, one.failed)),
                one.text,
            )
            for one in message.near_misses
        ]
        self.regions = [
            from_message(Region, one, outline=np.column_stack([list(one.outline.x), list(one.outline.y)]))
            for one in message.regions
        ]
        self.facts, self.weighted_facts = message.facts, message.weighted_facts or message.facts

    @property
    def takes_images(self) -> bool:
        return bool(self._batch.card.image)

    @property
    def first_image(self) -> int:
        """Its position in the batch."""
        return self._batch.ids.index(self._batch.sequences[self.index]) if self._batch.sequences else self.index

    def picture(self, image: int) -> Any:
        """One of the batch's, upright, as a Pillow image."""
        return import_module("whyserve.core.overlays").picture_of(self._batch.card, self._batch.images, image)

    def plot(self, file: File = None) -> Any:
        """A matplotlib figure of the picture with the proof's regions, also saved if `file` is given."""
        return rule_plots().plot_proofs([self], file)

    def __repr__(self) -> str:
        return f"<RuleExplanation: {self.text}>"


class RuleExplanations(Result, Each[RuleExplanation]):
    """One for each input or sequence. Asking for one that failed raises its error."""

    _FIELDS = ("engine_version", "labels", "fidelity", "sequences", "explanations")

    def __init__(
        self, card: ModelCard, request: pb.ExplainRulesRequest, response: pb.ExplainRulesResponse, errors: OnErrors
    ) -> None:
        super().__init__(card, response.errors, errors)
        self.labels = [read_label(label, response.label_type) for label in response.labels]
        self.fidelity, self.engine_version = response.fidelity, response.provenance.engine_version
        self._response, self.images = response, request.inputs.images
        self.ids, self.sequences = list(request.sequences), list(dict.fromkeys(request.sequences))

    def _read(self, at: int, message: pb.RuleExplanation) -> RuleExplanation:
        return RuleExplanation(self, at, message, self._response.label_type)

    def __repr__(self) -> str:
        return f"<RuleExplanations of {self.model} for {len(self)} inputs>"
