"""The gateway's line to the Ray Serve applications."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple
from weakref import WeakValueDictionary

import grpc
import numpy as np
from cachetools import FIFOCache, TTLCache

from whyserve.core import limits, tracing
from whyserve.core.errors import ResourceExhausted, Unavailable, WhyserveError
from whyserve.core.status import RECOVERING
from whyserve.core.task import SECRET_HEADER, Task
from whyserve.gateway.metrics import Metrics
from whyserve.internal.v1 import worker_pb2 as pb
from whyserve.internal.v1.worker_pb2_grpc import WorkerServiceStub

_PAUSES = (0.05, 0.5)  # before each retry; Serve itself does not retry a call whose replica died
_RECOVERY_SECONDS = 60  # at most, after a replica died, in which a full queue is put down to that
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    records: np.ndarray
    engine: str
    seconds: float
    """What the replica spent computing."""
    final: bool
    device: str


class Part(NamedTuple):
    task: Task
    rows: np.ndarray
    trace: str

    @property
    def message(self) -> pb.Part:
        return pb.Part(
            task=self.task.wire,
            rows=self.rows.tobytes(),
            trace=self.trace,
            remote_model=self.task.model * self.task.remote,
        )


def part_of(task: Task, rows: np.ndarray) -> Part:
    """Made within its own call, it keeps that call's trace on a shared trip."""
    return Part(task, rows, tracing.current())


class Backend:
    """Cancelling a call here cancels it in the replica."""

    def __init__(self, address: str, secret: str, metrics: Metrics, ca: bytes | None = None) -> None:
        options = limits.GRPC_OPTIONS + _OPTIONS
        self._channel = (
            grpc.aio.insecure_channel(address, options)
            if ca is None
            else grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(ca), options)
        )
        self._stub, self._metrics = WorkerServiceStub(self._channel), metrics
        self._metadata = cache(lambda application: (("application", application), (SECRET_HEADER, secret)))
        self._disrupted: TTLCache[str, bool] = TTLCache(64, _RECOVERY_SECONDS)
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()
        self.devices: FIFOCache[str, str] = FIFOCache(1024)
        """Where each version last ran."""
        self.engine = ""
        """The engine that the attribution replicas last reported."""

    async def compute(self, parts: Sequence[Part]) -> list[Reply | WhyserveError]:
        """Each part's reply or error. All are for one service and one model."""
        if not (task := parts[0].task).remote:
            return await self._compute(parts)
        async with self._turns.setdefault((task.application, task.model), asyncio.Semaphore(limits.REMOTE_TRIPS)):
            return await self._compute(parts)

    async def _compute(self, parts: Sequence[Part]) -> list[Reply | WhyserveError]:
        request = pb.ComputeRequest(parts=[part.message for part in parts])
        service = parts[0].task.application
        self._metrics.batch_calls(service).observe(len(parts))
        pauses = list(_PAUSES)
        while True:
            try:
                response = await self._stub.Compute(request, metadata=self._metadata(service))
                return [
                    self._read(part.task, part.rows, result)
                    for part, result in zip(parts, response.results, strict=True)
                ]
            except grpc.aio.AioRpcError as error:
                await self._pause(service, error, pauses)

    async def refine(self, task: Task, rows: np.ndarray) -> AsyncGenerator[Reply]:
        """Another replica takes the same steps, so after a retry those that were given already are left out."""
        request = pb.RefineRequest(part=part_of(task, rows).message)
        pauses, given = list(_PAUSES), 0
        while True:
            call, steps = self._stub.Refine(request, metadata=self._metadata(task.application)), 0
            try:
                async for message in call:
                    reply, steps = self._read(task, rows, message.result), steps + 1
                    if isinstance(reply, WhyserveError):
                        raise reply
                    if steps > given or reply.final:
                        given = steps
                        yield reply
                return
            except grpc.aio.AioRpcError as error:
                await self._pause(task.application, error, pauses)
            finally:
                call.cancel()

    async def _pause(self, service: str, error: grpc.aio.AioRpcError, pauses: list[float]) -> None:
        """Waits before the next try, or raises the caller's error."""
        if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
            raise self.refusal(service) from None
        self._disrupted[service] = True
        if not pauses:
            log.warning("The %s service failed: %s", service, error.code().name)
            message = f"the {service} service is starting or down; try again shortly"
            raise Unavailable("SERVICE_UNAVAILABLE", message) from None
        await asyncio.sleep(pauses.pop(0))

    def refusal(self, service: str) -> WhyserveError:
        """For a full queue. One that filled because a replica died will soon have room, so clients may try again."""
        if service in self._disrupted:
            return Unavailable(RECOVERING, f"the {service} service has lost a replica; try again in a few seconds")
        message = f"the {service} service has more calls than it can answer in time; try again shortly, or add replicas"
        return ResourceExhausted("OVERLOADED", message)

    def recovered(self, service: str) -> None:
        self._disrupted.pop(service, None)

    def _read(self, task: Task, rows: np.ndarray, response: pb.Result) -> Reply | WhyserveError:
        self._metrics.evaluations(task.service, task.method, self._metrics.model_label(task)).inc(response.evaluations)
        if response.HasField("failure"):
            if response.failure.traceback:
                log.error("The %s service failed on %s:\n%s", task.service, task.model, response.failure.traceback)
            return WhyserveError.of(response.failure.code, response.failure.reason, response.failure.message)
        if task.service == "attribution":
            self.engine = response.engine_version
        self.devices[task.model] = response.device
        records = np.frombuffer(response.records, task.dtype).reshape(len(rows), -1)
        return Reply(records, response.engine_version, response.seconds, response.final, response.device)

    async def is_up(self, service: str) -> bool:
        """A service that is too busy to answer at once is still up."""
        try:
            response = await self._stub.Ping(pb.PingRequest(), metadata=self._metadata(service), timeout=2)
        except grpc.aio.AioRpcError as error:
            busy = error.code() in (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.DEADLINE_EXCEEDED)
            return busy and bool(self.engine) and self._channel.get_state() == grpc.ChannelConnectivity.READY
        if service == "attribution":
            self.engine = response.engine_version
        return True

    async def close(self) -> None:
        await self._channel.close()
