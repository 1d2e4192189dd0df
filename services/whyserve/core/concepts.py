"""Concepts as the gateway and the engines both know them: ids, names and layers."""

import base64
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.columns import fold
from whyserve.core.errors import FailedPrecondition, InvalidArgument, NotFound, choices, quote
from whyserve.core.params import choose_layer
from whyserve.core.task import Layout
from whyserve.v1 import concepts_pb2 as pb

CHANNEL, DISCOVERED, TAUGHT = "channel", "discovered", "taught"
METHOD = "crp"
FEWEST_MASKS, FEWEST_PICTURES, FEWEST_CLUSTERED = 3, 5, 10


def too_few(count: int, least: int, what: str, field: str) -> InvalidArgument:
    return InvalidArgument("TOO_FEW_EXAMPLES", f"{field}: a concept needs {least} or more {what}; got {count}", field)


def require_spatial(card: ModelCard) -> None:
    if not card.layers:
        why = (
            f"it takes {card.modality}s"
            if not card.image
            else "an ONNX file shows no layers; add the torch module"
            if card.family == "onnx"
            else "its server shows no layers"
            if card.family == "remote"
            else "it has no convolution over the image"
        )
        message = f"model: concepts live in a network's spatial layers, and {card.ref} has none ({why})"
        raise FailedPrecondition("NO_SPATIAL_LAYERS", message, "model")


def layer_for(card: ModelCard, given: str, known: Iterable[pb.Concept] = ()) -> str:
    """`known` has the latest discovery first."""
    require_spatial(card)
    latest = next((concept.layer for concept in known if concept.kind == DISCOVERED), None)
    return choose_layer(card, given or latest, "layer")


def width_of(card: ModelCard, layer: str) -> int:
    return next(known.shape[0] for known in card.layers if known.name == layer)


def of_channels(layer: str, channels: Sequence[int], kind: str = CHANNEL) -> pb.Concept:
    more = f"+{len(channels) - 1}" * (len(channels) > 1)
    return pb.Concept(id=f"{layer}:{min(channels)}{more}", kind=kind, layer=layer, channels=sorted(channels))


def bare(concept: pb.Concept) -> pb.Concept:
    """As an answer mentions it."""
    return pb.Concept(**{name: getattr(concept, name) for name in ("id", "name", "kind", "layer", "channels")})


def read_name(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if len(name) > limits.CONCEPT_NAME or any(unicodedata.category(letter) == "Cc" for letter in name):
        message = f"name: expected up to {limits.CONCEPT_NAME} printable characters; got {quote(text)}"
        raise InvalidArgument("INVALID_NAME", message, "name")
    return name


def _matching(card: ModelCard, known: Sequence[pb.Concept], wanted: str, field: str) -> list[pb.Concept]:
    wanted = wanted.strip()
    if found := [concept for concept in known if concept.id == wanted]:
        return found
    channel = re.fullmatch(r"(.+):([0-9]{1,9})", wanted)
    if channel and any(layer.name == channel[1] for layer in card.layers):
        if int(channel[2]) < (width := width_of(card, channel[1])):
            return [of_channels(channel[1], [int(channel[2])])]
        raise NotFound(
            "UNKNOWN_CONCEPT", f"{field}: {channel[1]} has channels 0 to {width - 1}; got {channel[2]}", field
        )
    name = fold(wanted)
    if found := [concept for concept in known if concept.name and fold(concept.name) == name]:
        return found
    usable = list(dict.fromkeys([concept.name for concept in known if concept.name] + [one.id for one in known]))
    advice = choices(wanted, usable) if usable else "discover or teach some, or give a channel as LAYER:NUMBER"
    raise NotFound("UNKNOWN_CONCEPT", f"{field}: {card.ref} has no concept {quote(wanted)}; {advice}", field)


def select(
    card: ModelCard, known: Sequence[pb.Concept], wanted: Sequence[str], field: str = "concepts"
) -> list[pb.Concept]:
    """The concepts that ids and names stand for, each once."""
    limits.require_at_most(len(wanted), limits.NAMED_CONCEPTS, "concepts", "give fewer", field)
    return list({concept.id: concept for one in wanted for concept in _matching(card, known, one, field)}.values())


class Partition:
    """A layer's concepts: its stored groups, and each other channel by itself. Each is known by its first channel."""

    def __init__(self, layer: str, width: int, known: Iterable[pb.Concept]) -> None:
        self.layer, self._stored = layer, {one.channels[0]: one for one in known if one.layer == layer and one.channels}
        self.owners = np.arange(width)
        """The concept of each channel."""
        for first, concept in self._stored.items():
            self.owners[list(concept.channels)] = first
        self.firsts = np.unique(self.owners)

    def __getitem__(self, first: int) -> pb.Concept:
        return self._stored.get(first) or of_channels(self.layer, [first])


@dataclass(frozen=True)
class Query:
    """What an explanation looks for. It has a slot for each of the layer's `top` concepts, then for each `chosen` one.

    Its record holds the layer's relevance, and the slots' first channels, relevances and maps.
    """

    layer: str
    top: int
    groups: Sequence[pb.Concept]
    chosen: Sequence[pb.Concept]
    """Those of channels first."""

    @property
    def slots(self) -> int:
        return self.top + len(self.chosen)

    def layout(self, card: ModelCard) -> Layout:
        assert card.image is not None
        return Layout(1 + self.slots * (2 + card.image.height * card.image.width), 1)

    def parts(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Views of rows of a record's values."""
        total, numbers, relevances, maps = np.split(values, [1, 1 + self.slots, 1 + 2 * self.slots], axis=1)
        return total[:, 0], numbers, relevances, maps.reshape(len(values), self.slots, -1 if self.slots else 0)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """For a task. Names are left out, so that naming a concept retires no cached answer."""

        def dump(concepts: Sequence[pb.Concept]) -> str:
            index = pb.ConceptIndex()
            for one in concepts:
                index.concepts.add(layer=one.layer, channels=one.channels, detector=one.detector)
            return base64.b64encode(index.SerializeToString()).decode()

        return {"layer": self.layer, "top": self.top, "groups": dump(self.groups), "chosen": dump(self.chosen)}

    @staticmethod
    def read(fields: Mapping[str, Any]) -> Query:
        groups, chosen = (pb.ConceptIndex.FromString(base64.b64decode(fields[key])) for key in ("groups", "chosen"))
        return Query(fields["layer"], fields["top"], groups.concepts, chosen.concepts)
