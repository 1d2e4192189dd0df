"""The calls that explain in concepts, and that list, name and forget them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.concepts import (
    METHOD,
    TAUGHT,
    Partition,
    Query,
    bare,
    layer_for,
    read_name,
    require_spatial,
    select,
    width_of,
)
from whyserve.core.decoding import report
from whyserve.core.defaults import USUAL_TOP
from whyserve.core.errors import InvalidArgument, listing
from whyserve.core.methods import choose, require_supported, supported
from whyserve.core.regions import outlines
from whyserve.core.task import CONCEPTS, HEAD, Slot, Task
from whyserve.core.tensors import pack
from whyserve.core.work import Work
from whyserve.gateway.calls import Call
from whyserve.gateway.plans import find_target, read_struct
from whyserve.models.inputs import decode
from whyserve.models.repository import Repository, Version
from whyserve.store.concepts import Concepts
from whyserve.store.database import Store
from whyserve.v1 import attribution_pb2
from whyserve.v1 import concepts_pb2 as pb


@dataclass(frozen=True)
class Shelf:
    """A version, and its concepts as they stood."""

    version: Version
    stored: Concepts
    known: list[pb.Concept]

    def index(self, concepts: Sequence[pb.Concept]) -> pb.ConceptIndex:
        card = self.version.card
        return pb.ConceptIndex(model=card.ref, digest=card.digest, label_type=card.label_type, concepts=concepts)


class ConceptCalls:
    """They wait on the store."""

    def __init__(self, repository: Repository, store: Store) -> None:
        self.repository, self._store = repository, store
        self.calls: dict[str, Callable[[Any], Any]] = {
            "ListConcepts": self._list,
            "NameConcept": self._name,
            "ForgetConcepts": self._forget,
        }

    def open(self, request: Any, details: bool = False) -> Shelf:
        version = self.repository.open(request.model)
        require_spatial(version.card)
        stored = Concepts(self._store, version.card.ref, version.card.digest)
        return Shelf(version, stored, stored.read(details))

    def _list(self, request: pb.ListConceptsRequest) -> pb.ListConceptsResponse:
        shelf = self.open(request, details=True)
        layer = request.layer and layer_for(shelf.version.card, request.layer)
        return pb.ListConceptsResponse(index=shelf.index([one for one in shelf.known if layer in ("", one.layer)]))

    def _name(self, request: pb.NameConceptRequest) -> pb.NameConceptResponse:
        shelf, name = self.open(request), read_name(request.name)
        chosen = select(shelf.version.card, shelf.known, [request.concept], "concept")
        shelf.stored.name(chosen, name)
        response = pb.NameConceptResponse(index=shelf.index(list(map(bare, chosen))))
        for concept in response.index.concepts:
            concept.name = name
        return response

    def _forget(self, request: pb.ForgetConceptsRequest) -> pb.ForgetConceptsResponse:
        if request.all == bool(request.concepts):
            raise InvalidArgument("INVALID_PARAMETER", "concepts: name some, or else ask for all", "concepts")
        shelf = self.open(request)
        chosen = shelf.known if request.all else select(shelf.version.card, shelf.known, request.concepts)
        shelf.stored.forget(ids := [concept.id for concept in chosen])
        return pb.ForgetConceptsResponse(ids=ids)


def _query(card: ModelCard, known: Sequence[pb.Concept], request: pb.ExplainConceptsRequest) -> Query:
    layer = layer_for(card, request.layer, known)
    if request.concepts:
        chosen = sorted(select(card, known, request.concepts), key=lambda concept: concept.kind == TAUGHT)
        limits.require_at_most(len(chosen), limits.EXPLAINED_CONCEPTS, "concepts", "give fewer", "concepts")
        layers = sorted({concept.layer for concept in chosen if concept.channels})
        if len(layers) > 1:
            message = f"concepts: one answer splits one layer's relevance; these are of {listing(layers)}"
            raise InvalidArgument("INVALID_PARAMETER", message, "concepts")
        for first, second in combinations(chosen, 2):
            if not set(first.channels).isdisjoint(second.channels):
                message = f"concepts: {first.id} and {second.id} share a channel; ask for one at a time"
                raise InvalidArgument("INVALID_PARAMETER", message, "concepts")
        return Query("".join(layers), 0, [], chosen)
    taught = [concept for concept in known if concept.kind == TAUGHT and "gradcam" in supported(card)]
    asked = request.top if request.HasField("top") else USUAL_TOP
    limits.require_at_most(asked, limits.EXPLAINED_CONCEPTS, "concepts", "ask for fewer", "top")
    if taught and not (asked if request.layer or request.HasField("top") else "lrp" in supported(card)):
        return Query("", 0, [], taught)
    groups = [concept for concept in known if concept.layer == layer and len(concept.channels) > 1]
    count = width_of(card, layer) - sum(len(group.channels) - 1 for group in groups)
    return Query(layer, min(asked, count), sorted(groups, key=lambda group: group.channels[0]), taught)


class ConceptCall(Call):
    def __init__(self, shelf: Shelf, request: pb.ExplainConceptsRequest, work: Work) -> None:
        card, self._request = shelf.version.card, request
        self._query = query = _query(card, shelf.known, request)
        self._partition = Partition(query.layer, width_of(card, query.layer), shelf.known) if query.layer else None
        output, given = card.outputs[0].name, read_struct(request.params, "params")
        if "layer" in given or "channels" in given:
            raise InvalidArgument("INVALID_PARAMETER", "params: give channels as concepts, LAYER:NUMBER", "params")
        self._rules = choose(card, "lrp", given, output)[1].dump(card) if query.layer else {}
        if any(concept.kind == TAUGHT for concept in query.chosen):
            require_supported(card, "gradcam")
        self._made: dict[str, Any] = {"model": card.ref, "digest": card.digest, "method": METHOD, "output": output}
        params = {"query": query.fields, "rules": self._rules}
        task = Task(service=CONCEPTS, media=True, params=params, target=find_target(card, request), **self._made)
        self.use_cache, width = not request.skip_cache, query.layout(card).width
        super().__init__(card, task, decode(shelf.version, request.inputs, width, work), width)

    def respond(self, records: np.ndarray, cached: list[bool], engine: str) -> pb.ExplainConceptsResponse:
        records, errors = self._settle(records, [slice(Slot.OUTPUT + 1), slice(HEAD, None)])
        rules = {name: value for name, value in self._rules.items() if name not in ("layer", "channels")}
        provenance = attribution_pb2.Provenance(
            params=rules, scale=self.card.outputs[0].scale, engine_version=engine, **self._made
        )
        response = pb.ExplainConceptsResponse(provenance=provenance, layer=self._query.layer, errors=report(errors))
        for at, hit in enumerate(self._spread(np.array(cached, bool), False).tolist()):
            explanation = response.explanations.add(cached=hit)
            if at not in errors:
                self._fill(explanation, records[at], self._places[at])
        return response

    def _fill(self, explanation: pb.ConceptExplanation, record: np.ndarray, frame: Any) -> None:
        assert self.card.image is not None
        query, labels = self._query, self.card.labels
        total, firsts, relevances, maps = (part[0] for part in query.parts(record[None, HEAD:]))
        explanation.target, explanation.predicted = (
            labels[int(record[Slot.TARGET])],
            labels[int(record[Slot.PREDICTED])],
        )
        explanation.output, explanation.score = record[Slot.OUTPUT], record[Slot.SCORE]
        explanation.layer_relevance = rest = float(total) if query.layer else np.nan
        explanation.frame.CopyFrom(attribution_pb2.Frame(**asdict(frame)))
        top = [self._partition[int(first)] for first in firsts[: query.top]] if self._partition else []
        concepts = [*top, *query.chosen]
        for slot in np.argsort(-np.abs(relevances), kind="stable").tolist():
            taught, relevance = concepts[slot].kind == TAUGHT, float(relevances[slot])
            heatmap = maps[slot].reshape(self.card.image.shape[1:])
            if not (self._request.concepts or relevance or heatmap.any()):
                continue
            gap, rest = (np.nan, rest) if taught else (float(heatmap.sum(dtype=float)) - relevance, rest - relevance)
            found = explanation.concepts.add(concept=bare(concepts[slot]), relevance=relevance, gap=gap)
            for points in outlines(heatmap, relevance, taught, frame):
                found.regions.add(x=points[:, 0].tolist(), y=points[:, 1].tolist())
            if not self._request.skip_heatmaps:
                pack(heatmap, found.heatmap)
        explanation.rest = rest
