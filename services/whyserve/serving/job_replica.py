"""The Serve application that turns the store's jobs into Ray tasks. It never scales, so none is lost to that."""

import contextlib
import os
import threading
from concurrent.futures import Future
from functools import cache, partial
from typing import Any

import ray

from whyserve.core.errors import WhyserveError
from whyserve.core.work import Work
from whyserve.internal.v1 import worker_pb2 as pb
from whyserve.models.repository import Repository
from whyserve.serving.guard import authorize, settle_in
from whyserve.serving.jobs import attend, perform
from whyserve.store.database import Store
from whyserve.store.jobs import Claim, Jobs

_POLL_SECONDS = 1.0
# An environment of its own also keeps Ray from making a replica of a process whose priority was lowered.
_ENVIRONMENT = {"env_vars": {"MALLOC_ARENA_MAX": "2"}}


@cache
def _open(repo: str, gpu_share: float) -> tuple[Any, Jobs]:
    """Once a process. Threads take the priority of the one that starts them, so that comes first."""
    os.nice(19)
    settle_in(gpu_share)
    from whyserve.models.loaded import LoadedModels

    repository = Repository(repo)
    return LoadedModels(repository), Jobs(Store(repository.root))


def run_job(repo: str, gpu_share: float, claim: Claim) -> None:
    perform(*_open(repo, gpu_share), claim, Work())


class JobReplica:
    def __init__(self, repo: str, slots: int, gpu_share: float) -> None:
        settle_in(0)
        self._jobs, self._news = Jobs(Store(Repository(repo).root)), threading.Event()
        # A task on a GPU would otherwise get a new process each time.
        options = {"num_cpus": 1, "num_gpus": gpu_share, "max_retries": 0, "max_calls": 0, "runtime_env": _ENVIRONMENT}
        self._launch = partial(ray.remote(**options)(run_job).remote, repo, gpu_share)
        for _ in range(slots):
            threading.Thread(target=self._serve, daemon=True).start()

    def _start(self, claim: Claim) -> tuple[Future[Any], Any]:
        task = self._launch(claim)
        return task.future(), partial(ray.cancel, task, force=True)

    def _serve(self) -> None:
        never = threading.Event()
        while True:
            self._news.clear()
            with contextlib.suppress(WhyserveError):  # callers hear of a store that is down from the gateway
                if attend(self._jobs, self._start, never):
                    continue
            self._news.wait(_POLL_SECONDS)

    async def Ping(self, request: pb.PingRequest, grpc_context: Any) -> pb.PingResponse:
        """The gateway also sends one for each new job."""
        authorize(grpc_context)
        self._news.set()
        return pb.PingResponse()
