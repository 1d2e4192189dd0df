"""A Ray Serve replica of one service."""

import asyncio
import contextlib
import os
import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from cachetools import LRUCache

from whyserve.core import limits, tracing
from whyserve.core.errors import Internal, WhyserveError
from whyserve.core.methods import choose
from whyserve.core.task import EAGER, Service, Task, application
from whyserve.core.work import Work
from whyserve.internal.v1 import worker_pb2 as pb
from whyserve.models.reference import REFERENCE, Reference
from whyserve.models.repository import Repository
from whyserve.serving.engine import engine_version
from whyserve.serving.guard import authorize, settle_in

_WARMED_MODELS = {False: 4, True: 2}
_MEDIA_NICENESS = 10  # on a shared core, a table's millisecond goes before an image's second
_parse = lru_cache(maxsize=1024)(Task.model_validate_json)


class Replica:
    """The event loop only passes messages; each call computes on a thread of its own."""

    def __init__(self, service: Service, repo: str, media: bool, gpu_share: float) -> None:
        from whyserve.serving.worker import Worker  # loads the engines, which the process that deploys this needs not

        settle_in(gpu_share)
        tracing.start(f"whyserve-{application(service, media)}")
        if media:
            os.nice(_MEDIA_NICENESS)
        self._media, self._service = media, service
        self._parse = Task.model_validate_json if media else _parse  # a task with concepts is too large to keep
        self._repository = Repository(repo)
        self._worker = Worker(self._repository)
        self._threads = ThreadPoolExecutor(limits.REPLICA_CALLS, "whyserve-call")
        self._remote_threads: LRUCache[str, ThreadPoolExecutor] = LRUCache(limits.MODELS_PER_REPLICA)
        if service in EAGER:
            threading.Thread(target=self._warm_up, daemon=True).start()

    def _warm_up(self) -> None:
        """Answers one question of the first few models, so that callers find them loaded and prepared."""
        for version in self._repository.promoted(self._media)[: _WARMED_MODELS[self._media]]:
            with contextlib.suppress(WhyserveError):  # a model's own callers will hear of it
                card = version.card
                if card.family == "remote":  # its server is not ours to load
                    continue
                method, params = choose(card, "", {}, card.outputs[0].name)
                question = {"method": method.name, "params": params.dump(card), "output": card.outputs[0].name}
                task = Task.of(card, self._service, **question)
                if self._media:  # loading runs its recorded test input; any more might take seconds
                    self._worker.model(task)
                elif len(rows := Reference.load(version.read(REFERENCE)).background[:1]):
                    self._worker.compute(task, rows, Work(30))

    def _results(self, task: bytes, rows: bytes, work: Work, stepwise: bool) -> Iterator[pb.Result]:
        counted, started = work.evaluations, time.thread_time() + work.seconds_elsewhere
        try:
            parsed = self._parse(task)
            for records, final in self._worker.refine(parsed, np.frombuffer(rows, parsed.dtype), work, stepwise):
                yield pb.Result(
                    records=records.tobytes(),
                    evaluations=work.evaluations - counted,
                    engine_version=engine_version(),
                    final=final,
                    seconds=time.thread_time() + work.seconds_elsewhere - started,
                    device=self._worker.model(parsed).device_name,
                )
                counted = work.evaluations
            return
        except WhyserveError as raised:
            error, trace = raised, ""
        except Exception:
            trace = traceback.format_exc()
            error = Internal("INTERNAL", f"the {self._service} service failed; the server's log has the details")
        failure = pb.Failure(code=error.number, reason=error.reason, message=error.message, traceback=trace)
        yield pb.Result(failure=failure, final=True)

    def _compute(self, request: pb.ComputeRequest, work: Work) -> pb.ComputeResponse:
        """Parts with the same task are computed together."""
        groups: dict[bytes, list[int]] = {}
        for at, part in enumerate(request.parts):
            groups.setdefault(part.task, []).append(at)
        results: dict[int, pb.Result] = {}
        for task, places in groups.items():
            parts, started = [request.parts[at] for at in places], time.time_ns()
            results.update(zip(places, self._together(task, [part.rows for part in parts], work), strict=True))
            for at, part in zip(places, parts, strict=True):
                self._trace(part, results[at], started)
        return pb.ComputeResponse(results=[results[at] for at in range(len(results))])

    def _trace(self, part: pb.Part, result: pb.Result, started: int) -> None:
        """Afterwards, since the parts of one computation belong to several traces."""
        if part.trace:
            task = self._parse(part.task)
            facts = {"model": task.model, "device": result.device, "evaluations": result.evaluations}
            tracing.ended(task.method, part.trace, started, facts, result.failure.reason)

    def _together(self, task: bytes, parts: list[bytes], work: Work) -> list[pb.Result]:
        """One result a part. If they fail as one, each is computed by itself, so that it fails alone."""
        if len(parts) > 1 and self._parse(task).opaque:
            return [result for rows in parts for result in self._together(task, [rows], work)]
        joined = b"".join(parts)
        whole = next(self._results(task, joined, work, stepwise=False))
        if len(parts) == 1:
            return [whole]
        if whole.HasField("failure"):
            return [next(self._results(task, rows, work, stepwise=False)) for rows in parts]
        records = whole.records
        bounds = [len(records) * end // len(joined) for end in accumulate(map(len, parts), initial=0)]
        return [
            pb.Result(
                records=records[start:stop],
                evaluations=0 if start else whole.evaluations,
                engine_version=whole.engine_version,
                final=True,
                device=whole.device,
                seconds=whole.seconds * (stop - start) / len(records),
            )
            for start, stop in pairwise(bounds)
        ]

    def _threads_for(self, part: pb.Part) -> ThreadPoolExecutor:
        """A thread that waits on a server outlasts its caller, so each remote model has threads of its own."""
        if not part.remote_model:
            return self._threads
        if part.remote_model not in self._remote_threads:
            self._remote_threads[part.remote_model] = ThreadPoolExecutor(limits.REPLICA_CALLS, "whyserve-remote-call")
        return self._remote_threads[part.remote_model]

    async def _in_thread[T](self, part: pb.Part, work: Work, function: Callable[..., T], *arguments: Any) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads_for(part), function, *arguments)
        except asyncio.CancelledError:
            work.cancel()
            raise

    async def Compute(self, request: pb.ComputeRequest, grpc_context: Any) -> pb.ComputeResponse:
        authorize(grpc_context)
        work = Work()
        return await self._in_thread(next(iter(request.parts), pb.Part()), work, self._compute, request, work)

    async def Refine(self, request: pb.RefineRequest, grpc_context: Any) -> AsyncIterator[pb.RefineResponse]:
        authorize(grpc_context)
        work, final = Work(), False
        results = self._results(request.part.task, request.part.rows, work, stepwise=True)
        while not final:
            started = time.time_ns()
            result: pb.Result = await self._in_thread(request.part, work, next, results)
            self._trace(request.part, result, started)
            final = result.final
            yield pb.RefineResponse(result=result)

    async def Ping(self, request: pb.PingRequest, grpc_context: Any) -> pb.PingResponse:
        authorize(grpc_context)
        return pb.PingResponse(engine_version=engine_version())
