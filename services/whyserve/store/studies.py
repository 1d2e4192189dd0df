"""Studies, and their reviewers' records."""

import time
from collections import Counter
from collections.abc import Callable

import sqlalchemy as sa

from whyserve.core import limits
from whyserve.core.errors import NotFound, quote
from whyserve.internal.v1.feedback_job_pb2 import ReviewRecord
from whyserve.store.database import Store, insert_new, take_turns
from whyserve.store.origin import Origin, has_id, hashed_key, note_subjects, subject_hash
from whyserve.store.tables import reviews, studies
from whyserve.v1 import feedback_pb2 as pb


class Studies:
    def __init__(self, store: Store, origin: Origin) -> None:
        self._store, self._origin = store, origin

    def add(self, study: pb.Study) -> None:
        row = {"id": study.id, "name": study.model.partition(":")[0], "content": study.SerializeToString()}
        with self._store.transaction() as connection:
            insert_new(connection, studies, [{**row, "caller": self._origin.caller, "created": time.time()}])

    def _read(self, chosen: sa.ColumnElement[bool]) -> list[pb.Study]:
        query = sa.select(studies.c.content).where(chosen).order_by(studies.c.created.desc()).limit(limits.LISTED_JOBS)
        return [pb.Study.FromString(content) for (content,) in self._store.rows(query)]

    def of_model(self, name: str) -> list[pb.Study]:
        return self._read(studies.c.name == name)

    def get(self, study_id: str, own: bool) -> pb.Study:
        """With `own`, only one that the caller made, unless that is an admin."""
        for study in self._read(has_id(studies, study_id) & (self._origin.sees(studies) if own else sa.true())):
            return study
        raise NotFound("UNKNOWN_STUDY", f"id: there is no study {quote(study_id)}{' of yours' * own}", "id")

    def records(self, study: pb.Study) -> list[ReviewRecord]:
        query = sa.select(reviews.c.content).where(reviews.c.study == study.id)
        return [ReviewRecord.FromString(content) for (content,) in self._store.rows(query)]

    def advance(
        self,
        study: pb.Study,
        code: str,
        begin: Callable[[Counter[str]], ReviewRecord],
        step: Callable[[ReviewRecord], None],
    ) -> ReviewRecord:
        """`begin` makes a new reviewer's record, given how many each arm has. `step` changes it."""
        reviewer, now = subject_hash(f"{self._origin.caller}\0{hashed_key(code, 'reviewer')}"), time.time()
        own = (reviews.c.study == study.id) & (reviews.c.reviewer == reviewer)
        with self._store.transaction() as connection:
            take_turns(connection, study.id, reviews)
            if (stored := connection.execute(sa.select(reviews.c.content).where(own)).scalar()) is not None:
                step(record := ReviewRecord.FromString(stored))
                connection.execute(reviews.update().where(own).values(content=record.SerializeToString()))
                return record
            arms = Counter(connection.execute(sa.select(reviews.c.arm).where(reviews.c.study == study.id)).scalars())
            limits.require_at_most(arms.total() + 1, limits.REVIEWERS, "reviewers", "start another study", "id")
            step(record := begin(arms))
            row = {"study": study.id, "reviewer": reviewer, "arm": record.arm, "content": record.SerializeToString()}
            connection.execute(reviews.insert().values(**row, request_id=self._origin.request_id, received=now))
            note_subjects(connection, [(self._origin, now)])
            return record

    def delete(self, study: pb.Study) -> None:
        with self._store.transaction() as connection:
            take_turns(connection, study.id, reviews)
            connection.execute(reviews.delete().where(reviews.c.study == study.id))
            connection.execute(studies.delete().where(studies.c.id == study.id))
