"""`whyserve cluster`."""

import sys
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from whyserve.cli.options import json_option, together
from whyserve.core.errors import DeadlineExceeded, Unavailable

if TYPE_CHECKING:
    from whyserve.serving.release import Status

_POLL_SECONDS = 2
_release_options = together(
    click.argument("name", metavar="[RELEASE]", default="whyserve"),
    click.option("--namespace", "-n", help="The release's.  [default: the context's]"),
    click.option("--context", metavar="NAME", help="One of the kubeconfig's.  [default: its current one]"),
    click.option(
        "--kubeconfig",
        type=click.Path(exists=True, dir_okay=False),
        help="[default: as kubectl finds it, or else this pod's account]",
    ),
    json_option,
)


def _show(found: Status, as_json: bool) -> None:
    from whyserve.cli import display

    if as_json:
        display.show_json({"ready": found.ready, **asdict(found)})
        return
    rows = [(part.name, "yes" if part.ready else "no", part.detail) for part in found.parts]
    display.show_table(("part", "ready", "state"), rows)
    for problem in found.problems[:10]:
        display.say(problem)
    display.say_more(len(found.problems), 10, "problems")


@click.group()
def cluster() -> None:
    """Look at a Helm release on Kubernetes."""


@cluster.command()
@_release_options
def status(as_json: bool, **where: Any) -> None:
    """Show each part of a release, and why pods are stuck. It exits with 3 unless all are ready."""
    from whyserve.serving.release import Release

    _show(found := Release(**where).status(), as_json)
    sys.exit(0 if found.ready else 3)


@cluster.command()
@_release_options
@click.option("--timeout", default=900.0, type=click.FloatRange(0), metavar="SECONDS", help="Give up after this long.")
def wait(timeout: float, as_json: bool, **where: Any) -> None:
    """Wait until an install or upgrade is complete, and every service runs."""
    from whyserve.serving.release import Release

    release, deadline, told = Release(**where), time.monotonic() + timeout, ""
    found = release.status()
    while not found.ready:
        names = ", ".join(part.name for part in found.parts if not part.ready)
        if (left := deadline - time.monotonic()) <= 0:
            _show(found, as_json)
            raise DeadlineExceeded("NOT_READY", f"not ready after {timeout:g} s: {names}")
        if names != told:
            click.echo(f"Waiting for {(told := names)}", err=True)
        time.sleep(min(_POLL_SECONDS, left))
        try:
            found = release.status()
        except Unavailable as error:  # it answered before, so it may again
            click.echo(error.message, err=True)
    _show(found, as_json)
