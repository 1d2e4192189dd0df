"""The request that something in the store came from."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from whyserve.store.database import insert_new
from whyserve.store.tables import subjects


def subject_hash(subject: str) -> str:
    """The store never holds a subject's id itself."""
    return hashlib.sha256(subject.encode()).hexdigest()


@dataclass(frozen=True)
class Origin:
    """The default is that of the operator, who sees what any caller stored."""

    request_id: str | None = None
    subject_hashes: Sequence[str] = ()
    caller: str = ""
    sees_all: bool = True

    def sees(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return sa.true() if self.sees_all else table.c.caller == self.caller


def note_subjects(connection: sa.Connection, requests: Iterable[tuple[Any, float]]) -> None:
    """Each has a `request_id` and `subject_hashes`, and comes with its time."""
    rows = [
        {"subject": subject, "request_id": request.request_id, "received": received}
        for request, received in requests
        for subject in request.subject_hashes
    ]
    insert_new(connection, subjects, rows)


def about(subject: str) -> sa.Select[Any]:
    """The ids of the requests that named the subject with this hash."""
    return sa.select(subjects.c.request_id).where(subjects.c.subject == subject)
