"""The journal of edits: new labels or a decision for any number of episodes, and standing rules.

A document of the journal has the fields of Edit, and `episodes`, the ids that it was made on. An episode's corrections
come from its edits that are not undone, and a later edit wins over an earlier one. So the result does not depend on the
order in which the documents are applied.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from functools import lru_cache

import sqlalchemy as sa

from fleetsift.labels.conditions import Where
from fleetsift.labels.corrections import Labels, decode_labels, encode_labels, relabel_table
from fleetsift.store import Store
from fleetsift_common.catalog.database import Database, chunks, execute_in
from fleetsift_common.catalog.journal import Document, Journal
from fleetsift_common.catalog.schema import edited, edits, episodes, tasks
from fleetsift_common.catalog.score_rows import Row, decode_row, encode, read_rows
from fleetsift_common.catalog.tasks import advance, drop_if_empty, note_additions, note_removals
from fleetsift_common.keys import EDITS

_undoing = edits.alias("undoing")
IN_FORCE = ~sa.exists().where(_undoing.c.undoes == edits.c.id)

_History = defaultdict[str, list[tuple[str, str]]]
"""By episode id, the id and the encoded labels of each of its edits that is in force."""


@dataclass(frozen=True, slots=True)
class Edit:
    id: str
    at: datetime
    author: str
    note: str = ""
    conditions: list[str] = field(default_factory=list)
    labels: Labels = field(default_factory=dict)
    decision: str = ""
    """keep, drop or undo, or "" for an edit of labels."""
    standing: bool = False
    """Whether it is a rule, which holds for every episode that matches the conditions, now or later."""
    matched: int = 0
    """How many episodes it was made on."""
    undoes: str = ""
    """For an edit that only takes back another, the id of that one."""
    version: int = 0
    """Rises when an erasure takes something out of it."""

    @property
    def where(self) -> Where:
        return Where.parse(self.conditions)

    @classmethod
    def of(cls, document: Document) -> "Edit":
        values = {each.name: document[each.name] for each in fields(cls)}
        values["at"] = datetime.fromisoformat(values["at"])
        return cls(**values)


class Edits:
    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self.journal = Journal(database, store, EDITS, self._apply)

    def add(self, edit: Edit, ids: Sequence[str] = ()) -> None:
        """Each version of an edit is a document of its own, so that a catalog which has an earlier one reads it."""
        name = f"{edit.id}.v{edit.version}" if edit.version else edit.id
        self.journal.append(asdict(edit) | {"at": edit.at.isoformat(), "episodes": list(ids)}, name)

    def extend(self, rule: Edit, ids: Sequence[str]) -> None:
        """Apply a standing rule to episodes that arrived while it was being made."""
        with self._database.writing() as connection:
            revision = advance(connection)
            _add_members(self._database, connection, rule.id, ids)
            self._relabel(connection, rule.id, revision)

    def all(self) -> list[Edit]:
        """Oldest first."""
        with self._database.reading() as connection:
            return _read(connection)

    def of_episode(self, episode_id: str) -> list[Edit]:
        """An episode's edits that are in force, oldest first. Standing rules that keep or drop are not among them."""
        with self._database.reading() as connection:
            own = sa.select(edited.c.edit_id).where(edited.c.episode_id == episode_id)
            return _read(connection, edits.c.id.in_(own), IN_FORCE)

    def deciding_rules(self) -> list[Edit]:
        """The standing rules that keep or drop, oldest first. They are tested whenever verdicts are derived."""
        with self._database.reading() as connection:
            return _read(connection, edits.c.standing, edits.c.decision != "", IN_FORCE)

    def _apply(self, document: Document) -> None:
        edit = Edit.of(document)
        row = asdict(edit) | {"labels": encode_labels(edit.labels)}
        with self._database.writing() as connection:
            revision = advance(connection)
            known = connection.scalar(sa.select(edits.c.version).where(edits.c.id == edit.id))
            if known is not None and known >= edit.version:
                return
            connection.execute(
                self._database.insert(edits).values(row).on_conflict_do_update(index_elements=["id"], set_=row)
            )
            if known is None and document["episodes"]:
                members = [{"episode_id": each, "edit_id": edit.id} for each in document["episodes"]]
                self._database.append(connection, edited, members)
            for changed in _read(connection, edits.c.id == (edit.undoes or edit.id)):
                if changed.decision:
                    _mark_tasks(connection, changed, revision, everywhere=changed.standing or bool(edit.version))
                else:
                    self._relabel(connection, changed.id, revision)

    def _relabel(self, connection: sa.Connection, edit_id: str, revision: int) -> None:
        """Work out the corrections of an edit's episodes anew, and move each to the task that it now has."""
        members = episodes.c.id.in_(sa.select(edited.c.episode_id).where(edited.c.edit_id == edit_id))
        history = _history(connection, sa.select(episodes.c.id).where(members))
        query = sa.select(episodes.c.id, episodes.c.labels, tasks.c.task, tasks.c.robot, tasks.c.id.label("task_id"))
        rows = connection.execute(query.join(tasks, tasks.c.id == episodes.c.task_id).where(members)).all()
        changed = [(row, labels) for row in rows if (labels := _merged(history[row.id])) != row.labels]
        reverted = [row.id for row, labels in changed if _task_in(row.labels) and not _task_in(labels)]
        recorded, groups, left = _recorded_tasks(connection, reverted), defaultdict(list), set[str]()
        for (episode_id, _, task, robot, task_id), labels in changed:
            groups[labels, new_task := _task_in(labels) or recorded.get(episode_id, task), robot].append(episode_id)
            if new_task != task:
                left.add(task_id)
        if not groups:
            return
        task_ids = note_additions(self._database, connection, {key[1:] for key in groups}, revision)
        for (labels, task, robot), ids in groups.items():
            update = sa.update(episodes).values(labels=labels, task_id=task_ids[task, robot], revision=revision)
            execute_in(connection, update, episodes.c.id, ids)
        note_removals(connection, list(left), revision)
        drop_if_empty(connection, list(left))


def labels_on_arrival(database: Database, connection: sa.Connection, rows: Sequence[Row]) -> list[str]:
    """The encoded corrections of episodes that enter the catalog: by edits that name them, and by standing rules."""
    ids, history = [row["episode_id"] for row in rows], _History(list)
    for some in chunks(ids):
        history |= _history(connection, some)
    if rules := _read(connection, edits.c.standing, edits.c.labels != "", IN_FORCE):
        recorded = read_rows(list(map(encode, rows)))
        for rule in rules:
            before = [_merged(entry for entry in history[each] if entry[0] < rule.id) for each in ids]
            matched = [ids[row] for row in rule.where.matches(relabel_table(recorded, before)).nonzero()[0]]
            _add_members(database, connection, rule.id, matched)
            for episode_id in matched:
                history[episode_id].append((rule.id, encode_labels(rule.labels)))
    return [_merged(history[each]) for each in ids]


def _read(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Edit]:
    rows = connection.execute(sa.select(edits).where(*conditions)).mappings()
    found = (Edit(**{**row, "labels": decode_labels(row["labels"])}) for row in rows)
    return sorted(found, key=lambda edit: edit.id)


def _add_members(database: Database, connection: sa.Connection, edit_id: str, ids: Sequence[str]) -> None:
    if rows := [{"episode_id": each, "edit_id": edit_id} for each in ids]:
        connection.execute(database.insert(edited).on_conflict_do_nothing(), rows)


def _history(connection: sa.Connection, ids: Sequence[str] | sa.Select[str]) -> _History:
    query = sa.select(edited.c.episode_id, edits.c.id, edits.c.labels).join(edits, edits.c.id == edited.c.edit_id)
    history = _History(list)
    wanted = edited.c.episode_id.in_(ids), edits.c.labels != "", IN_FORCE
    for episode_id, edit_id, labels in connection.execute(query.where(*wanted)):
        history[episode_id].append((edit_id, labels))
    return history


def _merged(entries: Iterable[tuple[str, str]]) -> str:
    return _merged_in_order(tuple(labels for _, labels in sorted(entries)))


@lru_cache(1024)
def _merged_in_order(labels: tuple[str, ...]) -> str:
    return encode_labels({key: value for each in labels for key, value in decode_labels(each).items()})


@lru_cache(1024)
def _task_in(labels: str) -> str:
    return decode_labels(labels).get("task", "")


def _recorded_tasks(connection: sa.Connection, ids: Sequence[str]) -> dict[str, str]:
    rows = execute_in(connection, sa.select(episodes.c.id, episodes.c.scores), episodes.c.id, ids)
    return {row.id: decode_row(row.scores)["task"] for row in rows}


def _mark_tasks(connection: sa.Connection, decision: Edit, revision: int, everywhere: bool) -> None:
    """Mark the tasks that a decision concerns as changed, so that their verdicts are derived again."""
    own = sa.select(episodes.c.task_id).join(edited, edited.c.episode_id == episodes.c.id)
    concerned = sa.true() if everywhere else tasks.c.id.in_(own.where(edited.c.edit_id == decision.id))
    connection.execute(sa.update(tasks).where(concerned).values(revision=revision))
