"""Sends calls at a fixed rate or from a fixed number of callers, and notes how each went."""

import asyncio
import random
import threading
import uuid
from array import array
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from time import perf_counter
from typing import Any

import grpc
import numpy as np

from whyserve.client.load.channel import Line
from whyserve.client.load.scenario import MOST_IN_FLIGHT, Scenario
from whyserve.client.load.traffic import Stream

NOT_SENT = -1
"""In place of a status, for a call that came due while the generator had too many open."""
_FIELDS = "stream", "due", "lag", "latency", "status", "hits"
SAMPLE = np.dtype([(name, float) for name in _FIELDS])
"""Seconds from the end of the warm-up until a call was `due`; from then until it was sent, and until it ended."""
Witness = Callable[[Stream, int, Any, str], None]
"""Is shown each answer: the place of its request, the response, and the request's id."""
_REQUESTS_PER_PAUSE = 16
_CONNECT_SECONDS = 30


@dataclass(frozen=True)
class Load:
    """One of the two."""

    rate: float | None = None
    callers: int | None = None


def arrivals(scenario: Scenario, rate: float) -> Iterator[float]:
    """When calls are due, for ever, from the start of the warm-up."""
    if scenario.arrivals == "even":
        return (number / rate - scenario.warmup for number in count())
    draws = random.Random(scenario.seed)
    return (due - scenario.warmup for due in accumulate(draws.expovariate(rate) for _ in count()))


class Generator:
    """One run. Setting `stop`, from any thread, ends it early."""

    def __init__(self, scenario: Scenario, streams: Sequence[Stream], witness: Witness | None = None) -> None:
        self._scenario, self._streams, self._witness = scenario, streams, witness
        self._bounds = list(accumulate(stream.workload.weight for stream in streams))
        self._draw = random.Random(f"requests {scenario.seed}").random
        self._samples = array("d")  # not objects, which the garbage collector would stop to scan
        self._zero = 0.0
        self.stop = threading.Event()

    def now(self) -> float:
        return perf_counter() - self._zero

    def _choose(self) -> int:
        return bisect(self._bounds, self._draw() * self._bounds[-1], hi=len(self._bounds) - 1)

    async def _send(self, due: float) -> None:
        stream = self._streams[number := self._choose()]
        place, request = stream.pick(self._draw(), self._draw())
        sent, hits, request_id = self.now(), 0, uuid.uuid4().hex
        try:
            response = await self._line.call(stream.rpc, request, self._scenario.timeout, request_id)
        except grpc.aio.AioRpcError as error:
            ended, status = self.now(), error.code().value[0]
        else:
            ended, status = self.now(), response.errors[0].code if response.errors else 0
            hits = stream.count_hits(response)
            if self._witness:
                self._witness(stream, place, response, request_id)
        self._samples.extend((number, due, sent - due, ended - due, status, hits))

    async def _keep_rate(self, rate: float, tasks: asyncio.TaskGroup) -> None:
        """Latency counts from when a call was due, so a stall on either side is charged to each call it delays."""
        for started, due in enumerate(arrivals(self._scenario, rate), 1):
            if due >= self._scenario.seconds or self.stop.is_set():
                return
            if (early := due - self.now()) > 0 or not started % _REQUESTS_PER_PAUSE:
                await asyncio.sleep(early)  # also when behind, or no answer would be read
            if started - len(self._samples) // len(_FIELDS) > MOST_IN_FLIGHT:
                self._samples.extend((self._choose(), due, self.now() - due, 0, NOT_SENT, 0))
            else:
                tasks.create_task(self._send(due))

    async def _call_in_turn(self) -> None:
        while (now := self.now()) < self._scenario.seconds and not self.stop.is_set():
            await self._send(now)

    async def run(self, address: str, load: Load) -> np.ndarray:
        """One `SAMPLE` a call, those of the warm-up included. It waits for the last call to end."""
        self._line = Line(grpc.aio, address, self._scenario.retries)
        async with self._line.channel:
            await self._line.call("ListMethods", b"", _CONNECT_SECONDS)
            self._zero = perf_counter() + self._scenario.warmup
            async with asyncio.TaskGroup() as tasks:
                if load.rate:
                    await self._keep_rate(load.rate, tasks)
                for _ in range(load.callers or 0):
                    tasks.create_task(self._call_in_turn())
        return np.frombuffer(self._samples, SAMPLE)
