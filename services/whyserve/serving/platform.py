"""`whyserve serve`: the gateway in this process, and Ray in a child."""

import json
import secrets
from collections.abc import Callable
from dataclasses import asdict, dataclass

import uvloop

from whyserve.core.defaults import SECRET_VARIABLE, STORE_VARIABLE
from whyserve.core.errors import InvalidArgument, Unavailable
from whyserve.core.task import EAGER, application
from whyserve.gateway.options import GatewayOptions
from whyserve.gateway.server import Gateway, Hop
from whyserve.models.repository import Repository
from whyserve.serving.launcher import Head, free_port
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
    if scale.min_replicas > scale.max_replicas:
        raise InvalidArgument(
            "INVALID_SETTING", f"--min-replicas {scale.min_replicas} is above --max-replicas {scale.max_replicas}"
        )
    secret, port = secrets.token_hex(32), free_port()
    woken = [application("attribution", media=True)] if repository.promoted(media=True) else []
    deployment = {"repo": repository.location, "port": port, **asdict(scale)}
    private = {SECRET_VARIABLE: secret, STORE_VARIABLE: store.url.render_as_string(hide_password=False)}

    async def run() -> None:
        gateway = Gateway(repository, store, options, Hop(f"127.0.0.1:{port}", secret, watched=EAGER, woken=woken))
        with Head("whyserve.serving.applications", [json.dumps(deployment)], private) as head:

            def require_ray() -> None:
                if not head.running:
                    raise Unavailable("RAY_STOPPED", "Ray stopped; its messages are above")

            await gateway.run(on_ready, require_ray)

    uvloop.run(run())
