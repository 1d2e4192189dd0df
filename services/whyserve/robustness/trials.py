"""Sampling for one check, until its interval decides."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from whyserve.core.checks import Check, Status
from whyserve.robustness import intervals
from whyserve.robustness.explainers import Explainer
from whyserve.robustness.lab import Ask, Lab

_ADVICE_BATCHES = 2  # an advisory probe's sample is dear, and decides nothing


class Trial(NamedTuple):
    draw: int
    score: float
    asks: Sequence[Ask]


Measure = Callable[[Sequence[int]], Iterable[Trial]]
"""From draws to their trials. It may leave out a draw that it has no pair for."""


class NotApplicable(Exception):
    """Its text says why."""


@dataclass
class Finding:
    check: Check
    explainers: tuple[Explainer, ...]
    status: Status = "undecided"
    note: str = ""
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    threshold: float = math.nan
    tolerance: float = math.nan
    violations: int = 0
    draws: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    worst: Trial | None = None

    @property
    def samples(self) -> int:
        return len(self.scores)

    def add(self, trial: Trial) -> None:
        self.draws.append(trial.draw)
        self.scores.append(trial.score)
        self.violations += self.check.is_violated(trial.score, self.tolerance)
        if self.worst is None or (trial.score - self.worst.score) * (1 if self.check.wants == "low" else -1) > 0:
            self.worst = trial


def _judge_criterion(finding: Finding, lab: Lab) -> None:
    finding.value = finding.violations / finding.samples
    finding.low, finding.high = intervals.of_rate(finding.violations, finding.samples, lab.settings.confidence)
    if finding.low > finding.threshold or (lab.settings.strict and finding.violations):
        finding.status = "failed"
    else:
        finding.status = "passed" if finding.high < finding.threshold else "undecided"


def _judge_probe(finding: Finding, lab: Lab, exhausted: bool) -> None:
    """Once every input has been scored, their median is known."""
    finding.value = median = float(np.median(finding.scores))
    interval = (median, median) if exhausted else intervals.of_median(finding.scores, lab.settings.confidence)
    finding.low, finding.high = interval
    violated = [finding.check.is_violated(end, finding.threshold) for end in interval]
    finding.status = "failed" if all(violated) else "undecided" if any(violated) else "passed"


def _advice(finding: Finding, lab: Lab, drawn: int) -> str:
    if not finding.samples:
        setting = "lower distinct_output" if finding.check.wants == "high" else "raise similar_output or similar_input"
        return f"no pair to compare was found in {drawn} draws; give other inputs, or {setting}"
    limit = 0.5 if finding.check.kind == "probe" else finding.threshold
    needed = intervals.samples_to_decide(
        finding.violations / finding.samples, finding.samples, limit, lab.settings.confidence
    )
    if needed is None:
        return "it lies so near its threshold that no allowed count of samples would decide it"
    setting = "samples" if finding.check.decides else "min_samples"
    return f"about {needed:,} samples would decide it; set {setting}={math.ceil(needed * drawn / finding.samples)}"


def sample(
    lab: Lab, check: Check, explainers: tuple[Explainer, ...], measure: Measure, batch: int | None = None
) -> Finding:
    """A criterion draws pairs, and may meet an input many times. A probe scores each input once."""
    settings, probe = lab.settings, check.kind == "probe"
    tolerance = settings.tolerance(check)
    finding = Finding(check, explainers, tolerance=tolerance, threshold=tolerance if probe else settings.rate)
    batch, most = batch or (lab.space.PROBE_BATCH if probe else lab.space.BATCH), settings.samples
    if probe:
        most = min(len(lab.rows), most if check.decides else max(_ADVICE_BATCHES * batch, settings.min_samples))
    for start in range(0, most, batch):
        lab.work.check()
        drawn = min(start + batch, most)
        for trial in measure(range(start, drawn)):
            if math.isfinite(trial.score):
                finding.add(trial)
        if finding.samples and probe:
            _judge_probe(finding, lab, lab.complete and drawn == len(lab.rows))
        elif finding.samples:
            _judge_criterion(finding, lab)
        if finding.status != "undecided" and finding.samples >= settings.min_samples:
            break
    if probe and not finding.samples:
        raise NotApplicable("no input gave a sample")
    if finding.status == "undecided":
        finding.note = _advice(finding, lab, most)
    return finding


def compared(
    lab: Lab, pairs: dict[int, tuple[Ask, Ask]], distance: Callable[[int, np.ndarray, np.ndarray], float]
) -> list[Trial]:
    """`distance` gets a draw and its two explanations, in one shape."""
    values = lab.explain([ask for pair in pairs.values() for ask in pair])
    return [
        Trial(draw, distance(draw, a, lab.space.aligned(b, a)) if math.isfinite(a.sum() + b.sum()) else math.nan, pair)
        for (draw, pair), a, b in zip(pairs.items(), values[::2], values[1::2], strict=True)
    ]
