"""A run's samples as figures, and those against the thresholds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import grpc
import numpy as np

from whyserve.client.load.generator import NOT_SENT, Load
from whyserve.client.load.scenario import Scenario, Thresholds

_STATUSES = {code.value[0]: code.name for code in grpc.StatusCode} | {NOT_SENT: "NOT_SENT"}
# The generator is behind once its own lateness is both past a timer's usual error and a real part of the latency.
_LATE_MS, _LATE_SHARE = 10, 0.5


@dataclass(frozen=True)
class Figures:
    """Of the calls that were due after the warm-up. Latencies and hits are those of the ones that were answered."""

    calls: int
    throughput: float
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    max_ms: float | None
    errors: dict[str, int]
    error_share: float
    error_p99_ms: float | None
    hit_share: float | None


@dataclass(frozen=True)
class Point:
    """The outcome of one load."""

    rate: float | None
    callers: int | None
    total: Figures
    workloads: dict[str, Figures]
    lag_p99_ms: float | None
    generator_behind: bool
    missed: list[str]


def _quantile(seconds: np.ndarray, share: float) -> float | None:
    """In milliseconds. It is always a time that was seen, so few calls cannot flatter a tail."""
    return round(1000 * float(np.quantile(seconds, share, method="inverted_cdf")), 3) if len(seconds) else None


def _figures(scenario: Scenario, samples: np.ndarray) -> Figures:
    # Counted by when they ended, since answers that a queue lets out after the run are no part of its rate.
    ends = (samples["due"] + samples["latency"])[samples["status"] == 0]
    throughput = np.count_nonzero((ends >= 0) & (ends < scenario.seconds)) / scenario.seconds
    samples = samples[samples["due"] >= 0]
    good, bad = samples[samples["status"] == 0], samples[samples["status"] != 0]
    inputs = np.array([workload.batch for workload in scenario.workload])[good["stream"].astype(int)].sum()
    return Figures(
        calls=len(samples),
        throughput=float(throughput),
        p50_ms=_quantile(good["latency"], 0.5),
        p95_ms=_quantile(good["latency"], 0.95),
        p99_ms=_quantile(good["latency"], 0.99),
        max_ms=_quantile(good["latency"], 1),
        errors={_STATUSES[status]: count for status, count in Counter(bad["status"].tolist()).most_common()},
        error_share=len(bad) / max(len(samples), 1),
        error_p99_ms=_quantile(bad["latency"][bad["status"] != NOT_SENT], 0.99),
        hit_share=float(good["hits"].sum() / inputs) if inputs else None,
    )


def _misses(figures: Figures, thresholds: Thresholds) -> Iterator[str]:
    for name, most in thresholds.latencies.items():
        if (seen := getattr(figures, name)) is None:
            yield f"{name[:3]} is unknown, since no call was answered"
        elif seen > most:
            yield f"{name[:3]} is {seen:,.1f} ms, above {most:g} ms"
    if thresholds.errors is not None and figures.error_share > thresholds.errors:
        yield f"{figures.error_share:.2%} of the calls failed, above {thresholds.errors:.2%}"
    if thresholds.throughput and figures.throughput < thresholds.throughput:
        yield f"throughput is {figures.throughput:,.1f} a second, below {thresholds.throughput:g}"


def judge(scenario: Scenario, load: Load, samples: np.ndarray) -> Point:
    total, workloads = _figures(scenario, samples), {}
    missed = list(_misses(total, scenario.thresholds))
    for number, workload in enumerate(scenario.workload):
        workloads[workload.title] = own = _figures(scenario, samples[samples["stream"] == number])
        missed += [f"{workload.title}: {miss}" for miss in _misses(own, workload.thresholds)]
    if total.p50_ms is None and not missed:
        missed.append("no call was answered")
    lag = _quantile(samples["lag"][samples["due"] >= 0], 0.99) if load.rate else None
    behind = "NOT_SENT" in total.errors or (lag or 0) > max(_LATE_MS, _LATE_SHARE * (total.p99_ms or 0))
    return Point(load.rate, load.callers, total, workloads, lag, behind, missed)
