"""Erases callers' data from every table that holds some: on request, and when it is too old.

A purge is noted before it is carried out, so that it is finished after a fault, and reaches records that come late.
"""

import time
import uuid
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from whyserve.core.examples import withhold_examples
from whyserve.store.database import Store
from whyserve.store.dialogues import erase_dialogues
from whyserve.store.origin import about
from whyserve.store.tables import (
    audit_log,
    concepts,
    dialogues,
    feedback,
    job_contents,
    jobs,
    purges,
    reviews,
    rules,
    subjects,
    turns,
)
from whyserve.v1.audit_log_pb2 import PurgeResponse
from whyserve.v1.concepts_pb2 import Concept
from whyserve.v1.surrogate_pb2 import RuleSet

Choice = Callable[[sa.Table], sa.ColumnElement[bool]]
_NEW_SECONDS = 2
_RECORDS = 5_000  # in one transaction, so that other writers get their turn


def _erase_records(store: Store, chosen: Choice, uncache: Callable[[bytes], None] | None) -> int:
    """Their cache entries go first, since only the records say which those are."""
    count, columns = 0, [audit_log.c.id, *[audit_log.c.cache_keys] * bool(uncache)]
    while True:
        with store.transaction() as connection:
            rows = connection.execute(sa.select(*columns).where(chosen(audit_log)).limit(_RECORDS)).all()
        if not rows:
            return count
        if uncache:
            uncache(b"".join(row.cache_keys for row in rows))
        with store.transaction() as connection:
            count += connection.execute(audit_log.delete().where(audit_log.c.id.in_([row.id for row in rows]))).rowcount


def _erase_jobs(store: Store, chosen: Choice) -> int:
    with store.transaction() as connection:
        # The jobs are locked before their contents, as by a runner that records its result.
        cancel = jobs.update().where(chosen(jobs)).values(state="cancelled").returning(jobs.c.id)
        ids = connection.execute(cancel).scalars().all()
        for table in (job_contents, jobs) if ids else ():
            connection.execute(table.delete().where(table.c.id == sa.bindparam("one")), [{"one": one} for one in ids])
    return len(ids)


def _erase_examples(store: Store, table: sa.Table, kind: Any, chosen: Choice) -> int:
    """What was learned stays, without the inputs that showed it."""
    with store.transaction() as connection:
        taken = table.update().where(chosen(table)).values(request_id=None, received=None)
        rows = connection.execute(taken.returning(table.c.details, *table.primary_key)).all()
        for details, *key in rows:
            withhold_examples(message := kind.FromString(details))
            own = sa.tuple_(*table.primary_key) == tuple(key)
            connection.execute(table.update().where(own).values(details=message.SerializeToString()))
    return len(rows)


def _erase_feedback(store: Store, chosen: sa.ColumnElement[bool]) -> tuple[int, int]:
    """The corrections, and the jobs that were handed one of them. It gives the two counts."""
    if not (ids := [one for (one,) in store.rows(sa.select(feedback.c.id).where(chosen))]):
        return 0, 0
    with store.transaction() as connection:
        trainings = sa.select(job_contents.c.id, job_contents.c.request).join(jobs).where(jobs.c.kind == "feedback")
        rows = connection.execute(trainings.execution_options(yield_per=1))
        copies = [job for job, request in rows if any(one.encode() in request for one in ids)]
    erased = _erase_jobs(store, lambda _: jobs.c.id.in_(copies))
    with store.transaction() as connection:
        return connection.execute(feedback.delete().where(feedback.c.id.in_(ids))).rowcount, erased


def _erase(store: Store, chosen: Choice, uncache: Callable[[bytes], None] | None = None) -> PurgeResponse:
    """Jobs go before examples, or one could still store some. Subjects go last, since they lead to the rest."""
    # A dialogue goes with any of its turns, since the later ones build on it, and so does its input in a correction.
    ended, later = sa.select(turns.c.dialogue).where(chosen(turns)), turns.alias()
    in_one = feedback.c.request_id.in_(sa.select(later.c.request_id).where(later.c.dialogue.in_(ended)))
    corrections, trainings = _erase_feedback(store, chosen(feedback) | in_one)
    erased = PurgeResponse(jobs=trainings + _erase_jobs(store, chosen))
    erased.examples = _erase_examples(store, concepts, Concept, chosen) + _erase_examples(store, rules, RuleSet, chosen)
    erased.dialogues = erase_dialogues(store, dialogues.c.id.in_(ended))
    erased.records = _erase_records(store, chosen, uncache)
    with store.transaction() as connection:
        erased.feedback = corrections + connection.execute(reviews.delete().where(chosen(reviews))).rowcount
        connection.execute(subjects.delete().where(chosen(subjects)))
    return erased


def _received(table: sa.Table) -> sa.ColumnElement[float]:
    return sa.func.coalesce(jobs.c.received, jobs.c.created) if table is jobs else table.c.received


def expire(store: Store, before: float) -> None:
    _erase(store, lambda table: _received(table) < before)
    with store.transaction() as connection:
        connection.execute(purges.delete().where(purges.c.created < before, purges.c.done == purges.c.asked))


def order_purge(store: Store, request_id: str | None, subject: str | None, in_redis: bool) -> str:
    """`subject` is a hash. It gives the purge's id."""
    noted = {"id": uuid.uuid4().hex, "request_id": request_id, "subject": subject, "created": time.time()}
    with store.transaction() as connection:
        connection.execute(purges.insert().values(**noted, in_redis=in_redis, asked=1, done=0))
    return str(noted["id"])


def repeat_purges(store: Store, since: float) -> None:
    with store.transaction() as connection:
        if connection.execute(sa.select(purges.c.id).where(purges.c.created >= since).limit(1)).first():
            connection.execute(purges.update().where(purges.c.created >= since).values(asked=purges.c.asked + 1))


def open_purges(store: Store, with_redis: bool) -> list[str]:
    """The ids of those that are left unfinished. A new one is still in the hands of whoever ordered it."""
    left = (purges.c.done < purges.c.asked) & (purges.c.created < time.time() - _NEW_SECONDS)
    return [
        one for (one,) in store.rows(sa.select(purges.c.id).where(left, purges.c.in_redis.in_([False, with_redis])))
    ]


def latest_purge(store: Store) -> float:
    return store.rows(sa.select(sa.func.max(purges.c.created)))[0][0] or 0


def carry_out(store: Store, purge_id: str, uncache: Callable[[bytes], None]) -> PurgeResponse:
    """`uncache` gets records' cache keys."""
    with store.transaction() as connection:
        purge = connection.execute(sa.select(purges).where(purges.c.id == purge_id)).one()
    requests = about(purge.subject).correlate(None) if purge.subject else [purge.request_id]
    erased = _erase(
        store, lambda table: table.c.request_id.in_(requests) & (_received(table) <= purge.created), uncache
    )
    with store.transaction() as connection:
        connection.execute(purges.update().where(purges.c.id == purge_id).values(done=purge.asked))
    return erased
