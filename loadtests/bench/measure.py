"""Timing, errors and tables."""

import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np


def once(function: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def timed(function: Callable[[Any], Any], cases: Iterable[Any]) -> tuple[float, list[Any]]:
    """The median time over the cases, and their results. The caller has warmed the function up."""
    time.sleep(0.2)  # the last library's threads spin for a while before they sleep
    runs = [once(lambda case=case: function(case)) for case in cases]
    return float(np.median([seconds for seconds, _ in runs])), [result for _, result in runs]


def relative_error(estimates: Any, truths: Any) -> float:
    """The mean over rows of the L2 error, relative to the row's true values."""
    estimates, truths = np.asarray(estimates, float), np.asarray(truths, float)
    return float(
        (np.linalg.norm(estimates.reshape(truths.shape) - truths, axis=1) / np.linalg.norm(truths, axis=1)).mean()
    )


def peak_memory() -> str:
    """This process's, resident."""
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return f"{int(kilobytes) / 1e6:.2f} GB"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def ratio(value: float, target: float | None = None) -> str:
    text = f"{value:,.0f}×" if value >= 100 else f"{value:.3g}×"
    return text if target is None else f"{text} ({'meets' if value >= target else 'MISSES'} {target:g}×)"


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    line(*columns)
    line(*["---"] * len(columns))


def line(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
