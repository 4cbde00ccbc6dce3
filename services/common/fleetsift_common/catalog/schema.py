"""The catalog's tables. A change here needs a migration in migrations/versions, and REVISION set to it."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

REVISION = "0008"
metadata = sa.MetaData()


class Instant(sa.TypeDecorator[datetime]):
    """A time in UTC, on SQLite too."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _required(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _place() -> list[sa.Column[Any]]:
    """Where a record lies in the raw packs."""
    return [_required("pack"), _required("pack_offset", sa.BigInteger), _required("pack_length", sa.BigInteger)]


clock = sa.Table("clock", metadata, _required("revision", sa.BigInteger))
"""One row. Every change to episodes or overrides first advances it, so revisions become visible in order."""

tasks = sa.Table(
    "tasks",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # a hash: a task's text is too long for PostgreSQL to index
    _required("task"),
    _required("robot"),
    _required("created_at", Instant),
    _required("revision", sa.BigInteger),  # of the latest change to its episodes or their overrides
    _required("rewritten", sa.BigInteger),  # of the latest change that took episodes away
    sa.Index("tasks_by_rewrite", "rewritten"),
)
"""Each task text on each robot model. The policy groups them into cohorts."""

episodes = sa.Table(
    "episodes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _required("digest"),
    _required("task_id"),
    _required("revision", sa.BigInteger),
    _required("uploader"),
    _required("robot_id"),
    _required("operator"),
    _required("received_at", Instant),
    *_place(),
    _required("media"),  # the SHA-256 of each raw media file that it needs, separated by spaces
    _required("score_version"),  # the version of each analyser whose results it has, as JSON
    _required("scores"),  # its row of the score table as JSON, so that a new metric needs no migration
    _required("problems"),  # JSON
    # The corrections in force, as JSON. `task_id` follows them; `scores`, `operator` and `robot_id` stay as recorded.
    sa.Column("labels", sa.Text, nullable=False, server_default=""),
    sa.Index("episodes_by_task", "task_id", "revision"),
    sa.Index("episodes_by_time", "received_at"),
)

backlog = sa.Table(
    "backlog",
    metadata,
    sa.Column("episode_id", sa.Text, primary_key=True),
    sa.Column("stage", sa.Text, primary_key=True),
    _required("revision", sa.BigInteger),  # the episode's, by which the newest go first
    sa.Column("claimed_until", sa.Float, nullable=False, server_default="0"),  # seconds since 1970
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    sa.Index("backlog_by_revision", "stage", "revision"),
)
"""Episodes that lack a current result of some analyser."""

quarantine = sa.Table(
    "quarantine",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # the episode's digest, or the record's SHA-256 if it has none
    _required("episode_id"),
    _required("uploader"),
    _required("cause"),
    _required("at", Instant),
    *_place(),
    # Only for a stored recording that was sent again with other labels: those labels, as JSON. It is not listed.
    sa.Column("other_labels", sa.Text, nullable=False, server_default=""),
)

overrides = sa.Table(
    "overrides",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # sorts by time
    _required("episode_id"),
    _required("decision"),
    _required("note"),
    _required("author"),
    _required("at", Instant),
    sa.Index("overrides_by_episode", "episode_id"),
)
"""A journal: an episode's latest entry holds."""

edits = sa.Table(
    "edits",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # sorts by time
    _required("version", sa.Integer),  # rises when an erasure takes something out of it
    _required("undoes"),  # the id of an earlier edit, or ""
    _required("labels"),  # JSON, or ""
    _required("decision"),
    _required("standing", sa.Boolean),
    _required("note"),
    _required("author"),
    _required("at", Instant),
    _required("conditions", sa.JSON),
    _required("matched", sa.Integer),
    sa.Index("edits_by_undoes", "undoes"),
)
"""A journal of new labels and decisions, each for any number of episodes."""

edited = sa.Table(
    "edited",
    metadata,
    sa.Column("episode_id", sa.Text, primary_key=True),
    sa.Column("edit_id", sa.Text, primary_key=True),
    sa.Index("edited_by_edit", "edit_id"),
)
"""The episodes of each edit, whether or not the catalog has them yet."""

split_positions = sa.Table(
    "split_positions",
    metadata,
    sa.Column("fingerprint", sa.Text, primary_key=True),
    _required("position", sa.Double),
)
"""For the samples of each episode that was ever released, the number that decides its side of a validation split."""

releases = sa.Table(
    "releases",
    metadata,
    sa.Column("cohort", sa.Text, primary_key=True),  # its prefix in the bucket
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    _required("state"),  # planned, sealed, published
    _required("created_at"),  # as in release.json; it tells a plan from one that was given up
    _required("members_sha256"),  # of the accepted ids and their corrections
    _required("info", sa.LargeBinary),  # release.json
    sa.Column("manifest", sa.LargeBinary),  # until it is published
)

placements = sa.Table(
    "placements",
    metadata,
    sa.Column("cohort", sa.Text, primary_key=True),
    sa.Column("episode_id", sa.Text, primary_key=True),
    _required("data_file"),
    _required("media"),
)
"""The data file under curated/ that holds each episode that was ever accepted."""

cohort_summaries = sa.Table(
    "cohort_summaries",
    metadata,
    sa.Column("cohort_sha256", sa.Text, primary_key=True),  # of its prefix, or of the id of one of its tasks
    _required("basis"),  # a hash of all that the summary was derived from
    _required("summary"),  # JSON
)
"""A cache of each cohort's counts, which spares a restarted curator from selecting it again."""

tombstones = sa.Table(
    "tombstones",
    metadata,
    sa.Column("operator_sha256", sa.Text, primary_key=True),
    _required("erased_at", Instant),
    sa.Column("lifted_at", Instant),  # when the operator was last allowed back
)
"""The operators who have been erased."""

erased = sa.Table(
    "erased",
    metadata,
    sa.Column("episode_id", sa.Text, primary_key=True),
    sa.Column("operator_sha256", sa.Text, primary_key=True),
    _required("uploader"),
)
"""The ids of the erased episodes, so that one which is sent again is erased again."""

applied = sa.Table("applied", metadata, sa.Column("key", sa.Text, primary_key=True))
"""The objects under raw/ that catching up with the bucket has read, and need not read again."""

retired_cohorts = sa.Table("retired_cohorts", metadata, sa.Column("cohort", sa.Text, primary_key=True))
"""The prefix of each cohort that has a retired.json in the bucket."""

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    _required("name"),
    _required("admin", sa.Boolean),
    _required("created_at", Instant),
    sa.Column("expires_at", Instant),
    sa.Column("revoked_at", Instant),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),  # of the secret in the browser's cookie
    _required("token_sha256"),  # of the token that signed in
    _required("expires_at", Instant),
)
"""The console's open sessions."""

review_claims = sa.Table(
    "review_claims",
    metadata,
    sa.Column("episode_sha256", sa.Text, primary_key=True),  # of the id, so that an erasure need not look here
    _required("reviewer"),  # the SHA-256 of a browser's cookie
    _required("expires_at", Instant),
)
"""The episode that each reviewer has open in the console."""

topics = sa.Table(
    "topics",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # Kafka's topic id, which changes when a topic is made again
    _required("first_seen_at", Instant),
    _required("last_seen_at", Instant),
    _required("waiting", sa.BigInteger),  # records that no worker had stored at last_seen_at
    sa.Column("stored_until", Instant),  # every record from before this time is stored
)
"""The last known state of each Kafka topic that the gateway has used."""
