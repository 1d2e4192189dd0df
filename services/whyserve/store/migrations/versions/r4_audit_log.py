"""The audit log, and the requests that stored things came from."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("caller", sa.Text))
    for table in ("jobs", "concepts", "rules"):
        op.add_column(table, sa.Column("request_id", sa.String(64)))
        op.add_column(table, sa.Column("received", sa.Double))
    op.execute("UPDATE concepts SET received = created WHERE kind = 'taught'")
    op.create_index("ix_jobs_request_id", "jobs", ["request_id"])
    op.create_table(
        "audit_log",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("request_id", sa.String(64), nullable=False, index=True),
        sa.Column("received", sa.Double, nullable=False, index=True),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("record", sa.LargeBinary, nullable=False),
        sa.Column("cache_keys", sa.LargeBinary, nullable=False),
        sa.Column("contents", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "subjects",
        sa.Column("subject", sa.String(64), primary_key=True),
        sa.Column("request_id", sa.String(64), primary_key=True, index=True),
        sa.Column("received", sa.Double, nullable=False, index=True),
    )
    op.create_table(
        "purges",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("request_id", sa.String(64)),
        sa.Column("subject", sa.String(64)),
        sa.Column("created", sa.Double, nullable=False, index=True),
        sa.Column("in_redis", sa.Boolean, nullable=False),
        sa.Column("asked", sa.Integer, nullable=False),
        sa.Column("done", sa.Integer, nullable=False),
    )
