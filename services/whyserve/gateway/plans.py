"""The question in an explain request, checked and resolved apart from its inputs."""

import threading
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache
from google.protobuf import json_format

from whyserve.core import limits
from whyserve.core.card import ModelCard, find_label
from whyserve.core.errors import InvalidArgument, choices, quote
from whyserve.core.methods import LAYER_RANKING, choose
from whyserve.core.params import GIVEN, Params, conflict
from whyserve.core.task import Layout, Task
from whyserve.v1 import attribution_pb2, concepts_pb2, dialogue_pb2, robustness_pb2
from whyserve.v1.attribution_pb2 import ExplainRequest

Targeted = (
    ExplainRequest
    | robustness_pb2.AssessRobustnessRequest
    | concepts_pb2.ExplainConceptsRequest
    | concepts_pb2.AblateConceptsRequest
    | concepts_pb2.FindClustersRequest
    | dialogue_pb2.FindCounterfactualsRequest
)


@dataclass(frozen=True)
class Plan:
    """What requests that differ only in their inputs have in common."""

    task: Task
    layout: Layout
    opening: attribution_pb2.ExplainResponse


_plans: LRUCache[tuple[object, ...], Plan] = LRUCache(1024)
_plans_lock = threading.Lock()


def read_struct(struct: Any, field: str) -> dict[str, Any]:
    try:
        return json_format.MessageToDict(struct)
    except (ValueError, json_format.Error) as error:
        raise InvalidArgument("INVALID_PARAMETER", f"{field}: {error}", field) from None


def make_plan(card: ModelCard, request: ExplainRequest, target: int | None, ranking: bool = False) -> Plan:
    params = request.params.SerializeToString(deterministic=True)
    limits.require_at_most(len(params), 4096, "bytes", "send only the method's parameters", "params")
    brings_baseline = request.HasField("baseline")
    question = request.method, params, target, request.output, request.seed, brings_baseline, ranking
    key = card.ref, card.digest, card.methods, *question
    with _plans_lock:
        if plan := _plans.get(key):
            return plan
    scales = {output.name: output.scale for output in card.outputs}
    output = request.output or card.outputs[0].name
    if output not in scales:
        message = f"output: {card.ref} ({card.source}) has no output {quote(output)}; {choices(output, list(scales))}"
        raise InvalidArgument("UNKNOWN_OUTPUT", message, "output")
    given = read_struct(request.params, "params")
    if brings_baseline and given.setdefault("baseline", GIVEN) != GIVEN:
        raise conflict("baseline", "give it either as an input or among the parameters")
    if not brings_baseline and given.get("baseline") == GIVEN:
        raise conflict("baseline", f"{GIVEN!r} stands for a baseline that comes as an input; send that again")
    if ranking and (request.method or given):
        raise conflict("method", "a ranking of layers takes no method and no parameters")
    method, resolved = (LAYER_RANKING, Params()) if ranking else choose(card, request.method, given, output)
    shared: dict[str, Any] = {
        "method": method.name,
        "params": resolved.dump(card),
        "output": output,
        "seed": request.seed,
    }
    task = Task.of(card, "attribution", target=target, **shared)
    provenance = attribution_pb2.Provenance(model=card.ref, digest=card.digest, scale=scales[output], **shared)
    opening = attribution_pb2.ExplainResponse(provenance=provenance, feature_names=[f.name for f in card.features])
    with _plans_lock:
        plan = _plans[key] = Plan(task, Layout.of(card, method.name), opening)
    return plan


def find_target(card: ModelCard, request: Targeted) -> int | None:
    match request.WhichOneof("explained"):
        case "target":
            return find_label(card.labels, request.target, "target")
        case "target_index" if 0 <= request.target_index < len(card.labels):
            return request.target_index
        case "target_index":
            message = f"target_index: choose from 0 to {len(card.labels) - 1}; got {request.target_index}"
            raise InvalidArgument("UNKNOWN_TARGET", message, "target_index")
    return None


def fixed_target(card: ModelCard, request: Targeted) -> int | None:
    """One for all inputs, so that their values can be compared. Only a multi-class model has no default."""
    target = find_target(card, request)
    if target is None and card.task != "multiclass":
        return card.usual_target
    return target


def common_target(card: ModelCard, request: Targeted, what: str) -> int:
    target = fixed_target(card, request)
    if target is None:
        raise InvalidArgument("UNKNOWN_TARGET", f"target: {what} needs one; {choices('', card.labels)}", "target")
    return target
