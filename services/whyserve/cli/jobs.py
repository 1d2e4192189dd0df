"""`whyserve jobs`, and waiting for a job."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import whyserve
from whyserve.cli.options import client_options, open_client, output_file
from whyserve.core.errors import DeadlineExceeded
from whyserve.core.jobs import STATES

if TYPE_CHECKING:
    from whyserve.client.jobs import Job


html_option = output_file("--html", "Also write the report as one page.")
detach_option = click.option("--detach", is_flag=True, help="Print the job's id, and leave it to the server.")


def follow(job: Job[Any], timeout: float | None) -> Any:
    """The job's result. A bar on a terminal's standard error shows the progress."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    stage = progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, stage, console=console, transient=True, disable=not console.is_terminal) as bar:
        line = bar.add_task("queued", total=1)
        return job.result(timeout, lambda done, doing: bar.update(line, completed=done, description=doing))


def see_through(job: Job[Any], detach: bool, timeout: float | None, as_json: bool) -> Any:
    """The result of a command's own job, which ends with the command unless it is detached."""
    from whyserve.cli import display

    if detach:
        display.show_json(job.to_dict()) if as_json else click.echo(job.id)
        sys.exit(0)
    try:
        return follow(job, timeout)
    except KeyboardInterrupt, DeadlineExceeded:
        job.cancel()
        raise


def show_result(result: Any, as_json: bool, html: str | None = None, plot: str | None = None) -> None:
    """A report whose verdict is not "robust", or an audit that flags a column, makes the command fail."""
    from whyserve.cli import concept_display, display, feedback_display, reports, rule_display

    shows: dict[type, Any] = {
        whyserve.RobustnessReport: reports.show_report,
        whyserve.CounterExample: reports.show_counter_example,
        whyserve.ConceptIndex: concept_display.show_index,
        whyserve.Concept: concept_display.show_concept,
        whyserve.AblationReport: concept_display.show_ablation,
        whyserve.ClusterReport: concept_display.show_clusters,
        whyserve.RuleSet: rule_display.show_rules,
        whyserve.Program: rule_display.show_program,
        whyserve.Revision: feedback_display.show_revision,
        whyserve.BiasReport: feedback_display.show_bias,
    }
    verdict = getattr(result, "verdict", None)
    if html and hasattr(result, "to_html"):
        result.to_html(html)
    if plot and hasattr(result, "plot"):
        result.plot(plot)
    display.show_json(result.to_dict()) if as_json else shows[type(result)](result)
    flagged = any(finding.flagged for finding in getattr(result, "findings", ()))
    sys.exit({"not_robust": 3, "inconclusive": 4}.get(verdict or "", 3 * flagged))


def run_job(start: Callable[..., Any], options: dict[str, Any]) -> None:
    """`start` gets the client, and those of a command's options that are the job's own."""
    address, repo, timeout, as_json, detach = map(options.pop, ("address", "repo", "timeout", "as_json", "detach"))
    plot, html = options.pop("plot", None), options.pop("html", None)
    if detach and (repo or plot or html):
        raise click.UsageError("--detach needs a server, and leaves --plot and --html to `whyserve jobs wait`")
    with open_client(address, repo, timeout) as client:
        result = see_through(start(client, **options), detach, timeout, as_json)
    show_result(result, as_json, html, plot)


def _show(found: list[Job[Any]], as_json: bool) -> None:
    from whyserve.cli import display

    listed = [job.to_dict() for job in found]
    if as_json:
        display.show_json(listed)
    for job in [] if as_json else listed:
        state = f"running {job['progress']:.0%}" if job["state"] == "running" else job["state"]
        what = " of ".join(filter(None, (job["kind"], job["model"])))
        more = job["error"]["message"] if job["error"] else job["stage"] * (job["state"] == "running")
        display.say(f"{job['id']}  {job['created'][:19]}Z  {state:<12}  {what}  {more}".rstrip())
    if not listed and not as_json:
        display.say("There are no jobs.")


@click.group()
def jobs() -> None:
    """List, follow and cancel long work."""


@jobs.command("list")
@click.option("--state", type=click.Choice(STATES), help="Only jobs in this state.")
@click.option("--limit", default=50, type=click.IntRange(1), help="The most to list.")
@click.option("--before", metavar="ID", help="Only jobs older than this one.")
@client_options
def list_jobs(address: str | None, repo: str | None, timeout: float | None, as_json: bool, **which: Any) -> None:
    """List jobs, newest first."""
    with open_client(address, repo, timeout) as client:
        _show(client.jobs(**which), as_json)


@jobs.command()
@click.argument("job_id", metavar="ID")
@html_option
@output_file("--plot", "Also draw the result of a job about concepts or rules.")
@client_options
def wait(job_id: str, html: str | None, plot: str | None, as_json: bool, **where: Any) -> None:
    """Wait for a job, and show its result. Ctrl-C leaves it running."""
    with open_client(**where) as client:
        show_result(follow(client.job(job_id), where["timeout"]), as_json, html, plot)


@jobs.command()
@click.argument("job_id", metavar="ID")
@click.argument("check")
@click.argument("methods", metavar="[METHOD]...", nargs=-1)
@client_options
def replay(
    job_id: str,
    check: str,
    methods: tuple[str, ...],
    address: str | None,
    repo: str | None,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Compute the counter-example of a report's check again."""
    with open_client(address, repo, timeout) as client:
        job = client.job(job_id)
        example = follow(job, timeout).check(check, methods).counter_example if job.kind == "robustness" else None
        if example is None:
            raise click.ClickException(f"this job has no counter-example for {check}")
        show_result(follow(example.replay(), timeout), as_json)


@jobs.command()
@click.argument("job_id", metavar="ID")
@client_options
def cancel(job_id: str, address: str | None, repo: str | None, timeout: float | None, as_json: bool) -> None:
    """Stop a job."""
    with open_client(address, repo, timeout) as client:
        _show([client.job(job_id).cancel()], as_json)


@jobs.command()
@click.argument("job_id", metavar="ID")
@client_options
def delete(job_id: str, address: str | None, repo: str | None, timeout: float | None, as_json: bool) -> None:
    """Stop a job, and erase it with its inputs and its result."""
    with open_client(address, repo, timeout) as client:
        client.job(job_id).delete()
