"""Dialogues in the store, so that any gateway can go on with one."""

import contextlib
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from whyserve.core import limits
from whyserve.core.errors import NotFound, quote
from whyserve.store.database import Store
from whyserve.store.origin import Origin, has_id, hashed_key, new_id, note_subjects
from whyserve.store.tables import dialogues, subjects, turns
from whyserve.v1 import dialogue_pb2 as pb


def _unknown(dialogue_id: str) -> NotFound:
    return NotFound("UNKNOWN_DIALOGUE", f"id: there is no dialogue {quote(dialogue_id)}; start a new one", "id")


def _locked(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> Sequence[str]:
    """Their ids. Other writers of these dialogues wait until the transaction ends."""
    touch = dialogues.update().where(chosen).values(received=dialogues.c.received)
    return connection.execute(touch.returning(dialogues.c.id)).scalars().all()


def erase_dialogues(store: Store, chosen: sa.ColumnElement[bool]) -> int:
    with store.transaction() as connection:
        ids = [{"one": one} for one in _locked(connection, chosen)]
        for column in (turns.c.dialogue, dialogues.c.id) if ids else ():
            connection.execute(column.table.delete().where(column == sa.bindparam("one")), ids)
    return len(ids)


class Dialogues:
    """Those that the caller of `origin` may see."""

    def __init__(self, store: Store, origin: Origin) -> None:
        self._store, self._origin = store, origin

    def _own(self, dialogue_id: str) -> sa.ColumnElement[bool]:
        return has_id(dialogues, dialogue_id) & self._origin.sees(dialogues)

    def _insert(self, connection: sa.Connection, table: sa.Table, **values: Any) -> None:
        connection.execute(table.insert().values(request_id=self._origin.request_id, received=time.time(), **values))
        note_subjects(connection, [(self._origin, time.time())])

    def _insert_turn(self, connection: sa.Connection, dialogue_id: str, turn: pb.Turn, key: str | None) -> None:
        row = {
            "number": turn.number,
            "answered": turn.answered and not turn.feedback_id,
            "turn": turn.SerializeToString(),
        }
        self._insert(connection, turns, dialogue=dialogue_id, idempotency_key=key, **row)

    def start(self, request: pb.StartDialogueRequest, model: str, digest: str, first: pb.Turn) -> str:
        """Its id."""
        new = new_id(self._origin, request)
        row = {"id": new, "model": model, "digest": digest, "inputs": request.inputs.SerializeToString()}
        with contextlib.suppress(sa.exc.IntegrityError), self._store.transaction() as connection:  # a repeat
            self._insert(connection, dialogues, caller=self._origin.caller, **row)
            self._insert_turn(connection, new, first, None)
        return new

    def open(self, dialogue_id: str) -> Any:
        """Its row."""
        for row in self._store.rows(sa.select(dialogues).where(self._own(dialogue_id))):
            return row
        raise _unknown(dialogue_id)

    def subjects_of(self, row: Any) -> list[str]:
        query = sa.select(subjects.c.subject).where(subjects.c.request_id == row.request_id)
        return [one for (one,) in self._store.rows(query)]

    def _turns(self, row: Any, chosen: sa.ColumnElement[bool], most: int) -> list[pb.Turn]:
        query = sa.select(turns.c.turn).where(turns.c.dialogue == row.id, chosen).order_by(turns.c.number.desc())
        return [pb.Turn.FromString(one) for (one,) in self._store.rows(query.limit(most))]

    def transcript(self, row: Any) -> list[pb.Turn]:
        return self._turns(row, sa.true(), limits.TURNS)[::-1]

    def turn(self, row: Any, number: int | None = None) -> pb.Turn:
        """By default the last that was answered."""
        for turn in self._turns(row, turns.c.answered if number is None else turns.c.number == number, 1):
            return turn
        raise _unknown(row.id)

    def repeated(self, row: Any, key: str) -> pb.Turn | None:
        return next(iter(self._turns(row, turns.c.idempotency_key == hashed_key(key), 1)), None) if key else None

    def add(self, row: Any, turn: pb.Turn, key: str) -> pb.Turn:
        """Numbers it. If a turn with that key came meanwhile, that one stands."""
        own, hashed = turns.c.dialogue == row.id, hashed_key(key)
        with self._store.transaction() as connection:
            if not _locked(connection, dialogues.c.id == row.id):
                raise _unknown(row.id)
            earlier = sa.select(turns.c.turn).where(own, turns.c.idempotency_key == hashed)
            if hashed and (stored := connection.execute(earlier).scalar()):
                return pb.Turn.FromString(stored)
            turn.number = connection.execute(sa.select(sa.func.count()).where(own)).scalar_one()
            limits.require_at_most(turn.number + 1, limits.TURNS, "turns", "start a new dialogue", "id")
            self._insert_turn(connection, row.id, turn, hashed)
        return turn

    def delete(self, dialogue_id: str) -> None:
        if self._store.exists:
            erase_dialogues(self._store, self._own(dialogue_id))
