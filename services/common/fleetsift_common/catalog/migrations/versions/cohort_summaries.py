"""Each cohort's counts as they were last worked out."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "cohort_summaries",
        sa.Column("cohort_sha256", sa.Text, primary_key=True),
        sa.Column("basis", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
    )
