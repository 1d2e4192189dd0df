"""Jobs in the store. Whoever runs one holds a lease on it, and cannot write once that has passed to another."""

import contextlib
import hashlib
import re
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from google.protobuf.any_pb2 import Any as AnyMessage
from google.protobuf.message import Message

from whyserve.core import limits
from whyserve.core.errors import Internal, InvalidArgument, NotFound, ResourceExhausted, WhyserveError, quote
from whyserve.core.jobs import OPEN
from whyserve.store.database import Store
from whyserve.store.origin import Origin, note_subjects
from whyserve.store.tables import job_contents, jobs
from whyserve.v1 import jobs_pb2 as pb

_RETRY_SECONDS = 1.0
_LOST = Internal(
    "JOB_LOST",
    f"the job was started {limits.JOB_ATTEMPTS} times, and failed or was killed each time; see the server's log",
)


@dataclass(frozen=True)
class Claim:
    id: str
    kind: str
    owner: str


def _state() -> sa.ColumnElement[str]:
    """A job whose runner has gone silent waits for another."""
    return sa.case(((jobs.c.state == "running") & (jobs.c.lease_until < time.time()), "queued"), else_=jobs.c.state)


def _select() -> sa.Select[Any]:
    return sa.select(jobs, _state().label("shown"))


def _message(row: Any) -> pb.Job:
    job = pb.Job(state=row.shown, **{name: getattr(row, name) for name in ("id", "kind", "model", "progress", "stage")})
    job.attempts, job.caller, job.request_id = row.attempts, row.caller or "", row.request_id or ""
    job.create_time.FromMicroseconds(int(row.created * 1e6))
    job.update_time.FromMicroseconds(int(row.updated * 1e6))
    if row.error:
        job.error.MergeFromString(row.error)
    return job


def _failure(error: WhyserveError) -> dict[str, Any]:
    stored = pb.JobError(code=error.number, reason=error.reason, message=error.message)
    return {"state": "failed", "error": stored.SerializeToString()}


def _change(where: sa.ColumnElement[bool], **values: Any) -> sa.Update:
    return jobs.update().where(where, jobs.c.state.in_(OPEN)).values(updated=time.time(), **values)


def _held(claim: Claim) -> sa.ColumnElement[bool]:
    return (jobs.c.id == claim.id) & (jobs.c.owner == claim.owner)


class Jobs:
    """Those that the caller of `origin` may see."""

    def __init__(self, store: Store, origin: Origin | None = None) -> None:
        self.store, self.origin = store, origin or Origin()

    def _rows(self, query: sa.Select[Any]) -> Sequence[Any]:
        return self.store.rows(query.where(self.origin.sees(jobs)))

    def _write(self, change: sa.Update) -> bool:
        with self.store.transaction() as connection:
            return connection.execute(change).rowcount == 1

    def _row(self, job_id: str, query: sa.Select[Any]) -> Any:
        rows = self._rows(query.where(jobs.c.id == job_id)) if re.fullmatch("[0-9a-f]{32}", job_id) else []
        if not rows:
            raise NotFound("UNKNOWN_JOB", f"id: there is no job {quote(job_id)}; `whyserve jobs list` shows them", "id")
        return rows[0]

    def submit(self, kind: str, asked: Any, prepare: Callable[[], tuple[str, Message]], copy_of: str = "") -> pb.Job:
        """Records a job, unless one with the `idempotency_key` of `asked` is there.

        `prepare` gives the model that it is about, and what its runner will need. A job with the inputs of
        another, `copy_of`, is erased with that one.
        """
        limits.require_at_most(len(asked.idempotency_key), 128, "characters", "shorten it", "idempotency_key")
        origin = self.origin
        own_key = f"{origin.caller}\0" * bool(origin.caller) + asked.idempotency_key
        key = hashlib.sha256(own_key.encode()).hexdigest() if asked.idempotency_key else None
        fingerprint = hashlib.sha256(kind.encode() + asked.SerializeToString(deterministic=True)).hexdigest()
        job_id = uuid.uuid4().hex
        earlier = _select().where(jobs.c.idempotency_key == key if key else jobs.c.id == job_id)
        if not self._rows(earlier):
            model, request = prepare()
            brings_inputs = not hasattr(asked, "data") or asked.data.HasField("inputs")
            source = (
                self.source(copy_of)
                if copy_of
                else {"request_id": origin.request_id, "received": time.time() if brings_inputs else None}
            )
            # With a key that came twice at once, the other call's job stands.
            with contextlib.suppress(sa.exc.IntegrityError), self.store.transaction() as connection:
                waiting = connection.execute(sa.select(sa.func.count()).where(jobs.c.state.in_(OPEN))).scalar_one()
                if waiting >= limits.OPEN_JOBS:
                    raise ResourceExhausted(
                        "OVERLOADED", f"{waiting} jobs are waiting; try again later, or cancel some"
                    )
                now = time.time()
                names = {"id": job_id, "kind": kind, "model": model, "idempotency_key": key, "fingerprint": fingerprint}
                start = {"state": "queued", "progress": 0, "stage": "", "attempts": 0, "lease_until": 0}
                connection.execute(
                    jobs.insert().values(**names, **start, **source, caller=origin.caller, created=now, updated=now)
                )
                note_subjects(connection, [(origin, now)])
                connection.execute(job_contents.insert().values(id=job_id, request=request.SerializeToString()))
        (row,) = self._rows(earlier)
        if row.fingerprint != fingerprint:
            message = f"idempotency_key: it was used for another request, which is job {row.id}; take a new one"
            raise InvalidArgument("KEY_REUSED", message, "idempotency_key")
        return _message(row)

    def get(self, job_id: str, with_result: bool = False) -> pb.Job:
        job = _message(self._row(job_id, _select()))
        if with_result and job.state == "succeeded":
            job.result.MergeFromString(self._content(job_id, "result"))
        return job

    def _content(self, job_id: str, name: str) -> bytes:
        return self._row(job_id, sa.select(job_contents.c[name]).join(jobs))[0]

    def request(self, job_id: str) -> bytes:
        return self._content(job_id, "request")

    def source(self, job_id: str) -> dict[str, Any]:
        """Where its inputs came from, for whatever is made of them."""
        return self._row(job_id, sa.select(jobs.c.request_id, jobs.c.received))._asdict()

    def count_open(self) -> dict[str, int]:
        return Counter(state for (state,) in self._rows(sa.select(_state()).where(jobs.c.state.in_(OPEN))))

    def trace(self, job_id: str) -> str | None:
        """What broke its last attempt, for the operator alone."""
        return self._row(job_id, sa.select(jobs.c.trace))[0]

    def page(self, state: str, limit: int, before: str) -> list[pb.Job]:
        query = _select().order_by(jobs.c.created.desc(), jobs.c.id.desc()).limit(limit)
        if state:
            query = query.where(_state() == state)
        if before:
            last = self._row(before, _select())
            query = query.where(sa.tuple_(jobs.c.created, jobs.c.id) < (last.created, last.id))
        return list(map(_message, self._rows(query)))

    def cancel(self, job_id: str) -> pb.Job:
        self._write(_change(jobs.c.id == self.get(job_id).id, state="cancelled"))
        return self.get(job_id)

    def delete(self, job_id: str) -> None:
        with contextlib.suppress(NotFound):
            self.get(job_id)
            with self.store.transaction() as connection:
                connection.execute(_change(jobs.c.id == job_id, state="cancelled"))  # locks in the order of `succeed`
                for table in (job_contents, jobs):
                    connection.execute(table.delete().where(table.c.id == job_id))

    def claim(self, job_id: str | None = None) -> Claim | None:
        """Takes that job, or else the oldest, if nobody holds it."""
        free = jobs.c.state.in_(OPEN) & (jobs.c.lease_until < time.time())
        wanted = free & (jobs.c.id == job_id) if job_id else free
        for row in self._rows(sa.select(jobs).where(wanted).order_by(jobs.c.created).limit(8)):
            untouched, owner = free & (jobs.c.id == row.id) & (jobs.c.attempts == row.attempts), uuid.uuid4().hex
            if row.attempts >= limits.JOB_ATTEMPTS:
                self._write(_change(untouched, **_failure(_LOST)))
                continue
            taken = {
                "state": "running",
                "owner": owner,
                "attempts": row.attempts + 1,
                "progress": 0,
                "stage": "starting",
            }
            if self._write(_change(untouched, lease_until=time.time() + limits.LEASE_SECONDS, **taken)):
                return Claim(row.id, row.kind, owner)
        return None

    def renew(self, claim: Claim) -> bool:
        """False if the job has ended, or has passed to another."""
        return self._write(_change(_held(claim), lease_until=time.time() + limits.LEASE_SECONDS))

    def advance(self, claim: Claim, progress: float, stage: str) -> bool:
        return self._write(_change(_held(claim), progress=progress, stage=stage))

    def release(self, claim: Claim, trace: str | None = None) -> None:
        """Queues it again. Without the `trace` of a fault, the attempt does not count."""
        counted = {"trace": trace.replace("\0", "")} if trace else {"attempts": jobs.c.attempts - 1}
        later = time.time() + _RETRY_SECONDS * bool(trace)
        self._write(
            _change(_held(claim), state="queued", owner=None, lease_until=later, progress=0, stage="", **counted)
        )

    def fail(self, claim: Claim, error: WhyserveError) -> None:
        self._write(_change(_held(claim), **_failure(error)))

    def succeed(self, claim: Claim, result: Message, keep: Callable[[sa.Connection], None] | None = None) -> None:
        """`keep` stores what outlasts the job. Either both are written, or neither."""
        with self.store.transaction() as connection:
            if connection.execute(_change(_held(claim), state="succeeded", progress=1, stage="")).rowcount:
                if keep:
                    keep(connection)
                (packed := AnyMessage()).Pack(result)
                stored = job_contents.update().where(job_contents.c.id == claim.id)
                connection.execute(stored.values(result=packed.SerializeToString()))
