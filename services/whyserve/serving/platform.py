"""`whyserve serve`: the gateway in this process, and Ray in a child."""

import asyncio
import gc
import json
import secrets
import signal
from collections.abc import Callable

import uvloop

from whyserve.core.errors import InvalidArgument, NotFound, Unavailable
from whyserve.gateway.server import Gateway, GatewayOptions
from whyserve.models.repository import Repository
from whyserve.serving.launcher import SECRET_VARIABLE, Head, free_port


def serve(
    repository: Repository,
    options: GatewayOptions,
    min_replicas: int,
    max_replicas: int,
    on_ready: Callable[[Gateway], None],
) -> None:
    """Serves until a signal comes."""
    if not repository.root.is_dir():
        message = f"there is no repository at {repository.root}; add a model with `whyserve model add`, or pass --repo"
        raise NotFound("REPOSITORY_NOT_FOUND", message, "repo")
    if min_replicas > max_replicas:
        raise InvalidArgument(
            "INVALID_SETTING", f"--min-replicas {min_replicas} is above --max-replicas {max_replicas}"
        )
    secret, port = secrets.token_hex(32), free_port()
    deployment = {
        "repo": str(repository.root),
        "port": port,
        "min_replicas": min_replicas,
        "max_replicas": max_replicas,
    }

    async def run() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        gateway = Gateway(repository, options, f"127.0.0.1:{port}", secret)
        with Head("whyserve.serving.applications", [json.dumps(deployment)], {SECRET_VARIABLE: secret}) as head:
            async with gateway.serving():
                gc.freeze()  # what start-up made need not be scanned again under load
                announced = False
                while not stop.is_set():
                    if not head.running:
                        raise Unavailable("RAY_STOPPED", "Ray stopped; its messages are above")
                    if gateway.ready.is_set() and not announced:
                        on_ready(gateway)
                        announced = True
                    await asyncio.sleep(0.1)

    uvloop.run(run())
