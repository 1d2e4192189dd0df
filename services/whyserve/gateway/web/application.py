"""The routes. Probes and descriptions are open; all else is guarded."""

import asyncio
import contextlib
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from google.protobuf import message_factory
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute, Route

from whyserve.core.errors import WhyserveError
from whyserve.core.json_text import dump, parse
from whyserve.gateway.access.tls import http_names
from whyserve.gateway.compatible import kserve, open_inference_http
from whyserve.gateway.door import METHODS, Door
from whyserve.gateway.web import console, messages, openapi
from whyserve.gateway.web.exchange import JSON, Endpoint, Exchange, describe


def _written(response: Any) -> bytes:
    return dump(messages.plain(response))


async def _call(request_class: Any, streams: bool, exchange: Exchange) -> None:
    door, visit, request = exchange.door, exchange.visit, request_class()
    body = await exchange.body()
    await visit.run(lambda: messages.fill(request, parse(body or b"{}"), partial(door.card, visit)))
    if not streams:
        response = await door.answer(visit, request)
        visit.note_size(response.ByteSize())
        return await exchange.reply(await visit.run(partial(_written, response)))
    async with contextlib.aclosing(door.stream(visit, request)) as steps:
        async for step in steps:
            visit.note_size(step.ByteSize())
            await exchange.line(await visit.run(partial(_written, step)))
    return await exchange.reply(b"")


def _own_routes(door: Door) -> list[BaseRoute]:
    def route(name: str, method: Any) -> Route:
        call = partial(_call, message_factory.GetMessageClass(method.input_type), method.server_streaming)
        return Route(openapi.PREFIX + name, Endpoint(door, name, call), methods=["POST"])

    return [route(name, method) for name, method in METHODS.items()]


def application(door: Door, ready: asyncio.Event) -> FastAPI:
    routes = [
        *kserve.routes(door, ready),
        *open_inference_http.routes(door, ready),
        *_own_routes(door),
        *console.routes(door),
    ]
    app = FastAPI(openapi_url=None, routes=routes, redirect_slashes=False)

    @app.exception_handler(WhyserveError)
    async def refuse(request: Request, error: WhyserveError) -> Response:
        return JSONResponse(*describe(error))

    @app.exception_handler(HTTPException)
    async def lead_on(request: Request, error: HTTPException) -> Response:
        return JSONResponse(
            {"error": f"{error.detail}; /docs lists the calls, and /console/ is for people"},
            error.status_code,
            error.headers,
        )

    @app.get("/healthz")
    async def is_alive() -> Response:
        return Response("ok\n", media_type="text/plain")

    @app.get("/readyz")
    async def is_ready() -> Response:
        text, status = ("ok\n", 200) if ready.is_set() else ("the services are not up\n", 503)
        return Response(text, status, media_type="text/plain")

    @app.get("/metrics")
    async def scrape(request: Request) -> Response:
        certificate = request.state.connection.certificate
        caller = door.guard.identify(request.headers.get("authorization"), lambda: http_names(certificate))
        await door.guard.admit(caller, "monitor", "/metrics")
        return Response(generate_latest(door.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json")
    def describe_api() -> Response:
        return Response(dump(openapi.document()), media_type=JSON)

    @app.get("/docs")
    def show_api() -> Response:
        return HTMLResponse(openapi.page())

    return app
