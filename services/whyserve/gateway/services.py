"""The public gRPC services."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.task import JOBS
from whyserve.core.work import THREADS, Work
from whyserve.gateway import catalog, composed
from whyserve.gateway.access.callers import question_of
from whyserve.gateway.audit.calls import list_records, open_replay
from whyserve.gateway.audit.housekeeping import Housekeeping
from whyserve.gateway.audit.trail import Trail
from whyserve.gateway.bridge import on_a_thread
from whyserve.gateway.calls import Call, ExplainCall, StreamCall
from whyserve.gateway.concepts import ConceptCall
from whyserve.gateway.counterfactuals import CounterfactualCall
from whyserve.gateway.dispatch import Dispatcher
from whyserve.gateway.jobs import JobCalls, pauses
from whyserve.gateway.metrics import Metrics
from whyserve.gateway.options import GatewayOptions
from whyserve.gateway.proofs import prediction
from whyserve.gateway.repeats import Repeats
from whyserve.gateway.scope import Scope
from whyserve.gateway.summaries import RankingCall, SummaryCall
from whyserve.gateway.verification import VerifyCall
from whyserve.gateway.visits import Visit
from whyserve.models.repository import Repository
from whyserve.store.database import Store
from whyserve.store.jobs import Jobs
from whyserve.v1 import attribution_pb2, concepts_pb2, inference_pb2, jobs_pb2


class Services:
    """Each call takes its request and its visit."""

    def __init__(
        self,
        repository: Repository,
        store: Store,
        options: GatewayOptions,
        dispatcher: Dispatcher,
        trail: Trail,
        metrics: Metrics,
    ) -> None:
        self._repository, self._store, self._dispatcher = repository, store, dispatcher
        self._trail, self._metrics = trail, metrics
        self._repeats = Repeats()
        self._media_threads = ThreadPoolExecutor(THREADS, "whyserve-media")
        self._shelves = JobCalls(repository, Jobs(store))
        # Of their own, so that a slow store holds up no online call, and a large request no look at a job.
        self._store_threads = ThreadPoolExecutor(4, "whyserve-store")
        self._starting_threads = ThreadPoolExecutor(2, "whyserve-start")
        self._turn_threads = ThreadPoolExecutor(limits.OPEN_TURNS, "whyserve-turn")
        self._nudges: set[asyncio.Task[bool]] = set()
        self.housekeeping = Housekeeping(store, trail, options, metrics, self._forget)
        self.calls = self._by_name()

    def _forget(self) -> None:
        self._dispatcher.forget()
        self._repeats.clear()

    async def _run[T](self, large: bool, media: bool, function: Callable[..., T], *arguments: Any) -> T:
        """Pictures and texts have threads of their own, so that a table never waits for one to be decoded."""
        if not large and not media:
            return function(*arguments)
        threads = self._media_threads if media else None
        return await asyncio.get_running_loop().run_in_executor(threads, function, *arguments)

    async def _open[C: Call](self, kind: Callable[[Repository, Any, Work], C], request: Any, visit: Visit) -> C:
        with Work() as work:
            if question_of(request).inputs.WhichOneof("kind") in ("table", None):
                return visit.through(await self._run(visit.large, False, kind, self._repository, request, work))
            with self._dispatcher.queue("media-decoding", request.ByteSize()):
                return visit.through(await self._run(visit.large, True, kind, self._repository, request, work))

    async def _records(self, call: Call, visit: Visit) -> tuple[np.ndarray, list[bool], str]:
        records, hits, engine = await self._dispatcher.explain(call)
        visit.hits = sum(hits)
        return records, hits, engine

    def _respond[T](self, call: Call, function: Callable[..., T], *arguments: Any) -> Awaitable[T]:
        return self._run(call.large, call.large and call.task.media, function, *arguments)

    def _device(self, call: Call) -> str:
        return call.device or self._dispatcher.backend.devices.get(call.task.model, "cpu")

    async def _predict(self, request: inference_pb2.PredictRequest, visit: Visit) -> inference_pb2.PredictResponse:
        started = time.perf_counter()
        call = await self._open(prediction, request, visit)
        records, _ = await self._dispatcher.compute(call)
        response = await self._respond(call, call.predictions, records)
        self._metrics.predict_seconds(self._metrics.model_label(call.task), self._device(call)).observe(
            time.perf_counter() - started
        )
        return response

    async def _explain(self, request: attribution_pb2.ExplainRequest, visit: Visit) -> attribution_pb2.ExplainResponse:
        if request.verify:
            return await self._explain_and_verify(request, visit)
        started = time.perf_counter()
        raw = b"" if visit.large else visit.caller.name.encode() + b"\0" + request.SerializeToString()
        repeat = self._repeats.find(raw)
        if repeat and repeat.call.card is not self._repository.open(request.model).card:
            repeat = None  # the name stands for another version now
        call = visit.through(repeat.call) if repeat else await self._open(ExplainCall, request, visit)
        records, hits, engine = await self._records(call, visit)
        if repeat and repeat.answers(records, hits, engine):
            response = repeat.response
        else:
            response = await self._respond(call, call.respond, records, hits, engine)
            if raw and all(hits) and not call.task.media:
                self._repeats.remember(raw, call, records, response)
        self._time(call, hits if call.use_cache else None, started)
        return response

    async def _explain_and_verify(self, request: attribution_pb2.ExplainRequest, visit: Visit) -> Any:
        started = time.perf_counter()
        call = await self._open(ExplainCall, request, visit)
        check = visit.through(VerifyCall(call))
        response = await self._respond(call, call.respond, *await self._records(call, visit))
        records, hits, _ = await self._dispatcher.explain(check)
        await self._respond(call, check.attach, records, response)
        self._time(check, hits if check.use_cache else None, started)
        return response

    async def _explain_concepts(self, request: concepts_pb2.ExplainConceptsRequest, visit: Visit) -> Any:
        started = time.perf_counter()
        shelf = await self._ask_store(self._store_threads, self._shelves.concepts.open, request)
        return await self._through_cache(
            lambda _, asked, work: ConceptCall(shelf, asked, work), request, visit, started
        )

    async def _through_cache(self, kind: Callable[..., Any], request: Any, visit: Visit, started: float = 0) -> Any:
        started = started or time.perf_counter()
        call = await self._open(kind, request, visit)
        records, hits, engine = await self._records(call, visit)
        response = await self._respond(call, call.respond, records, hits, engine)
        self._time(call, hits if call.use_cache else None, started)
        return response

    async def _compose(self, name: str, request: Any, visit: Visit) -> Any:
        def turn(call: Any) -> Any:
            return composed.answer(name, Scope(self._repository, self._store, visit, call), request)

        with self._dispatcher.queue("turns", request.ByteSize()):
            return await on_a_thread(self._turn_threads, turn, lambda rpc, asked: self.calls[rpc](asked, visit))

    async def _as_bytes(self, open_call: Callable[[Any], Any], request: Any, visit: Visit) -> Any:
        started = time.perf_counter()
        call = visit.through(await self._ask_store(self._store_threads, open_call, request))
        response = await self._respond(call, call.respond, *await self._dispatcher.compute(call))
        self._time(call, None, started)
        return response

    async def _ask_store[T](self, threads: ThreadPoolExecutor, call: Callable[..., T], request: Any, *more: Any) -> T:
        with self._dispatcher.queue(JOBS, request.ByteSize()):
            return await asyncio.get_running_loop().run_in_executor(threads, call, request, *more)

    def _jobs(self, visit: Visit) -> JobCalls:
        return JobCalls(self._repository, Jobs(self._store, visit.origin))

    async def _start_job(self, name: str, request: Any, visit: Visit) -> Any:
        with Work() as work:
            response = await self._ask_store(self._starting_threads, self._jobs(visit).starting[name], request, work)
        self._nudges.add(nudge := asyncio.create_task(self._dispatcher.backend.is_up(JOBS)))
        nudge.add_done_callback(self._nudges.discard)
        return response

    async def _follow_job(self, name: str, request: Any, visit: Visit) -> Any:
        return await self._ask_store(self._store_threads, self._jobs(visit).following[name], request)

    async def _get_job(self, request: jobs_pb2.GetJobRequest, visit: Visit) -> jobs_pb2.GetJobResponse:
        for pause in chain([0.0], pauses(request)):
            await asyncio.sleep(pause)
            response, ended = await self._ask_store(self._store_threads, self._jobs(visit).look, request)
            if ended:
                break
        return response

    async def _sum_up(self, kind: type[SummaryCall | RankingCall], request: Any, visit: Visit) -> Any:
        visit.large = True
        call: Any = await self._open(kind, request, visit)
        records, _, engine = await self._records(call, visit)
        return await self._run(True, call.task.media, call.summarize, records, engine)

    async def _stream(self, request: attribution_pb2.StreamExplainRequest, visit: Visit) -> AsyncIterator[Any]:
        started = time.perf_counter()
        call = await self._open(StreamCall, request, visit)
        backend = self._dispatcher.backend
        if not len(call.rows):
            yield call.step(call.no_records, True, backend.engine)
            return
        with self._dispatcher.admit(call):
            async with aclosing(backend.refine(call.task, call.rows)) as replies:
                async for reply in replies:
                    yield await self._respond(call, call.step, reply.records, reply.final, reply.engine)
        self._time(call, None, started)

    def _time(self, call: Call, hits: list[bool] | None, started: float) -> None:
        count = 0 if hits is None else sum(hits)
        cache = "off" if hits is None else "miss" if not count else "hit" if count == len(hits) else "partial"
        labels = call.task.service, call.task.method, self._metrics.model_label(call.task), self._device(call), cache
        self._metrics.explain_seconds(*labels).observe(time.perf_counter() - started)

    async def _ask_catalog(self, name: str, request: Any, visit: Visit) -> Any:
        response = await self._run(True, False, catalog.CALLS[name], self._repository, request)
        if name == "ListModels":
            return type(response)(models=[entry for entry in response.models if visit.caller.may_use(entry.name)])
        return response

    async def _read_log[T](self, read: Callable[..., T], request: Any, visit: Visit) -> T:
        def with_the_latest(_: Any) -> T:
            self._trail.ship()
            return read(self._store, visit.origin, request)

        return await self._ask_store(self._starting_threads, with_the_latest, request)

    async def _replay(self, request: Any, visit: Visit) -> Any:
        """With the rights that the caller has now."""
        with Work() as work:
            replay = await self._read_log(partial(open_replay, self._repository, work=work), request, visit)
        visit.caller.require_scope(replay.rpc, replay.request)
        visit.large = True
        response = await self.calls[replay.rpc](replay.request, visit)
        return await self._run(True, False, replay.judge, response, self._dispatcher.backend.engine)

    async def _purge(self, request: Any, visit: Visit) -> Any:
        return await self._ask_store(self._starting_threads, self.housekeeping.purge, request)

    def _by_name(self) -> dict[str, Any]:
        calls: dict[str, Any] = {name: partial(self._ask_catalog, name) for name in catalog.CALLS}
        calls |= {name: partial(self._start_job, name) for name in self._shelves.starting}
        calls |= {name: partial(self._follow_job, name) for name in self._shelves.following}
        calls |= {name: partial(self._compose, name) for name in composed.COMPOSED}
        opaque = composed.opaque_calls(self._repository, self._shelves.rules)
        calls |= {name: partial(self._as_bytes, open_call) for name, open_call in opaque.items()}
        return calls | {
            "GetJob": self._get_job,
            "Predict": self._predict,
            "Explain": self._explain,
            "ExplainConcepts": self._explain_concepts,
            "FindCounterfactuals": partial(self._through_cache, CounterfactualCall),
            "StreamExplain": self._stream,
            "Summarize": partial(self._sum_up, SummaryCall),
            "RankLayers": partial(self._sum_up, RankingCall),
            "ListAuditRecords": partial(self._read_log, list_records),
            "ReplayAnswer": self._replay,
            "Purge": self._purge,
        }
