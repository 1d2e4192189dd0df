"""KServe's V1 protocol."""

import asyncio
from functools import partial
from typing import Any

from starlette.responses import JSONResponse
from starlette.routing import Route

from whyserve.core.errors import quote
from whyserve.core.json_text import dump, malformed, parse
from whyserve.core.open_inference import parameters_of
from whyserve.gateway.compatible import answers
from whyserve.gateway.door import Door
from whyserve.gateway.web.exchange import Endpoint, Exchange
from whyserve.gateway.web.messages import plain
from whyserve.v1.catalog_pb2 import ListModelsRequest


def _read(body: bytes) -> tuple[Any, dict[str, Any], bool]:
    """The batch, the parameters, and whether inputs may fail alone."""
    fields = parse(body)
    if len(keys := fields.keys() & {"instances", "inputs"}) != 1:
        raise malformed("instances", "give the batch as either `instances` or `inputs`")
    parameters = parameters_of(fields)
    if (errors := parameters.pop("errors", "raise")) not in ("raise", "collect"):
        raise malformed("parameters.errors", f"choose 'raise' or 'collect'; got {quote(errors)}")
    return fields[keys.pop()], parameters, errors == "collect"


def _written(answer: answers.Answer, collects: bool) -> bytes:
    card, fields = answer.card, {"predictions": answer.predictions}
    if answer.explanation:
        fields |= {"explanations": answer.explanations, "provenance": plain(answer.explanation.provenance)}
    else:
        fields |= {"scores": answer.scores, "classes": list(card.classes.values()), "model": card.ref}
    return dump(fields | ({"errors": [plain(error) for _, error in sorted(answer.errors.items())]} if collects else {}))


async def _answer(explains: bool, exchange: Exchange) -> None:
    door, visit = exchange.door, exchange.visit
    card = door.card(visit, exchange.path["model"])
    inputs, parameters, collects = await visit.run(partial(_read, await exchange.body()))
    asked = door, visit, card, inputs
    answer = await (answers.explain(*asked, parameters) if explains else answers.predict(*asked))
    if not collects:
        answer.require_whole()
    await exchange.reply(await visit.run(partial(_written, answer, collects)))


async def _list(exchange: Exchange) -> None:
    response = await exchange.door.answer(exchange.visit, ListModelsRequest())
    await exchange.reply(dump({"models": [entry.name for entry in response.models]}))


async def model_ready(ready: asyncio.Event, exchange: Exchange) -> None:
    model = ":".join(exchange.path.values())
    card = answers.ready_card(exchange.door, exchange.visit, model, ready.is_set)
    await exchange.reply(dump({"name": card.name, "ready": True}))


def routes(door: Door, ready: asyncio.Event) -> list[Route]:
    return [
        Route("/v1/models/{model}:predict", Endpoint(door, "Predict", partial(_answer, False)), methods=["POST"]),
        Route("/v1/models/{model}:explain", Endpoint(door, "Explain", partial(_answer, True)), methods=["POST"]),
        Route("/v1/models/{model}", Endpoint(door, "GetModel", partial(model_ready, ready)), methods=["GET"]),
        Route("/v1/models", Endpoint(door, "ListModels", _list), methods=["GET"]),
        Route("/", JSONResponse({"status": "alive"}), methods=["GET"]),
    ]
