"""`whyserve keys`."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from whyserve.cli.options import json_option
from whyserve.core.roles import ROLES

_file_option = click.option(
    "--keys",
    "file",
    envvar="WHYSERVE_KEYS",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The file that the gateway reads, also from WHYSERVE_KEYS.",
)


@click.group()
def keys() -> None:
    """Make, rotate and revoke API keys. A running gateway follows within a second."""


@keys.command()
@click.argument("name")
@_file_option
@click.option(
    "--role", "roles", multiple=True, default=["explain"], type=click.Choice(ROLES), help="Repeat it for more."
)
@click.option("--model", "models", multiple=True, metavar="PATTERN", help="Such as 'loans-*'.  [default: all models]")
@click.option("--rate", metavar="CALLS/UNIT", help="Such as 100/second.  [default: no limit]")
@click.option(
    "--certificate", metavar="NAME", help="Give the rights to the client certificate with this name, and make no key."
)
def create(file: Path, models: tuple[str, ...], **fields: Any) -> None:
    """Print a new key. The file gets only its hash, so it cannot be shown again."""
    from whyserve.gateway.access.keys import editing

    with editing(file, create=True) as known:
        key = known.add(models=models or None, **fields)
        secret = None if key.certificate else key.new_secret()
    if secret:
        click.echo(secret)


@keys.command()
@click.argument("name")
@_file_option
@click.option(
    "--overlap-hours", default=24.0, type=click.FloatRange(0, 10_000), help="How long the old key still works."
)
def rotate(name: str, file: Path, overlap_hours: float) -> None:
    """Print a new key with the same name, rights and jobs."""
    from whyserve.gateway.access.keys import editing

    with editing(file) as known:
        secret = known.find(name).new_secret(timedelta(hours=overlap_hours))
    click.echo(secret)


@keys.command()
@click.argument("name")
@_file_option
def revoke(name: str, file: Path) -> None:
    """End a key. Its name stays taken, so that nobody inherits its jobs; `rotate` gives it a new key."""
    from whyserve.gateway.access.keys import editing

    with editing(file) as known:
        key = known.find(name)
        key.secrets, key.certificate = [], None


@keys.command("list")
@_file_option
@json_option
def list_keys(file: Path, as_json: bool) -> None:
    """List the keys' names and rights."""
    from whyserve.cli import display
    from whyserve.gateway.access.keys import parse
    from whyserve.gateway.access.watched import read

    known = parse(read(file), file).keys
    if as_json:
        display.show_json([key.model_dump(mode="json") for key in known])
    for key in [] if as_json else known:
        proofs = [
            f"key until {one.expires:%Y-%m-%d %H:%M%z}" if one.expires else "key" for one in key.secrets if one.valid
        ]
        proofs += [f"certificate {key.certificate}"] * bool(key.certificate)
        models = "all models" if key.models is None else ", ".join(key.models) or "no models"
        parts = ", ".join(key.roles), models, key.rate or "no rate limit", ", ".join(proofs) or "revoked"
        display.say(f"{key.name}: {'; '.join(parts)}")
