"""The audit log in the store."""

from collections.abc import Sequence

import sqlalchemy as sa

from whyserve.core.errors import NotFound, quote
from whyserve.internal.v1.audit_entry_pb2 import AuditEntry
from whyserve.store.database import Store, insert_new
from whyserve.store.erasure import repeat_purges
from whyserve.store.origin import Origin, about, note_subjects, subject_hash
from whyserve.store.tables import audit_log
from whyserve.v1 import audit_log_pb2 as pb

_c = audit_log.c


def keep(store: Store, entries: Sequence[AuditEntry]) -> None:
    """Safe to repeat. A purge that came while they were on their way applies to them too."""
    records = [entry.record for entry in entries]
    times = [record.time.seconds + record.time.nanos / 1e9 for record in records]
    rows = [
        {
            "id": record.id,
            "request_id": record.request_id,
            "received": received,
            "caller": record.caller,
            "record": record.SerializeToString(),
            "cache_keys": entry.cache_keys,
            "contents": entry.contents,
        }
        for entry, record, received in zip(entries, records, times, strict=True)
    ]
    with store.transaction() as connection:
        insert_new(connection, audit_log, rows)
        note_subjects(connection, zip(records, times, strict=True))
    repeat_purges(store, min(times))  # after the commit, so that a purge either finds these or is found


def page(store: Store, origin: Origin, asked: pb.ListAuditRecordsRequest, limit: int) -> list[pb.AuditRecord]:
    query = sa.select(_c.record).where(origin.sees(audit_log)).order_by(_c.received.desc(), _c.id.desc()).limit(limit)
    if asked.request_id:
        query = query.where(_c.request_id == asked.request_id)
    if asked.caller:
        query = query.where(_c.caller == asked.caller)
    if asked.subject:
        query = query.where(_c.request_id.in_(about(subject_hash(asked.subject))))
    if asked.before:
        last = store.rows(sa.select(_c.received, _c.id).where(origin.sees(audit_log), _c.id == asked.before))
        if not last:
            raise NotFound("UNKNOWN_RECORD", f"before: there is no record {quote(asked.before)}", "before")
        query = query.where(sa.tuple_(_c.received, _c.id) < tuple(last[0]))
    return [pb.AuditRecord.FromString(record) for (record,) in store.rows(query)]


def with_values(store: Store, record: pb.AuditRecord) -> pb.AuditRecord:
    contents = [row.contents for row in store.rows(sa.select(_c.contents).where(_c.id == record.id))]
    return pb.AuditRecord.FromString(b"".join([record.SerializeToString(), *contents]))
