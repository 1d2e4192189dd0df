"""`serve`, `gateway` and `store`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from whyserve.cli.options import repo_option, together
from whyserve.core import defaults
from whyserve.core.work import CORES

if TYPE_CHECKING:
    from whyserve.gateway.options import GatewayOptions
    from whyserve.gateway.server import Gateway
    from whyserve.models.repository import Repository
    from whyserve.store.database import Store

_FILE: dict[str, Any] = {"type": click.Path(dir_okay=False, path_type=Path), "metavar": "FILE"}
_SECRET_CHARACTERS = 16
_EPILOG = "Each option of the gateway can also come from a variable: --tls-cert from WHYSERVE_TLS_CERT, and so on."


def _option(flag: str, purpose: str, **more: Any) -> Any:
    variable = "WHYSERVE_" + flag.partition("/")[0].lstrip("-").replace("-", "_").upper()
    return click.option(flag, envvar=variable, help=purpose, **more)


_store_option = _option("--store", "The database.  [default: SQLite in the repository]", metavar="URL")
_gateway_options = together(
    repo_option,
    _store_option,
    _option("--grpc", "Where the gRPC API listens.", default=defaults.GRPC_ADDRESS, metavar="HOST:PORT"),
    _option(
        "--http", "Where the same API, probes and metrics listen.", default=defaults.HTTP_ADDRESS, metavar="HOST:PORT"
    ),
    _option("--redis", "Cache in Redis, and share rate limits through it.", metavar="URL"),
    _option("--cache-megabytes", "The in-process cache.", default=defaults.CACHE_MEGABYTES, type=click.IntRange(0)),
    _option(
        "--cache-seconds", "How long Redis keeps an answer.", default=defaults.CACHE_SECONDS, type=click.IntRange(1)
    ),
    _option("--batching/--no-batching", "Let quick calls share a trip to a replica under load.", default=True),
    click.option(
        "--disable-method",
        multiple=True,
        metavar="NAME",
        help=f"Refuse this method. Repeat it, or list them in {defaults.DISABLED_METHODS_VARIABLE}.",
    ),
    _option("--keys", "Answer only callers with one of these API keys; see `whyserve keys`.", **_FILE),
    _option("--tls-cert", "Serve TLS with this certificate chain.", **_FILE),
    _option("--tls-key", "Its private key.", **_FILE),
    _option("--client-ca", "Answer only callers with a certificate from this authority.", **_FILE),
    _option(
        "--audit",
        "What the audit log keeps of inputs and answers.  [default: hashes if callers are checked, else off]",
        type=click.Choice(["off", "hashes", "values"]),
    ),
    _option(
        "--spool",
        "Where audit records wait for the store.  [default: in the repository]",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
    ),
    _option(
        "--spool-megabytes",
        "With this much waiting, calls are refused.",
        default=512.0,
        type=click.FloatRange(0.001, 2**20),
    ),
    _option(
        "--retention",
        "Erase callers' data after this long.  [default: never]",
        type=click.FloatRange(0, 36_500, min_open=True),
        metavar="DAYS",
    ),
    _option("--log-format", "Of the log on standard error.", default="text", type=click.Choice(["text", "json"])),
    _option(
        "--log-level", "With info, each call gets a line.", default="warning", type=click.Choice(["warning", "info"])
    ),
    _option(
        "--drain-seconds",
        "After a signal, take calls for this long while not ready.",
        default=0.0,
        type=click.FloatRange(0, 3600),
    ),
    _option("--grace-seconds", "Then give running calls this long.", default=5.0, type=click.FloatRange(0, 3600)),
)


def _prepare(
    repo: str, store: str | None, disable_method: tuple[str, ...], log_format: str, log_level: str, **options: Any
) -> tuple[Repository, Store, GatewayOptions]:
    from whyserve.gateway.logs import start_logging
    from whyserve.gateway.options import GatewayOptions
    from whyserve.models.repository import Repository
    from whyserve.store.database import Store

    start_logging(log_format, log_level)
    variable = defaults.DISABLED_METHODS_VARIABLE
    os.environ[variable] = ",".join([os.environ.get(variable, ""), *disable_method])
    os.environ[defaults.LOG_FORMAT_VARIABLE] = log_format
    repository = Repository(repo)
    return repository, Store(repository.root, store), GatewayOptions(**options)


def _announce(gateway: Gateway) -> None:
    click.echo(f"whyserve is ready: gRPC on {gateway.grpc_address}, HTTP on {gateway.http_address}")


@click.command(epilog=_EPILOG)
@_gateway_options
@click.option("--job-slots", default=1, type=click.IntRange(1, 256), help="Jobs that run at once.")
@click.option("--gpu-jobs", is_flag=True, help="Set a GPU share aside for each job slot.")
@click.option("--min-replicas", default=1, type=click.IntRange(1), help="Of inference and attribution for tables.")
@click.option("--max-replicas", type=click.IntRange(1, 256), help="Of each service.  [default: half the cores]")
@click.option("--gpus", type=click.IntRange(0), help="For image and text models.  [default: all that are found]")
@click.option(
    "--gpu-share",
    default=defaults.GPU_SHARE,
    type=click.FloatRange(0.01, 1),
    help="The part of a GPU that each of their replicas gets.",
)
def serve(
    job_slots: int,
    gpu_jobs: bool,
    min_replicas: int,
    max_replicas: int | None,
    gpus: int | None,
    gpu_share: float,
    **options: Any,
) -> None:
    """Serve a repository's models until Ctrl-C."""
    from whyserve.serving import platform

    most = max_replicas or max(min_replicas, CORES // 2)
    scale = platform.Scale(min_replicas, most, gpus, gpu_share, job_slots, gpu_jobs)
    platform.serve(*_prepare(**options), scale, _announce)


@click.command(epilog=_EPILOG)
@_option("--backend", "Ray Serve's gRPC ingress.", required=True, metavar="HOST:PORT")
@_option("--backend-ca", "Reach it by TLS, and trust this authority.", **_FILE)
@_gateway_options
def gateway(backend: str, backend_ca: Path | None, **options: Any) -> None:
    """Run a gateway alone, in front of services that run elsewhere.

    It needs the services' secret in WHYSERVE_BACKEND_SECRET, and the same repository and store.
    """
    import uvloop

    from whyserve.gateway.access.watched import read
    from whyserve.gateway.options import split_address
    from whyserve.gateway.server import Gateway, Hop

    split_address(backend, "--backend")
    secret = os.environ.get(defaults.SECRET_VARIABLE, "")
    if len(secret) < _SECRET_CHARACTERS or not (secret.isascii() and secret.isprintable()):
        wanted = f"{_SECRET_CHARACTERS} or more ASCII characters, without a line end"
        raise click.UsageError(f"set {defaults.SECRET_VARIABLE} to the services' secret: {wanted}")
    parts, hop = _prepare(**options), Hop(backend, secret, read(backend_ca) if backend_ca else None)

    async def run() -> None:
        await Gateway(*parts, hop).run(_announce)

    uvloop.run(run())


@click.group()
def store() -> None:
    """Look after the database of jobs, concepts, rules and the audit log."""


@store.command()
@repo_option
@_store_option
def migrate(repo: str, store: str | None) -> None:
    """Make or upgrade its tables now. They are also brought up to date on first use."""
    from whyserve.models.repository import Repository
    from whyserve.store.database import Store

    with Store(Repository(repo).root, store).transaction():
        click.echo("The store is up to date.")
