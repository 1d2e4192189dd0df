"""`whyserve concepts`."""

from collections.abc import Sequence
from typing import Any

import click

from whyserve.cli.asking import PLOTTED, finish
from whyserve.cli.inputs import read_inputs
from whyserve.cli.jobs import detach_option, run_job, show_result
from whyserve.cli.options import (
    Decorator,
    cache_option,
    client_options,
    label_options,
    open_client,
    output_file,
    parameter_options,
    seed_option,
    sequences_option,
    setting_options,
)
from whyserve.core.defaults import USUAL_TOP
from whyserve.core.job_settings import AblationSettings, DiscoverySettings
from whyserve.core.methods import METHODS

_layer_option = click.option("--layer", metavar="NAME", help="One of those that `whyserve model show` lists.")
_concepts_option = click.option(
    "--concept", "concepts", multiple=True, metavar="ID_OR_NAME", help="Just this one. Repeat it for more."
)
_data_argument = click.argument("inputs", metavar="[PICTURE_OR_FOLDER]...", nargs=-1)


def _plot_option(what: str) -> Decorator:
    return output_file("--plot", f"Also draw {what}, as PNG, SVG or PDF.")


@click.group()
def concepts() -> None:
    """Explain in concepts, and find shortcuts."""


@concepts.command()
@click.argument("model")
@_data_argument
@_layer_option
@setting_options(DiscoverySettings)
@_plot_option("the gallery")
@detach_option
@client_options
def discover(model: str, inputs: Sequence[str], **options: Any) -> None:
    """Find the concepts that matter for each class, in these pictures or else the reference data."""
    run_job(lambda client, **own: client.discover_concepts(model, inputs=list(inputs) or None, **own), options)


@concepts.command("list")
@click.argument("model")
@_layer_option
@_plot_option("the gallery")
@click.option("--top", default=24, type=click.IntRange(1, 512), help="Concepts to draw.")
@client_options
def list_concepts(model: str, layer: str | None, plot: str | None, top: int, as_json: bool, **where: Any) -> None:
    """List a version's discovered, named and taught concepts."""
    with open_client(**where) as client:
        index = client.concepts(model, layer)
    if plot:
        index.plot(plot, top)
    show_result(index, as_json)


@concepts.command()
@click.argument("model")
@click.argument("concept")
@click.argument("name")
@client_options
def name(model: str, concept: str, name: str, as_json: bool, **where: Any) -> None:
    """Name a concept, for all later answers about this version. An empty NAME takes its name away."""
    from whyserve.cli import display

    with open_client(**where) as client:
        named = client.name_concept(model, concept, name)
    if as_json:
        display.show_json([one.to_dict() for one in named])
    for one in [] if as_json else named:
        display.say(f"{one.id} is now called {one.name}." if one.name else f"{one.id} has no name now.")


@concepts.command()
@click.argument("model")
@click.argument("chosen", metavar="[CONCEPT]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="All of the version's.")
@client_options
def forget(model: str, chosen: Sequence[str], everything: bool, as_json: bool, **where: Any) -> None:
    """Erase concepts, with their names and crops."""
    from whyserve.cli import display

    with open_client(**where) as client:
        ids = client.forget_concepts(model, chosen, everything=everything)
    display.show_json(ids) if as_json else display.say(f"Forgot {len(ids)} concept{'s' * (len(ids) != 1)}.")


@concepts.command()
@click.argument("model")
@click.argument("name")
@click.argument("examples", metavar="PICTURE_OR_FOLDER...", nargs=-1, required=True)
@click.option("--masks", metavar="FOLDER", help="One for each picture, under its name: bright where the concept is.")
@click.option("--counterexamples", multiple=True, metavar="PICTURE_OR_FOLDER", help="Pictures without the concept.")
@click.option("--layer", metavar="NAME", help="[default: where the concept is found best]")
@click.option("--class", "classes", multiple=True, metavar="LABEL", help="For TCAV.  [default: the ten commonest]")
@seed_option
@_plot_option("what it found in some examples")
@detach_option
@client_options
def teach(model: str, name: str, examples: Sequence[str], **options: Any) -> None:
    """Learn a concept from pictures that show it, and test its bearing on each class."""
    options["counterexamples"] = list(options["counterexamples"]) or None
    run_job(lambda client, **own: client.teach_concept(model, name, list(examples), **own), options)


@concepts.command()
@click.argument("model")
@click.argument("inputs", metavar="PICTURE_OR_FOLDER...", nargs=-1, required=True)
@label_options
@_layer_option
@click.option("--top", type=click.IntRange(0), help=f"Of the layer's concepts.  [default: {USUAL_TOP}]")
@_concepts_option
@click.option("--composite", metavar="NAME", help="The LRP rules.")
@cache_option
@click.option("--heatmaps/--no-heatmaps", default=True, help="Fetch them, or only the regions.")
@_plot_option(f"the first {PLOTTED} pictures with their concepts outlined")
@client_options
def explain(
    model: str,
    inputs: Sequence[str],
    plot: str | None,
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
    **question: Any,
) -> None:
    """Give the concepts that weigh most for each picture."""
    from whyserve.cli import concept_display, display
    from whyserve.client.concepts import concept_plots
    from whyserve.core.concepts import require_spatial

    with open_client(address, repo, timeout) as client:
        require_spatial(card := client.model(model))
        batch, names = read_inputs(card, inputs)
        result = client.explain_concepts(card.ref, batch, errors="collect", **question)
    good = [one for one in result.explanations if one]
    if plot and good:
        concept_plots().plot_outlines(good[:PLOTTED], plot, 6)
    if as_json:
        display.show_json(result.to_dict() | {"files": names})
    else:
        concept_display.show_explanations(good, names)
    finish(result, names)


@concepts.command()
@click.argument("model")
@_data_argument
@_concepts_option
@_layer_option
@label_options
@setting_options(AblationSettings)
@seed_option
@detach_option
@client_options
def ablate(model: str, inputs: Sequence[str], **options: Any) -> None:
    """Suppress concepts in these pictures or else the reference data, beside irrelevant and random ones.

    Folders that are named as the classes give the true labels.
    """
    run_job(lambda client, **own: client.ablate_concepts(model, inputs=list(inputs) or None, **own), options)


@concepts.command()
@click.argument("model")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@label_options
@click.option("--clusters", type=int, metavar="N", help="How many to make.  [default: by the eigengap]")
@sequences_option
@click.option("--method", metavar="NAME", help=f"One of {', '.join(METHODS)}.  [default: lrp for images]")
@seed_option
@parameter_options
@_plot_option("the cluster map")
@detach_option
@client_options
def clusters(model: str, inputs: Sequence[str], **options: Any) -> None:
    """Cluster a class's explanations of pictures or a table, by default the reference data, and rank shortcuts."""

    def start(client: Any, **own: Any) -> Any:
        card = client.model(model)
        return client.find_clusters(card.ref, read_inputs(card, inputs)[0] if inputs else None, **own)

    run_job(start, options)
