"""What a gateway does between calls: it ships records, finishes purges, and erases what is too old."""

import logging
import threading
import time
from collections.abc import Callable

import redis

from whyserve.core.errors import Unavailable, WhyserveError
from whyserve.core.jobs import OPEN
from whyserve.gateway.audit.trail import Trail
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.options import GatewayOptions
from whyserve.gateway.redis_cache import erase_entries
from whyserve.gateway.visits import require_id
from whyserve.store import erasure
from whyserve.store.database import Store
from whyserve.store.jobs import Jobs
from whyserve.store.origin import subject_hash
from whyserve.v1 import audit_log_pb2 as pb

_SHIPPING_SECONDS = 0.5
_TIDYING_SECONDS = 2.0
_EXPIRY_SECONDS = 60.0
_PARTING_SECONDS = 3.0  # for the last records; what is left stays in the spool
log = logging.getLogger(__name__)


class Housekeeping:
    """`forget` empties what this process remembers of callers' requests."""

    def __init__(
        self, store: Store, trail: Trail, options: GatewayOptions, metrics: Metrics, forget: Callable[[], None]
    ) -> None:
        self._store, self._trail, self._options, self._metrics, self._forget = store, trail, options, metrics, forget
        self._closing = threading.Event()
        self._forgotten = self._latest_purge = time.time()
        self._expired = 0.0
        self._threads = [
            threading.Thread(target=self._repeat, args=chore, daemon=True)
            for chore in ((trail.ship, _SHIPPING_SECONDS), (self._tidy, _TIDYING_SECONDS))
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closing.set()
        self._threads[0].join(_PARTING_SECONDS)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        failing = last = False
        while not last:
            last = self._closing.wait(seconds)
            try:
                chore()
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("%s", error, exc_info=not isinstance(error, WhyserveError))
                self._metrics.store_errors.inc()
                failing = True

    def _tidy(self) -> None:
        now, retention = time.time(), self._options.retention_seconds
        if retention and now - self._forgotten >= retention:  # entries in memory have no ages of their own
            self._forget()
            self._forgotten = now
        if not self._store.exists:
            return
        counts = Jobs(self._store).count_open()
        for state in OPEN:
            self._metrics.jobs(state).set(counts.get(state, 0))
        if retention and now - self._expired >= min(_EXPIRY_SECONDS, retention):
            erasure.expire(self._store, now - retention)
            self._expired = now
        if (latest := erasure.latest_purge(self._store)) > self._latest_purge:  # perhaps at another gateway
            self._forget()
            self._latest_purge = latest
        for purge_id in erasure.open_purges(self._store, bool(self._options.redis)):
            self._carry_out(purge_id)

    def _carry_out(self, purge_id: str) -> pb.PurgeResponse:
        """Without an audit log nothing says whose a cached answer is, so all of them go."""
        self._forget()
        try:
            if self._options.audit_mode == "off":
                erase_entries(self._options.redis, None)
            return erasure.carry_out(self._store, purge_id, lambda keys: erase_entries(self._options.redis, keys))
        except (redis.RedisError, OSError) as error:
            message = f"Redis failed ({type(error).__name__}); the purge is noted, and is finished when Redis is back"
            raise Unavailable("PURGE_UNFINISHED", message) from None

    def purge(self, request: pb.PurgeRequest) -> pb.PurgeResponse:
        """It waits on the store."""
        subject = subject_hash(request.subject) if request.subject else None
        request_id = None if subject else require_id(request.request_id, "request_id")
        self._trail.ship()
        return self._carry_out(erasure.order_purge(self._store, request_id, subject, bool(self._options.redis)))
