"""A scenario's requests, serialized and tried before the clock starts."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from whyserve.client import concept_requests, rule_requests
from whyserve.client.load.scenario import Scenario, Workload
from whyserve.client.requests import explain_request, predict_request, serialize
from whyserve.core.card import ModelCard
from whyserve.core.errors import InvalidArgument, WhyserveError
from whyserve.core.tensors import pack, unpack
from whyserve.v1 import attribution_pb2, catalog_pb2, common_pb2

Ask = Callable[[str, bytes], Any]
"""Makes a call by its name, and gives the response."""
Read = Callable[[ModelCard, Sequence[str]], Any]
"""Gives a workload's inputs in a form that the client takes."""

_RPCS = {"explain": "Explain", "predict": "Predict", "concepts": "ExplainConcepts", "rules": "ExplainRules"}
_REQUESTS = 1000  # different ones in a workload
_CACHED_REQUESTS = 32  # each is computed beforehand, which may take seconds


@dataclass(frozen=True)
class Stream:
    """A workload, ready to send."""

    workload: Workload
    rpc: str
    requests: list[bytes]
    hits: float
    new_seeds: bool
    bypass: bytes

    @property
    def cached(self) -> list[bytes]:
        return self.requests[: _CACHED_REQUESTS if self.hits else 0]

    def pick(self, hit_draw: float, place_draw: float) -> tuple[int, bytes]:
        """A request and its place, from two draws between 0 and 1."""
        if hit_draw < self.hits:
            place = int(place_draw * min(len(self.requests), _CACHED_REQUESTS))
            return place, self.requests[place]
        place = int(place_draw * len(self.requests))
        return place, self.missing(place)

    def missing(self, place: int) -> bytes:
        """A request that the cache cannot answer. In protobuf, a field that is appended overrides an earlier one."""
        if self.new_seeds:  # not seeded: an earlier run's answers may still be cached
            return self.requests[place] + attribution_pb2.ExplainRequest(seed=secrets.randbits(63)).SerializeToString()
        return self.requests[place] + self.bypass

    def count_hits(self, response: Any) -> int:
        if self.workload.call == "concepts":
            return sum(one.cached for one in response.explanations)
        return sum(response.cached) if self.workload.cacheable else 0


def _take(inputs: common_pb2.Inputs, places: list[int]) -> common_pb2.Inputs:
    if inputs.HasField("images"):
        return common_pb2.Inputs(images={"files": [inputs.images.files[at] for at in places]})
    if inputs.HasField("texts"):
        return common_pb2.Inputs(texts={"texts": [inputs.texts.texts[at] for at in places]})
    table, taken = inputs.table, common_pb2.Inputs(table={"matrix_columns": inputs.table.matrix_columns})
    if table.HasField("matrix"):
        pack(unpack(table.matrix)[places], taken.table.matrix)
    for column in table.columns:
        own = taken.table.columns.add(name=column.name)
        if column.codes:
            codes = [column.codes[at] for at in places]
            used = {code: at for at, code in enumerate(dict.fromkeys(code for code in codes if code >= 0))}
            own.texts.extend(column.texts[code] for code in used)
            own.codes.extend(used.get(code, -1) for code in codes)
        else:
            own.texts.extend(column.texts[at] for at in places)
    return taken


def _count(inputs: common_pb2.Inputs) -> int:
    table = inputs.table
    rows = [len(column.codes or column.texts) for column in table.columns]
    return max(len(inputs.images.files), len(inputs.texts.texts), *table.matrix.shape[:1], *rows)


def _request(workload: Workload, inputs: Any, card: ModelCard) -> Any:
    """With all the inputs. It names the model as the workload does, so that it follows a promotion."""
    model, params = workload.model, workload.params
    match workload.call:
        case "explain":
            return explain_request(model, inputs, lambda: card, {**params, "method": workload.method})
        case "concepts":
            return concept_requests.explain_request(model, inputs, params)
        case "rules":
            return rule_requests.explain_request(model, inputs, lambda: card, params)
    return predict_request(model, inputs, lambda: card)


def _batches(request: Any, size: int) -> Iterator[bytes]:
    """The last one starts again from the first input, so that all are equally large."""
    inputs = common_pb2.Inputs()
    inputs.CopyFrom(request.inputs)
    if (count := _count(inputs)) < size:
        raise InvalidArgument("INVALID_SCENARIO", f"batch: a call takes {size:,} inputs; got {count:,}", "batch")
    for start in range(0, count, size)[:_REQUESTS]:
        request.inputs.CopyFrom(_take(inputs, [at % count for at in range(start, start + size)]))
        yield serialize(request)


def _stream(scenario: Scenario, workload: Workload, ask: Ask, read: Read) -> Stream:
    card = ModelCard.from_proto(ask("GetModel", serialize(catalog_pb2.GetModelRequest(model=workload.model))).card)
    request = _request(workload, read(card, workload.inputs), card)
    stream = Stream(
        workload,
        _RPCS[workload.call],
        list(_batches(request, workload.batch)),
        (scenario.hits if workload.hits is None else workload.hits) * workload.cacheable,
        scenario.misses == "new-seed" and workload.call == "explain",
        type(request)(skip_cache=True).SerializeToString() if workload.cacheable else b"",
    )
    for raw in (stream.missing(0), *stream.cached):
        for error in ask(stream.rpc, raw).errors:
            raise WhyserveError.of(error.code, error.reason, error.message)
    return stream


def prepare(scenario: Scenario, ask: Ask, read: Read) -> list[Stream]:
    """Fills the cache for the hits. A workload that the server refuses fails here, once and with its reason."""
    streams = []
    for workload in scenario.workload:
        try:
            streams.append(_stream(scenario, workload, ask, read))
        except WhyserveError as error:
            raise type(error)(error.reason, f"{workload.title}: {error.message}", error.field) from None
    return streams
