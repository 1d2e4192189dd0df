"""The in-process client: the gateway's calls and a replica's worker, without gRPC or Ray between them."""

import os
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import numpy as np

from whyserve.client.sync import Client, Reply
from whyserve.core import defaults
from whyserve.core.work import Work
from whyserve.gateway import catalog
from whyserve.gateway.cache import MemoryCache, assemble
from whyserve.gateway.calls import Call, ExplainCall, StreamCall
from whyserve.gateway.counterfactuals import CounterfactualCall
from whyserve.gateway.proofs import prediction
from whyserve.gateway.summaries import RankingCall, SummaryCall
from whyserve.gateway.verification import VerifyCall
from whyserve.models.once import Once
from whyserve.models.repository import Repository
from whyserve.serving.engine import engine_version
from whyserve.serving.worker import Worker


class _InProcess:
    def __init__(self, repository: Repository, store: str | None) -> None:
        self._repository, self._store = repository, store
        self._empty()

    def _empty(self) -> None:
        self._worker, self._cache = Worker(self._repository), MemoryCache(defaults.CACHE_MEGABYTES)
        self._opened: dict[str, Any] = {}
        self._once = Once(self._opened)

    def close(self) -> None:
        for part in self._opened.values():
            part.close()
        self._empty()

    def _jobs(self) -> Any:
        from whyserve.client.local_jobs import LocalJobs  # loads SQLAlchemy

        return self._once.get("jobs", lambda: LocalJobs(self._worker.models, self._store))

    def _compute(self, call: Call, rows: np.ndarray, work: Work) -> np.ndarray:
        return self._worker.compute(call.task, rows, work) if len(rows) else call.no_records

    def _explain(self, call: Call, work: Work) -> tuple[np.ndarray, list[bool]]:
        if not call.use_cache:
            return self._compute(call, call.rows, work), [False] * len(call.rows)
        keys = call.keys(engine_version())
        records, hits = assemble(self._cache.read(keys), call.width, call.task.dtype)
        missed = [at for at, hit in enumerate(hits) if not hit]
        records[missed] = self._compute(call, call.rows[missed], work)
        self._cache.write([keys[at] for at in missed], records[missed])
        return records, hits

    def call(self, name: str, request: Any, timeout: float | None, subjects: Sequence[str] = ()) -> Reply:
        with Work(timeout) as work:
            return self._answer(name, request, work, subjects), None

    def _answer(self, name: str, request: Any, work: Work, subjects: Sequence[str] = ()) -> Any:
        if name == "Predict":
            asked = prediction(self._repository, request, work)
            return asked.predictions(self._compute(asked, asked.rows, work))
        if name == "Explain":
            explanation = ExplainCall(self._repository, request, work)
            check = VerifyCall(explanation) if request.verify else None
            response = explanation.respond(*self._explain(explanation, work), engine_version())
            if check:
                check.attach(self._explain(check, work)[0], response)
            return response
        if name == "FindCounterfactuals":
            search = CounterfactualCall(self._repository, request, work)
            return search.respond(*self._explain(search, work), engine_version())
        if name in ("Summarize", "RankLayers"):
            summary = (SummaryCall if name == "Summarize" else RankingCall)(self._repository, request, work)
            return summary.summarize(self._explain(summary, work)[0], engine_version())
        if name == "ExplainConcepts":
            from whyserve.gateway.concepts import ConceptCall  # loads scipy

            call = ConceptCall(self._jobs().calls.concepts.open(request), request, work)
            return call.respond(*self._explain(call, work), engine_version())
        if name in catalog.CALLS:
            return catalog.CALLS[name](self._repository, request)
        if open_call := self._jobs().opaque.get(name):
            opaque = open_call(request)
            return opaque.respond(self._compute(opaque, opaque.rows, work), engine_version())
        if name == "ReplayAnswer":
            replay = self._jobs().open_replay(request, work)
            return replay.judge(self._answer(replay.rpc, replay.request, work), engine_version())
        return self._jobs().answer(name, request, work, subjects, partial(self._answer, work=work, subjects=subjects))

    def stream(self, name: str, request: Any, timeout: float | None, subjects: Sequence[str]) -> Generator[Reply]:
        with Work(timeout) as work:
            call = StreamCall(self._repository, request, work)
            steps = self._worker.refine(call.task, call.rows, work) if len(call.rows) else [(call.no_records, True)]
            for records, final in steps:
                yield call.step(records, final, engine_version()), None


def local(
    repo: str | os.PathLike[str] = defaults.REPOSITORY, timeout: float | None = None, store: str | None = None
) -> Client:
    """A client that serves the repository in this process. It needs the `server` extra.

    `store` is the URL of the database that holds its jobs.
    """
    return Client(_InProcess(Repository(repo), store), timeout)
