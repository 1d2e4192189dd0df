"""Rules."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "rules",
        sa.Column("model", sa.String(80), primary_key=True),
        sa.Column("digest", sa.String(80), primary_key=True),
        sa.Column("definition", sa.LargeBinary, nullable=False),
        sa.Column("details", sa.LargeBinary, nullable=False),
    )
