"""Renames two columns, so that curators of version 0.1 stop work while a rolling upgrade replaces them.

They know nothing of edits, videos, split positions or pinned sets, so what they published or collected would be wrong.
Their workers read `tombstones` before each batch, and their publishers and `gc` read `releases`. Both reads now fail,
which they take for an outage: they wait, and the episodes stay in the log. Ingest reads neither table, and goes on.
"""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.alter_column("tombstones", "at", new_column_name="erased_at")
    op.alter_column("releases", "members", new_column_name="members_sha256")
