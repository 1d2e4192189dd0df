"""The one way in and out for every call, by any protocol: it is guarded, answered, recorded, counted and logged."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError

from whyserve.core import tracing
from whyserve.core.api import DESCRIPTORS
from whyserve.core.card import ModelCard
from whyserve.core.errors import Cancelled, DeadlineExceeded, Internal, InvalidArgument, NotFound, WhyserveError
from whyserve.core.examples import withhold_examples
from whyserve.gateway.access.callers import NEEDED_ROLE
from whyserve.gateway.access.guard import Guard
from whyserve.gateway.admission import patience
from whyserve.gateway.audit.trail import Trail
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.visits import Visit
from whyserve.models.repository import Repository

METHODS = {method.name: method for service in DESCRIPTORS.values() for method in service.methods}
_SERVICES = {method.name: name for name, service in DESCRIPTORS.items() for method in service.methods}
_SPANS = {name: f"{method.containing_service.full_name}/{name}" for name, method in METHODS.items()}
_ROLES = {name: NEEDED_ROLE[name] for name in METHODS}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Door:
    """Within `attending`, a protocol calls `admit`, then reads its request, and asks for the `answer`.

    So a caller who is refused costs no more than its headers.
    """

    repository: Repository
    guard: Guard
    trail: Trail
    metrics: Metrics
    calls: Mapping[str, Callable[[Any, Visit], Any]]

    @contextlib.contextmanager
    def attending(self, visit: Visit, seconds_left: Callable[[], float | None]) -> Iterator[None]:
        """Whatever fails in it comes out as a `WhyserveError`."""
        patience.set(seconds_left())
        with tracing.span(_SPANS[visit.rpc], visit.trace):
            try:
                yield
            except asyncio.CancelledError:
                late = (left := seconds_left()) is not None and left < 0.05
                self._end(visit, DeadlineExceeded("DEADLINE_EXCEEDED", "") if late else Cancelled("CANCELLED", ""))
                raise
            except Exception as raised:
                self._end(visit, error := _as_error(raised, visit))
                raise error from None
            self._end(visit, None)

    async def admit(self, visit: Visit, certificate_names: Callable[[], Sequence[str]]) -> None:
        visit.caller = self.guard.identify(visit.authorization, certificate_names)
        await self.guard.admit(visit.caller, _ROLES[visit.rpc], visit.rpc)
        visit.read_labels()
        self.trail.require_room(visit.rpc)

    def card(self, visit: Visit, model: str) -> ModelCard:
        """For a protocol that cannot read its inputs without."""
        visit.caller.require_model(model)
        return self.repository.open(model).card

    def _start(self, visit: Visit, request: Any) -> Any:
        visit.request = request
        visit.caller.require_scope(visit.rpc, request)
        return self.calls[visit.rpc](request, visit)

    async def answer(self, visit: Visit, request: Any) -> Any:
        response = await self._start(visit, request)
        await self.trail.answered(visit, response)
        return _as_allowed(visit, response)

    async def stream(self, visit: Visit, request: Any) -> AsyncGenerator[Any]:
        """A stream is recorded before its first estimate, and again before its last."""
        async with contextlib.aclosing(self._start(visit, request)) as messages:
            async for message in messages:
                if not visit.recorded or message.final:
                    await self.trail.answered(visit, message)
                yield _as_allowed(visit, message)

    def _end(self, visit: Visit, error: WhyserveError | None) -> None:
        status = error.code.name if error else "OK"
        self.metrics.requests(_SERVICES[visit.rpc], visit.rpc, status).inc()
        if error:
            self.trail.failed(visit, error)
        level = logging.ERROR if isinstance(error, Internal) else logging.INFO
        if tracing.enabled() or log.isEnabledFor(level):
            facts = {"request_id": visit.id, "caller": visit.caller.name, "rpc": visit.rpc, "status": status}
            facts |= {"reason": error.reason} if error else {}
            facts |= {"model": visit.calls[0].task.model} if visit.calls else {}
            tracing.note(facts)
            more = {"seconds": round(time.time() - visit.started, 6), "trace_id": tracing.current()[3:35]}
            log.log(level, "%s", " ".join(filter(None, facts.values())), extra=facts | more)


def _as_allowed(visit: Visit, response: Any) -> Any:
    if "cases" not in visit.caller.roles:
        withhold_examples(response)
    return response


def _as_error(raised: Exception, visit: Visit) -> WhyserveError:
    if isinstance(raised, WhyserveError):
        if raised.reason == "UNKNOWN_MODEL" and visit.caller.models is not None:  # its message lists them all
            return NotFound(raised.reason, "model: there is no such model", raised.field)
        return raised
    if isinstance(raised, DecodeError):
        return InvalidArgument("MALFORMED_REQUEST", f"the message is no valid {visit.rpc}Request")
    log.error("%s failed", visit.rpc, exc_info=raised, extra={"request_id": visit.id})
    return Internal("INTERNAL", "the gateway failed; its log has the details")
