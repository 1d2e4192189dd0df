"""Gets records with the least work: from the cache, from a computation under way, or in a shared batch."""

import asyncio
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from cachetools import FIFOCache

from whyserve.core import limits
from whyserve.core.task import Task
from whyserve.gateway.backend import Backend, Reply, overloaded
from whyserve.gateway.cache import MemoryCache, assemble
from whyserve.gateway.calls import Call, ExplainCall
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.redis_cache import RedisCache

_BUSY = 2  # flights of one task in the air before the next one waits for company
_BATCH_SECONDS = 0.02  # of computing; past this, sharing the hop to Ray gains little
_BATCH_ROWS = 64


@dataclass(eq=False)
class _Flight:
    """Rows of one task that go to a replica together. It lasts while anyone waits for it."""

    task: Task
    keyed_for: str | None
    """The engine that its cache keys name, if it has keys."""
    cleared: asyncio.Event = field(default_factory=asyncio.Event)
    parts: list[np.ndarray] = field(default_factory=list)
    keys: list[bytes] = field(default_factory=list)
    rows: int = 0
    waiters: int = 0
    reply: asyncio.Task[Reply] = field(init=False)

    @property
    def lane(self) -> tuple[bytes, str | None]:
        return self.task.wire, self.keyed_for


class Dispatcher:
    def __init__(self, backend: Backend, cache: MemoryCache | RedisCache, metrics: Metrics, batching: bool) -> None:
        self.backend, self._cache, self._metrics, self._batching = backend, cache, metrics, batching
        self._seats: dict[bytes, tuple[_Flight, int]] = {}
        self._boarding: dict[tuple[bytes, str | None], _Flight] = {}
        self._flying: Counter[tuple[bytes, str | None]] = Counter()
        self._row_seconds: FIFOCache[bytes, float] = FIFOCache(1024)
        self._calls: Counter[str] = Counter()
        self._cells: Counter[str] = Counter()

    @contextmanager
    def admit(self, call: Call) -> Iterator[None]:
        """A place in the service's queue, or a refusal at once."""
        service, cells = call.task.service, call.rows.size
        if self._calls[service] >= limits.GATEWAY_CALLS or self._cells[service] + cells > limits.GATEWAY_CELLS:
            raise overloaded(service)
        self._calls[service] += 1
        self._cells[service] += cells
        try:
            with self._metrics.queue_depth(service).track_inprogress():
                yield
        finally:
            self._calls[service] -= 1
            self._cells[service] -= cells

    async def compute(self, call: Call) -> tuple[np.ndarray, str]:
        """Fresh records, and the engine that made them."""
        if not len(call.rows):
            return np.zeros((0, call.width)), self.backend.engine
        with self.admit(call):
            flight, first = self._board(call.task, call.rows, None, ())
            (reply,) = await self._await([flight])
        return reply.records[first : first + len(call.rows)], reply.engine

    async def explain(self, call: ExplainCall) -> tuple[np.ndarray, np.ndarray, str]:
        """The records, which of them were cached, and the engine."""
        engine = self.backend.engine
        if not call.use_cache or not len(call.rows):
            records, engine = await self.compute(call)
            return records, np.zeros(len(records), bool), engine
        keys = call.keys(engine)
        found = self._cache.read(keys)
        records, hits = assemble(await found if inspect.isawaitable(found) else found, call.width)
        missed = [] if hits.all() else np.flatnonzero(~hits).tolist()
        self._metrics.cache_hits.inc(len(keys) - len(missed))
        if not missed:
            return records, hits, engine
        self._metrics.cache_misses.inc(len(missed))
        with self.admit(call):
            new = {keys[at]: at for at in missed if keys[at] not in self._seats}
            self._metrics.cache_shared.inc(len(missed) - len(new))
            if new:
                self._board(call.task, call.rows[list(new.values())], engine, list(new))
            places: dict[_Flight, list[tuple[int, int]]] = {}
            for at in missed:
                flight, seat = self._seats[keys[at]]
                places.setdefault(flight, []).append((at, seat))
            for reply, pairs in zip(await self._await(list(places)), places.values(), strict=True):
                ours, theirs = np.array(pairs).T
                records[ours], engine = reply.records[theirs], reply.engine
        return records, hits, engine

    def _board(self, task: Task, rows: np.ndarray, engine: str | None, keys: Sequence[bytes]) -> tuple[_Flight, int]:
        """Seats rows on a flight. Only rows known to be quick share one, and only while others are in the air."""
        seconds = self._row_seconds.get(task.wire) if self._batching else None
        room = 0 if seconds is None else min(_BATCH_ROWS, int(_BATCH_SECONDS / max(seconds, 1e-9)))
        flight = self._boarding.get((task.wire, engine)) if len(rows) < room else None
        if flight is None:
            flight = _Flight(task, engine)
            flight.reply = asyncio.create_task(self._fly(flight))
            if len(rows) < room:
                self._boarding[flight.lane] = flight
        first, flight.rows = flight.rows, flight.rows + len(rows)
        flight.parts.append(rows)
        flight.keys += keys
        self._seats.update({key: (flight, first + at) for at, key in enumerate(keys)})
        if flight.rows >= room or self._flying[flight.lane] < _BUSY:
            self._clear(flight)
        return flight, first

    def _clear(self, flight: _Flight) -> None:
        if self._boarding.get(flight.lane) is flight:
            del self._boarding[flight.lane]
        self._flying[flight.lane] += 1
        flight.cleared.set()

    async def _fly(self, flight: _Flight) -> Reply:
        await flight.cleared.wait()
        reply = await self.backend.compute(flight.task, np.concatenate(flight.parts))
        self._row_seconds[flight.task.wire] = reply.seconds / flight.rows
        # During an upgrade, another engine than the one in the keys may have answered.
        if reply.engine == flight.keyed_for and inspect.isawaitable(
            written := self._cache.write(flight.keys, reply.records)
        ):
            await written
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
                    self._retire(flight)

    def _retire(self, flight: _Flight) -> None:
        """Its last waiter has left, with an answer or without."""
        flight.reply.cancel()
        for key in flight.keys:
            del self._seats[key]
        if not flight.cleared.is_set():
            del self._boarding[flight.lane]
            return
        self._flying[flight.lane] -= 1
        if self._flying[flight.lane] < _BUSY and flight.lane in self._boarding:
            self._clear(self._boarding[flight.lane])
        if not self._flying[flight.lane]:
            del self._flying[flight.lane]
