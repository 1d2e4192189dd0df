"""The feedback on all versions of a model's name."""

import time
import uuid
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from whyserve.core import limits
from whyserve.core.errors import NotFound, quote
from whyserve.store.database import Store, take_turns
from whyserve.store.origin import Origin, has_id, note_subjects
from whyserve.store.tables import feedback
from whyserve.v1 import feedback_pb2 as pb


def _message(row: Any) -> pb.Feedback:
    one = pb.Feedback.FromString(row.content)
    one.id, one.author, one.withdrawn = row.id, row.caller, row.withdrawn
    one.create_time.FromMicroseconds(int(row.created * 1e6))
    return one


class Corrections:
    """Everybody's can be read. The caller of `origin` writes, and withdraws what it may see as its own."""

    def __init__(self, store: Store, name: str, origin: Origin) -> None:
        self._store, self._name, self._origin = store, name, origin
        self._all = sa.select(feedback).where(feedback.c.name == name).order_by(feedback.c.created)

    def read(self) -> list[pb.Feedback]:
        return list(map(_message, self._store.rows(self._all)))

    def give(self, given: pb.Feedback) -> pb.Feedback:
        origin, content, now = self._origin, given.SerializeToString(deterministic=True), time.time()
        with self._store.transaction() as connection:
            take_turns(connection, self._name, feedback)
            counting = connection.execute(self._all.where(~feedback.c.withdrawn)).all()
            for row in counting:
                if (row.caller, row.content) == (origin.caller, content):
                    if row.request_id:  # its input is about the people whom either call names
                        note_subjects(connection, [(replace(origin, request_id=row.request_id), now)])
                    return _message(row)
            limits.require_at_most(len(counting) + 1, limits.FEEDBACK, "corrections", "withdraw some", "feedback")
            own = {"id": uuid.uuid4().hex, "name": self._name, "caller": origin.caller, "content": content}
            source = {"request_id": origin.request_id, "received": now} if given.HasField("inputs") else {}
            note_subjects(connection, [(origin, now)])
            insert = feedback.insert().values(**own, **source, created=now, withdrawn=False)
            return _message(connection.execute(insert.returning(feedback)).one())

    def withdraw(self, feedback_id: str) -> pb.Feedback:
        """Without an id, the caller's latest that counts."""
        latest = (feedback.c.caller == self._origin.caller) & ~feedback.c.withdrawn
        chosen = has_id(feedback, feedback_id) & self._origin.sees(feedback) if feedback_id else latest
        for row in self._store.rows(self._all.where(chosen))[-1:]:
            with self._store.transaction() as connection:
                connection.execute(feedback.update().where(feedback.c.id == row.id).values(withdrawn=True))
            (withdrawn := _message(row)).withdrawn = True
            return withdrawn
        which = f" {quote(feedback_id)}" * bool(feedback_id)
        raise NotFound("UNKNOWN_FEEDBACK", f"id: you have given {self._name} no feedback{which} to withdraw", "id")
