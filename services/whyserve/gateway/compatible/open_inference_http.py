"""The Open Inference Protocol over HTTP, with binary tensors."""

import asyncio
from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from whyserve.core import limits
from whyserve.core import open_inference as wire
from whyserve.core.json_text import dump, require
from whyserve.gateway.compatible import open_inference
from whyserve.gateway.compatible.kserve import model_ready
from whyserve.gateway.door import Door
from whyserve.gateway.web.exchange import Endpoint, Exchange


async def _describe(exchange: Exchange) -> None:
    model = ":".join(exchange.path.values())
    await exchange.reply(dump(open_inference.model_metadata(exchange.door, exchange.visit, model)))


async def _infer(exchange: Exchange) -> None:
    visit, model = exchange.visit, ":".join(exchange.path.values())
    body = await exchange.body(limits.MESSAGE_BYTES)
    request, tensors = await visit.run(partial(wire.read, body, visit.headers, "inputs"))
    parameters, own_id = wire.parameters_of(request), require(str, request.get("id") or visit.id, "id")
    wanted = {
        require(str, require(dict, one, "outputs").get("name"), "outputs.name"): wire.parameters_of(one)
        for one in require(list, request.get("outputs") or [], "outputs")
    }
    fields, outputs = await open_inference.infer(exchange.door, visit, model, tensors, parameters, list(wanted))
    binary = [name for name in outputs if wanted.get(name, {}).get("binary_data", parameters.get("binary_data_output"))]
    content, headers = await visit.run(partial(wire.write, {"id": own_id, **fields}, "outputs", outputs, binary))
    await exchange.reply(content, headers=headers)


def routes(door: Door, ready: asyncio.Event) -> list[Route]:
    async def is_ready(request: Request) -> JSONResponse:
        return JSONResponse({"ready": ready.is_set()}, 200 if ready.is_set() else 503)

    of_models = [
        route
        for model in ("/v2/models/{model}", "/v2/models/{model}/versions/{version}")
        for route in (
            Route(f"{model}/infer", Endpoint(door, "Predict", _infer), methods=["POST"]),
            Route(f"{model}/ready", Endpoint(door, "GetModel", partial(model_ready, ready)), methods=["GET"]),
            Route(model, Endpoint(door, "GetModel", _describe), methods=["GET"]),
        )
    ]
    return [
        *of_models,
        Route("/v2", JSONResponse(open_inference.server_metadata()), methods=["GET"]),
        Route("/v2/health/live", JSONResponse({"live": True}), methods=["GET"]),
        Route("/v2/health/ready", is_ready),
    ]
