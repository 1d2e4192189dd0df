"""The web console: its files, which are open as /docs is, and the one call that only it needs."""

from pathlib import Path
from typing import Any

from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.cases import as_inputs
from whyserve.core.decoding import raise_first
from whyserve.core.json_text import dump
from whyserve.core.table_files import pack_file
from whyserve.gateway.door import Door
from whyserve.gateway.web.exchange import Endpoint, Exchange
from whyserve.gateway.web.inputs import unpack_inputs
from whyserve.v1 import common_pb2

_HEADERS = {
    # With trusted types, the browser itself refuses to take any string for markup.
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


class _Pages(StaticFiles):
    def file_response(self, *arguments: Any, **keywords: Any) -> Response:
        response = super().file_response(*arguments, **keywords)
        response.headers.update(_HEADERS)
        return response


def _rows(card: ModelCard, content: bytes) -> bytes:
    pack_file("the file", card.columns, table := common_pb2.Table(), content)
    rows, errors = card.decoder.decode(table)
    raise_first(errors)
    return dump(
        {"count": len(rows), "rows": [unpack_inputs(as_inputs(card, row)) for row in rows[: limits.CASE_INPUTS]]}
    )


async def _read_rows(exchange: Exchange) -> None:
    """A pasted or uploaded table is read as the command line would read its file."""
    card, content = exchange.door.card(exchange.visit, exchange.path["model"]), await exchange.body()
    await exchange.reply(await exchange.visit.run(lambda: _rows(card, content)))


def routes(door: Door) -> list[BaseRoute]:
    return [
        Route("/console", RedirectResponse("console/")),
        Route("/console/rows/{model}", Endpoint(door, "GetModel", _read_rows), methods=["POST"]),
        Mount("/console", _Pages(directory=Path(__file__).with_name("pages"), html=True)),
    ]
