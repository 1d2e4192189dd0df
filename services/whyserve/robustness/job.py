"""A stored request, run to its report or its replayed counter-example."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
from google.protobuf import json_format

from whyserve.core.checks import Settings
from whyserve.core.decoding import report
from whyserve.core.errors import FailedPrecondition
from whyserve.core.methods import require_supported
from whyserve.core.tensors import pack
from whyserve.core.work import Tell, Work
from whyserve.internal.v1.assessment_pb2 import Assessment
from whyserve.models.inputs import decode
from whyserve.models.loaded import LoadedModels
from whyserve.robustness.assessment import MEASURES, assess
from whyserve.robustness.explainers import Explainer
from whyserve.robustness.lab import Lab
from whyserve.robustness.rivals import rivals_of
from whyserve.robustness.trials import Finding, Trial
from whyserve.robustness.verdict import judge
from whyserve.v1 import robustness_pb2 as pb


def _example(lab: Lab, trial: Trial, positions: np.ndarray, whole: bool) -> pb.CounterExample:
    example = pb.CounterExample(score=trial.score, draw=trial.draw, input_index=positions[lab.place(trial.draw)])
    for ask, values in zip(trial.asks, lab.explain(trial.asks), strict=True):
        output = lab.model_of(ask.subject).link.select(lab.run(ask.row[None], ask.subject), ask.target, lab.output)
        side = example.sides.add(
            model=ask.subject.name,
            method=ask.explainer.name,
            seed=ask.seed,
            target=lab.model.card.labels[ask.target],
            output=output[0],
        )
        if ask.subject is not lab.own:  # its tokenizer may see other words
            values = lab.space.aligned(values, lab.parts(trial.draw))
        lab.space.describe(ask.row, values, side)
        if whole or not lab.model.card.image:
            side.inputs.CopyFrom(lab.space.inputs(ask.row[None]))
            pack(values, side.values)
    return example


def _check(lab: Lab, finding: Finding, positions: np.ndarray) -> pb.Check:
    shared = ("status", "value", "low", "high", "threshold", "samples", "violations", "tolerance", "scores", "note")
    probe = finding.check.kind == "probe"
    return pb.Check(
        name=finding.check.name,
        methods=[one.name for one in finding.explainers],
        higher_is_better=probe and finding.check.wants == "high",
        strict=None if probe or not finding.samples else not finding.violations,
        input_indices=[positions[lab.place(draw)] for draw in finding.draws],
        counter_example=finding.worst and _example(lab, finding.worst, positions, whole=False),
        **{name: getattr(finding, name) for name in shared},
    )


def _replay(lab: Lab, explainers: list[Explainer], check: pb.Check, positions: np.ndarray) -> pb.CounterExample:
    under_test = [one for one in explainers if one.name in check.methods]
    for trial in MEASURES[check.name](lab, *under_test, [check.counter_example.draw]):
        return _example(lab, trial, positions, whole=True)
    raise FailedPrecondition("NOT_REPRODUCED", "this release's engines no longer draw that sample; make a new report")


def _report(
    lab: Lab, explainers: list[Explainer], names: Sequence[str], positions: np.ndarray, tell: Tell
) -> pb.RobustnessReport:
    card, rivals = lab.model.card, rivals_of(lab)
    findings, checks = [], []
    for finding in assess(lab, explainers, names, tell):
        findings.append(finding)
        checks.append(_check(lab, finding, positions))
        finding.worst = None  # an image's holds a whole batch in memory
    verdict = judge(findings, explainers, len(lab.rows), lab.complete, lab.settings.rate)
    return pb.RobustnessReport(
        verdict=verdict.word,
        summary=verdict.summary,
        needs=verdict.needs,
        robust_methods=verdict.methods,
        checks=checks,
        model=card.ref,
        digest=card.digest,
        methods=[pb.MethodChoice(name=one.name, params=one.params) for one in explainers],
        settings=lab.settings.model_dump(),
        seed=lab.seed,
        output=lab.output,
        feature_names=[feature.name for feature in card.features],
        models=[
            pb.ComparedModel(name=one.name, divergence=far, role=rivals.role(one))
            for one, far in rivals.divergences.items()
        ],
        inputs=len(lab.rows),
        explanations=lab.computed,
    )


def run(
    models: LoadedModels, stored: bytes, engine: str, work: Work, tell: Tell
) -> pb.RobustnessReport | pb.CounterExample:
    assessment = Assessment.FromString(stored)
    request = assessment.request
    media = not request.inputs.HasField("table")
    refs = request.model, *request.other_models
    model, *others = loaded = [models.get(*version, media) for version in zip(refs, assessment.digests, strict=True)]
    card, decoded = model.card, decode(model.version, request.inputs, 0, work)
    explainers = []
    for choice in request.methods:
        require_supported(card, choice.name)
        baseline = decode(model.version, choice.baseline, 0, work).rows[0] if choice.HasField("baseline") else None
        explainers.append(
            Explainer(loaded, choice.name, json_format.MessageToDict(choice.params), request.output, baseline)
        )
    # An input that comes twice is no second piece of evidence.
    firsts = {
        hash(row.tobytes()): at for at, row in reversed(list(enumerate(decoded.rows))) if at not in decoded.errors
    }
    usable = np.sort(list(firsts.values()))
    target = request.target_index if request.HasField("target_index") else None
    settings = Settings.parse(json_format.MessageToDict(request.settings), card)
    lab = Lab(model, decoded.rows[usable], target, request.output, request.seed, settings, work)
    rivals_of(lab, others, any(one.method.needs_gradients for one in explainers))
    with closing(lab):
        if assessment.HasField("replay"):
            return _replay(lab, explainers, assessment.replay, usable[lab.positions])
        made = _report(lab, explainers, request.checks, usable[lab.positions], tell)
    made.engine_version, made.target = engine, "" if target is None else card.labels[target]
    made.errors.extend(report(decoded.errors))
    return made
