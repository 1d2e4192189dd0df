"""gRPC's way to the door."""

import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.message import DecodeError

from whyserve.core.api import DESCRIPTORS, REQUEST_HEADER
from whyserve.core.errors import WhyserveError
from whyserve.core.status import abort
from whyserve.gateway.access.tls import grpc_names
from whyserve.gateway.door import Door
from whyserve.gateway.visits import Visit

type Answer = Callable[[Visit, Any], Awaitable[Any]]


async def _visit(door: Door, rpc: str, request_class: Any, send: Callable[..., Any], _: Any, context: Any) -> Any:
    visit = Visit(rpc, context.invocation_metadata())
    try:
        with door.attending(visit, context.time_remaining):
            await door.admit(visit, lambda: grpc_names(context))
            if (raw := await context.read()) is grpc.aio.EOF:
                raise DecodeError
            visit.note_size(len(raw))
            return await send(visit, request_class.FromString(raw), context)
    except WhyserveError as error:
        await abort(context, error, visit.id)


def unary(door: Door, rpc: str, request_class: Any, answer: Answer) -> Any:
    """It is registered as a stream of requests, so that gRPC leaves the reading to it."""

    async def send(visit: Visit, request: Any, context: Any) -> bytes:
        response = await answer(visit, request)
        if visit.recorded:
            context.set_trailing_metadata(((REQUEST_HEADER, visit.id),))
        return response.SerializeToString()

    return grpc.stream_unary_rpc_method_handler(partial(_visit, door, rpc, request_class, send))


def _streaming(door: Door, rpc: str, request_class: Any) -> Any:
    async def send(visit: Visit, request: Any, context: Any) -> None:
        first = True
        async with contextlib.aclosing(door.stream(visit, request)) as messages:
            async for message in messages:
                if first and visit.recorded:
                    await context.send_initial_metadata(((REQUEST_HEADER, visit.id),))
                await context.write(message.SerializeToString())
                first = False

    return grpc.stream_stream_rpc_method_handler(partial(_visit, door, rpc, request_class, send))


def _handler(door: Door, method: Any) -> Any:
    parts = door, method.name, message_factory.GetMessageClass(method.input_type)
    return _streaming(*parts) if method.server_streaming else unary(*parts, door.answer)


def grpc_services(door: Door) -> list[Any]:
    return [
        grpc.method_handlers_generic_handler(one.full_name, {m.name: _handler(door, m) for m in one.methods})
        for one in DESCRIPTORS.values()
    ]
