"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_INSTANT = sa.DateTime(timezone=True)


def _columns(names: str, kind: Any = sa.Text, nullable: bool = False, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable, **options) for name in names.split()]


def upgrade() -> None:
    op.bulk_insert(op.create_table("clock", *_columns("revision", sa.BigInteger)), [{"revision": 0}])
    op.create_table(
        "tasks",
        *_columns("id", primary_key=True),
        *_columns("task robot"),
        *_columns("created_at", _INSTANT),
        *_columns("revision rewritten", sa.BigInteger),
    )
    op.create_table(
        "episodes",
        *_columns("id", primary_key=True),
        *_columns("digest task_id uploader robot_id operator pack media score_version"),
        *_columns("revision pack_offset pack_length", sa.BigInteger),
        *_columns("received_at", _INSTANT),
        *_columns("problems scores"),
    )
    op.create_index("episodes_by_task", "episodes", ["task_id", "revision"])
    op.create_index("episodes_by_time", "episodes", ["received_at"])
    op.create_table(
        "quarantine",
        *_columns("id", primary_key=True),
        *_columns("episode_id uploader cause pack"),
        *_columns("pack_offset pack_length", sa.BigInteger),
        *_columns("at", _INSTANT),
    )
    op.create_table(
        "overrides",
        *_columns("id", primary_key=True),
        *_columns("episode_id decision note author"),
        *_columns("at", _INSTANT),
    )
    op.create_index("overrides_by_episode", "overrides", ["episode_id"])
    op.create_table(
        "releases",
        *_columns("cohort", primary_key=True),
        *_columns("number", sa.Integer, primary_key=True, autoincrement=False),
        *_columns("state created_at members"),
        *_columns("info", sa.LargeBinary),
        *_columns("manifest", sa.LargeBinary, nullable=True),
    )
    op.create_table("placements", *_columns("cohort episode_id", primary_key=True), *_columns("data_file media"))
    op.create_table("tombstones", *_columns("operator_sha256", primary_key=True), *_columns("at", _INSTANT))
    op.create_table("erased", *_columns("episode_id operator_sha256", primary_key=True), *_columns("uploader"))
    op.create_table(
        "tokens",
        *_columns("sha256", primary_key=True),
        *_columns("name"),
        *_columns("admin", sa.Boolean),
        *_columns("created_at", _INSTANT),
        *_columns("expires_at revoked_at", _INSTANT, nullable=True),
    )
