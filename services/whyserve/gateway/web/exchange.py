"""HTTP's way to the door."""

import asyncio
import ipaddress
import math
import zlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from whyserve.core import limits
from whyserve.core.api import REQUEST_HEADER
from whyserve.core.errors import Cancelled, DeadlineExceeded, InvalidArgument, PermissionDenied, WhyserveError, quote
from whyserve.core.json_text import dump
from whyserve.gateway.access.tls import http_names
from whyserve.gateway.door import Door
from whyserve.gateway.visits import Visit

TIMEOUT_HEADER = "whyserve-timeout"
JSON = "application/json"
_BY_CODE = {1: 499, 3: 400, 4: 504, 5: 404, 7: 403, 8: 429, 9: 400, 14: 503, 16: 401}
_BY_REASON = {"OVERLOADED": 503, "UNSUPPORTED_METHOD": 501, "METHOD_DISABLED": 501, "DAMAGED_MODEL": 500}
_ADVICE = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "2"}}


def describe(error: WhyserveError) -> tuple[dict[str, str], int, dict[str, str]]:
    """An error's body, status and headers."""
    status = _BY_REASON.get(error.reason) or _BY_CODE.get(error.number, 500)
    body = {"error": error.message, "code": error.code.name, "reason": error.reason, "field": error.field}
    return body, status, _ADVICE.get(status, {})


class Exchange:
    """One request, and the reply to it."""

    def __init__(self, door: Door, rpc: str, scope: Any, receive: Any, send: Any) -> None:
        pairs = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]]
        self.door, self.visit, self.path = door, Visit(rpc, pairs), scope["path_params"]
        self._receive, self._send, self._started = receive, send, False

    async def body(self, most: int = limits.JSON_BYTES) -> bytes:
        def bounded(size: int) -> int:
            limits.require_at_most(size, most, "bytes", "split the batch", "request")
            return size

        bounded(int(self.visit.headers.get("content-length", 0)))
        parts, size, message = [], 0, {"type": "http.request", "more_body": True}
        while message.get("more_body"):
            if (message := await self._receive())["type"] != "http.request":
                raise Cancelled("CANCELLED", "the caller left")
            parts.append(part := message["body"])
            size = bounded(size + len(part))
        content = b"".join(parts)
        if self.visit.headers.get("content-encoding", "identity") != "identity":
            content = await asyncio.to_thread(_inflate, content, most + 1)
        self.visit.note_size(bounded(len(content)))
        return content

    async def _start(self, status: int, headers: Mapping[str, object]) -> None:
        every = {"content-type": JSON, "x-content-type-options": "nosniff", REQUEST_HEADER: self.visit.id, **headers}
        lines = [(name.encode(), str(value).encode()) for name, value in every.items()]
        self._started = True
        await self._send({"type": "http.response.start", "status": status, "headers": lines})

    async def reply(self, content: bytes, status: int = 200, headers: Mapping[str, object] = {}) -> None:
        """After `line`, it is the stream's last."""
        if self._started:
            content += b"\n" * bool(content)
        else:
            await self._start(status, {"content-length": len(content), **headers})
        await self._send({"type": "http.response.body", "body": content})

    async def line(self, content: bytes) -> None:
        if not self._started:
            await self._start(200, {"content-type": "application/x-ndjson"})
        await self._send({"type": "http.response.body", "body": content + b"\n", "more_body": True})


def _inflate(content: bytes, most: int) -> bytes:
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(content, most)
    except zlib.error:
        raise InvalidArgument("MALFORMED_REQUEST", "content-encoding: the body is neither gzip nor deflate") from None


@lru_cache(64)
def _is_own_name(host: str) -> bool:
    """Another site can point a name of its own at loopback, but not an address or "localhost"."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _refuse_other_sites(headers: Mapping[str, str], checks_callers: bool) -> None:
    """A page in the user's browser can send to loopback, and the browser adds a client certificate by itself."""
    host = headers.get("host", "")
    if "origin" in headers and headers["origin"].partition("://")[2] != host:
        raise PermissionDenied("OTHER_SITE", "a page of another site may not call this server")
    if not checks_callers and not _is_own_name(host):
        message = f"host: without --keys this server answers only to its address or localhost; got {quote(host)}"
        raise PermissionDenied("OTHER_SITE", message, "host")


def _seconds(given: str) -> float:
    try:
        seconds = float(given)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < 1e9:
        message = f"{TIMEOUT_HEADER}: expected a number of seconds above 0; got {quote(given)}"
        raise InvalidArgument("INVALID_PARAMETER", message, TIMEOUT_HEADER)
    return seconds


@dataclass(frozen=True)
class Endpoint:
    """An ASGI application that is guarded and counted as the call `rpc`. A caller who leaves stops its work."""

    door: Door
    rpc: str
    answer: Callable[[Exchange], Awaitable[None]]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        exchange = Exchange(self.door, self.rpc, scope, receive, send)
        try:
            await self._attend(exchange, scope["state"]["connection"])
        except WhyserveError as error:
            body, status, headers = describe(error)
            await exchange.reply(dump(body), status, headers)

    async def _attend(self, exchange: Exchange, connection: Any) -> None:
        visit, clock = exchange.visit, asyncio.get_running_loop().time
        _refuse_other_sites(visit.headers, self.door.guard.checks_callers)
        end = clock() + _seconds(visit.headers[TIMEOUT_HEADER]) if TIMEOUT_HEADER in visit.headers else None
        try:
            async with asyncio.timeout_at(end) as connection.limit:
                with self.door.attending(visit, lambda: end and end - clock()):
                    await self.door.admit(visit, lambda: http_names(connection.certificate))
                    await self.answer(exchange)
        except TimeoutError:
            raise DeadlineExceeded("DEADLINE_EXCEEDED", "the deadline passed before the answer was ready") from None
        finally:
            connection.limit = None
