"""People's decisions on episodes: the journal of single ones, read together with those that edits make in bulk."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fleetsift.store import Store
from fleetsift_common.catalog.database import Database
from fleetsift_common.catalog.edits import IN_FORCE
from fleetsift_common.catalog.journal import Document, Journal
from fleetsift_common.catalog.schema import edited, edits, episodes, overrides, tasks
from fleetsift_common.catalog.tasks import advance
from fleetsift_common.keys import OVERRIDES


@dataclass(frozen=True, slots=True)
class Decision:
    id: str
    episode_id: str
    decision: str
    """keep, drop or undo."""
    note: str
    author: str
    at: datetime


_IN_BULK = (
    sa.select(edits.c.id, edited.c.episode_id, edits.c.decision, edits.c.note, edits.c.author, edits.c.at)
    .join(edited, edited.c.edit_id == edits.c.id)
    .where(edits.c.decision != "", IN_FORCE)
)
_DECISIONS = sa.union_all(sa.select(overrides), _IN_BULK).subquery()


class Overrides:
    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self.journal = Journal(database, store, OVERRIDES, self._apply)

    def add(self, decision: Decision) -> None:
        self.journal.append(asdict(decision) | {"at": decision.at.isoformat()}, decision.id)

    def _apply(self, document: Document) -> None:
        values = {each.name: document[each.name] for each in fields(Decision)}
        values["at"] = datetime.fromisoformat(values["at"])
        decision = Decision(**values)
        task_id = sa.select(episodes.c.task_id).where(episodes.c.id == decision.episode_id).scalar_subquery()
        with self._database.writing() as connection:
            revision = advance(connection)
            connection.execute(self._database.insert(overrides).values(asdict(decision)).on_conflict_do_nothing())
            connection.execute(sa.update(tasks).where(tasks.c.id == task_id).values(revision=revision))

    def of_tasks(self, task_ids: Sequence[str]) -> list[Decision]:
        """Oldest first."""
        query = sa.select(_DECISIONS).join(episodes, episodes.c.id == _DECISIONS.c.episode_id)
        return _oldest_first(self._database.read_in(query, episodes.c.task_id, task_ids))

    def of_episode(self, episode_id: str) -> list[Decision]:
        """Oldest first."""
        return _oldest_first(self._database.read_in(sa.select(_DECISIONS), _DECISIONS.c.episode_id, [episode_id]))


def _oldest_first(rows: Sequence[Any]) -> list[Decision]:
    return sorted((Decision(*row) for row in rows), key=lambda decision: decision.id)
