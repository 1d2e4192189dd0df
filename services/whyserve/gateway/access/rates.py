"""Each key's rate limit: shared through Redis, and for this gateway alone while there is none."""

from functools import lru_cache

import limits as rate_limits
from limits.aio.storage import MemoryStorage, RedisStorage
from limits.aio.strategies import SlidingWindowCounterRateLimiter

from whyserve.core.errors import ResourceExhausted
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.redis_line import Breaker, connect

_parse = lru_cache(maxsize=1024)(rate_limits.parse)


class Rates:
    def __init__(self, redis_url: str | None, metrics: Metrics) -> None:
        self._own, self._shared = SlidingWindowCounterRateLimiter(MemoryStorage()), None
        self._breaker = Breaker(metrics, "rate limits hold for each gateway")
        if redis_url:
            pool = connect(redis_url).connection_pool
            storage = RedisStorage("async+redis://", implementation="redispy", connection_pool=pool)
            self._shared = SlidingWindowCounterRateLimiter(storage)

    async def count(self, name: str, rate: str) -> None:
        """Counts a call of this key, or refuses it."""
        limit, shared = _parse(rate), self._shared
        allowed = await self._breaker.attempt(lambda: shared.hit(limit, "whyserve", name)) if shared else None
        if not (await self._own.hit(limit, name) if allowed is None else allowed):
            raise ResourceExhausted("RATE_LIMITED", f"the rate limit of {name} is {limit}; slow down")
