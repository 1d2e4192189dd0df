"""Dialogues."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def _source() -> list[sa.Column]:
    return [
        sa.Column("request_id", sa.String(64), nullable=False, index=True),
        sa.Column("received", sa.Double, nullable=False, index=True),
    ]


def upgrade() -> None:
    op.create_table(
        "dialogues",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("model", sa.String(80), nullable=False),
        sa.Column("digest", sa.String(80), nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("inputs", sa.LargeBinary, nullable=False),
        *_source(),
    )
    op.create_table(
        "turns",
        sa.Column("dialogue", sa.String(32), sa.ForeignKey("dialogues.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("idempotency_key", sa.String(64)),
        sa.Column("answered", sa.Boolean, nullable=False),
        sa.Column("turn", sa.LargeBinary, nullable=False),
        *_source(),
    )
