"""`whyserve feedback` and `whyserve audit`."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from whyserve.cli.inputs import read_inputs
from whyserve.cli.jobs import detach_option, html_option, run_job
from whyserve.cli.options import client_options, open_client, output_file, seed_option, setting_options
from whyserve.core.job_settings import FeedbackSettings, KnowledgeSettings


def answer(ask: Any, shown_by: str, options: dict[str, Any]) -> None:
    """`ask` gets the client, and those of a command's options that are its own."""
    from whyserve.cli import display, feedback_display

    as_json = options.pop("as_json")
    with open_client(*map(options.pop, ("address", "repo", "timeout"))) as client:
        result = ask(client, **options)
    display.show_json(result.to_dict()) if as_json else getattr(feedback_display, shown_by)(result)


@click.group()
def feedback() -> None:
    """Correct a classifier, or train one with rules."""


@feedback.command()
@click.argument("model")
@click.option("--label", help="The right label of --input, or of the reference example at --index.")
@click.option("--input", "given", metavar="INPUT", help="One row or picture.")
@click.option("--index", type=int, metavar="N", help="A position in the reference data.")
@click.option("--ignore", metavar="NAME", help="A column or a concept that must not count.")
@click.option("--ignore-region", type=float, nargs=4, metavar="LEFT TOP RIGHT BOTTOM", help="A box, from 0 to 1.")
@click.option("--matters", metavar="NAME", help="A column, a concept or a relation that must.")
@click.option("--rule", metavar="TEXT", help="A rule that must hold, such as 'rejected :- age < 18.'")
@click.option("--note", default="", help="Anything else that you want to say.")
@client_options
def give(model: str, given: str | None, ignore: str | None, ignore_region: Any, **options: Any) -> None:
    """Store one correction, and show what contradicts it."""
    if ignore and ignore_region:
        raise click.UsageError("give --ignore or --ignore-region, not both")

    def ask(client: Any, **correction: Any) -> Any:
        one_input = given and read_inputs(client.model(model), [given])[0]
        return client.give_feedback(model, one_input=one_input, ignore=ignore_region or ignore, **correction)

    answer(ask, "show_feedback", options)


@feedback.command("list")
@click.argument("model")
@client_options
def list_feedback(model: str, **options: Any) -> None:
    """List a model's feedback, and the reference examples that look mislabelled."""
    answer(lambda client: client.feedback(model), "show_all_feedback", options)


@feedback.command()
@click.argument("model")
@click.argument("feedback_id", metavar="[ID]", default="")
@client_options
def withdraw(model: str, feedback_id: str, **options: Any) -> None:
    """Withdraw a correction, by default your latest."""
    answer(lambda client: client.withdraw_feedback(model, feedback_id), "show_feedback", options)


@feedback.command()
@click.argument("model")
@setting_options(FeedbackSettings)
@seed_option
@detach_option
@client_options
def apply(model: str, **options: Any) -> None:
    """Train a new version under the feedback, and compare the two. It is not promoted."""
    run_job(lambda client, **settings: client.apply_feedback(model, **settings), options)


@feedback.command()
@click.argument("model")
@click.option("--rules", type=click.Path(path_type=Path), help="A file of rules.  [default: a decision tree's]")
@click.option("--data", metavar="FILE", help="The table to train on.  [default: the reference data]")
@click.option("--label-column", default="", metavar="COL", help="Its column of true labels.")
@setting_options(KnowledgeSettings)
@seed_option
@detach_option
@client_options
def inject(model: str, **options: Any) -> None:
    """Train a network on a table with rules, as a new version of MODEL or under a new name."""
    run_job(lambda client, **settings: client.inject_knowledge(model, **settings), options)


@feedback.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--splits", default=10, type=click.IntRange(2, 100), help="Of each data set.")
@click.option("--epochs", default=100, type=click.IntRange(1), help="Of the paper's recipe.")
@output_file("--plot", "Also draw SHAP beeswarms of Census, with and without knowledge.")
def reproduce(data: Path, splits: int, epochs: int, plot: str | None) -> None:
    """Print the accuracies of Garouani et al. for knowledge injection beside ours. It takes about 20 minutes.

    DATA holds adult/adult.data, adult/adult.test and splice/splice.data, from the UCI repository.
    """
    import_module("whyserve.cli.paper_tour").run(data, splits, epochs, plot)


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="[INPUT]", required=False)
@click.option("--protected", multiple=True, required=True, metavar="COL", help="Give it once for each column.")
@click.option(
    "--target",
    metavar="LABEL",
    help="The favourable class.  [default: the one that is not adverse, or else the positive one]",
)
@seed_option
@html_option
@detach_option
@client_options
def audit(model: str, **options: Any) -> None:
    """Audit a model for bias, on INPUT or its reference rows. It exits with 3 if a column is flagged."""
    run_job(lambda client, **asked: client.audit(model, **asked), options)
