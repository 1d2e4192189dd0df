"""A robustness report as one HTML page. Its plots are inline SVG, and it holds no script."""

from base64 import b64encode
from typing import Any

import numpy as np

from whyserve.client import pages
from whyserve.client.robustness import Check, CounterExample, RobustnessReport
from whyserve.core.checks import CHECKS
from whyserve.core.columns import format_number

_FEATURES = 8
_BINS = 24


def _interval(check: Check) -> dict[str, float]:
    """Places from 0 to 1, on an axis that holds them all."""
    marks = {"low": check.interval[0], "value": check.value, "high": check.interval[1], "threshold": check.threshold}
    known = [0, 1, *filter(np.isfinite, marks.values())]
    return {name: float(np.interp(mark, [min(known), max(known)], [0, 1])) for name, mark in marks.items()}


def _histogram(check: Check) -> dict[str, Any]:
    low, high = min(0, check.scores.min()), max(1.25 * check.tolerance, check.scores.max())
    bad = np.array([CHECKS[check.name].is_violated(score, check.tolerance) for score in check.scores.tolist()])
    counts = np.array([np.histogram(check.scores[which], _BINS, (low, high))[0] for which in (~bad, bad)])
    bars = (counts / counts.sum(axis=0).max()).T.tolist()
    return {"bars": bars, "low": low, "high": high, "line": (check.tolerance - low) / (high - low)}


def _cell(value: Any) -> str:
    return "" if value is None else format_number(float(f"{value:.6g}")) if isinstance(value, float) else str(value)


def _shares(example: CounterExample) -> list[np.ndarray]:
    """Of the largest value: on one scale for one method, and each on its own for two."""
    values = [np.asarray(side.values) for side in example.sides]
    largest = [np.abs(own).max() or 1 for own in values]
    alike = len({side.method for side in example.sides}) == 1
    return [own / (max(largest) if alike else most) for own, most in zip(values, largest, strict=True)]


def _features(example: CounterExample, names: list[str]) -> list[dict[str, Any]]:
    shares = _shares(example)
    return [
        {
            "name": names[at],
            "sides": [
                {"cell": _cell(side.input.get(names[at])), "value": np.asarray(side.values)[at], "share": own[at]}
                for side, own in zip(example.sides, shares, strict=True)
            ],
        }
        for at in np.argsort(-np.abs(shares).max(axis=0), kind="stable")[:_FEATURES]
    ]


def render(report: RobustnessReport) -> str:
    helpers = {"interval": _interval, "histogram": _histogram, "features": _features, "shares": _shares, "zip": zip}
    filters = {"base64": lambda content: b64encode(content).decode(), "cell": _cell}
    groups = {"Criteria and the probes that decide": True, "Probes that advise": False}
    sections = {
        title: [check for check in report.checks if CHECKS[check.name].decides == decides]
        for title, decides in groups.items()
    }
    return pages.render("report_page.html", filters, report=report, sections=sections, **helpers)
