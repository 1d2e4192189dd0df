"""Python arguments as the surrogate service's requests."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from whyserve.client.concept_requests import give_examples, references
from whyserve.client.requests import CardSource, fill, job_key, several, whole
from whyserve.core.errors import InvalidArgument, listing
from whyserve.core.media import as_array
from whyserve.core.prolog_files import read_prolog
from whyserve.v1 import concepts_pb2
from whyserve.v1 import surrogate_pb2 as pb


def _texts(given: Any) -> list[str]:
    return list(map(str, several(as_array(given))))


def _learning(options: dict[str, Any], request: Any) -> None:
    """Takes all that is left of the `options`."""
    for field in ("forbid", "require"):
        getattr(request, field).extend(
            str(getattr(one, "prolog", getattr(one, "id", one))) for one in several(options.pop(field, None))
        )
    request.seed, request.idempotency_key = whole("seed", options.pop("seed", 0), 64), job_key(options)
    fill(request.settings, options, "settings")


def program_request(options: Mapping[str, Any]) -> pb.LearnProgramRequest:
    left, request = dict(options), pb.LearnProgramRequest()
    for field in ("facts", "examples", "bias"):
        setattr(request, field, read_prolog(left.pop(field), field).encode(errors="replace").decode())
    _learning(left, request)
    return request


def rules_request(model: object, inputs: Any, card: CardSource, options: Mapping[str, Any]) -> pb.LearnRulesRequest:
    left = dict(options)
    request = pb.LearnRulesRequest(model=str(model), concepts=references(left.pop("concepts", None)))
    request.sequences.extend(give_examples(inputs, left.pop("sequences", None), card, request.data))
    labels = left.pop("labels", None)
    folders = [Path(name).parent.name for name in request.sequences]
    request.labels.extend(folders if labels is True else [] if labels is False else _texts(labels))
    _learning(left, request)
    return request


def explain_request(model: object, inputs: Any, card: CardSource, options: Mapping[str, Any]) -> pb.ExplainRulesRequest:
    left, examples = dict(options), concepts_pb2.Examples()
    sequences, why_not = (
        give_examples(inputs, left.pop("sequences", None), card, examples),
        _texts(left.pop("why_not", None)),
    )
    if left:
        raise InvalidArgument("UNKNOWN_PARAMETER", f"explain_rules takes no {listing(left)}")
    return pb.ExplainRulesRequest(model=str(model), inputs=examples.inputs, why_not=why_not, sequences=sequences)
