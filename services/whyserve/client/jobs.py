"""Work that goes on after its call has returned."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from whyserve.core.errors import Cancelled, DeadlineExceeded, WhyserveError
from whyserve.core.jobs import OPEN
from whyserve.v1 import jobs_pb2 as pb

type Exchange[T] = Generator[tuple[str, Any], Any, T]
_WAIT_SECONDS = 5.0
_WATCHED_SECONDS = 0.25


@dataclass(frozen=True)
class Line:
    """A client, as a job needs it."""

    run: Callable[[Exchange[Any]], Any]
    """Gives an exchange's result, or for the asyncio client an awaitable of it."""
    blocking: bool
    timeout: float | None
    read: Callable[[pb.Job], Any]
    """Makes a finished job's result."""


class Job[T]:
    """`state`, `progress` and `stage` ask the server. The asyncio client's say what `await refresh()` last saw.

    That client's methods are all to be awaited.
    """

    def __init__(self, line: Line, message: pb.Job) -> None:
        self._line, self._message = line, message
        self.id, self.kind, self.model = message.id, message.kind, message.model
        self.caller, self.request_id = message.caller, message.request_id

    def _now(self) -> pb.Job:
        if self._line.blocking and self._message.state in OPEN:
            self.refresh()
        return self._message

    @property
    def state(self) -> str:
        """queued, running, succeeded, failed or cancelled."""
        return self._now().state

    @property
    def progress(self) -> float:
        return self._now().progress

    @property
    def stage(self) -> str:
        return self._now().stage

    @property
    def done(self) -> bool:
        return self.state not in OPEN

    def _ask(self, name: str, request: Any) -> Exchange[Job[T]]:
        self._message = (yield name, request).job
        return self

    def refresh(self) -> Any:
        return self._line.run(self._ask("GetJob", pb.GetJobRequest(id=self.id)))

    def cancel(self) -> Any:
        """Stops it, unless it has ended."""
        return self._line.run(self._ask("CancelJob", pb.CancelJobRequest(id=self.id)))

    def delete(self) -> Any:
        """Stops it, and erases it with its inputs and its result."""

        def exchange() -> Exchange[None]:
            yield "DeleteJob", pb.DeleteJobRequest(id=self.id)

        return self._line.run(exchange())

    def result(self, timeout: float | None = None, on_progress: Callable[[float, str], object] | None = None) -> T:
        """Waits for the result, or raises the job's error. A `timeout` ends the waiting, not the job."""
        return self._line.run(self._wait(timeout, on_progress))

    def _wait(self, timeout: float | None, on_progress: Callable[[float, str], object] | None) -> Exchange[T]:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        longest = min(_WATCHED_SECONDS if on_progress else _WAIT_SECONDS, (self._line.timeout or float("inf")) / 2)
        while not self._message.HasField("result"):
            seconds = min(longest, deadline - time.monotonic())
            yield from self._ask("GetJob", pb.GetJobRequest(id=self.id, wait_seconds=seconds))
            job = self._message
            if job.state == "cancelled":
                raise Cancelled("JOB_CANCELLED", f"job {self.id} was cancelled")
            if job.state == "failed":
                raise WhyserveError.of(job.error.code, job.error.reason, job.error.message)
            if on_progress:
                on_progress(job.progress, job.stage or job.state)
            if job.state in OPEN and time.monotonic() >= deadline:
                raise DeadlineExceeded("DEADLINE_EXCEEDED", f"job {self.id} was still {job.state} when the time was up")
        return self._line.read(self._message)

    def to_dict(self) -> dict[str, Any]:
        """As it was last seen."""
        job = self._message
        fields = {
            name: getattr(job, name)
            for name in ("id", "kind", "model", "state", "progress", "stage", "attempts", "caller", "request_id")
        }
        times = {"created": job.create_time, "updated": job.update_time}
        error = {"reason": job.error.reason, "message": job.error.message} if job.HasField("error") else None
        return fields | {name: at.ToDatetime(UTC).isoformat() for name, at in times.items()} | {"error": error}

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.kind} of {self.model}, {self._message.state}>"
