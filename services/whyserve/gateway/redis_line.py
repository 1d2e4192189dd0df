"""The connection to Redis, which the gateway can always do without."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from whyserve.core.errors import InvalidArgument
from whyserve.gateway.metrics import Metrics

_PATIENCE = 0.15  # seconds for one command
_REST = 1.0  # seconds without trying again after a failure
log = logging.getLogger(__name__)


def connect(url: str) -> Any:
    try:
        # One retry, for a connection that a restarted Redis has dropped.
        options = {"retry": Retry(NoBackoff(), 1), "socket_timeout": None, "max_connections": 1024}
        # Without its greetings, a connection is made within one command's time also to a distant Redis.
        client = redis.asyncio.from_url(url, protocol=2, driver_info=None, **options)
        client.connection_pool.connection_kwargs["decode_responses"] = False
        client.connection_pool.make_connection()  # opens nothing, and refuses an unknown option of the URL
        return client
    except (ValueError, TypeError) as error:
        raise InvalidArgument("INVALID_SETTING", f"redis: {error}", "redis") from None


class Breaker:
    """`instead` says, for the log, what happens while Redis fails."""

    def __init__(self, metrics: Metrics, instead: str) -> None:
        self._metrics, self._instead = metrics, instead
        self._resting_until, self._failing = 0.0, False

    async def attempt(self, command: Callable[[], Awaitable[Any]]) -> Any:
        """The command's result, or None."""
        if time.monotonic() < self._resting_until:
            return None
        try:
            async with asyncio.timeout(_PATIENCE):
                result = await command()
        except Exception as error:  # whatever it is, callers wait for an answer
            if not self._failing:
                log.warning("Redis failed (%s); %s until it is back", type(error).__name__, self._instead)
            self._resting_until, self._failing = time.monotonic() + _REST, True
            self._metrics.cache_errors.inc()
            return None
        self._failing = False
        return result
