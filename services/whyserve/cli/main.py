"""The `whyserve` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from whyserve.cli import asking, concepts, jobs, models, robustness, rules
from whyserve.cli.options import repo_option
from whyserve.core import defaults
from whyserve.core.errors import FailedPrecondition, WhyserveError
from whyserve.core.work import CORES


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
@repo_option
@click.option("--grpc", default=defaults.GRPC_ADDRESS, metavar="HOST:PORT", help="Where the API listens.")
@click.option("--http", default=defaults.HTTP_ADDRESS, metavar="HOST:PORT", help="Where probes and metrics listen.")
@click.option("--redis", envvar="WHYSERVE_REDIS", metavar="URL", help="Cache in Redis, not in this process.")
@click.option(
    "--cache-megabytes",
    default=defaults.CACHE_MEGABYTES,
    type=click.IntRange(0),
    help="The in-process cache.",
)
@click.option(
    "--cache-seconds",
    default=defaults.CACHE_SECONDS,
    type=click.IntRange(1),
    help="How long Redis keeps an answer.",
)
@click.option(
    "--store",
    metavar="URL",
    help=f"The jobs' database, also from {defaults.STORE_VARIABLE}.  [default: SQLite in the repository]",
)
@click.option("--job-slots", default=1, type=click.IntRange(1, 256), help="Jobs that run at once.")
@click.option("--gpu-jobs", is_flag=True, help="Set a GPU share aside for each job slot.")
@click.option("--min-replicas", default=1, type=click.IntRange(1), help="Of each service.")
@click.option(
    "--max-replicas",
    type=click.IntRange(1, 256),
    help="Of each service.  [default: half the cores]",
)
@click.option("--batching/--no-batching", default=True, help="Let quick calls share a trip to a replica under load.")
@click.option("--gpus", type=click.IntRange(0), help="For image and text models.  [default: all that are found]")
@click.option(
    "--gpu-share",
    default=defaults.GPU_SHARE,
    type=click.FloatRange(0.01, 1),
    help="The part of a GPU that each of their replicas gets.",
)
@click.option(
    "--disable-method",
    multiple=True,
    metavar="NAME",
    help=f"Refuse this method. Repeat it, or list them in {defaults.DISABLED_METHODS_VARIABLE}.",
)
def serve(
    repo: str,
    store: str | None,
    job_slots: int,
    gpu_jobs: bool,
    min_replicas: int,
    max_replicas: int | None,
    gpus: int | None,
    gpu_share: float,
    disable_method: tuple[str, ...],
    **options: Any,
) -> None:
    """Serve a repository's models until Ctrl-C."""
    from whyserve.gateway.server import Gateway, GatewayOptions
    from whyserve.models.repository import Repository
    from whyserve.serving import platform
    from whyserve.store.database import Store

    def announce(gateway: Gateway) -> None:
        click.echo(f"whyserve is ready: gRPC on {gateway.grpc_address}, HTTP on {gateway.http_address}")

    most = max_replicas or max(min_replicas, CORES // 2)
    variable = defaults.DISABLED_METHODS_VARIABLE
    os.environ[variable] = ",".join([os.environ.get(variable, ""), *disable_method])
    scale = platform.Scale(min_replicas, most, gpus, gpu_share, job_slots, gpu_jobs)
    repository = Repository(repo)
    platform.serve(repository, Store(repository.root, store), GatewayOptions(**options), scale, announce)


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
    """Train two loan models with a planted bias, serve them, and find the bias.

    The other tours train a network on teapots and vases, and explain it in concepts. In `parts` the classes have
    different parts, in `arrangement` the same ones in other places, and in `mark` most teapots carry a corner mark.
    """
    if tour == "loans":
        import_module("whyserve.cli.tour").run(folder)
    else:
        import_module("whyserve.cli.teapot_tour").run(folder, tour)


for command in (
    models.model,
    asking.predict,
    asking.explain,
    asking.summary,
    asking.layers,
    concepts.concepts,
    rules.rules,
    robustness.robustness,
    jobs.jobs,
):
    main.add_command(command)
