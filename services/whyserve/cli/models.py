"""`whyserve model ...`."""

from typing import TYPE_CHECKING, Any

import click

import whyserve
from whyserve.cli.options import json_option, repo_option, together

if TYPE_CHECKING:
    from whyserve.client.sync import Client
    from whyserve.core.card import ModelCard

_settings_options = together(
    click.option(
        "--threshold",
        type=float,
        metavar="P",
        help="Answer the positive class from this probability upwards.",
    ),
    click.option("--positive-class", metavar="LABEL", help="A binary model's positive class."),
    click.option("--settings", metavar="FILE", help="A YAML file of settings, such as groups and reason codes."),
    repo_option,
)
_catalog_options = together(
    repo_option,
    click.option("--address", metavar="HOST:PORT", help="Ask this server, not the repository."),
    json_option,
)


@click.group()
def model() -> None:
    """Add, inspect and promote models."""


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _report(card: ModelCard, repo: str) -> None:
    from whyserve.cli import display

    display.show_card(card)
    promoted = whyserve.Repository(repo).history(card.name)[-1]
    if promoted == card.version:
        display.say(f"Added {card.ref}, which serves as {card.name!r}.")
    else:
        display.say(
            f"Added {card.ref}. Version {promoted} serves as {card.name!r} until `whyserve model promote {card.ref}`."
        )


@model.command()
@click.argument("source")
@click.option("--name", required=True, help="The model's name; an existing one gets a new version.")
@click.option(
    "--data",
    metavar="PATH",
    help="Reference examples: a CSV, JSON or Parquet file, a folder of pictures, or a file of texts.",
)
@click.option("--label-column", metavar="COL", help="The column of the data that holds true labels.")
@click.option("--labels", metavar="A,B", help="The class names, in the order of the model's outputs.")
@click.option(
    "--task",
    type=click.Choice(["binary", "multiclass", "regression"]),
    help="Where a network leaves it open.",
)
@click.option(
    "--preprocessing",
    metavar="HOW",
    help='For your own image or text model: imagenet, timm:ID, hf:ID, or JSON such as {"size": 64, "mean": 0.5}.',
)
@click.option(
    "--remote",
    multiple=True,
    metavar="KEY=VALUE",
    help="For a URL: layout, input, output, batch, concurrency, timeout, host, token_variable or categorical.",
)
@_settings_options
def add(source: str, name: str, repo: str, labels: str | None, remote: tuple[str, ...], **options: Any) -> None:
    """Check the model SOURCE, and store it.

    SOURCE is a pickle or joblib file, an XGBoost, LightGBM or CatBoost model, an .onnx file, a saved
    torch module, an MLflow folder, timm:ID or hf:ID, where ID is on the hub or a folder, or the URL of
    a model that stays on its server: http://HOST/v1/models/NAME or http://HOST/v2/models/NAME.
    Reading a pickle runs its code, so add only files that you trust.
    """
    names = labels and [label.strip() for label in labels.split(",")]
    pairs = dict(pair.partition("=")[::2] for pair in remote)
    _report(whyserve.add_model(repo, name, source, labels=names or None, remote=pairs, **_given(options)), repo)


@model.command()
@click.argument("ref", metavar="MODEL")
@_settings_options
def configure(ref: str, repo: str, **options: Any) -> None:
    """Add a version with MODEL's weights and changed settings."""
    if not _given(options):
        raise click.UsageError("give --settings, --threshold or --positive-class")
    _report(whyserve.configure_model(repo, ref, **_given(options)), repo)


@model.command()
@click.argument("ref", metavar="NAME:VERSION")
@repo_option
def promote(ref: str, repo: str) -> None:
    """Make a version the one that its bare name stands for. A running server follows at once."""
    card = whyserve.Repository(repo).promote(ref)
    click.echo(f"{card.ref} now serves as {card.name!r}.")


@model.command()
@click.argument("name")
@repo_option
def rollback(name: str, repo: str) -> None:
    """Undo the last promotion."""
    click.echo(f"{whyserve.Repository(repo).rollback(name).ref} serves as {name!r} again.")


def _catalog(repo: str, address: str | None) -> Client:
    return whyserve.connect(address) if address else whyserve.local(repo)


@model.command("list")
@_catalog_options
def list_models(repo: str, address: str | None, as_json: bool) -> None:
    """List the models and their versions."""
    from whyserve.cli import display

    with _catalog(repo, address) as client:
        (display.show_json if as_json else display.show_models)(client.models())


@model.command()
@click.argument("ref", metavar="MODEL")
@_catalog_options
def show(ref: str, repo: str, address: str | None, as_json: bool) -> None:
    """Describe a version: its inputs, labels, methods, layers and settings."""
    from whyserve.cli import display

    with _catalog(repo, address) as client:
        card = client.model(ref)
    if as_json:
        display.show_json(card.model_dump(mode="json"))
    else:
        display.show_card(card)
