"""A Ray Serve replica of one service."""

import asyncio
import contextlib
import hmac
import os
import threading
import time
import traceback
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np

from whyserve.core import limits
from whyserve.core.errors import Internal, Unauthenticated, WhyserveError
from whyserve.core.methods import choose
from whyserve.core.task import SECRET_HEADER, Service, Task
from whyserve.core.work import Work
from whyserve.internal.v1 import worker_pb2 as pb
from whyserve.models.reference import REFERENCE, Reference
from whyserve.models.repository import Repository
from whyserve.serving.launcher import HOME_VARIABLE, SECRET_VARIABLE
from whyserve.serving.worker import Worker, engine_version

_WARMED_MODELS = 4


class Replica:
    """The event loop only passes messages; each call computes on a thread of its own."""

    def __init__(self, service: Service, repo: str) -> None:
        os.environ["HOME"] = os.environ.get(HOME_VARIABLE, os.environ["HOME"])  # Ray runs with a private one
        self._service, self._secret = service, os.environ[SECRET_VARIABLE].encode()
        self._repository = Repository(repo)
        self._worker = Worker(self._repository)
        self._threads = ThreadPoolExecutor(limits.REPLICA_CALLS, "whyserve-call")
        threading.Thread(target=self._warm_up, daemon=True).start()

    def _warm_up(self) -> None:
        """Answers one question of the first few models, so that callers find them loaded and prepared."""
        for name in self._repository.names()[:_WARMED_MODELS]:
            with contextlib.suppress(WhyserveError):  # a model's own callers will hear of it
                version = self._repository.open(name)
                card, rows = version.card, Reference.load(version.read(REFERENCE)).background[:1]
                method, params = choose(card, "", {}, card.outputs[0].name)
                question = {
                    "method": method.name,
                    "params": params.model_dump(),
                    "output": card.outputs[0].name,
                }
                if len(rows):
                    self._worker.compute(
                        Task(service=self._service, model=card.ref, digest=card.digest, **question),
                        rows,
                        Work(30),
                    )

    def _authorize(self, context: Any) -> None:
        """Serve's ingress listens on every interface, so only the gateway's secret gets an answer."""
        given = dict(context.invocation_metadata()).get(SECRET_HEADER, "")
        if not hmac.compare_digest(given.encode(), self._secret):
            context.set_code(grpc.StatusCode.UNAUTHENTICATED)
            context.set_details("call the whyserve gateway, not its services")
            raise Unauthenticated("NOT_THE_GATEWAY", "a caller without the gateway's secret was refused")

    def _responses(self, request: pb.ComputeRequest, work: Work, stepwise: bool) -> Iterator[pb.ComputeResponse]:
        counted, started = 0, time.thread_time()
        try:
            task = Task.model_validate_json(request.task)
            for records, final in self._worker.refine(task, np.frombuffer(request.rows), work, stepwise):
                yield pb.ComputeResponse(
                    records=records.tobytes(),
                    evaluations=work.evaluations - counted,
                    engine_version=engine_version(),
                    final=final,
                    seconds=time.thread_time() - started,
                )
                counted = work.evaluations
            return
        except WhyserveError as raised:
            error, trace = raised, ""
        except Exception:
            trace = traceback.format_exc()
            error = Internal("INTERNAL", f"the {self._service} service failed; the server's log has the details")
        yield pb.ComputeResponse(
            failure=pb.Failure(code=error.number, reason=error.reason, message=error.message, traceback=trace),
            final=True,
        )

    async def _next(self, responses: Iterator[pb.ComputeResponse], work: Work) -> pb.ComputeResponse:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, next, responses)
        except asyncio.CancelledError:
            work.cancel()
            raise

    async def Compute(self, request: pb.ComputeRequest, grpc_context: Any) -> pb.ComputeResponse:
        self._authorize(grpc_context)
        work = Work()
        return await self._next(self._responses(request, work, stepwise=False), work)

    async def Refine(self, request: pb.RefineRequest, grpc_context: Any) -> AsyncIterator[pb.RefineResponse]:
        self._authorize(grpc_context)
        work, final = Work(), False
        responses = self._responses(request.request, work, stepwise=True)
        while not final:
            response = await self._next(responses, work)
            final = response.final
            yield pb.RefineResponse(response=response)

    async def Ping(self, request: pb.PingRequest, grpc_context: Any) -> pb.PingResponse:
        self._authorize(grpc_context)
        return pb.PingResponse(engine_version=engine_version())
