"""The request that something in the store came from."""

import hashlib
import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from whyserve.core import limits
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


def hashed_key(key: str, field: str = "idempotency_key") -> str | None:
    limits.require_at_most(len(key), 128, "characters", "shorten it", field)
    return hashlib.sha256(key.encode()).hexdigest() if key else None


def new_id(origin: Origin, request: Any) -> str:
    """The same for a repeat of a request that has an `idempotency_key`."""
    asked = origin.caller.encode() + b"\0" + request.SerializeToString(deterministic=True)
    return hashlib.sha256(asked).hexdigest()[:32] if hashed_key(request.idempotency_key) else uuid.uuid4().hex


def has_id(table: sa.Table, given: str) -> sa.ColumnElement[bool]:
    """PostgreSQL would fail on some texts that are no id."""
    return table.c.id == given if re.fullmatch("[0-9a-f]{32}", given) else sa.false()
