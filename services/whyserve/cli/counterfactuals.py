"""`whyserve counterfactuals`."""

from collections.abc import Sequence
from typing import Any

import click

from whyserve.cli.asking import finish
from whyserve.cli.inputs import inputs_argument, read_inputs
from whyserve.cli.options import cache_option, client_options, label_options, open_client

_SHOWN = 20


def _columns(flag: str, purpose: str) -> Any:
    return click.option(flag, multiple=True, metavar="COL", help=purpose)


@click.command()
@click.argument("model")
@inputs_argument
@label_options
@_columns("--fixed", "A column or group that may not change.")
@_columns("--increase-only", "One that may only rise.")
@_columns("--decrease-only", "One that may only fall.")
@click.option(
    "--range", "ranges", multiple=True, type=(str, float, float), metavar="COL LOW HIGH", help="Keep it within these."
)
@click.option(
    "--category", "categories", multiple=True, nargs=2, metavar="COL VALUE", help="Allow only the values so listed."
)
@click.option("--at-least", type=float, help="What a regressor should predict.")
@click.option("--at-most", type=float, help="The same from above.")
@click.option("--count", type=int, help="How many to find for each row.  [default: 4]")
@click.option("--max-changes", type=int, help="The most columns in one.  [default: 5]")
@click.option("--plausible/--implausible", default=True, help="Avoid values that the data never has together.")
@cache_option
@client_options
def counterfactuals(
    model: str,
    inputs: Sequence[str],
    ranges: Sequence[tuple[str, float, float]],
    categories: Sequence[tuple[str, str]],
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
    **wishes: Any,
) -> None:
    """Find small changes to each row of INPUT that would give another outcome."""
    from whyserve.cli import display

    wishes["ranges"] = {name: (low, high) for name, low, high in ranges}
    wishes["categories"] = {name: [value for other, value in categories if other == name] for name, _ in categories}
    with open_client(address, repo, timeout) as client:
        card = client.model(model)
        result = client.counterfactuals(card.ref, read_inputs(card, inputs)[0], errors="collect", **wishes)
    if as_json:
        display.show_json(result.to_dict())
    else:
        answered = [(at, one) for at, one in enumerate(result.searches) if one]
        for at, one in answered[:_SHOWN]:
            display.say(f"Row {at}. " * (len(result) > 1) + one.text)
        display.say_more(len(answered), _SHOWN, "rows")
    finish(result)
