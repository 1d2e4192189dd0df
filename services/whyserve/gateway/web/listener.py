"""The HTTP listener and its connections."""

import asyncio
import contextlib
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whyserve.core import limits
from whyserve.gateway.access.tls import Tls

_IDLE_SECONDS = 75  # longer than a load balancer keeps a connection, so that it never sends into one that closes


class Connection(HttpToolsProtocol):
    """uvicorn tells an application nothing of the caller's certificate, stops no work, and bounds no headers."""

    limit: asyncio.Timeout | None = None
    """That of the call under way."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.certificate, self.app_state = transport.get_extra_info("peercert"), {"connection": self}
        self._header_bytes: int | None = 0

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app_state.clear()
        if self.limit and not self.limit.expired():
            self.limit.reschedule(0)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        super().data_received(data)
        if (self._header_bytes or 0) > limits.HEADER_BYTES:
            self.send_400_response(f"The headers are longer than {limits.HEADER_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()


class _Server(uvicorn.Server):
    def capture_signals(self) -> contextlib.AbstractContextManager[None]:  # type: ignore[override]
        return contextlib.nullcontext()  # whoever runs the gateway handles them


def http_server(application: Any, tls: Tls | None, grace_seconds: float) -> uvicorn.Server:
    config = uvicorn.Config(
        application,
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=max(1, round(grace_seconds)),
    )
    config.load()
    config.ssl = tls.for_http() if tls else None
    return _Server(config)
