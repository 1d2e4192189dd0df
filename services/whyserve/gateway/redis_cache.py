"""Explanations' records in Redis. Whatever goes wrong with it is a quick miss."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from whyserve.core.errors import InvalidArgument
from whyserve.core.work import spans
from whyserve.gateway.metrics import Metrics

_PATIENCE = 0.15  # seconds for one command
_REST = 1.0  # seconds without trying again after a failure
_LINGER = 0.001  # seconds that a read waits for company, while calls overlap
_KEYS, _BYTES = 128, 4 * 2**20  # in one command
log = logging.getLogger(__name__)


def _commands(count: int, size: int) -> list[slice]:
    return spans(count, min(_KEYS, _BYTES // size))


class RedisCache:
    def __init__(self, url: str, lifetime: int, metrics: Metrics) -> None:
        try:
            # One retry, for a connection that a restarted Redis has dropped.
            self._redis = redis.asyncio.from_url(
                url, retry=Retry(NoBackoff(), 1), socket_timeout=None, max_connections=1024
            )
        except ValueError as error:
            raise InvalidArgument("INVALID_SETTING", f"redis: {error}", "redis") from None
        self._reading = self._redis.client()  # reads go one at a time, so they skip the pool
        self._lifetime, self._metrics = lifetime, metrics
        self._resting_until, self._failing = 0.0, False
        self._asked: list[tuple[Sequence[bytes], int, asyncio.Future[list[bytes | None]]]] = []
        self._crowded = False
        self._reader: asyncio.Task[None] | None = None

    async def _attempt(self, command: Callable[[], Awaitable[Any]]) -> Any:
        """The command's result, or None."""
        if time.monotonic() < self._resting_until:
            return None
        try:
            async with asyncio.timeout(_PATIENCE):
                result = await command()
        except (redis.RedisError, OSError) as error:
            if not self._failing:
                log.warning("Redis failed (%s); answers are computed until it is back", type(error).__name__)
            self._resting_until, self._failing = time.monotonic() + _REST, True
            self._metrics.cache_errors.inc()
            return None
        self._failing = False
        return result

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
