"""Latency and throughput against load."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from whyserve.client.load.figures import Point
from whyserve.client.load.scenario import Thresholds
from whyserve.client.results import File, save

_COLOURS = {"p50_ms": "#2a7ab9", "p95_ms": "#e69f00", "p99_ms": "#d1495b"}


def plot_points(points: Sequence[Point], thresholds: Thresholds, file: File) -> Figure:
    points = sorted(points, key=lambda point: point.rate or point.callers or 0)
    loads = [point.rate or point.callers or 0 for point in points]
    figure = Figure(figsize=(8, 6.5), dpi=120, layout="constrained")
    latency, rates = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    for name, colour in _COLOURS.items():
        times = [getattr(point.total, name) or float("nan") for point in points]
        latency.plot(loads, times, "o-", color=colour, label=name[:3])
        if most := thresholds.latencies.get(name):
            latency.axhline(most, color=colour, linestyle=":", label=f"{name[:3]} threshold")
    if behind := [
        (load, point.total.p99_ms) for load, point in zip(loads, points, strict=True) if point.generator_behind
    ]:
        latency.plot(*zip(*behind, strict=True), "kx", markersize=11, label="the generator fell behind")
    if any(point.total.p50_ms for point in points):
        latency.set_yscale("log")
        latency.yaxis.set_major_formatter("{x:,g}")
        latency.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.5)))
    latency.set_ylabel("latency of answered calls (ms)")
    rates.plot(loads, [point.total.throughput for point in points], "o-", color=_COLOURS["p50_ms"])
    rates.set(xlabel="calls offered a second" if points[0].rate else "callers", ylabel="answered a second")
    for load, point in zip(loads, points, strict=True):
        if point.total.errors:
            note, place = f"{point.total.error_share:.1%} failed", (load, point.total.throughput)
            rates.annotate(note, place, (0, -14), textcoords="offset points", ha="center", fontsize=8)
    rates.set_xlim(left=0)
    rates.set_ylim(bottom=0)
    for axes in (latency, rates):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    latency.legend(frameon=False)
    save(figure.savefig, file)
    return figure
