"""Explanations' records in Redis. Whatever goes wrong with it is a quick miss."""

import asyncio
from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
import redis

from whyserve.core.work import spans
from whyserve.gateway.calls import KEY_BYTES, KEY_PREFIX
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.redis_line import Breaker, connect

_LINGER = 0.001  # seconds that a read waits for company, while calls overlap
_KEYS, _BYTES = 128, 4 * 2**20  # in one command
_ERASED_KEYS, _ERASING_SECONDS = 1000, 2  # for one command


def erase_entries(url: str | None, keys: bytes | None) -> None:
    """Those of these keys, one after the other, or else all. Unlike the cache's own commands, it waits and raises."""
    if url:
        with redis.from_url(url, socket_timeout=_ERASING_SECONDS, retry=None) as connection:
            every = connection.scan_iter(KEY_PREFIX + b"*", _ERASED_KEYS)
            chosen = every if keys is None else (keys[at : at + KEY_BYTES] for at in range(0, len(keys), KEY_BYTES))
            while some := list(islice(chosen, _ERASED_KEYS)):
                connection.unlink(*some)


def _commands(count: int, size: int) -> list[slice]:
    return spans(count, min(_KEYS, _BYTES // size))


class RedisCache:
    def __init__(self, url: str, lifetime: int, metrics: Metrics) -> None:
        self._redis = connect(url)
        self._reading = self._redis.client()  # reads go one at a time, so they skip the pool
        self._lifetime, self._attempt = lifetime, Breaker(metrics, "answers are computed").attempt
        self._asked: list[tuple[Sequence[bytes], int, asyncio.Future[list[bytes | None]]]] = []
        self._crowded = False
        self._reader: asyncio.Task[None] | None = None

    async def read(self, keys: Sequence[bytes], size: int) -> list[bytes | None]:
        """Overlapping calls share one command, which costs the gateway more than all else in a hit.

        `size` is a record's, in bytes.
        """
        answer = asyncio.get_running_loop().create_future()
        self._asked.append((keys, size, answer))
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._read_asked())
        return await answer

    async def _read_asked(self) -> None:
        while self._asked:
            if self._crowded:
                await asyncio.sleep(_LINGER)
            asked, self._asked = self._asked, []
            keys = [key for some, _, _ in asked for key in some]
            found: list[bytes | None] = []
            for part in _commands(len(keys), max(size for _, size, _ in asked)):
                found += await self._attempt(partial(self._reading.mget, keys[part])) or [None] * len(keys[part])
            start, self._crowded = 0, len(asked) > 2 or bool(self._asked)
            for some, _, answer in asked:
                if not answer.done():
                    answer.set_result(found[start : start + len(some)])
                start += len(some)

    async def write(self, keys: Sequence[bytes], records: np.ndarray) -> None:
        for part in _commands(len(keys), records[:1].nbytes):
            pipeline = self._redis.pipeline(transaction=False)
            for key, record in zip(keys[part], records[part], strict=True):
                pipeline.execute_command("SET", key, record.tobytes(), "EX", self._lifetime)
            # A Redis that is full or read-only still serves what it has.
            if await self._attempt(partial(pipeline.execute, raise_on_error=False)) is None:
                return

    async def close(self) -> None:
        await self._reading.aclose()
        await self._redis.aclose()
