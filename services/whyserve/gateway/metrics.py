"""The gateway's Prometheus metrics. No label holds a caller's text."""

from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from whyserve.core import limits
from whyserve.core.task import Task

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        common: dict[str, Any] = {"namespace": "whyserve", "registry": registry}
        labels = ["service", "method", "model", "device", "cache"]
        # Finding a labelled series takes a lock and several checks; these remember it.
        self.explain_seconds = cache(
            Histogram("explain_seconds", "Time to explain", labels, buckets=_SECONDS, **common).labels
        )
        self.predict_seconds = cache(
            Histogram("predict_seconds", "Time to predict", ["model", "device"], buckets=_SECONDS, **common).labels
        )
        self.requests = cache(Counter("requests", "Finished calls", ["service", "rpc", "status"], **common).labels)
        self.queue_depth = cache(
            Gauge("queue_depth", "Calls waiting for a service or running in it", ["service"], **common).labels
        )
        self.evaluations = cache(
            Counter("model_evaluations", "Inputs that models ran on", ["service", "method", "model"], **common).labels
        )
        self.batch_calls = cache(
            Histogram(
                "batch_calls",
                "Calls that shared a trip to a replica",
                ["service"],
                buckets=(1, 2, 4, 8, 16, 32, 64),
                **common,
            ).labels
        )
        self.cache_hits = Counter("cache_hits", "Inputs answered from the cache", **common)
        self.cache_misses = Counter("cache_misses", "Inputs that the cache lacked", **common)
        self.cache_shared = Counter("cache_shared", "Missed inputs that joined a computation under way", **common)
        self.cache_errors = Counter("cache_errors", "Redis commands that failed or timed out", **common)
        self.ready = Gauge("ready", "Whether the gateway takes calls", **common)
        self.jobs = cache(Gauge("jobs", "Jobs in the store that have not ended", ["state"], **common).labels)
        self.store_errors = Counter("store_errors", "Failed rounds of shipping records or of tidying", **common)
        self.audit_records = Counter("audit_records", "Audit records written", **common)
        self.spool_bytes = Gauge("audit_spool_bytes", "Audit records that wait for the store", **common)
        self.spool_limit = Gauge("audit_spool_limit_bytes", "With this much waiting, calls are refused", **common)
        self._models: set[str] = set()

    def model_label(self, task: Task) -> str:
        name = task.model.partition(":")[0]
        if len(self._models) < limits.MODEL_LABELS:
            self._models.add(name)
        return name if name in self._models else "(other)"
