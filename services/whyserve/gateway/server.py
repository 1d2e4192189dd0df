"""The gateway's listeners: gRPC with health and reflection, and HTTP for probes and metrics."""

import asyncio
import contextlib
import ipaddress
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass

import grpc
import uvicorn
from fastapi import FastAPI, Response
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from whyserve.core import limits
from whyserve.core.api import DESCRIPTORS
from whyserve.core.errors import FailedPrecondition, InvalidArgument, quote
from whyserve.core.task import CONCEPTS, EAGER, JOBS, SERVICES, Service, application
from whyserve.gateway.backend import Backend
from whyserve.gateway.cache import MemoryCache
from whyserve.gateway.dispatch import Dispatcher
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.redis_cache import RedisCache
from whyserve.gateway.services import Services
from whyserve.models.repository import Repository
from whyserve.store.database import Store

_GRACE = 5.0  # seconds for running calls to finish at shutdown
_Status = health_pb2.HealthCheckResponse


@dataclass(frozen=True)
class GatewayOptions:
    grpc: str
    http: str
    redis: str | None
    cache_megabytes: int
    cache_seconds: int
    batching: bool


def _loopback(address: str, option: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    host = "127.0.0.1" if host == "localhost" else host.strip("[]")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InvalidArgument("INVALID_SETTING", f"{option}: expected HOST:PORT; got {quote(address)}", option)
    with contextlib.suppress(ValueError):
        if ipaddress.ip_address(host).is_loopback:
            return host, int(port)
    raise FailedPrecondition(
        "UNSAFE_ADDRESS",
        f"{option}: {address} is not on loopback, and the server checks no API keys or client certificates; "
        "listen on 127.0.0.1, behind a proxy that does",
        option,
    )


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _taken(address: str, option: str) -> FailedPrecondition:
    return FailedPrecondition(
        "ADDRESS_IN_USE", f"{option}: cannot listen on {address}; stop what uses it, or pick another", option
    )


class _Http(uvicorn.Server):
    def capture_signals(self) -> contextlib.AbstractContextManager[None]:  # type: ignore[override]
        return contextlib.nullcontext()  # whoever runs the gateway handles them


class Gateway:
    """Binds its ports when made, so that a taken one is reported before anything slow starts."""

    def __init__(
        self, repository: Repository, store: Store, options: GatewayOptions, backend: str, secret: str, media: bool
    ) -> None:
        """`media` says that replicas for images and texts start at once, so that readiness waits for them."""
        self._media = media
        grpc_host, grpc_port = _loopback(options.grpc, "--grpc")
        http_host, http_port = _loopback(options.http, "--http")
        self._metrics = metrics = Metrics()
        self._redis = RedisCache(options.redis, options.cache_seconds, metrics) if options.redis else None
        self._backend = Backend(backend, secret, metrics)
        dispatcher = Dispatcher(
            self._backend, self._redis or MemoryCache(options.cache_megabytes), metrics, options.batching
        )
        self.ready = asyncio.Event()

        self._grpc = grpc.aio.server(options=(*limits.GRPC_OPTIONS, ("grpc.so_reuseport", 0)))
        self._health = health.aio.HealthServicer()
        Services(repository, store, dispatcher, metrics).add_to(self._grpc)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        names = [descriptor.full_name for descriptor in DESCRIPTORS.values()]
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._grpc)
        try:
            self.grpc_address = _join(grpc_host, self._grpc.add_insecure_port(_join(grpc_host, grpc_port)))
        except RuntimeError:
            raise _taken(options.grpc, "--grpc") from None
        try:
            family = socket.AF_INET6 if ":" in http_host else socket.AF_INET
            self._socket = socket.create_server((http_host, http_port), family=family)
        except OSError:
            raise _taken(options.http, "--http") from None
        self.http_address = _join(http_host, self._socket.getsockname()[1])

    def _http_app(self) -> FastAPI:
        app = FastAPI(openapi_url=None)

        @app.get("/healthz")
        async def alive() -> Response:
            return Response("ok\n", media_type="text/plain")

        @app.get("/readyz")
        async def ready() -> Response:
            text, status = ("ok\n", 200) if self.ready.is_set() else ("the services are not up\n", 503)
            return Response(text, status, media_type="text/plain")

        @app.get("/metrics")
        async def metrics() -> Response:
            return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

        return app

    async def _report(self, up: dict[str, bool]) -> None:
        states = {DESCRIPTORS[service].full_name: is_up for service, is_up in {"catalog": True, **up}.items()}
        ready = all(up[service] for service in SERVICES)  # a job can wait for its runner
        for name, is_up in {**states, "": ready}.items():
            await self._health.set(name, _Status.SERVING if is_up else _Status.NOT_SERVING)
        (self.ready.set if ready else self.ready.clear)()

    async def _is_up(self, service: Service) -> bool:
        kinds = {False, self._media and service in EAGER}
        return all([await self._backend.is_up(application(service, media)) for media in kinds])

    async def _watch(self) -> None:
        while True:
            up: dict[str, bool] = {service: await self._is_up(service) for service in SERVICES}
            # Asking its own application would start a replica, which only a real call should.
            await self._report(up | {CONCEPTS: up["attribution"], JOBS: await self._backend.is_up(JOBS)})
            await asyncio.sleep(1.0 if self.ready.is_set() else 0.1)

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        http = _Http(
            uvicorn.Config(
                self._http_app(), log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=1
            )
        )
        await self._report(dict.fromkeys((*SERVICES, CONCEPTS, JOBS), False))
        await self._grpc.start()
        watcher, listener = (
            asyncio.create_task(self._watch()),
            asyncio.create_task(http.serve([self._socket])),
        )
        try:
            yield
        finally:
            watcher.cancel()
            self.ready.clear()
            await self._health.enter_graceful_shutdown()
            await self._grpc.stop(_GRACE)
            http.should_exit = True
            await listener
            await self._backend.close()
            if self._redis:
                await self._redis.close()
