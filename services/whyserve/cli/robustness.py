"""`whyserve robustness`."""

from collections.abc import Sequence
from typing import Any

import click

from whyserve.cli.inputs import INPUTS_HELP, inputs_argument, read_inputs
from whyserve.cli.jobs import detach_option, html_option, see_through, show_result
from whyserve.cli.options import client_options, explained_options, open_client, seed_option, together
from whyserve.core.checks import CHECKS, Settings

_setting_options = together(
    *(
        click.option(
            f"--{name.replace('_', '-')}",
            default=None,
            help=f"{field.description}" + f"  [default: {field.default}]" * bool(field.default),
            **dict[str, Any]({"is_flag": True} if field.annotation is bool else {"metavar": "VALUE"}),
        )
        for name, field in Settings.model_fields.items()
    )
)


def _names(given: Sequence[str]) -> list[str]:
    return [name for text in given for name in text.replace(",", " ").split()]


def _methods(given: Sequence[str]) -> list[tuple[str, dict[str, str]]]:
    """From "shap,lime" and "lime:samples=100:kernel_width=2"."""
    found = []
    for text in given:
        names, *pairs = text.split(":")
        if not all("=" in pair for pair in pairs) or (pairs and len(_names([names])) != 1):
            raise click.BadParameter(f"expected NAME or NAME:KEY=VALUE:KEY=VALUE; got {text!r}", param_hint="--method")
        params = {key.strip().replace("-", "_"): value for key, _, value in (pair.partition("=") for pair in pairs)}
        found += [(name, params) for name in _names([names])]
    return found


@click.command(
    epilog=f"{INPUTS_HELP}\n\nIt exits with 0 for robust, 3 for not_robust, 4 for inconclusive, and 1 for an error."
)
@click.argument("model")
@inputs_argument
@click.option(
    "--method",
    "--methods",
    "methods",
    multiple=True,
    metavar="NAME[:KEY=VALUE...]",
    help="Repeat it, as in --method shap --method lime:samples=1000.  [default: two for the model]",
)
@click.option(
    "--check", "--checks", "checks", multiple=True, metavar="NAME", help=f"Of {', '.join(CHECKS)}.  [default: all]"
)
@click.option("--other-model", "other_models", multiple=True, metavar="MODEL", help="For the global checks.")
@explained_options
@seed_option
@click.option("--skip-bad-inputs", is_flag=True, help="Leave out inputs that cannot be read.")
@_setting_options
@html_option
@detach_option
@client_options
def robustness(
    model: str,
    inputs: Sequence[str],
    methods: Sequence[str],
    checks: Sequence[str],
    skip_bad_inputs: bool,
    html: str | None,
    detach: bool,
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Say whether explanations of a model can be trusted on and around these inputs."""
    from whyserve.cli import display

    if detach and (repo or html):
        raise click.UsageError("--detach needs a server, and leaves --html to `whyserve jobs wait`")
    with open_client(address, repo, timeout) as client:
        batch, names = read_inputs(card := client.model(model), inputs)
        errors: Any = "collect" if skip_bad_inputs else "raise"
        with display.naming_inputs(names):
            job = client.robustness(card.ref, batch, _methods(methods), _names(checks), errors=errors, **options)
        report = see_through(job, detach, timeout, as_json)
    show_result(report, as_json, html)
