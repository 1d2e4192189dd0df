"""Feedback, studies and their reviews."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def _about_a_model() -> list[sa.Column]:
    return [
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("name", sa.String(80), nullable=False, index=True),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    ]


def _source() -> list[sa.Column]:
    return [sa.Column("request_id", sa.String(64)), sa.Column("received", sa.Double)]


def upgrade() -> None:
    op.create_table("feedback", *_about_a_model(), sa.Column("withdrawn", sa.Boolean, nullable=False), *_source())
    op.create_table("studies", *_about_a_model())
    op.create_table(
        "reviews",
        sa.Column("study", sa.String(32), sa.ForeignKey("studies.id"), primary_key=True),
        sa.Column("reviewer", sa.String(64), primary_key=True),
        sa.Column("arm", sa.String(32), nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        *_source(),
    )
