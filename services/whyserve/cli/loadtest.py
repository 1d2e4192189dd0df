"""`whyserve loadtest`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from whyserve.cli.inputs import INPUTS_HELP, read_inputs
from whyserve.cli.options import explained_options, json_option, output_file, parameter_options
from whyserve.core import defaults

if TYPE_CHECKING:
    from whyserve.client.load.figures import Figures, Point
    from whyserve.client.load.runner import Report
    from whyserve.client.load.scenario import Scenario

HEADERS = ("load", "workload", "calls", "answered/s", "p50 ms", "p95 ms", "p99 ms", "hits", "errors")


def _given(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Takes these out of `options`, and gives those that were set."""
    return {name: value for name in names if (value := options.pop(name)) is not None and value != ()}


def _scenario(source: str, inputs: Sequence[str], options: dict[str, Any]) -> Scenario:
    from whyserve.client.load.scenario import make_scenario, read_scenario

    load = _given(options, "rate", "callers", "search", "seconds", "warmup", "timeout", "retries")
    load |= _given(options, "arrivals", "hits", "misses")
    load["thresholds"] = _given(options, "p50_ms", "p95_ms", "p99_ms", "errors", "throughput")
    workload, params = _given(options, "call", "method", "batch"), _given(options, *options)
    if inputs:
        return make_scenario({**load, "workload": [{"model": source, "inputs": inputs, "params": params, **workload}]})
    if not source.lower().endswith(".toml") and not Path(source).exists():
        raise click.UsageError("give a scenario's TOML file, or a MODEL and its INPUT")
    for name in (*workload, *params):
        raise click.UsageError(f"--{name.replace('_', '-')} is for MODEL INPUT; a scenario's workloads set their own")
    return read_scenario(Path(source), load)


def _load(point: Point) -> str:
    return f"{point.rate:,g}/s" if point.rate else f"{point.callers} caller{'s' * (point.callers != 1)}"


def cells(figures: Figures) -> list[str]:
    """Those under `HEADERS`, from the calls on."""
    times = ["" if time is None else f"{time:,.1f}" for time in (figures.p50_ms, figures.p95_ms, figures.p99_ms)]
    hits = "" if figures.hit_share is None else f"{figures.hit_share:.0%}"
    errors = ", ".join(f"{count:,} {status}" for status, count in figures.errors.items())
    return [f"{figures.calls:,}", f"{figures.throughput:,.1f}", *times, hits, errors or "0"]


def _progress(point: Point) -> None:
    outcome = "missed a threshold" if point.missed else "held"
    click.echo(f"{_load(point)}: {point.total.throughput:,.1f} answered a second; {outcome}", err=True)


def _show(scenario: Scenario, report: Report) -> None:
    from whyserve.cli import display

    points, rows = sorted(report.points, key=lambda point: point.rate or point.callers or 0), []
    for point in points:
        parts = {"all": point.total, **point.workloads} if len(point.workloads) > 1 else point.workloads
        rows += [["" if at else _load(point), title, *cells(parts[title])] for at, title in enumerate(parts)]
    display.show_table(HEADERS, rows, range(2, 8), wrap=False)
    for point in points:
        for miss in point.missed:
            display.say(f"Missed at {_load(point)}: {miss}.", "" if report.passed else "red")
        if point.generator_behind:
            display.say(
                f"At {_load(point)} the generator could not keep up, and sent calls {point.lag_p99_ms:,.0f} ms late "
                "(p99). The latencies include that. Run it on another machine, or split the load over several.",
                "yellow",
            )
    if report.highest_rate:
        display.say(f"The highest rate within the thresholds is {report.highest_rate:,g} calls a second.", "bold")
    elif scenario.search:
        display.say("No rate was within the thresholds.", "red")


@click.command(epilog=INPUTS_HELP)
@click.argument("source", metavar="SCENARIO.toml | MODEL")
@click.argument("inputs", metavar="[INPUT...]", nargs=-1)
@click.option("--rate", type=float, multiple=True, help="Calls a second, whatever is answered. Repeat it for a curve.")
@click.option("--callers", type=int, multiple=True, help="Each calls again once it is answered.  [default: 8]")
@click.option("--search", is_flag=True, default=None, help="Find the highest rate within the thresholds.")
@click.option("--seconds", type=float, help="Measured at each load.  [default: 10]")
@click.option("--warmup", type=float, metavar="SECONDS", help="Of the same load before that.  [default: 2]")
@click.option("--timeout", type=float, metavar="SECONDS", help="Each call's deadline.  [default: 30]")
@click.option("--retries", is_flag=True, default=None, help="Try failed calls again, as the Python clients do.")
@click.option("--arrivals", metavar="NAME", help="poisson or even.  [default: poisson]")
@click.option("--hits", type=float, metavar="SHARE", help="Of the calls, for the cache to answer.  [default: 0]")
@click.option("--misses", metavar="NAME", help="How the others miss: bypass or new-seed.  [default: bypass]")
@click.option("--p50-ms", type=float, help="Fail above this median latency.")
@click.option("--p95-ms", type=float, help="Fail above this 95th percentile.")
@click.option("--p99-ms", type=float, help="Fail above this 99th percentile.")
@click.option("--errors", type=float, metavar="SHARE", help="Fail if more of the calls do.")
@click.option("--throughput", type=float, metavar="RATE", help="Fail with fewer answers a second.")
@click.option("--call", metavar="NAME", help="explain, predict, concepts or rules.  [default: explain]")
@click.option("--method", metavar="NAME", help="For explain.  [default: the best for the model]")
@click.option("--batch", type=int, help="Inputs in each call.  [default: 1]")
@explained_options
@parameter_options
@output_file("--plot", "Draw latency against load, as PNG, SVG or PDF.")
@click.option("--address", default=defaults.GRPC_ADDRESS, metavar="HOST:PORT", help="The server.")
@json_option
def loadtest(source: str, inputs: Sequence[str], plot: str | None, address: str, as_json: bool, **options: Any) -> None:
    """Measure a server's throughput and latency, for one model or a scenario's mix.

    Options override the scenario's settings. It exits with 1 if a threshold is missed.
    """
    from whyserve.cli import display
    from whyserve.client.load import runner

    scenario = _scenario(source, inputs, options)
    report = runner.run(scenario, address, lambda card, names: read_inputs(card, names)[0], _progress)
    if as_json:
        display.show_json({"scenario": scenario.model_dump(), **asdict(report)})
    else:
        _show(scenario, report)
    if plot:
        from whyserve.client.load.plot import plot_points

        plot_points(report.points, scenario.thresholds, plot)
    if not report.passed:
        sys.exit(1)
