"""Tasks and their revisions, by which a reader of scores fetches only what has changed."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import sqlalchemy as sa

from fleetsift.labels.corrections import relabel_table
from fleetsift.model.columns import PIECE_ROWS
from fleetsift_common.catalog.database import Database, chunks, execute_in
from fleetsift_common.catalog.schema import clock, episodes, tasks
from fleetsift_common.catalog.score_rows import read_rows


@dataclass(frozen=True, slots=True)
class TaskRow:
    id: str
    task: str
    robot: str
    created_at: datetime
    revision: int
    rewritten: int
    epoch: str
    """The catalog's epoch when this was read. Revisions from different epochs cannot be compared."""


class Tasks:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows = sa.select(tasks, database.epoch_column)

    def all(self) -> list[TaskRow]:
        with self._database.reading() as connection:
            return [TaskRow(*row) for row in connection.execute(self._rows)]

    def find(self, ids: Sequence[str]) -> list[TaskRow]:
        return [TaskRow(*row) for row in self._database.read_in(self._rows, tasks.c.id, ids)]

    def changed_since(self, revision: int) -> list[TaskRow]:
        """The tasks that were made after a revision, or have lost episodes since."""
        with self._database.reading() as connection:
            return [TaskRow(*row) for row in connection.execute(self._rows.where(tasks.c.rewritten > revision))]

    def clock(self) -> tuple[str, int]:
        """The catalog's epoch and latest revision. While they stay the same, so does every task."""
        with self._database.reading() as connection:
            epoch, revision = connection.execute(sa.select(self._database.epoch_column, clock.c.revision)).one()
            return epoch, revision

    def revised_since(self, robot: str, revision: int) -> tuple[list[TaskRow], int]:
        """A robot model's tasks that have changed in any way after a revision, and how many tasks it has in all."""
        own = tasks.c.robot == robot
        with self._database.reading() as connection:
            changed = [TaskRow(*row) for row in connection.execute(self._rows.where(own, tasks.c.revision > revision))]
            return changed, connection.execute(sa.select(sa.func.count()).where(own)).scalar_one()

    def sizes(self, ids: Sequence[str], most: int) -> dict[str, int]:
        """How many episodes each of these tasks has. Counting stops at `most`, so that a large task costs no more."""
        first = sa.select(episodes.c.revision).where(episodes.c.task_id == tasks.c.id).correlate(tasks).limit(most)
        query = sa.select(tasks.c.id, sa.select(sa.func.count()).select_from(first.subquery()).scalar_subquery())
        return dict(self._database.read_in(query, tasks.c.id, ids))

    def scores(self, ids: Sequence[str], after: int) -> Iterator[pa.Table]:
        """The score rows that were added or updated after a revision, in pieces, with their labels as corrected."""
        query = sa.select(episodes.c.scores, episodes.c.labels).where(episodes.c.revision > after)
        with self._database.reading() as connection:
            connection.execution_options(yield_per=PIECE_ROWS)
            for some in chunks(ids):
                for rows in connection.execute(query.where(episodes.c.task_id.in_(some))).partitions():
                    lines, labels = zip(*rows, strict=True)
                    yield relabel_table(read_rows(lines), labels)


def advance(connection: sa.Connection) -> int:
    """Take the next revision. Other writers wait here until this transaction ends."""
    statement = sa.update(clock).values(revision=clock.c.revision + 1).returning(clock.c.revision)
    return int(connection.execute(statement).scalar_one())


def note_additions(
    database: Database, connection: sa.Connection, names: Collection[tuple[str, str]], revision: int
) -> dict[tuple[str, str], str]:
    """Record that this revision adds episodes to each (task, robot). Returns their ids."""
    ids = {(task, robot): hashlib.sha256(f"{task}\0{robot}".encode()).hexdigest()[:32] for task, robot in names}
    shared = {"created_at": datetime.now(UTC), "revision": revision, "rewritten": revision}
    connection.execute(
        database.insert(tasks).on_conflict_do_update(index_elements=["id"], set_={"revision": revision}),
        [{"id": task_id, "task": task, "robot": robot, **shared} for (task, robot), task_id in ids.items()],
    )
    return ids


def remove(connection: sa.Connection, ids: Sequence[str], revision: int) -> list[str]:
    """Delete episodes, and return the tasks that they were in."""
    deleting = sa.delete(episodes).returning(episodes.c.task_id)
    touched = list({row.task_id for row in execute_in(connection, deleting, episodes.c.id, ids)})
    note_removals(connection, touched, revision)
    return touched


def note_removals(connection: sa.Connection, task_ids: Sequence[str], revision: int) -> None:
    """Record that this revision takes episodes out of these tasks."""
    execute_in(connection, sa.update(tasks).values(revision=revision, rewritten=revision), tasks.c.id, task_ids)


def drop_if_empty(connection: sa.Connection, task_ids: Sequence[str]) -> None:
    empty = ~sa.exists().where(episodes.c.task_id == tasks.c.id)
    execute_in(connection, sa.delete(tasks).where(empty), tasks.c.id, task_ids)
