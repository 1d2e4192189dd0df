"""The results of an ablation and of a clustering. concepts.proto describes their fields."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whyserve.client.concepts import Concept, concept_plots
from whyserve.client.results import File, from_message, plain
from whyserve.core.card import read_label
from whyserve.core.structs import read_params
from whyserve.core.tensors import unpack
from whyserve.v1 import concepts_pb2 as pb


@dataclass(frozen=True)
class AblationArm:
    name: str
    concepts: list[Concept]
    count: float
    channels: float
    f1: float
    f1_low: float
    f1_high: float
    changed: float
    output_change: float
    as_costly: float


class Report:
    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them."""
        return {name: plain(value) for name, value in vars(self).items() if not name.startswith("_")}


class AblationReport(Report):
    def __init__(self, message: pb.AblationReport) -> None:
        self.model, self.digest, self.seed = message.model, message.digest, message.seed
        self.truth, self.f1, self.names = message.truth, message.f1, list(message.names)
        self.chosen, self.irrelevant, self.random, self.random_channels = (
            from_message(AblationArm, arm, concepts=[Concept(one, message.label_type) for one in arm.concepts])
            for arm in message.arms
        )
        self.labels_before, self.labels_after = (
            [read_label(label, message.label_type) for label in labels]
            for labels in (message.labels_before, message.labels_after)
        )
        self.scores_before, self.scores_after = np.array(message.scores_before), np.array(message.scores_after)

    @property
    def arms(self) -> list[AblationArm]:
        return [self.chosen, self.irrelevant, self.random, self.random_channels]

    def __repr__(self) -> str:
        f1 = f"F1 {self.f1:.3f}, {self.chosen.f1:.3f} without the chosen, {self.random.f1:.3f} without random ones"
        return f"<AblationReport of {self.model}: {f1}>"


@dataclass(frozen=True)
class Cluster:
    id: int
    kind: str
    shortcut: float
    rarity: float
    size: int
    coherence: float
    focus: float
    separation: float
    prototype: int
    members: np.ndarray = field(repr=False)
    """Their positions in the data."""
    mean_map: np.ndarray = field(repr=False)
    picture: bytes = field(repr=False)
    """The prototype as a PNG file. Empty for a table."""


@dataclass(frozen=True)
class TemporalPrototype:
    clusters: list[int]
    durations: list[float]
    sequences: list[str]
    fit: float
    compression: float


class ClusterReport(Report):
    """`clusters` has the most suspicious first."""

    def __init__(self, message: pb.ClusterReport) -> None:
        made = message.provenance
        self.model, self.digest, self.method, self.seed = made.model, made.digest, made.method, made.seed
        self.params, self.engine_version = read_params(made.params), made.engine_version
        self.target, self.feature_names = read_label(message.target, message.label_type), list(message.feature_names)
        self.indices, self.assignments = np.array(message.indices), np.array(message.assignments)
        self.names, self.eigenvalues = list(message.names), np.array(message.eigenvalues)
        self.embedding = unpack(message.embedding).copy()
        self.clusters = [
            from_message(
                Cluster, one, id=at, members=self.indices[self.assignments == at], mean_map=unpack(one.mean_map).copy()
            )
            for at, one in enumerate(message.clusters)
        ]
        self.temporal_prototypes = [from_message(TemporalPrototype, one) for one in message.temporal_prototypes]

    def plot(self, file: File = None) -> Any:
        """A matplotlib figure of the map and the first clusters, also saved if `file` is given."""
        return concept_plots().plot_clusters(self, file)

    def __repr__(self) -> str:
        kinds = ", ".join(f"{one.size} {one.kind}" for one in self.clusters)
        return f"<ClusterReport of {self.model} for {self.target}: {kinds}>"
