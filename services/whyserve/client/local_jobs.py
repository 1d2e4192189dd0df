"""The in-process client's store. It runs the jobs that it starts or waits for, one at a time, on threads."""

import atexit
import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from whyserve.core.errors import FailedPrecondition, WhyserveError
from whyserve.core.jobs import OPEN
from whyserve.core.work import Work
from whyserve.gateway import composed
from whyserve.gateway.audit.calls import Replay, list_records, open_replay
from whyserve.gateway.jobs import JobCalls, pauses
from whyserve.gateway.scope import Caller, Scope
from whyserve.gateway.visits import Visit
from whyserve.models.loaded import LoadedModels
from whyserve.serving.jobs import attend, perform
from whyserve.store.database import Store
from whyserve.store.jobs import Claim, Jobs
from whyserve.store.origin import Origin, subject_hash


class LocalJobs:
    def __init__(self, models: LoadedModels, store: str | None) -> None:
        self._models, self._jobs = models, Jobs(Store(models.repository.root, store))
        self.calls = JobCalls(models.repository, self._jobs)
        self.opaque = composed.opaque_calls(models.repository, self.calls.rules)
        self._turn, self._closing = threading.Lock(), threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        atexit.register(self.close)  # a thread that Python ends inside a model's C++ would abort the program

    def open_replay(self, request: Any, work: Work) -> Replay:
        return open_replay(self._models.repository, self._jobs.store, Origin(), request, work)

    def answer(self, name: str, request: Any, work: Work, subjects: Sequence[str], call: Caller) -> Any:
        """`call` makes any other call."""
        store, visit = self._jobs.store, Visit(name, ())
        visit.subject_hashes = list(map(subject_hash, subjects))
        if name in composed.COMPOSED:
            return composed.answer(name, Scope(self._models.repository, store, visit, call), request)
        if name == "Purge":
            raise FailedPrecondition("SERVER_NEEDED", "a purge needs the server, which also has the cache to erase")
        if name == "ListAuditRecords":
            return list_records(store, Origin(), request)
        if name in self.calls.starting:
            response = JobCalls(self._models.repository, Jobs(store, visit.origin)).starting[name](request, work)
            self._adopt(response.job.id)
            return response
        if name in self.calls.following:
            return self.calls.following[name](request)
        response, ended = self.calls.look(request)
        for pause in pauses(request):
            if ended:
                break
            work.check()
            self._adopt(request.id)
            time.sleep(pause)
            response, ended = self.calls.look(request)
        return response

    def _adopt(self, job_id: str) -> None:
        thread = threading.Thread(target=self._see_through, args=(job_id,), daemon=True)
        if self._threads.setdefault(job_id, thread) is thread:
            thread.start()

    def _see_through(self, job_id: str) -> None:
        with contextlib.suppress(WhyserveError):  # whoever asks for the job will hear of it
            while not self._closing.is_set() and self._jobs.get(job_id).state in OPEN:
                with self._turn:
                    attended = self._closing.is_set() or attend(self._jobs, self._start, self._closing, job_id)
                if not attended:
                    self._closing.wait(0.5)
        del self._threads[job_id]

    def _start(self, claim: Claim) -> tuple[Future[Any], Callable[[], object]]:
        future, work = Future[None](), Work()

        def run() -> None:
            try:
                perform(self._models, self._jobs, claim, work)
                future.set_result(None)
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()  # a pool's thread would keep the program from ending
        return future, work.cancel

    def close(self) -> None:
        """What has not ended is queued again, for a server or a later client."""
        atexit.unregister(self.close)
        self._closing.set()
        for thread in list(self._threads.values()):
            thread.join()
        self._jobs.store.close()
