"""Concepts, and inputs explained by them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from whyserve.client.results import Each, Explained, File, OnErrors, from_message, plain
from whyserve.core.card import Label, ModelCard, read_label
from whyserve.core.columns import fold
from whyserve.core.errors import NotFound, quote
from whyserve.core.pictures import Frame
from whyserve.core.tensors import unpack
from whyserve.core.wording import show_number
from whyserve.v1 import concepts_pb2 as pb


def concept_plots() -> Any:
    return import_module("whyserve.client.concept_plots")  # matplotlib takes half a second to load


def open_image(content: bytes) -> Any:
    return import_module("PIL.Image").open(io.BytesIO(content))


@dataclass(frozen=True)
class ClassShare:
    label: Label
    share: float
    std_error: float
    inputs: int


@dataclass(frozen=True)
class Crop:
    index: int
    source: str
    label: Label
    relevance: float
    picture: bytes = field(repr=False)
    """A JPEG file."""


@dataclass(frozen=True)
class Teaching:
    examples: int
    counterexamples: int
    located: float
    overlap: float
    separation: float
    false_finds: float


@dataclass(frozen=True)
class Tcav:
    label: Label
    score: float
    low: float
    high: float
    random_score: float
    effect: float
    p_value: float
    significant: bool
    inputs: int


class _Named:
    _FIELDS: tuple[str, ...] = ("id", "name", "kind", "layer", "channels")

    def __init__(self, message: pb.Concept) -> None:
        self.id, self.kind, self.layer, self.channels = message.id, message.kind, message.layer, list(message.channels)
        self.name = message.name or None
        """None until someone names it."""

    def __str__(self) -> str:
        return self.name or self.id

    def to_dict(self) -> dict[str, Any]:
        return {name: plain(getattr(self, name)) for name in self._FIELDS}


class Concept(_Named):
    """concepts.proto describes the fields. `vector`, `teaching` and `tcav` are a taught concept's."""

    _FIELDS = (*_Named._FIELDS, "classes", "examples", "teaching", "tcav")

    def __init__(self, message: pb.Concept, label_type: str) -> None:
        super().__init__(message)

        def read(kind: Any, parts: Any) -> list[Any]:
            return [from_message(kind, one, label=read_label(one.label, label_type)) for one in parts]

        self.classes: list[ClassShare] = read(ClassShare, message.classes)
        self.examples: list[Crop] = read(Crop, message.examples)
        self.tcav: list[Tcav] = read(Tcav, message.tcav)
        self.teaching = from_message(Teaching, message.teaching) if message.HasField("teaching") else None
        self.vector = np.array(message.detector.vector) if message.detector.vector else None

    def plot(self, file: File = None) -> Any:
        """A matplotlib figure of its examples, also saved if `file` is given."""
        return concept_plots().plot_gallery([self], file)

    def __repr__(self) -> str:
        return f"<Concept {self.id}{f' {self.name!r}' * bool(self.name)}>"


class ConceptIndex(Sequence[Concept]):
    """The `concepts` that matter for a class, or are named or taught. `minor` are the other groups of channels."""

    def __init__(self, message: pb.ConceptIndex) -> None:
        self.model, self.digest = message.model, message.digest
        self.layer, self.inputs = message.layer or None, message.inputs or None
        every = [Concept(one, message.label_type) for one in message.concepts]
        shown = [one.kind != "discovered" or bool(one.classes or one.name) for one in every]
        self.concepts = [one for one, on in zip(every, shown, strict=True) if on]
        self.minor = [one for one, on in zip(every, shown, strict=True) if not on]

    def __len__(self) -> int:
        return len(self.concepts)

    def __getitem__(self, key: Any) -> Any:
        """By position, id or name."""
        if not isinstance(key, str):
            return self.concepts[key]
        for concept in (*self.concepts, *self.minor):
            if key == concept.id or (concept.name and fold(key) == fold(concept.name)):
                return concept
        raise NotFound("UNKNOWN_CONCEPT", f"{self.model} has no concept {quote(key)} here")

    def plot(self, file: File = None, top: int = 24) -> Any:
        """A gallery of the first `top` concepts, also saved if `file` is given."""
        return concept_plots().plot_gallery(self.concepts[:top], file)

    def to_dict(self) -> dict[str, Any]:
        """Pictures are in Base64."""
        return {
            name: plain(getattr(self, name)) for name in ("model", "digest", "layer", "inputs", "concepts", "minor")
        }

    def __repr__(self) -> str:
        return f"<ConceptIndex of {self.model}: {len(self)} concepts>"


class FoundConcept(_Named):
    """`regions` are arrays of x and y in the picture's pixels. `heatmap` lies over the explanation's `frame`."""

    _FIELDS = (*_Named._FIELDS, "relevance", "gap", "regions", "heatmap")

    def __init__(self, message: pb.FoundConcept) -> None:
        super().__init__(message.concept)
        self.relevance, self.gap = message.relevance, message.gap
        self.heatmap = unpack(message.heatmap).copy() if message.HasField("heatmap") else None
        self.regions = [np.column_stack([list(region.x), list(region.y)]) for region in message.regions]

    def __repr__(self) -> str:
        return f"<FoundConcept {self}: {self.relevance:+.3g}>"


class ConceptExplanation:
    """One input's. The relevances of the `concepts` that are not taught, and `rest`, add up to `layer_relevance`."""

    _FIELDS = (
        "target",
        "predicted",
        "output",
        "score",
        "layer_relevance",
        "rest",
        "frame",
        "cached",
        "text",
        "concepts",
    )

    def __init__(self, batch: ConceptExplanations, index: int, message: pb.ConceptExplanation) -> None:
        self.card, self.index, self._images = batch.card, index, batch.images
        self.target, self.predicted = self.card.classes[message.target], self.card.classes[message.predicted]
        self.output, self.score, self.cached = message.output, message.score, message.cached
        self.layer_relevance, self.rest = message.layer_relevance, message.rest
        self.frame, self.concepts = from_message(Frame, message.frame), list(map(FoundConcept, message.concepts))

    @property
    def text(self) -> str:
        target, predicted = (self.card.short_label(str(label)) for label in (self.target, self.predicted))
        parts = [
            f"The model gives {show_number(self.output)}."
            if self.card.task == "regression"
            else f"The model says {predicted}."
        ]
        for word, sign in (("For", 1), ("Against", -1)):
            if own := [one for one in self.concepts if sign * one.relevance > 0][:3]:
                parts.append(f"{word} {target}: {', '.join(f'{one} ({one.relevance:+.3g})' for one in own)}.")
        return " ".join(parts)

    def picture(self) -> Any:
        """The input, upright, as a Pillow image."""
        return import_module("whyserve.core.overlays").picture_of(self.card, self._images, self.index)

    def plot(self, file: File = None, top: int = 6) -> Any:
        """A matplotlib figure of the input with its concepts outlined, also saved if `file` is given."""
        return concept_plots().plot_outlines([self], file, top)

    def to_dict(self) -> dict[str, Any]:
        return {name: plain(getattr(self, name)) for name in self._FIELDS}

    def __repr__(self) -> str:
        return f"<ConceptExplanation: {self.text}>"


class ConceptExplanations(Explained, Each[ConceptExplanation]):
    """One for each input. Asking for one that failed raises its error."""

    _FIELDS = ("method", "params", "output", "scale", "engine_version", "layer", "explanations")

    def __init__(
        self,
        card: ModelCard,
        request: pb.ExplainConceptsRequest,
        response: pb.ExplainConceptsResponse,
        errors: OnErrors,
    ) -> None:
        super().__init__(card, response, errors)
        self.layer, self.images = response.layer or None, request.inputs.images

    def _read(self, at: int, message: pb.ConceptExplanation) -> ConceptExplanation:
        return ConceptExplanation(self, at, message)

    def __repr__(self) -> str:
        return f"<ConceptExplanations of {self.model} for {len(self)} inputs>"
