"""Tombstones: what is left of an operator whose episodes were erased, so that those episodes stay erased."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import sqlalchemy as sa

from fleetsift_common.catalog.database import Database, chunks
from fleetsift_common.catalog.episodes import read_tombstones
from fleetsift_common.catalog.schema import episodes, erased, overrides, tombstones
from fleetsift_common.catalog.tasks import advance, drop_if_empty, remove


class Erasures:
    def __init__(self, database: Database) -> None:
        self._database = database

    def tombstones(self) -> dict[str, datetime]:
        """When each operator was last erased, by the SHA-256 of their name."""
        with self._database.reading() as connection:
            return read_tombstones(connection)

    def episodes_of(self, operator: str) -> dict[str, str]:
        """Uploaders by episode id."""
        query = sa.select(episodes.c.id, episodes.c.uploader).where(episodes.c.operator == operator)
        with self._database.reading() as connection:
            return {row.id: row.uploader for row in connection.execute(query)}

    def set_tombstone(self, operator_sha256: str, at: datetime) -> None:
        """Once this returns, no worker can add an episode that it covers."""
        statement = self._database.insert(tombstones).values(operator_sha256=operator_sha256, at=at)
        with self._database.writing() as connection:
            advance(connection)
            connection.execute(statement.on_conflict_do_update(index_elements=["operator_sha256"], set_={"at": at}))

    def remove_episodes(self, ids: Sequence[str]) -> None:
        with self._database.writing() as connection:
            drop_if_empty(connection, remove(connection, ids, advance(connection)))
            for some in chunks(ids):
                connection.execute(sa.delete(overrides).where(overrides.c.episode_id.in_(some)))

    def note(self, uploaders: Mapping[tuple[str, str], str]) -> None:
        """Remember erased episodes, given as uploaders by operator's hash and episode id."""
        if rows := [{"operator_sha256": key[0], "episode_id": key[1], "uploader": by} for key, by in uploaders.items()]:
            with self._database.writing() as connection:
                connection.execute(self._database.insert(erased).on_conflict_do_nothing(), rows)

    def is_noted(self, operator_sha256: str, episode_id: str) -> bool:
        found = sa.exists().where(erased.c.episode_id == episode_id, erased.c.operator_sha256 == operator_sha256)
        with self._database.reading() as connection:
            return bool(connection.scalar(sa.select(found)))

    def uploaders(self, ids: Sequence[str]) -> dict[str, str]:
        """Of those of these episodes that are erased."""
        with self._database.reading() as connection:
            found = (connection.execute(sa.select(erased).where(erased.c.episode_id.in_(some))) for some in chunks(ids))
            return {row.episode_id: row.uploader for rows in found for row in rows}
