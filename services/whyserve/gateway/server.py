"""The gateway's listeners, and its health."""

import asyncio
import contextlib
import gc
import signal
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from whyserve.core import heap, limits, tracing
from whyserve.core.api import DESCRIPTORS
from whyserve.core.errors import FailedPrecondition, NotFound
from whyserve.core.methods import switched_off
from whyserve.core.task import CONCEPTS, JOBS, ON_DEMAND, SERVICES, Service
from whyserve.gateway.access.guard import Guard
from whyserve.gateway.access.rates import Rates
from whyserve.gateway.access.tls import Tls
from whyserve.gateway.audit.trail import Trail
from whyserve.gateway.backend import Backend
from whyserve.gateway.cache import MemoryCache
from whyserve.gateway.compatible import open_inference_grpc
from whyserve.gateway.dispatch import Dispatcher
from whyserve.gateway.door import Door
from whyserve.gateway.handlers import grpc_services
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.options import GatewayOptions
from whyserve.gateway.redis_cache import RedisCache
from whyserve.gateway.services import Services
from whyserve.gateway.web import application as web
from whyserve.gateway.web.listener import http_server
from whyserve.models.repository import Repository
from whyserve.store.database import Store

_OPTIONS = (*limits.GRPC_OPTIONS, ("grpc.so_reuseport", 0), ("grpc.max_metadata_size", limits.HEADER_BYTES))
_Status = health_pb2.HealthCheckResponse


@dataclass(frozen=True)
class Hop:
    """The way to Serve's ingress. With a `ca` it is TLS."""

    address: str
    secret: str
    ca: bytes | None = None
    watched: Sequence[Service] = SERVICES
    """Those that always have a replica. Asking another for its health would start one, as only a call should."""
    woken: Sequence[str] = ()
    """Applications to start once it is ready, ahead of their first call."""


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _taken(address: str, option: str) -> FailedPrecondition:
    return FailedPrecondition(
        "ADDRESS_IN_USE", f"{option}: cannot listen on {address}; stop what uses it, or pick another", option
    )


class Gateway:
    """Checks its settings and binds its ports when made, so that a mistake shows before anything slow starts."""

    def __init__(self, repository: Repository, store: Store, options: GatewayOptions, hop: Hop) -> None:
        if not repository.root.is_dir():
            advice = "add a model with `whyserve model add`, or pass --repo"
            raise NotFound("REPOSITORY_NOT_FOUND", f"there is no repository at {repository.root}; {advice}", "repo")
        repository.follow()
        switched_off()  # refuses a name that is no method
        tracing.start("whyserve-gateway")
        self._options, self._hop = options, hop
        self._ready, self._stop = asyncio.Event(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        (grpc_host, grpc_port), (http_host, http_port) = options.listener("grpc"), options.listener("http")
        tls = (
            Tls(options.tls_cert, options.tls_key, options.client_ca) if options.tls_cert and options.tls_key else None
        )

        metrics = Metrics()
        metrics.ready.set_function(self._ready.is_set)
        self._redis = RedisCache(options.redis, options.cache_lifetime, metrics) if options.redis else None
        self._backend = backend = Backend(hop.address, hop.secret, metrics, hop.ca)
        dispatcher = Dispatcher(backend, self._redis or MemoryCache(options.cache_megabytes), metrics, options.batching)
        guard = Guard(options.keys, bool(options.client_ca), Rates(options.redis, metrics))
        trail = Trail(repository, store, options, metrics, lambda: backend.engine)
        self._services = Services(repository, store, options, dispatcher, trail, metrics)
        door = Door(repository, guard, trail, metrics, self._services.calls)
        self._http = http_server(web.application(door, self._ready), tls, options.grace_seconds)

        self._grpc = server = grpc.aio.server(options=_OPTIONS)
        self._health = health.aio.HealthServicer()
        server.add_generic_rpc_handlers([*grpc_services(door), open_inference_grpc.service(door, self._ready)])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        names = [descriptor.full_name for descriptor in DESCRIPTORS.values()]
        reflection.enable_server_reflection([*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        try:
            wanted = _join(grpc_host, grpc_port)
            port = server.add_secure_port(wanted, tls.for_grpc()) if tls else server.add_insecure_port(wanted)
        except RuntimeError:
            raise _taken(options.grpc, "--grpc") from None
        try:
            family = socket.AF_INET6 if ":" in http_host else socket.AF_INET
            self._socket = socket.create_server((http_host, http_port), family=family)
        except OSError:
            raise _taken(options.http, "--http") from None
        self.grpc_address, self.http_address = _join(grpc_host, port), _join(http_host, self._socket.getsockname()[1])

    async def _report(self, up: dict[str, bool]) -> None:
        """Once it is ready, one service that is down does not take the others out of a load balancer."""
        ready = (any if self._ready.is_set() else all)(up[service] for service in self._hop.watched)
        for service, descriptor in DESCRIPTORS.items():
            await self._health.set(
                descriptor.full_name, _Status.SERVING if up.get(service, True) else _Status.NOT_SERVING
            )
        await self._health.set("", _Status.SERVING if ready else _Status.NOT_SERVING)
        (self._ready.set if ready else self._ready.clear)()

    async def _watch(self) -> None:
        while True:
            up: dict[str, bool] = {one: await self._backend.is_up(one) for one in self._hop.watched}
            up = dict.fromkeys((*SERVICES, CONCEPTS, *ON_DEMAND), up["attribution"]) | up
            await self._report(up | {JOBS: await self._backend.is_up(JOBS)})
            await asyncio.sleep(1.0 if self._ready.is_set() else 0.1)

    @contextlib.asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        await self._report(dict.fromkeys((*SERVICES, CONCEPTS, *ON_DEMAND, JOBS), False))
        await self._grpc.start()
        self._services.housekeeping.start()
        watcher, listener = asyncio.create_task(self._watch()), asyncio.create_task(self._http.serve([self._socket]))
        try:
            yield
        finally:
            watcher.cancel()
            self._ready.clear()
            await self._health.enter_graceful_shutdown()
            await asyncio.sleep(self._options.drain_seconds)  # until load balancers have heard of it
            self._http.should_exit = True
            await asyncio.gather(self._grpc.stop(self._options.grace_seconds), listener)
            await asyncio.to_thread(self._services.housekeeping.close)
            await self._backend.close()
            if self._redis:
                await self._redis.close()

    async def run(self, on_ready: Callable[[Gateway], None], check: Callable[[], None] = lambda: None) -> None:
        """Serves until a signal comes, or `check` raises."""
        async with self._serving():
            gc.freeze()  # what start-up made need not be scanned again under load
            heap.trim_regularly()
            announced = False
            while not self._stop.is_set():
                check()
                if self._ready.is_set() and not announced:
                    on_ready(self)
                    announced = True
                    await asyncio.gather(*map(self._backend.is_up, self._hop.woken))
                await asyncio.sleep(0.1)
