"""The gateway's line to the Ray Serve applications."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import grpc
import numpy as np
from cachetools import FIFOCache

from whyserve.core import limits, tracing
from whyserve.core.errors import ResourceExhausted, Unavailable, WhyserveError
from whyserve.core.task import SECRET_HEADER, Task
from whyserve.gateway.metrics import Metrics
from whyserve.internal.v1 import worker_pb2 as pb
from whyserve.internal.v1.worker_pb2_grpc import WorkerServiceStub

_PAUSES = (0.05, 0.5)  # before each retry; Serve itself does not retry a call whose replica died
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
        return pb.Part(task=self.task.wire, rows=self.rows.tobytes(), trace=self.trace)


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
        self.devices: FIFOCache[str, str] = FIFOCache(1024)
        """Where each version last ran."""
        self.engine = ""
        """The engine that the attribution replicas last reported."""

    async def compute(self, parts: Sequence[Part]) -> list[Reply | WhyserveError]:
        """Each part's reply or error. All are for one service."""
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
                if not pauses or error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
                    raise _translate(service, error) from None
                await asyncio.sleep(pauses.pop(0))

    async def refine(self, task: Task, rows: np.ndarray) -> AsyncGenerator[Reply]:
        request = pb.RefineRequest(part=part_of(task, rows).message)
        call = self._stub.Refine(request, metadata=self._metadata(task.application))
        try:
            async for message in call:
                reply = self._read(task, rows, message.result)
                if isinstance(reply, WhyserveError):
                    raise reply
                yield reply
        except grpc.aio.AioRpcError as error:
            raise _translate(task.application, error) from None
        finally:
            call.cancel()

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


def overloaded(service: str) -> ResourceExhausted:
    return ResourceExhausted(
        "OVERLOADED", f"the {service} service has a full queue; try again shortly, or add replicas"
    )


def _translate(service: str, error: grpc.aio.AioRpcError) -> WhyserveError:
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return overloaded(service)
    log.warning("The %s service failed: %s", service, error.code().name)
    return Unavailable("SERVICE_UNAVAILABLE", f"the {service} service is starting or down; try again shortly")
