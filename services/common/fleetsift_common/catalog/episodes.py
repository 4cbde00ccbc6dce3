"""Episodes and quarantined records in the catalog. A record that is delivered twice is added only once."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from fleetsift.errors import Unavailable
from fleetsift.labels.corrections import decode_labels
from fleetsift.model.scores import Problem, Severity
from fleetsift_common.catalog.backlog import Stage, add_to_backlog
from fleetsift_common.catalog.database import Database, execute_in
from fleetsift_common.catalog.edits import labels_on_arrival
from fleetsift_common.catalog.schema import episodes, quarantine, tasks, tombstones
from fleetsift_common.catalog.score_rows import decode_row, decode_versions, encode, encode_versions, merged
from fleetsift_common.catalog.tasks import advance, drop_if_empty, note_additions, remove
from fleetsift_common.keys import raw_media
from fleetsift_common.packs import PackLocation


@dataclass(slots=True)
class Scored:
    """An episode that is in a raw pack and has been measured."""

    row: dict[str, Any]
    """Its row of the score table."""
    digest: str
    uploader: str
    received_at: datetime
    place: PackLocation
    media: Sequence[str]
    stages: Sequence[Stage] = ()
    """The stages of the backlog that it must still go through."""
    other_labels: str = ""
    """If its id is taken by the same recording, the labels in which it differs, encoded."""


@dataclass(frozen=True, slots=True)
class Quarantined:
    """A record that is in a raw pack and is set aside."""

    id: str
    episode_id: str
    uploader: str
    cause: str
    place: PackLocation
    other_labels: str = ""
    """As in Scored. Such a record needs nobody's attention, so it is neither listed nor counted."""


@dataclass(frozen=True, slots=True)
class Stored:
    """What the catalog knows of an episode, besides its scores."""

    id: str
    digest: str
    uploader: str
    task: str
    """The task, after any correction."""
    robot: str
    place: PackLocation
    problems: list[Problem]
    """The problems that make it invalid or rejected."""
    versions: dict[str, str]
    """The version of each analyser whose results it has."""
    labels: str = ""
    """The corrections in force, encoded."""


class Episodes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self, scored: Sequence[Scored], bad: Sequence[Quarantined], honoured: Mapping[str, datetime]
    ) -> tuple[list[Scored], list[Quarantined]]:
        """Commit a batch, and return what was new and what was quarantined.

        Of two different episodes with one id, the first stays. `honoured` are the tombstones that the batch was checked
        against.
        """
        with self._database.writing() as connection:
            revision = advance(connection)
            if read_tombstones(connection) != honoured:
                raise Unavailable("catalog", "an erasure has begun, so the batch must be checked again")
            known = _digests(connection, [each.row["episode_id"] for each in scored])
            new, bad = [], list(bad)
            for each in scored:
                if (episode_id := each.row["episode_id"]) not in known:
                    known[episode_id] = each.digest
                    new.append(each)
                elif known[episode_id] != each.digest:
                    cause = f"the id {episode_id} is taken by an episode with other samples or labels; both are kept"
                    bad.append(
                        Quarantined(each.digest, episode_id, each.uploader, cause, each.place, each.other_labels)
                    )
            self._insert(connection, new, revision)
            self._set_aside(connection, bad)
        return new, bad

    def update(self, scored: Sequence[Scored]) -> None:
        """Store some analysers' new results beside the others'. An episode that is gone by now stays gone."""
        if not scored:
            return
        query = sa.select(episodes.c.digest, episodes.c.scores)
        with self._database.writing() as connection:
            revision = advance(connection)
            found = execute_in(connection, query, episodes.c.id, [each.row["episode_id"] for each in scored])
            old = {row.digest: decode_row(row.scores) for row in found}
            new = [replace(each, row=merged(old[each.digest], each.row)) for each in scored if each.digest in old]
            # Only a change of robot takes an episode out of its task, and so makes readers load the task again.
            moved = [each.row["episode_id"] for each in new if each.row["robot"] != old[each.digest]["robot"]]
            left = remove(connection, moved, revision)
            execute_in(connection, sa.delete(episodes), episodes.c.id, [each.row["episode_id"] for each in new])
            self._insert(connection, new, revision)
            drop_if_empty(connection, left)

    def move_to_quarantine(self, bad: Sequence[Quarantined]) -> None:
        """An episode that is gone by now stays gone."""
        with self._database.writing() as connection:
            revision = advance(connection)
            known = _digests(connection, [each.episode_id for each in bad])
            bad = [each for each in bad if known.get(each.episode_id) == each.id]
            left = remove(connection, [each.episode_id for each in bad], revision)
            self._set_aside(connection, bad)
            drop_if_empty(connection, left)

    def _set_aside(self, connection: sa.Connection, bad: Sequence[Quarantined]) -> None:
        if bad:
            statement = self._database.insert(quarantine).on_conflict_do_nothing()
            connection.execute(statement, [_quarantine_row(each) for each in bad])

    def _insert(self, connection: sa.Connection, new: Sequence[Scored], revision: int) -> None:
        if not new:
            return
        labels = labels_on_arrival(self._database, connection, [each.row for each in new])
        names = [
            (decode_labels(own).get("task", each.row["task"]), each.row["robot"])
            for each, own in zip(new, labels, strict=True)
        ]
        ids = note_additions(self._database, connection, set(names), revision)
        # An episode may have waited in quarantine, such as for a video that has now come.
        execute_in(connection, sa.delete(quarantine), quarantine.c.id, [each.digest for each in new])
        rows = [
            _episode_row(each, ids[name], revision) | {"labels": own}
            for each, name, own in zip(new, names, labels, strict=True)
        ]
        self._database.append(connection, episodes, rows)
        waiting = [(each.row["episode_id"], stage) for each in new for stage in each.stages]
        add_to_backlog(self._database, connection, waiting, revision)

    def find(self, ids: Sequence[str]) -> dict[str, Stored]:
        columns = (episodes.c.id, episodes.c.digest, episodes.c.uploader, tasks.c.task, tasks.c.robot)
        texts = (episodes.c.problems, episodes.c.score_version, episodes.c.labels)
        location = (episodes.c.pack, episodes.c.pack_offset, episodes.c.pack_length)
        query = sa.select(*columns, *texts, *location).join(tasks, tasks.c.id == episodes.c.task_id)
        rows = self._database.read_in(query, episodes.c.id, ids)
        return {
            episode_id: Stored(
                episode_id,
                digest,
                uploader,
                task,
                robot,
                PackLocation(*place),
                [Problem(*each) for each in json.loads(found)],
                decode_versions(versions),
                labels,
            )
            for episode_id, digest, uploader, task, robot, found, versions, labels, *place in rows
        }

    def task_names(self, ids: Sequence[str]) -> set[tuple[str, str]]:
        """Each (task, robot) that one of these episodes is in now."""
        query = sa.select(tasks.c.task, tasks.c.robot).join(episodes, tasks.c.id == episodes.c.task_id).distinct()
        return {(row.task, row.robot) for row in self._database.read_in(query, episodes.c.id, ids)}

    def received_after(self, instant: datetime) -> list[str]:
        with self._database.reading() as connection:
            return list(connection.scalars(sa.select(episodes.c.id).where(episodes.c.received_at > instant)))

    def media_keys(self) -> Iterator[str]:
        """The raw media files that episodes need."""
        query = sa.select(episodes.c.uploader, episodes.c.media).where(episodes.c.media != "")
        with self._database.reading() as connection:
            rows = connection.execution_options(yield_per=20_000).execute(query)
            yield from (raw_media(uploader, sha256) for uploader, media in rows for sha256 in media.split())

    def quarantined(self, ids: Collection[str] | None = None) -> list[Quarantined]:
        """The quarantined records, oldest first: all of them, or those of the given ids (1,000 at most)."""
        query = sa.select(quarantine).order_by(quarantine.c.at, quarantine.c.id)
        with self._database.reading() as connection:
            rows = connection.execute(query if ids is None else query.where(quarantine.c.id.in_(ids))).all()
        return [
            Quarantined(
                row.id,
                row.episode_id,
                row.uploader,
                row.cause,
                PackLocation(row.pack, row.pack_offset, row.pack_length),
                row.other_labels,
            )
            for row in rows
        ]

    def release_from_quarantine(self, ids: Sequence[str]) -> None:
        with self._database.writing() as connection:
            execute_in(connection, sa.delete(quarantine), quarantine.c.id, ids)

    def count(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(episodes)) or 0

    def count_quarantined(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(sa.func.count()).where(quarantine.c.other_labels == "")) or 0


def read_tombstones(connection: sa.Connection) -> dict[str, datetime]:
    return {row.operator_sha256: row.erased_at for row in connection.execute(sa.select(tombstones))}


def _digests(connection: sa.Connection, ids: Sequence[str]) -> dict[str, str]:
    return dict(execute_in(connection, sa.select(episodes.c.id, episodes.c.digest), episodes.c.id, ids))


def _place_row(place: PackLocation) -> dict[str, Any]:
    return {"pack": place.pack, "pack_offset": place.offset, "pack_length": place.length}


def _episode_row(scored: Scored, task_id: str, revision: int) -> dict[str, Any]:
    return {
        "id": scored.row["episode_id"],
        "digest": scored.digest,
        "task_id": task_id,
        "revision": revision,
        "uploader": scored.uploader,
        "received_at": scored.received_at,
        "media": " ".join(scored.media),
        "scores": encode(scored.row),
        "problems": encode(
            [list(each.values()) for each in scored.row["problems"] if each["severity"] != Severity.REVIEW]
        ),
        "score_version": encode_versions(scored.row),
        **{name: scored.row[name] for name in ("robot_id", "operator")},
        **_place_row(scored.place),
    }


def _quarantine_row(record: Quarantined) -> dict[str, Any]:
    # This text comes from a record that failed its checks, and PostgreSQL cannot hold a NUL.
    text = {name: getattr(record, name)[:1000].replace("\0", "\\0") for name in ("episode_id", "uploader", "cause")}
    text["other_labels"] = record.other_labels
    return {"id": record.id, "at": datetime.now(UTC), **text, **_place_row(record.place)}
