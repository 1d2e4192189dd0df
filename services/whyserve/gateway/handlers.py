"""The one way in and out for every gRPC call: it is guarded, answered, recorded, counted and logged."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError

from whyserve.core import tracing
from whyserve.core.api import REQUEST_HEADER
from whyserve.core.errors import Cancelled, DeadlineExceeded, Internal, InvalidArgument, NotFound, WhyserveError
from whyserve.core.examples import withhold_examples
from whyserve.core.status import abort
from whyserve.gateway.access.callers import NEEDED_ROLE
from whyserve.gateway.access.guard import Guard
from whyserve.gateway.access.tls import grpc_names
from whyserve.gateway.admission import patience
from whyserve.gateway.audit.trail import Trail
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.visits import Visit

_LARGE = 2**16  # bytes of a request from which its decoding leaves the event loop
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Door:
    guard: Guard
    trail: Trail
    metrics: Metrics


class _Handler:
    """It reads the request itself, so that a caller who is refused costs no more than its headers."""

    def __init__(self, door: Door, service: str, method: MethodDescriptor, answer: Callable[[Any, Visit], Any]) -> None:
        self._guard, self._trail, self._metrics = door.guard, door.trail, door.metrics
        self._service, self._rpc, self._answer = service, method.name, answer
        self._role, self._span = NEEDED_ROLE[method.name], f"{method.containing_service.full_name}/{method.name}"
        self._request_class = message_factory.GetMessageClass(method.input_type)

    async def _receive(self, visit: Visit, context: Any) -> None:
        visit.caller = self._guard.identify(visit.authorization, lambda: grpc_names(context))
        await self._guard.admit(visit.caller, self._role, self._rpc)
        visit.read_labels()
        self._trail.require_room(self._rpc)
        if (raw := await context.read()) is grpc.aio.EOF:
            raise DecodeError
        visit.request, visit.large = self._request_class.FromString(raw), len(raw) > _LARGE
        visit.caller.require_scope(self._rpc, visit.request)

    def _seal(self, visit: Visit, response: Any) -> bytes:
        if "cases" not in visit.caller.roles:
            withhold_examples(response)
        return response.SerializeToString()

    async def _send_one(self, visit: Visit, context: Any) -> bytes:
        response = await self._answer(visit.request, visit)
        await self._trail.answered(visit, response)
        if visit.recorded:
            context.set_trailing_metadata(((REQUEST_HEADER, visit.id),))
        return self._seal(visit, response)

    async def _send_all(self, visit: Visit, context: Any) -> None:
        """A stream is recorded before its first estimate, and again before its last."""
        async with contextlib.aclosing(self._answer(visit.request, visit)) as messages:
            async for message in messages:
                if (first := not visit.recorded) or message.final:
                    await self._trail.answered(visit, message)
                if first and visit.recorded:
                    await context.send_initial_metadata(((REQUEST_HEADER, visit.id),))
                await context.write(self._seal(visit, message))

    async def _visit(self, send: Callable[[Visit, Any], Awaitable[Any]], context: Any) -> Any:
        visit = Visit(self._rpc, context.invocation_metadata())
        patience.set(context.time_remaining())
        try:
            with tracing.span(self._span, visit.trace):
                try:
                    await self._receive(visit, context)
                    sent = await send(visit, context)
                except asyncio.CancelledError:
                    remaining = context.time_remaining()
                    late = remaining is not None and remaining < 0.05
                    self._end(visit, DeadlineExceeded("DEADLINE_EXCEEDED", "") if late else Cancelled("CANCELLED", ""))
                    raise
                except Exception as raised:
                    self._end(visit, error := _as_error(raised, visit))
                    raise error from None
                self._end(visit, None)
                return sent
        except WhyserveError as error:
            await abort(context, error, visit.id)

    async def unary(self, _: Any, context: Any) -> bytes:
        return await self._visit(self._send_one, context)

    async def stream(self, _: Any, context: Any) -> None:
        await self._visit(self._send_all, context)

    def _end(self, visit: Visit, error: WhyserveError | None) -> None:
        status = error.code.name if error else "OK"
        self._metrics.requests(self._service, self._rpc, status).inc()
        if error:
            self._trail.failed(visit, error)
        level = logging.ERROR if isinstance(error, Internal) else logging.INFO
        if tracing.enabled() or log.isEnabledFor(level):
            facts = {"request_id": visit.id, "caller": visit.caller.name, "rpc": self._rpc, "status": status}
            facts |= {"reason": error.reason} if error else {}
            facts |= {"model": visit.calls[0].task.model} if visit.calls else {}
            tracing.note(facts)
            more = {"seconds": round(time.time() - visit.started, 6), "trace_id": tracing.current()[3:35]}
            log.log(level, "%s", " ".join(filter(None, facts.values())), extra=facts | more)


def handler(door: Door, service: str, method: MethodDescriptor, answer: Callable[[Any, Visit], Any]) -> Any:
    calls = _Handler(door, service, method, answer)
    if method.server_streaming:
        return grpc.stream_stream_rpc_method_handler(calls.stream)
    return grpc.stream_unary_rpc_method_handler(calls.unary)


def _as_error(raised: Exception, visit: Visit) -> WhyserveError:
    if isinstance(raised, WhyserveError):
        if raised.reason == "UNKNOWN_MODEL" and visit.caller.models is not None:  # its message lists them all
            return NotFound(raised.reason, "model: there is no such model", raised.field)
        return raised
    if isinstance(raised, DecodeError):
        return InvalidArgument("MALFORMED_REQUEST", f"the message is no valid {visit.rpc}Request")
    log.error("%s failed", visit.rpc, exc_info=raised, extra={"request_id": visit.id})
    return Internal("INTERNAL", "the gateway failed; its log has the details")
