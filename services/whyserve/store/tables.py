"""The store's tables. Every change needs a migration."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, MetaData, String, Table, Text

METADATA = MetaData()

# In any table, `received` is when a caller's data came, and `request_id` with which request. It is null in a row
# that was made from a model's reference data alone.

jobs = Table(
    "jobs",
    METADATA,
    Column("id", String(32), primary_key=True),
    Column("kind", String(32), nullable=False),
    Column("model", String(80), nullable=False),
    Column("idempotency_key", String(64), unique=True),
    Column("fingerprint", String(64), nullable=False),
    Column("state", String(16), nullable=False, index=True),
    Column("progress", Double, nullable=False),
    Column("stage", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("owner", String(32)),
    Column("lease_until", Double, nullable=False),
    Column("created", Double, nullable=False, index=True),
    Column("updated", Double, nullable=False),
    Column("error", LargeBinary),
    Column("trace", Text),
    Column("caller", Text),
    Column("request_id", String(64), index=True),
    Column("received", Double),
)

# Apart, since SQLite would write a large request again with every heartbeat.
job_contents = Table(
    "job_contents",
    METADATA,
    Column("id", String(32), ForeignKey("jobs.id"), primary_key=True),
    Column("request", LargeBinary, nullable=False),
    Column("result", LargeBinary),
)

# `definition` and `details` are two halves of a Concept message. An explanation reads only the first.
concepts = Table(
    "concepts",
    METADATA,
    Column("model", String(80), primary_key=True),
    Column("digest", String(80), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("kind", String(16), nullable=False),
    Column("layer", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("position", Integer, nullable=False),
    Column("definition", LargeBinary, nullable=False),
    Column("details", LargeBinary, nullable=False),
    Column("request_id", String(64)),
    Column("received", Double),
)

# Two halves of a RuleSet message, in the same way.
rules = Table(
    "rules",
    METADATA,
    Column("model", String(80), primary_key=True),
    Column("digest", String(80), primary_key=True),
    Column("definition", LargeBinary, nullable=False),
    Column("details", LargeBinary, nullable=False),
    Column("request_id", String(64)),
    Column("received", Double),
)

# `record` is an AuditRecord, and `contents` the fields that it has besides if values are kept.
audit_log = Table(
    "audit_log",
    METADATA,
    Column("id", String(32), primary_key=True),
    Column("request_id", String(64), nullable=False, index=True),
    Column("received", Double, nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("record", LargeBinary, nullable=False),
    Column("cache_keys", LargeBinary, nullable=False),
    Column("contents", LargeBinary, nullable=False),
)

subjects = Table(
    "subjects",
    METADATA,
    Column("subject", String(64), primary_key=True),
    Column("request_id", String(64), primary_key=True, index=True),
    Column("received", Double, nullable=False, index=True),
)

# One is to be carried out, perhaps again, while `done` is behind `asked`; if `in_redis`, by a gateway that has it.
purges = Table(
    "purges",
    METADATA,
    Column("id", String(32), primary_key=True),
    Column("request_id", String(64)),
    Column("subject", String(64)),
    Column("created", Double, nullable=False, index=True),
    Column("in_redis", Boolean, nullable=False),
    Column("asked", Integer, nullable=False),
    Column("done", Integer, nullable=False),
)

# `inputs` is an Inputs message.
dialogues = Table(
    "dialogues",
    METADATA,
    Column("id", String(32), primary_key=True),
    Column("model", String(80), nullable=False),
    Column("digest", String(80), nullable=False),
    Column("caller", Text, nullable=False),
    Column("inputs", LargeBinary, nullable=False),
    Column("request_id", String(64), nullable=False, index=True),
    Column("received", Double, nullable=False, index=True),
)

# `turn` is a Turn message.
turns = Table(
    "turns",
    METADATA,
    Column("dialogue", String(32), ForeignKey("dialogues.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("idempotency_key", String(64)),
    Column("answered", Boolean, nullable=False),
    Column("turn", LargeBinary, nullable=False),
    Column("request_id", String(64), nullable=False, index=True),
    Column("received", Double, nullable=False, index=True),
)

# `name` is a model's, and `content` a Feedback message. `received` is null unless that holds a caller's input.
feedback = Table(
    "feedback",
    METADATA,
    Column("id", String(32), primary_key=True),
    Column("name", String(80), nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("withdrawn", Boolean, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("request_id", String(64)),
    Column("received", Double),
)

studies = Table(
    "studies",
    METADATA,
    Column("id", String(32), primary_key=True),
    Column("name", String(80), nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

# `reviewer` is a hash of the caller and its code, and `content` a ReviewRecord.
reviews = Table(
    "reviews",
    METADATA,
    Column("study", String(32), ForeignKey("studies.id"), primary_key=True),
    Column("reviewer", String(64), primary_key=True),
    Column("arm", String(32), nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("request_id", String(64)),
    Column("received", Double),
)
