"""The backlog: episodes that lack a current result of some analyser, and the claims by which replicas share them.

A claim only saves work. If two replicas analyse one episode, they store the same results.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from fleetsift_common.catalog.database import Database, execute_in
from fleetsift_common.catalog.schema import backlog, episodes, tasks
from fleetsift_common.catalog.score_rows import decode_versions

CLAIM_S = 30.0
"""How long a claim lasts unless it is renewed."""


class Stage(StrEnum):
    SERIES = "series"
    """The analysers that need no video file. Curators have the scorer run them."""
    VIDEO = "video"


@dataclass(frozen=True, slots=True)
class VersionGroup:
    """The episodes of one robot model whose results have the same versions."""

    robot: str
    stored_as: str

    @property
    def versions(self) -> dict[str, str]:
        return decode_versions(self.stored_as)


class Backlog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def robots(self) -> list[str]:
        with self._database.reading() as connection:
            return sorted(connection.scalars(sa.select(tasks.c.robot).distinct()))

    def groups(self) -> list[VersionGroup]:
        """All episodes, grouped by robot model and analyser versions. This reads every episode's row."""
        query = sa.select(tasks.c.robot, episodes.c.score_version).join(tasks, tasks.c.id == episodes.c.task_id)
        with self._database.reading() as connection:
            return [VersionGroup(robot, versions) for robot, versions in sorted(connection.execute(query.distinct()))]

    def ids(self, group: VersionGroup, unless_in: Collection[Stage]) -> list[str]:
        """A group's episodes in the order of their packs, except those that are in one of the given stages."""
        with self._database.reading() as connection:
            return list(connection.scalars(_of(group, unless_in).order_by(episodes.c.pack, episodes.c.pack_offset)))

    def add_group(self, group: VersionGroup, unless_in: Collection[Stage]) -> None:
        """Put a group's episodes in the series stage, except those that are in one of the given stages."""
        rows = _of(group, unless_in).add_columns(sa.literal(Stage.SERIES.value), episodes.c.revision)
        statement = self._database.insert(backlog).from_select(["episode_id", "stage", "revision"], rows)
        with self._database.writing() as connection:
            connection.execute(statement.on_conflict_do_nothing())

    def claim(self, stage: Stage, most: int) -> list[str]:
        """Take some unclaimed episodes, the newest first, so that an operator does not wait behind old ones.

        Each time that an episode's claim runs out, its next one lasts longer. So an episode that crashes replicas is
        tried less and less often.
        """
        now = time.time()
        free = sa.select(backlog.c.episode_id).where(backlog.c.stage == stage, backlog.c.claimed_until < now)
        with self._database.reading() as connection:
            if connection.scalar(free.limit(1)) is None:
                return []
        chosen = free.order_by(backlog.c.revision.desc()).limit(most).with_for_update(skip_locked=True)
        until = now + CLAIM_S * (1 + backlog.c.attempts * backlog.c.attempts)
        with self._database.writing() as connection:
            ids = list(connection.scalars(chosen))
            connection.execute(_update(stage, ids).values(claimed_until=until, attempts=backlog.c.attempts + 1))
        return ids

    def renew(self, stage: Stage, ids: Sequence[str]) -> None:
        until = time.time() + CLAIM_S
        held = sa.update(backlog).where(backlog.c.stage == stage, backlog.c.claimed_until.between(1, until))
        with self._database.writing() as connection:
            execute_in(connection, held.values(claimed_until=until), backlog.c.episode_id, ids)

    def give_back(self, stage: Stage, ids: Sequence[str]) -> None:
        """End a claim that failed through no fault of the episodes."""
        with self._database.writing() as connection:
            connection.execute(_update(stage, ids).values(claimed_until=0, attempts=0))

    def finish(self, stage: Stage, ids: Sequence[str]) -> None:
        with self._database.writing() as connection:
            connection.execute(sa.delete(backlog).where(backlog.c.stage == stage, backlog.c.episode_id.in_(ids)))

    def counts(self) -> dict[str, int]:
        """How many episodes wait in each stage."""
        query = sa.select(backlog.c.stage, sa.func.count()).group_by(backlog.c.stage)
        with self._database.reading() as connection:
            return dict.fromkeys(Stage, 0) | {row.stage: row[1] for row in connection.execute(query)}

    def is_busy(self) -> bool:
        """Whether any replica is working on the backlog."""
        with self._database.reading() as connection:
            return bool(connection.scalar(sa.select(sa.exists().where(backlog.c.claimed_until > time.time()))))


def add_to_backlog(
    database: Database, connection: sa.Connection, entries: Sequence[tuple[str, Stage]], revision: int
) -> None:
    if entries:
        rows = [{"episode_id": episode_id, "stage": stage, "revision": revision} for episode_id, stage in entries]
        connection.execute(database.insert(backlog).on_conflict_do_nothing(), rows)


def _of(group: VersionGroup, unless_in: Collection[Stage]) -> sa.Select[tuple[str]]:
    waiting = sa.exists().where(backlog.c.episode_id == episodes.c.id, backlog.c.stage.in_(unless_in))
    query = sa.select(episodes.c.id).join(tasks, tasks.c.id == episodes.c.task_id)
    return query.where(tasks.c.robot == group.robot, episodes.c.score_version == group.stored_as, ~waiting)


def _update(stage: Stage, ids: Sequence[str]) -> sa.Update:
    return sa.update(backlog).where(backlog.c.stage == stage, backlog.c.episode_id.in_(ids))
