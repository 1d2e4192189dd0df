"""`whyserve batch`."""

import time
from pathlib import Path
from typing import Any

import click

from whyserve.cli.options import explained_options, json_option, parameter_options, repo_option, seed_option

_SHOWN = 5


@click.command()
@click.argument("model")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the results go.")
@click.option("--id", "id_column", metavar="COL", help="The column that each answer is keyed by.")
@click.option("--cohort", "cohorts", multiple=True, metavar="COL", help="Compare this column's groups in the report.")
@click.option("--csv", "as_csv", is_flag=True, help="Also write the answers as one CSV file.")
@click.option("--method", metavar="NAME", help="[default: the best for the model]")
@explained_options
@seed_option
@parameter_options
@click.option("--ray/--no-ray", default=True, help="Without Ray it runs in this process, and starts sooner.")
@click.option("--ray-address", metavar="HOST:PORT", help="Join the Ray cluster that this machine is a node of.")
@click.option("--workers", type=click.IntRange(1), help="Processes.  [default: one for each GPU, or four cores]")
@repo_option
@json_option
def batch(
    model: str,
    data: Path,
    out: Path,
    id_column: str | None,
    cohorts: tuple[str, ...],
    as_csv: bool,
    ray: bool,
    ray_address: str | None,
    workers: int | None,
    repo: str,
    as_json: bool,
    **question: Any,
) -> None:
    """Explain every row of DATA, and write Parquet and a report.

    DATA is a CSV or Parquet file, a folder of those, or a folder of pictures. After a kill, the same command goes on
    where it stopped.
    """
    from rich import progress
    from rich.console import Console

    from whyserve.batch import report, run
    from whyserve.cli import display

    if not ray and (ray_address or workers):
        raise click.UsageError("--ray-address and --workers need Ray; leave out --no-ray")
    console, started = Console(stderr=True), time.monotonic()
    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        line = bar.add_task("starting", total=None)
        asked = run.Batch(repo, model, data, id_column, cohorts, question)
        with run.running(
            asked, out, run.Where(ray, ray_address, workers), lambda **now: bar.update(line, **now)
        ) as ran:
            facts = report.write(ran.folder, ran.card, ran.plan, as_csv)
    if as_json:
        return click.echo((out / "report.json").read_text())
    earlier = f", {ran.resumed:,} of them read in an earlier run" * bool(ran.resumed)
    display.say(
        f"Explained {facts['rows']:,} inputs by {facts['method']} in {time.monotonic() - started:,.1f} s{earlier}."
    )
    if facts["rejected"]:
        display.say(f"{facts['rejected']:,} more could not be; {out / 'rejected.csv'} says why.", "yellow")
    ranked = sorted(zip(facts.get("importance", ()), facts.get("feature_names", ()), strict=False), reverse=True)
    if ranked:
        display.say("Most important: " + ", ".join(f"{name} ({size:.3g})" for size, name in ranked[:_SHOWN]) + ".")
    display.say(f"The answers are in {out / 'explanations'}, and the report is {out / 'report.html'}.")
    if not facts["rows"]:
        raise SystemExit(1)
    return None
