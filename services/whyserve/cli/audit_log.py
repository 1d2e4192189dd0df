"""`audit-log`, `replay` and `purge`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

import whyserve
from whyserve.cli.inputs import INPUTS_HELP, read_inputs
from whyserve.cli.options import client_options, open_client

_NOT_REPRODUCED = 3


def _line(record: whyserve.AuditRecord) -> str:
    what = [record.rpc, record.model, record.method, record.job_id and f"job {record.job_id}"]
    counts = f"{record.inputs:,} input{'s' * (record.inputs != 1)}, {record.cached:,} cached" * bool(record.inputs)
    parts = f"{record.time:%Y-%m-%dT%H:%M:%SZ}", record.request_id, record.caller, " ".join(filter(None, what)), counts
    return "  ".join(filter(None, (*parts, record.reason or record.status)))


@click.command("audit-log")
@click.argument("request_id", metavar="[ID]", required=False)
@click.option("--subject", help="Only requests about this subject.")
@click.option("--caller", metavar="NAME", help="Only those of this key.")
@click.option("--limit", default=50, type=click.IntRange(1), help="The most to list.")
@click.option("--before", metavar="RECORD", help="Only those older than the record with this `id`.")
@client_options
def audit_log(address: str | None, repo: str | None, timeout: float | None, as_json: bool, **which: Any) -> None:
    """List who asked what, newest first. --json has every field."""
    from whyserve.cli import display

    with open_client(address, repo, timeout) as client:
        records = client.audit_log(**which)
    if as_json:
        display.show_json([record.to_dict() for record in records])
    for line in [] if as_json else map(_line, records) if records else ["There are no such records."]:
        display.say(line)


@click.command(epilog=INPUTS_HELP)
@click.argument("request_id", metavar="ID")
@click.option("--input", "inputs", multiple=True, metavar="INPUT", help="The same inputs, unless the log keeps values.")
@click.option("--baseline", metavar="INPUT", help="The same baseline, if one came as an input.")
@client_options
def replay(request_id: str, inputs: Sequence[str], baseline: str | None, as_json: bool, **where: Any) -> None:
    """Compute a recorded answer again. It exits with 3 if the two differ by more than rounding."""
    from whyserve.cli import display

    with open_client(**where) as client:
        models = [record.model for record in client.audit_log(request_id) if record.model]
        given = [
            read_inputs(client.model(models[0]), one)[0] if one and models else None
            for one in (inputs, baseline and [baseline])
        ]
        result = client.replay(request_id, *given)
    if as_json:
        display.show_json(result.to_dict())
    else:
        display.say(_line(result.record))
        display.say(result.text, "bold")
        if isinstance(answer := result.answer, whyserve.Explanations):
            display.show_explanations([answer[at] for at in range(len(answer)) if at not in answer.errors], 15, 0)
        elif isinstance(answer, whyserve.Predictions):
            display.show_predictions(answer, ())
    sys.exit(0 if result.reproduced else _NOT_REPRODUCED)


@click.command()
@click.option("--request", "request_id", metavar="ID", help="Erase what this request left.")
@click.option("--subject", help="Erase what all requests about this subject left.")
@client_options
def purge(request_id: str | None, subject: str | None, as_json: bool, **where: Any) -> None:
    """Erase callers' data from the audit log, jobs, dialogues, stored examples and the cache. It is for admins."""
    from whyserve.cli import display

    with open_client(**where) as client:
        erased = client.purge(request_id, subject)
    if as_json:
        display.show_json(erased)
    else:
        counts = "audit records {records}, jobs {jobs}, dialogues {dialogues}, "
        counts += "feedback {feedback}, sets of examples {examples}"
        display.say(f"Erased: {counts.format(**erased)}.")
