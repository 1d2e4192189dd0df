"""A robustness request, checked before its job is recorded, so that a mistake is refused at once."""

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.checks import Settings, choose_checks, default_methods, require_examples
from whyserve.core.decoding import raise_first
from whyserve.core.errors import InvalidArgument, listing
from whyserve.core.params import conflict
from whyserve.core.work import Work
from whyserve.gateway.plans import fixed_target, make_plan, read_struct
from whyserve.internal.v1.assessment_pb2 import Assessment
from whyserve.models.inputs import decode
from whyserve.models.repository import Repository, Version
from whyserve.v1 import robustness_pb2 as pb
from whyserve.v1.attribution_pb2 import ExplainRequest


def _require_alike(card: ModelCard, other: ModelCard) -> None:
    for what, ours, theirs in (
        ("kinds of input", [card.modality], [other.modality]),
        ("kinds of score", [card.score_scale], [other.score_scale]),
        ("labels", card.labels, other.labels),
        ("features", [feature.name for feature in card.features], [feature.name for feature in other.features]),
        ("image sizes or preprocessing", [card.image], [other.image]),
    ):
        if ours != theirs:
            detail = "" if what.startswith("image") else f" ({listing(theirs)} against {listing(ours)})"
            message = (
                f"other_models: {other.ref} and {card.ref} differ in their {what}{detail}; give models of one task"
            )
            raise InvalidArgument("INCOMPARABLE_MODEL", message, "other_models")


def _common_output(cards: list[ModelCard]) -> str:
    for output in cards[0].outputs:
        if all(output in card.outputs for card in cards):
            return output.name
    raise InvalidArgument("INCOMPARABLE_MODEL", "other_models: the models share no output to explain", "other_models")


def _check_methods(versions: list[Version], request: pb.AssessRobustnessRequest, work: Work) -> None:
    """Fills in the names that were left to the server."""
    if not request.methods:
        for name, params in default_methods(version.card for version in versions).items():
            request.methods.add(name=name, params=params)
    seen = set()
    for choice in request.methods:
        asked = ExplainRequest(params=choice.params, output=request.output)
        if choice.HasField("baseline"):
            asked.baseline.SetInParent()
            given = decode(versions[0], choice.baseline, 0, work, "baseline")
            raise_first(given.errors, "baseline")
            if len(given.rows) != 1:
                raise conflict("baseline", f"give one for all inputs; got {len(given.rows)}")
        for version in versions:
            asked.method = choice.name
            choice.name = make_plan(version.card, asked, None).task.method
        if choice.name in seen:
            raise InvalidArgument("INVALID_PARAMETER", f"methods: {choice.name} comes twice; name it once", "methods")
        seen.add(choice.name)


def prepare(repository: Repository, asked: pb.AssessRobustnessRequest, work: Work) -> tuple[str, Assessment]:
    """The version, and the request with all that could change before its job runs pinned."""
    assessment = Assessment(request=asked)
    request = assessment.request
    limits.require_at_most(len(request.other_models), limits.OTHER_MODELS, "models", "give fewer", "other_models")
    opened = map(repository.open, (request.model, *request.other_models))
    versions = list({version.card.ref: version for version in opened}.values())
    card, *others = cards = [version.card for version in versions]
    require_examples(card)
    for other in others:
        _require_alike(card, other)
    request.model, request.other_models[:] = card.ref, [other.ref for other in others]
    assessment.digests.extend(own.digest for own in cards)
    request.checks[:] = choose_checks(request.checks)
    request.output = request.output or _common_output(cards)
    if (target := fixed_target(card, request)) is not None:
        request.target_index = target
    Settings.parse(read_struct(request.settings, "settings"), card)
    _check_methods(versions, request, work)
    decoded = decode(versions[0], request.inputs, 0, work)
    if not request.skip_bad_inputs or len(decoded.errors) == len(decoded.rows):
        raise_first(decoded.errors)
    return card.ref, assessment
