"""The `whyserve` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from whyserve.cli import (
    asking,
    audit_log,
    batch,
    cluster,
    concepts,
    counterfactuals,
    dialogue,
    feedback,
    jobs,
    keys,
    loadtest,
    models,
    robustness,
    rules,
    serving,
    studies,
)
from whyserve.core.errors import FailedPrecondition, WhyserveError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            try:
                return super().invoke(context)
            except ModuleNotFoundError as error:
                message = f'this needs the package {error.name}; install the server with `pip install ".[server]"`'
                raise FailedPrecondition("MISSING_PACKAGE", message) from None
        except WhyserveError as error:
            from whyserve.cli.display import show_error

            show_error(error)
            sys.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="whyserve")
def main() -> None:
    """Fast explanations of machine-learning models."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character still gets the answer
        sys.stdout.reconfigure(errors="replace")


@main.command()
@click.argument("tour", type=click.Choice(["loans", "parts", "arrangement", "mark"]), default="loans")
@click.option(
    "--dir",
    "folder",
    default="whyserve-demo",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where its files go.",
)
def demo(tour: Any, folder: Path) -> None:
    """Train two loan models with a planted bias, serve them, find the bias, and open the console.

    The other tours train a network on teapots and vases, and explain it in concepts. In `parts` the classes have
    different parts, in `arrangement` the same ones in other places, and in `mark` most teapots carry a corner mark.
    """
    if tour == "loans":
        import_module("whyserve.cli.tour").run(folder)
    else:
        import_module("whyserve.cli.teapot_tour").run(folder, tour)


for command in (
    serving.serve,
    serving.gateway,
    serving.store,
    cluster.cluster,
    keys.keys,
    audit_log.audit_log,
    audit_log.replay,
    audit_log.purge,
    models.model,
    asking.predict,
    asking.explain,
    asking.summary,
    asking.layers,
    counterfactuals.counterfactuals,
    dialogue.cases,
    dialogue.ask,
    batch.batch,
    concepts.concepts,
    rules.rules,
    robustness.robustness,
    feedback.feedback,
    feedback.audit,
    studies.study,
    jobs.jobs,
    loadtest.loadtest,
):
    main.add_command(command)
