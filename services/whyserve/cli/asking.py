"""`predict`, `explain`, `summary` and `layers`."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from whyserve.cli.inputs import INPUTS_HELP, inputs_argument, read_inputs, read_rows
from whyserve.cli.options import client_options, open_client, question_options, target_options

PLOTTED = 8


def finish(result: Any, names: Sequence[str] = ()) -> None:
    """The good inputs have been shown; the others make the command fail."""
    from whyserve.cli import display

    display.show_row_errors(result.errors, names)
    if result.errors:
        sys.exit(1)


@click.command(epilog=INPUTS_HELP)
@click.argument("model")
@inputs_argument
@client_options
def predict(
    model: str, inputs: Sequence[str], address: str | None, repo: str | None, timeout: float | None, as_json: bool
) -> None:
    """Score each input."""
    from whyserve.cli import display

    with open_client(address, repo, timeout) as client:
        batch, names = read_inputs(card := client.model(model), inputs)
        result = client.predict(card.ref, batch, errors="collect")
    if as_json:
        display.show_json(result.to_dict() | ({"files": names} if names else {}))
    else:
        display.show_predictions(result, names)
    finish(result, names)


@click.command(epilog=INPUTS_HELP)
@click.argument("model")
@inputs_argument
@question_options
@click.option(
    "--plot-kind",
    type=click.Choice(["bar", "waterfall"]),
    help=f"For a table (default: bar) or a text. The first {PLOTTED} inputs are drawn.",
)
@click.option("--overlay", metavar="FILE", help="Also save the one picture, lit up, at its own size.")
@click.option("--reasons", default=0, type=click.IntRange(0), metavar="K", help="Also list up to K adverse factors.")
@click.option("--verify", is_flag=True, help="Also run a quick robustness check of each answer.")
@client_options
def explain(
    model: str,
    inputs: Sequence[str],
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
    plot: str | None,
    plot_kind: str | None,
    overlay: str | None,
    top: int,
    reasons: int,
    **question: Any,
) -> None:
    """Explain each input."""
    from whyserve.cli import display

    with open_client(address, repo, timeout) as client:
        batch, names = read_inputs(card := client.model(model), inputs)
        if overlay and len(names) != 1:
            raise click.UsageError("--overlay is for one picture; --plot draws several, and tables and texts")
        result = client.explain(card.ref, batch, errors="collect", **question)
    good = {at: result[at] for at in range(len(result)) if at not in result.errors}
    if plot and good:  # first, since a reader such as `head` may end the printing
        from whyserve.client.plots import plot_explanations

        plot_explanations(list(good.values())[:PLOTTED], plot, plot_kind, top)
    if overlay and good:
        good[0].overlay(overlay)
    if as_json:
        fields = result.to_dict() | ({"files": names} if names else {})
        if reasons:
            fields["reasons"] = [
                list(map(asdict, good[at].reasons(reasons))) if at in good else None for at in range(len(result))
            ]
        display.show_json(fields)
    else:
        display.show_explanations(list(good.values()), top, reasons, names)
    finish(result, names)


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
        result = client.summarize(model, inputs and read_rows(inputs), errors="collect", **question)
    if plot:
        result.plot(plot, plot_kind, top)
    if as_json:
        display.show_json(result.to_dict())
    else:
        display.show_summary(result, top)
    finish(result)


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="PICTURE...", nargs=-1, required=True)
@target_options
@client_options
def layers(
    model: str,
    inputs: Sequence[str],
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
    top: int,
    **question: Any,
) -> None:
    """Rank an image model's layers by how much of a class's evidence they show."""
    from whyserve.cli import display

    with open_client(address, repo, timeout) as client:
        batch, names = read_inputs(card := client.model(model), inputs)
        result = client.rank_layers(card.ref, batch, errors="collect", **question)
    if as_json:
        display.show_json(result.to_dict())
    else:
        display.show_layers(result, top)
    finish(result, names)
