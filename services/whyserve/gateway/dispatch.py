"""Gets records with the least work: from the cache, from a computation under way, or else from a replica."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np

from whyserve.core.task import Task
from whyserve.gateway.admission import Queue, patience
from whyserve.gateway.backend import Backend, Reply
from whyserve.gateway.batching import Batcher
from whyserve.gateway.cache import MemoryCache, assemble
from whyserve.gateway.calls import Call
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.redis_cache import RedisCache


@dataclass(eq=False)
class _Flight:
    """A computation that lasts while anyone waits for one of its rows."""

    keys: list[bytes]
    reply: asyncio.Task[Reply]
    waiters: int = 0


class Dispatcher:
    def __init__(self, backend: Backend, cache: MemoryCache | RedisCache, metrics: Metrics, batching: bool) -> None:
        self.backend, self._cache, self._metrics = backend, cache, metrics
        self._batcher = Batcher(backend, batching)
        self._seats: dict[bytes, tuple[_Flight, int]] = {}
        self._queues: defaultdict[str, Queue] = defaultdict(Queue)

    def forget(self) -> None:
        """Empties a cache that is this process's own."""
        if isinstance(self._cache, MemoryCache):
            self._cache.clear()

    def admit(self, call: Call) -> AbstractContextManager[None]:
        size = len(call.rows) * max(call.rows.shape[1], call.width // 2) * call.rows.itemsize
        return self.queue(call.task.queue, size)

    @contextmanager
    def queue(self, name: str, size: int) -> Iterator[None]:
        """A place in an application's queue for a call of `size` bytes, or a refusal at once."""
        queue, answered = self._queues[name], False
        if not queue.enter(size, patience.get()):
            raise self.backend.refusal(name)
        try:
            with self._metrics.queue_depth(name).track_inprogress():
                yield
            answered = True
        finally:
            queue.leave(size, answered)
            if answered and queue.short:
                self.backend.recovered(name)

    async def _fetch(self, task: Task, rows: np.ndarray) -> Reply:
        reply = await self._batcher.compute(task, rows)
        self._queues[task.queue].computed(reply.seconds)
        return reply

    async def compute(self, call: Call) -> tuple[np.ndarray, str]:
        """Fresh records, and the engine that made them."""
        if not len(call.rows):
            return call.no_records, self.backend.engine
        with self.admit(call):
            reply = await self._fetch(call.task, call.rows)
        call.device = reply.device
        return reply.records, reply.engine

    async def explain(self, call: Call) -> tuple[np.ndarray, list[bool], str]:
        """The records, which of them were cached, and the engine."""
        engine = self.backend.engine
        if not call.use_cache or not len(call.rows):
            records, engine = await self.compute(call)
            return records, [False] * len(records), engine
        keys = await asyncio.to_thread(call.keys, engine) if call.large else call.keys(engine)
        size = call.width * call.task.dtype.itemsize
        found = await self._cache.read(keys, size) if isinstance(self._cache, RedisCache) else self._cache.read(keys)
        records, hits = assemble(found, call.width, call.task.dtype)
        missed = [at for at, hit in enumerate(hits) if not hit]
        self._metrics.cache_hits.inc(len(keys) - len(missed))
        if not missed:
            return records, hits, engine
        self._metrics.cache_misses.inc(len(missed))
        with self.admit(call):
            new = {keys[at]: at for at in missed if keys[at] not in self._seats}
            self._metrics.cache_shared.inc(len(missed) - len(new))
            if new:
                work = self._compute_and_store(call.task, call.rows[list(new.values())], list(new), engine)
                flight = _Flight(list(new), asyncio.create_task(work))
                self._seats.update({key: (flight, seat) for seat, key in enumerate(new)})
            places: dict[_Flight, list[tuple[int, int]]] = {}
            for at in missed:
                flight, seat = self._seats[keys[at]]
                places.setdefault(flight, []).append((at, seat))
            for reply, pairs in zip(await self._await(list(places)), places.values(), strict=True):
                ours, theirs = np.array(pairs).T
                records[ours], engine, call.device = reply.records[theirs], reply.engine, reply.device
        return records, hits, engine

    async def _compute_and_store(self, task: Task, rows: np.ndarray, keys: list[bytes], engine: str) -> Reply:
        reply = await self._fetch(task, rows)
        if reply.engine != engine:  # during an upgrade, another engine than the one in the keys may answer
            return reply
        if isinstance(self._cache, RedisCache):
            await self._cache.write(keys, reply.records)
        else:
            self._cache.write(keys, reply.records)
        return reply

    async def _await(self, flights: list[_Flight]) -> list[Reply]:
        for flight in flights:
            flight.waiters += 1
        try:
            return [await asyncio.shield(flight.reply) for flight in flights]
        finally:
            for flight in flights:
                flight.waiters -= 1
                if not flight.waiters:
                    flight.reply.cancel()
                    for key in flight.keys:
                        del self._seats[key]
