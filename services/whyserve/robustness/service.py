"""The quick check of single answers, at the cost of 14 more explanations each."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from whyserve.core.checks import CHECKS, QUICK_CHECKS, QUICK_FIELDS, STATUSES, Settings
from whyserve.core.errors import InvalidArgument
from whyserve.core.task import Task
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.robustness import criteria
from whyserve.robustness.assessment import MEASURES, pass_failures_on
from whyserve.robustness.explainers import Explainer
from whyserve.robustness.lab import Lab
from whyserve.robustness.trials import Finding, NotApplicable, sample

# Six clean pairs are the fewest that show, at this confidence, that most pairs are clean.
_QUICK = Settings(rate=0.5, confidence=0.9, samples=6)
_MEASURES = MEASURES | {"emr2": partial(criteria.emr, partial(criteria.distinct_cases, search=False), False)}


def _findings(model: Model, task: Task, row: np.ndarray, work: Work) -> list[Finding]:
    row, baseline = row[: model.card.row_width], row[model.card.row_width :] if task.brings_baseline else None
    explainer = Explainer([model], task.method, task.params, task.output, baseline)
    target = task.target or 0 if model.card.task == "regression" else task.target
    lab, findings = Lab(model, row[None], target, task.output, task.seed, _QUICK, work), list[Finding]()
    for name in QUICK_CHECKS:
        try:
            if name == "input_shift" and not explainer.method.needs_gradients and "baseline" not in task.params:
                raise NotApplicable  # its reference rows move with the input, and a twin would double a forest's tables
            finding = sample(lab, CHECKS[name], (explainer,), partial(_MEASURES[name], lab, explainer), _QUICK.samples)
        except NotApplicable:
            finding = Finding(CHECKS[name], (explainer,), "not_applicable")
        findings.append(pass_failures_on(finding, findings))
    return findings


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """Each row is checked by itself, so that its batch does not matter."""
    records = np.zeros((len(rows), len(QUICK_CHECKS), 1 + len(QUICK_FIELDS)), task.dtype)
    for row, record in zip(rows, records, strict=True):
        try:
            findings = _findings(model, task, row, work)
        except InvalidArgument as error:
            if error.reason != "NON_FINITE_OUTPUT":
                raise
            continue  # its explanation fails too, and says so
        record[:] = [[STATUSES.index(one.status), *(getattr(one, name) for name in QUICK_FIELDS)] for one in findings]
    yield records.reshape(len(rows), -1), True
