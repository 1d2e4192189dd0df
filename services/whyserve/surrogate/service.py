"""Answers a call for proofs. Its one row is the question's bytes, and its one record the response's."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard, find_label
from whyserve.core.decoding import NOT_FINITE, RowErrors, raise_first, report
from whyserve.core.errors import InvalidArgument
from whyserve.core.rules import REGRESSION_LABELS
from whyserve.core.task import Task
from whyserve.core.tensors import as_row
from whyserve.core.work import Work
from whyserve.internal.v1.rule_job_pb2 import RuleQuestion
from whyserve.models.inputs import decode
from whyserve.models.model import Model
from whyserve.models.program_model import ProgramModel
from whyserve.surrogate.answers import Prover
from whyserve.surrogate.cases import Cases
from whyserve.surrogate.tables import Rows
from whyserve.v1 import surrogate_pb2 as pb


@lru_cache(maxsize=limits.MODELS_PER_REPLICA)
def _prover(card: ModelCard, stored: bytes, names: tuple[tuple[str, str], ...]) -> Prover:
    return Prover(card, stored, dict(names))


def _read(
    model: Model, rules: pb.RuleSet, request: pb.ExplainRulesRequest, work: Work
) -> tuple[Cases, np.ndarray, RowErrors]:
    decoded = decode(model.version, request.inputs, 0, work)
    limits.require_at_most(count := len(decoded.rows), limits.PROVED_INPUTS, "inputs", "split the batch")
    good, scores = np.delete(np.arange(count), list(decoded.errors)), np.full((count, len(model.card.labels)), np.nan)
    if request.sequences and (not rules.sequences or len(request.sequences) != count):
        problem = (
            f"give one for each of the {count} inputs" if rules.sequences else "these rules are about single inputs"
        )
        raise InvalidArgument("MALFORMED_INPUTS", f"sequences: {problem}", "sequences")
    if model.card.image is None:
        if len(good):
            scores[good] = model.link.scores(model.run(decoded.rows[good], work))
        return Rows(model.card, decoded.rows), scores, decoded.errors
    from whyserve.concepts.data import Study, run_passes  # loads torch
    from whyserve.concepts.sequences import by_sequence
    from whyserve.surrogate import sightings
    from whyserve.surrogate.scenes import Scenes

    eyes = sightings.Eyes(rules.terms, model.card.image.shape[1:], True)
    batches = (
        run_passes(Study(model, work, lambda *_: None), decoded.rows[good], good, eyes.step, eyes.layers)
        if len(good)
        else []
    )
    found = dict(zip(good.tolist(), (scene for batch in batches for scene in batch), strict=True))
    scenes = [found.get(at) or sightings.blank(scores[at]) for at in range(count)]
    if rules.sequences:
        raise_first(decoded.errors)
        scenes = [
            sightings.as_sequence([scenes[at] for at in own]) for own in by_sequence(request.sequences or [""] * count)
        ]
    return (
        Scenes(scenes, rules.terms, work, decoded.places),
        np.array([scene.scores for scene in scenes]),
        decoded.errors,
    )


def _explain(model: Model, question: RuleQuestion, work: Work) -> pb.ExplainRulesResponse:
    prover, request = _prover(model.card, question.rules, tuple(sorted(question.names.items()))), question.request
    rules = prover.rules
    cases, scores, errors = _read(model, rules, request, work)
    errors = dict.fromkeys(np.flatnonzero(~np.isfinite(scores).all(axis=1)).tolist(), NOT_FINITE) | errors
    regresses = rules.HasField("cut")
    names = REGRESSION_LABELS if regresses else model.card.labels
    positions = (scores[:, 0] > rules.cut).astype(int) if regresses else model.decide(scores)
    if len(request.why_not) not in (0, 1, cases.count):
        message = f"why_not: give one label, or one for each of the {cases.count} inputs; got {len(request.why_not)}"
        raise InvalidArgument("MALFORMED_INPUTS", message, "why_not")
    why_not = [names[find_label(names, label, "why_not")] for label in request.why_not]
    response = pb.ExplainRulesResponse(
        labels=rules.labels, label_type=rules.label_type, fidelity=rules.fidelity, errors=report(errors)
    )
    predicted = [None if at in errors else names[position] for at, position in enumerate(positions.tolist())]
    prover.explain(cases, predicted, why_not * (cases.count if len(why_not) == 1 else 1), response)
    return response


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    question = RuleQuestion.FromString(rows.tobytes())
    response = (
        model.prove(question.request, question.labels_only, work)
        if isinstance(model, ProgramModel)
        else _explain(model, question, work)
    )
    limits.require_at_most(response.ByteSize(), limits.MESSAGE_BYTES - 2**20, "bytes of proofs", "split the batch")
    yield as_row(response.SerializeToString()), True
