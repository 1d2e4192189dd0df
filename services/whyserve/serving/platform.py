"""`whyserve serve`: the gateway in this process, and Ray in a child."""

import asyncio
import gc
import json
import secrets
import signal
from collections.abc import Callable
from dataclasses import asdict, dataclass

import uvloop

from whyserve.core.defaults import STORE_VARIABLE
from whyserve.core.errors import InvalidArgument, NotFound, Unavailable
from whyserve.core.methods import switched_off
from whyserve.gateway.server import Gateway, GatewayOptions
from whyserve.models.repository import Repository
from whyserve.serving.launcher import SECRET_VARIABLE, Head, free_port
from whyserve.store.database import Store


@dataclass(frozen=True)
class Scale:
    min_replicas: int
    max_replicas: int
    gpus: int | None
    gpu_share: float
    job_slots: int
    gpu_jobs: bool


def serve(
    repository: Repository,
    store: Store,
    options: GatewayOptions,
    scale: Scale,
    on_ready: Callable[[Gateway], None],
) -> None:
    """Serves until a signal comes."""
    if not repository.root.is_dir():
        message = f"there is no repository at {repository.root}; add a model with `whyserve model add`, or pass --repo"
        raise NotFound("REPOSITORY_NOT_FOUND", message, "repo")
    if scale.min_replicas > scale.max_replicas:
        raise InvalidArgument(
            "INVALID_SETTING", f"--min-replicas {scale.min_replicas} is above --max-replicas {scale.max_replicas}"
        )
    secret, port = secrets.token_hex(32), free_port()
    switched_off()  # refuses a name that is no method
    media = bool(repository.promoted(media=True))
    deployment = {"repo": str(repository.root), "port": port, "media": media, **asdict(scale)}
    private = {SECRET_VARIABLE: secret, STORE_VARIABLE: store.url.render_as_string(hide_password=False)}

    async def run() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        gateway = Gateway(repository, store, options, f"127.0.0.1:{port}", secret, media)
        with Head("whyserve.serving.applications", [json.dumps(deployment)], private) as head:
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
