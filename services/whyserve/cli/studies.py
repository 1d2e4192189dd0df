"""`whyserve study`."""

from typing import Any

import click

from whyserve.cli.feedback import answer
from whyserve.cli.options import client_options, seed_option


@click.group()
def study() -> None:
    """Find out whether explanations help reviewers to catch biased recommendations."""


@study.command()
@click.argument("model")
@click.option("--protected", required=True, metavar="COL", help="The column whose change flips a biased case.")
@click.option("--arm", "arms", multiple=True, metavar="METHOD", help="Or none.  [default: none, lime and shap]")
@click.option("--cases", default=15, help="That each reviewer sees.")
@click.option("--biased", default=4, help="Of those.")
@click.option("--title", default="Review", help="What reviewers see it called.")
@seed_option
@client_options
def create(model: str, **options: Any) -> None:
    """Make a study. Reviewers find it under Review in the console."""
    answer(lambda client, **design: client.create_study(model, **design), "show_study", options)


@study.command("list")
@click.argument("model")
@client_options
def list_studies(model: str, **options: Any) -> None:
    """List a model's studies."""
    answer(lambda client: client.studies(model), "show_studies", options)


@study.command()
@click.argument("study_id", metavar="ID")
@client_options
def analyze(study_id: str, **options: Any) -> None:
    """Compare the arms."""
    answer(lambda client: client.analyze_study(study_id), "show_analysis", options)


@study.command()
@click.argument("study_id", metavar="ID")
@client_options
def delete(study_id: str, **options: Any) -> None:
    """Erase a study, with its reviews."""
    answer(lambda client: client.delete_study(study_id), "show_erased", options)
