"""`predict`, `explain` and `summary`."""

import json
import sys
from dataclasses import asdict
from typing import Any

import click

from whyserve.cli.options import client_options, open_client, question_options

_PLOTTED = 8


def _read(argument: str) -> Any:
    """A file's name as it is, or rows typed as JSON."""
    if not argument.lstrip().startswith(("{", "[")) or not argument.rstrip().endswith(("}", "]")):
        return argument
    try:
        return json.loads(argument)
    except json.JSONDecodeError as error:
        raise click.BadParameter(f"it is not valid JSON: {error}", param_hint="INPUT") from None


def _finish(result: Any) -> None:
    """The good inputs have been shown; the others make the command fail."""
    from whyserve.cli import display

    display.show_row_errors(result.errors)
    if result.errors:
        sys.exit(1)


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="INPUT")
@client_options
def predict(
    model: str, inputs: str, address: str | None, repo: str | None, timeout: float | None, as_json: bool
) -> None:
    """Score each row of INPUT: a CSV, JSON or Parquet file, '-' for standard input, or JSON itself."""
    from whyserve.cli import display

    with open_client(address, repo, timeout) as client:
        result = client.predict(model, _read(inputs), errors="collect")
    if as_json:
        display.show_json(result.to_dict())
    else:
        display.show_predictions(result)
    _finish(result)


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="INPUT")
@question_options
@click.option(
    "--plot-kind",
    type=click.Choice(["bar", "waterfall"]),
    default="bar",
    help=f"For the first {_PLOTTED} rows.",
)
@click.option("--reasons", default=0, type=click.IntRange(0), metavar="K", help="Also list up to K adverse factors.")
@client_options
def explain(
    model: str,
    inputs: str,
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
    plot: str | None,
    plot_kind: str,
    top: int,
    reasons: int,
    **question: Any,
) -> None:
    """Explain each row of INPUT: a CSV, JSON or Parquet file, '-' for standard input, or JSON itself."""
    from whyserve.cli import display

    with open_client(address, repo, timeout) as client:
        result = client.explain(model, _read(inputs), errors="collect", **question)
    good = {at: result[at] for at in range(len(result)) if at not in result.errors}
    if plot and good:  # first, since a reader such as `head` may end the printing
        from whyserve.client.plots import plot_explanations

        plot_explanations(list(good.values())[:_PLOTTED], plot, plot_kind, top)
    if as_json:
        fields = result.to_dict()
        if reasons:
            fields["reasons"] = [
                list(map(asdict, good[at].reasons(reasons))) if at in good else None for at in range(len(result))
            ]
        display.show_json(fields)
    else:
        display.show_explanations(list(good.values()), top, reasons)
    _finish(result)


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="[INPUT]", required=False)
@question_options
@click.option("--plot-kind", type=click.Choice(["beeswarm", "bar"]), default="beeswarm")
@client_options
def summary(
    model: str,
    inputs: str | None,
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
    plot: str | None,
    plot_kind: Any,
    top: int,
    **question: Any,
) -> None:
    """Rank the features over INPUT's rows, or else over the model's reference rows."""
    from whyserve.cli import display

    with open_client(address, repo, timeout) as client:
        result = client.summarize(model, inputs and _read(inputs), errors="collect", **question)
    if plot:
        result.plot(plot, plot_kind, top)
    if as_json:
        display.show_json(result.to_dict())
    else:
        display.show_summary(result, top)
    _finish(result)
