"""Lets quick calls for one model share a trip to a replica, which costs more than many of them take.

No call waits on a timer: a batch forms only while earlier ones are still away.
"""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from cachetools import FIFOCache

from whyserve.core.errors import WhyserveError
from whyserve.core.task import Task
from whyserve.gateway.backend import Backend, Part, Reply, part_of

_AWAY = 2  # batches of one model at the replicas before the next one waits for company
_BATCH_SECONDS = 0.08  # of computing; past this, sharing the trip gains little
_BATCH_CALLS = 64
_Lane = tuple[str, str]


@dataclass(eq=False)
class _Batch:
    lane: _Lane
    parts: dict[asyncio.Future[Reply], Part] = field(default_factory=dict)
    seconds: float = 0.0
    trip: asyncio.Task[None] | None = None


class Batcher:
    def __init__(self, backend: Backend, enabled: bool) -> None:
        self._backend, self._enabled = backend, enabled
        self._forming: dict[_Lane, _Batch] = {}
        self._away: Counter[_Lane] = Counter()
        self._row_seconds: FIFOCache[str, float] = FIFOCache(1024)

    async def compute(self, task: Task, rows: np.ndarray) -> Reply:
        """Work that has not been seen to be quick travels alone, so that it holds up nobody."""
        if task.media or not self._enabled:
            return await self._alone(task, rows)
        seconds = self._row_seconds.get(task.kind, _BATCH_SECONDS) * len(rows)
        reply = await (self._share(task, rows, seconds) if seconds < _BATCH_SECONDS / 2 else self._alone(task, rows))
        self._row_seconds[task.kind] = reply.seconds / len(rows)
        return reply

    async def _alone(self, task: Task, rows: np.ndarray) -> Reply:
        (outcome,) = await self._backend.compute([part_of(task, rows)])
        if isinstance(outcome, WhyserveError):
            raise outcome
        return outcome

    async def _share(self, task: Task, rows: np.ndarray, seconds: float) -> Reply:
        lane = task.service, task.model
        batch = self._forming.setdefault(lane, _Batch(lane))
        answer = asyncio.get_running_loop().create_future()
        batch.parts[answer] = part_of(task, rows)
        batch.seconds += seconds
        if self._away[lane] < _AWAY or batch.seconds >= _BATCH_SECONDS or len(batch.parts) >= _BATCH_CALLS:
            self._send(batch)
        try:
            return await answer
        finally:
            del batch.parts[answer]
            if not batch.parts and batch.trip:
                batch.trip.cancel()
            elif not batch.parts:
                del self._forming[lane]

    def _send(self, batch: _Batch) -> None:
        del self._forming[batch.lane]
        self._away[batch.lane] += 1
        batch.trip = asyncio.create_task(self._travel(dict(batch.parts)))
        batch.trip.add_done_callback(lambda _: self._return(batch.lane))

    async def _travel(self, parts: dict[asyncio.Future[Reply], Part]) -> None:
        outcomes: list[Reply | Exception]
        try:
            outcomes = list(await self._backend.compute(list(parts.values())))
        except Exception as error:
            outcomes = [error] * len(parts)
        for answer, outcome in zip(parts, outcomes, strict=True):
            if answer.done():
                continue
            if isinstance(outcome, Exception):
                answer.set_exception(outcome)
            else:
                answer.set_result(outcome)

    def _return(self, lane: _Lane) -> None:
        self._away[lane] -= 1
        if lane in self._forming and self._away[lane] < _AWAY:
            self._send(self._forming[lane])
        elif not self._away[lane]:
            del self._away[lane]
