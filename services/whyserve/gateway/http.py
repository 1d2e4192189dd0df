"""The HTTP listener: probes, which are open, and metrics, which are guarded like any call."""

import asyncio
import contextlib
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from uvicorn.protocols.http.h11_impl import H11Protocol

from whyserve.core.errors import PermissionDenied, ResourceExhausted, Unauthenticated, WhyserveError
from whyserve.gateway.access.guard import Guard
from whyserve.gateway.access.tls import Tls, http_names
from whyserve.gateway.metrics import Metrics

_STATUSES = {Unauthenticated: 401, PermissionDenied: 403, ResourceExhausted: 429}


class _Protocol(H11Protocol):
    def connection_made(self, transport: Any) -> None:
        """uvicorn does not tell an application about the caller's certificate."""
        super().connection_made(transport)
        self.app_state = {"certificate": transport.get_extra_info("peercert")}


class _Server(uvicorn.Server):
    def capture_signals(self) -> contextlib.AbstractContextManager[None]:  # type: ignore[override]
        return contextlib.nullcontext()  # whoever runs the gateway handles them


def _application(guard: Guard, metrics: Metrics, ready: asyncio.Event) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.exception_handler(WhyserveError)
    async def refuse(request: Request, error: WhyserveError) -> Response:
        challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else None
        return JSONResponse({"error": error.message, "reason": error.reason}, _STATUSES[type(error)], challenge)

    @app.get("/healthz")
    async def is_alive() -> Response:
        return Response("ok\n", media_type="text/plain")

    @app.get("/readyz")
    async def is_ready() -> Response:
        text, status = ("ok\n", 200) if ready.is_set() else ("the services are not up\n", 503)
        return Response(text, status, media_type="text/plain")

    @app.get("/metrics")
    async def scrape(request: Request) -> Response:
        caller = guard.identify(request.headers.get("authorization"), lambda: http_names(request.state.certificate))
        await guard.admit(caller, "monitor", "/metrics")
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def http_server(guard: Guard, metrics: Metrics, ready: asyncio.Event, tls: Tls | None) -> uvicorn.Server:
    config = uvicorn.Config(
        _application(guard, metrics, ready),
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        timeout_graceful_shutdown=1,
    )
    config.load()
    config.ssl = tls.for_http() if tls else None
    return _Server(config)
