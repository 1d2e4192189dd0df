"""The one place where errors become statuses and calls are counted."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError

from whyserve.core.errors import Internal, InvalidArgument, WhyserveError
from whyserve.core.status import to_status
from whyserve.gateway.metrics import Metrics

_LARGE = 2**16  # bytes of a request from which its decoding leaves the event loop
log = logging.getLogger(__name__)


def handler(
    metrics: Metrics, service: str, method: MethodDescriptor, call: Callable[[Any, bool], Any]
) -> grpc.RpcMethodHandler:
    """`call` takes the request, and whether that is large."""
    request_class, rpc = message_factory.GetMessageClass(method.input_type), method.name

    async def guarded(answer: Callable[[Any, bool], Awaitable[Any]], raw: bytes, context: Any) -> Any:
        status = "OK"
        try:
            return await answer(request_class.FromString(raw), len(raw) > _LARGE)
        except asyncio.CancelledError:
            remaining = context.time_remaining()
            status = "DEADLINE_EXCEEDED" if remaining is not None and remaining < 0.05 else "CANCELLED"
            raise
        except Exception as raised:
            error = _as_error(raised, rpc)
            status = error.code.name
        finally:
            metrics.requests(service, rpc, status).inc()
        await context.abort_with_status(to_status(error))
        return None

    async def unary(raw: bytes, context: Any) -> bytes:
        return (await guarded(call, raw, context)).SerializeToString()

    async def stream(raw: bytes, context: Any) -> None:
        async def send_all(request: Any, large: bool) -> None:
            async with aclosing(call(request, large)) as messages:
                async for message in messages:
                    await context.write(message.SerializeToString())

        await guarded(send_all, raw, context)

    return (
        grpc.unary_stream_rpc_method_handler(stream)
        if method.server_streaming
        else grpc.unary_unary_rpc_method_handler(unary)
    )


def _as_error(raised: Exception, rpc: str) -> WhyserveError:
    if isinstance(raised, WhyserveError):
        return raised
    if isinstance(raised, DecodeError):
        return InvalidArgument("MALFORMED_REQUEST", f"the message is no valid {rpc}Request")
    log.error("%s failed", rpc, exc_info=raised)
    return Internal("INTERNAL", "the gateway failed; its log has the details")
