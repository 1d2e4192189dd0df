"""`whyserve ask` and `whyserve cases`."""

import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import click

from whyserve.cli.asking import finish
from whyserve.cli.inputs import INPUTS_HELP, read_inputs
from whyserve.cli.jobs import follow
from whyserve.cli.options import client_options, open_client, output_file

_SHOWN = 20


def _typed() -> Iterator[str]:
    """The lines of standard input."""
    while True:
        click.echo("? " * sys.stdin.isatty(), nl=False, err=True)
        line = sys.stdin.readline()
        if not line or line.strip().lower() in ("quit", "exit", "bye"):
            return
        if line.strip():
            yield line.strip()


@click.command(epilog=INPUTS_HELP)
@click.argument("model", required=False)
@click.argument("words", metavar="INPUT [QUESTION]...", nargs=-1)
@click.option("--expert", is_flag=True, help="Answer with the numbers, the methods and the Prolog.")
@click.option("--resume", metavar="ID", help="Go on with a stored dialogue. Then give only questions.")
@output_file("--plot", "Also draw the last answer's figures, as PNG, SVG or PDF.")
@client_options
def ask(
    model: str | None,
    words: Sequence[str],
    expert: bool,
    resume: str | None,
    plot: str | None,
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Ask about one input in English. Without a QUESTION, it reads them line by line until `quit`."""
    from whyserve.cli import dialogue_display, display
    from whyserve.client.results import plain

    if not resume and not words:
        raise click.UsageError("give a MODEL and an INPUT, or --resume")
    questions = [*filter(None, [model]), *words] if resume else words[1:]

    def show(answer: Any) -> None:
        if as_json:
            display.show_json({"dialogue": dialogue.id, **plain(answer)})
        else:
            dialogue_display.show_answer(answer, echo=bool(questions) or not sys.stdin.isatty())
        if plot and answer.figures:
            import_module("whyserve.client.dialogue_plots").draw(answer.figures, plot)

    with open_client(address, repo, timeout) as client:
        if resume:
            dialogue = client.resume_dialogue(resume)
            if expert:
                dialogue.ask(kind="again", register="expert")
        else:
            card = client.model(str(model))
            dialogue = client.dialogue(card.ref, read_inputs(card, words[:1])[0], "expert" if expert else "plain")
        if not questions:
            show(dialogue.answers[-1])
        for question in questions or _typed():
            show(answer := dialogue.ask(question))
            # Without a server the job would end with this command, and with given questions nobody asks again.
            while answer.job_id and (repo or questions):
                follow(client.job(answer.job_id), None)
                show(answer := dialogue.ask(kind="again"))
    if not as_json:
        display.say(f"To go on: whyserve ask --resume {dialogue.id}", "dim")


@click.command(epilog=INPUTS_HELP)
@click.argument("model")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option("--kind", default="similar", help="similar, near_miss, far_miss, prototypes or mistakes.")
@click.option("--by", default="features", help="features, attributions, concepts or rules.")
@click.option("--target", metavar="LABEL", help="Only cases that the model gives this label.")
@click.option("--count", type=int, help="How many.  [default: 1 for misses, else 3]")
@client_options
def cases(
    model: str,
    inputs: Sequence[str],
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find examples in the model's reference data. Prototypes and mistakes need no INPUT."""
    from whyserve.cli import dialogue_display, display

    with open_client(address, repo, timeout) as client:
        card = client.model(model)
        batch, names = read_inputs(card, inputs) if inputs else (None, [])
        result = client.cases(card.ref, batch, errors="collect", **options)
    if as_json:
        display.show_json(result.to_dict())
    else:
        answered = [(at, one) for at, one in enumerate(result.searches) if one]
        for at, one in answered[:_SHOWN]:
            display.say(f"{names[at] if names else f'Input {at}'}. " * (len(result) > 1) + one.text)
            dialogue_display.show_cases(one.cases)
        display.say_more(len(answered), _SHOWN, "inputs")
    finish(result, names)
