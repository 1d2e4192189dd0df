"""`whyserve rules`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from whyserve.cli.asking import PLOTTED, finish
from whyserve.cli.inputs import INPUTS_HELP, inputs_argument, read_inputs
from whyserve.cli.jobs import detach_option, run_job, show_result
from whyserve.cli.options import (
    client_options,
    open_client,
    output_file,
    seed_option,
    sequences_option,
    setting_options,
    together,
)
from whyserve.core.job_settings import ProgramSettings, SurrogateSettings

_wish_options = together(
    click.option("--forbid", multiple=True, metavar="NAME_OR_CLAUSE", help="No rule may have it. Repeat it for more."),
    click.option(
        "--require",
        multiple=True,
        metavar="NAME_OR_CLAUSE",
        help="A name that each rule must have, or a clause to include.",
    ),
    seed_option,
)
_clusters_option = output_file("--plot", "Also draw the groups of inputs that the same rules cover.")


@click.group()
def rules() -> None:
    """Learn logic rules, and prove answers from them."""


@rules.command()
@click.argument("model")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option(
    "--concept", "concepts", multiple=True, metavar="ID_OR_NAME", help="Speak of this one. Repeat it for more."
)
@sequences_option
@click.option("--labels", is_flag=True, help="Each sequence's folder lies in one that is named as its class.")
@setting_options(SurrogateSettings)
@_wish_options
@_clusters_option
@detach_option
@client_options
def learn(model: str, inputs: Sequence[str], **options: Any) -> None:
    """Learn rules that imitate a model on pictures or a table, by default its reference data."""

    def start(client: Any, **own: Any) -> Any:
        card = client.model(model)
        return client.learn_rules(card.ref, read_inputs(card, inputs)[0] if inputs else None, **own)

    run_job(start, options)


@rules.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@setting_options(ProgramSettings)
@_wish_options
@detach_option
@client_options
def program(folder: Path, **options: Any) -> None:
    """Learn a program from a folder's bk.pl, exs.pl and, if it has one, bias.pl. It is printed as Prolog."""
    bias = folder / "bias.pl" if (folder / "bias.pl").exists() else None
    run_job(lambda client, **own: client.learn_program(folder / "bk.pl", folder / "exs.pl", bias, **own), options)


@rules.command()
@click.argument("model")
@click.option("--tree", is_flag=True, help="Show the decision tree's leaves.")
@click.option("--clusters", is_flag=True, help="Show the groups of inputs that the same rules cover.")
@_clusters_option
@client_options
def show(model: str, tree: bool, clusters: bool, plot: str | None, as_json: bool, **where: Any) -> None:
    """Show a version's rules, and how far they can be trusted."""
    from whyserve.cli import rule_display

    with open_client(**where) as client:
        found = client.rules(model)
    if as_json or not (tree or clusters):
        show_result(found, as_json, plot=plot)
    if plot:
        found.plot(plot)
    if tree:
        rule_display.show_tree(found)
    if clusters:
        rule_display.show_clusters(found)


def _ask(client: Any, model: str, inputs: Sequence[str], **options: Any) -> tuple[Any, list[str]]:
    batch, names = read_inputs(card := client.model(model), inputs)
    result = client.explain_rules(card.ref, batch, errors="collect", **options)
    return result, result.sequences or names * (len(names) == len(result))


@rules.command(epilog=INPUTS_HELP)
@click.argument("model")
@inputs_argument
@click.option("--why-not", metavar="LABEL", help="Also give this class's nearest rule.")
@sequences_option
@output_file("--plot", f"Also draw the regions of the first {PLOTTED} proofs.")
@client_options
def explain(
    model: str,
    inputs: Sequence[str],
    why_not: str | None,
    sequences: bool,
    plot: str | None,
    as_json: bool,
    **where: Any,
) -> None:
    """Give the rule that fires for each input, and its proof."""
    from whyserve.cli import display, rule_display
    from whyserve.client.rules import rule_plots

    with open_client(**where) as client:
        result, names = _ask(client, model, inputs, why_not=why_not, sequences=sequences)
    good = [one for one in result.explanations if one]
    if plot and good:
        rule_plots().plot_proofs(good[:PLOTTED], plot)
    if as_json:
        display.show_json(result.to_dict() | ({"files": names} if names else {}))
    else:
        rule_display.show_proofs(good, names)
    finish(result, names)


@rules.command()
@click.argument("model")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option("--problog", is_flag=True, help="With the probabilities, for ProbLog.")
@sequences_option
@client_options
def export(model: str, inputs: Sequence[str], problog: bool, sequences: bool, as_json: bool, **where: Any) -> None:
    """Print a version's rules as Prolog, with the facts of any inputs."""
    from whyserve.cli import display

    with open_client(**where) as client:
        found = client.rules(model)
        result, names = _ask(client, found.model, inputs, sequences=sequences) if inputs else (None, [])
    facts = [one.weighted_facts if problog else one.facts for one in (result.explanations if result else ()) if one]
    text = "".join([found.problog if problog else found.prolog, *facts])
    display.show_json({"prolog": text}) if as_json else click.echo(text.encode(), nl=False)
    if result:
        finish(result, names)


@rules.command()
@click.argument("model")
@client_options
def forget(model: str, as_json: bool, **where: Any) -> None:
    """Erase a version's rules, with their prototypes."""
    with open_client(**where) as client:
        client.forget_rules(model)
