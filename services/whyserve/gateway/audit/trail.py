"""Puts each call's record on disk before its answer leaves, and from there into the store."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from whyserve.core import defaults
from whyserve.core.errors import ResourceExhausted, Unauthenticated, WhyserveError
from whyserve.gateway.audit.records import make_entry
from whyserve.gateway.audit.spool import Spool
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.options import GatewayOptions
from whyserve.gateway.visits import Visit
from whyserve.models.repository import Repository
from whyserve.store import audit_log
from whyserve.store.database import Store

_UNRECORDED = frozenset({"ListModels", "GetModel", "ListMethods", "ListJobs"})


class Trail:
    """`engine` gives the version of the engine that now answers."""

    def __init__(
        self, repository: Repository, store: Store, options: GatewayOptions, metrics: Metrics, engine: Callable[[], str]
    ) -> None:
        self._repository, self._store, self._metrics, self._engine = repository, store, metrics, engine
        self._values, self._spool = options.audit_mode == "values", None
        if options.audit_mode != "off":
            folder = options.spool or repository.root / defaults.SPOOL_FOLDER
            self._spool = spool = Spool(folder, int(options.spool_megabytes * 2**20))
            metrics.spool_limit.set(spool.limit)
            metrics.spool_bytes.set_function(lambda: spool.size)

    def require_room(self, rpc: str) -> None:
        """Before the work, which might change something."""
        if self._spool and rpc not in _UNRECORDED:
            self._spool.require_room()

    def _write(self, visit: Visit, outcome: Any) -> None:
        assert self._spool is not None
        self._spool.append(make_entry(self._repository, visit, outcome, self._engine(), self._values))
        self._metrics.audit_records.inc()
        visit.recorded = True

    async def answered(self, visit: Visit, response: Any) -> None:
        if not self._spool or visit.rpc in _UNRECORDED:
            return
        if visit.rpc == "GetJob" and not response.job.HasField("result"):  # only a look at its progress
            return
        if visit.large or any(call.large or call.task.media for call in visit.calls):
            await asyncio.to_thread(self._write, visit, response)
        else:
            self._write(visit, response)

    def failed(self, visit: Visit, error: WhyserveError) -> None:
        """Strangers and floods are only counted, or they could fill the spool."""
        if self._spool and not isinstance(error, Unauthenticated | ResourceExhausted):
            with contextlib.suppress(WhyserveError):
                self._write(visit, error)

    def ship(self) -> None:
        """It waits on the store."""
        if self._spool:
            try:
                self._spool.ship(partial(audit_log.keep, self._store))
            except WhyserveError:
                self._spool.sync()
                raise
