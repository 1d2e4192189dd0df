"""What Serve's proxy runs of ours."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Callable
from typing import Any

from whyserve.core.heap import trim_regularly
from whyserve.internal.v1.worker_pb2_grpc import add_WorkerServiceServicer_to_server


def _ending_with_its_caller(handler: Callable[[Any, Any], AsyncIterator[bytes]]) -> Callable[..., Any]:
    """Serve cancels a replica's stream only if the caller leaves while it waits for a message.

    One who leaves while a message is being written would leave the replica computing. So it waits once more.
    """

    async def relay(request: Any, context: Any) -> None:
        messages = handler(request, context)
        try:
            async for message in messages:
                await context.write(message)
        finally:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0):
                    async for _ in messages:
                        pass

    return relay


def add_servicer(servicer: Any, server: Any) -> None:
    make = server.service_handler_factory

    def make_handler(**method: Any) -> Callable[..., Any]:
        handler = make(**method)
        return _ending_with_its_caller(handler) if inspect.isasyncgenfunction(handler) else handler

    server.service_handler_factory = make_handler
    add_WorkerServiceServicer_to_server(servicer, server)
    trim_regularly()
