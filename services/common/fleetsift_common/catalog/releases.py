"""Releases in the catalog, which decides every race between publishers.

A release is `planned` once its number is taken. It is `sealed` once the bytes of its manifest and release.json are
fixed, and `published` once those files are in the bucket. Each step is taken once, by whoever comes first. Anyone can
publish a sealed release. One that is only planned is given up and planned again, since no reader has seen it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from fleetsift.errors import Missing
from fleetsift.model.cohort import Cohort
from fleetsift.releases.curated import ReleaseInfo
from fleetsift_common.catalog.database import Database, execute_in
from fleetsift_common.catalog.schema import placements, releases, retired_cohorts

PLANNED, SEALED, PUBLISHED = "planned", "sealed", "published"
WITHDRAWN = ""
"""The `members` of a withdrawn release. It matches no accepted set, so the release is superseded."""
_PLACEMENTS = pa.schema(
    {"episode_id": pa.string(), "data_file": pa.dictionary(pa.int32(), pa.string()), "media": pa.list_(pa.string())}
)
_LARGE_BYTES = 8 << 20


@dataclass(frozen=True, slots=True)
class Release:
    info: ReleaseInfo
    state: str
    members: str
    """A hash of its episodes' ids and corrections, which tells whether it is still current."""


class Releases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self, cohort: Cohort) -> Release | None:
        """The cohort's release with the highest number, published or not."""
        return next(iter(self._read(releases.c.cohort == cohort.prefix, limit=1)), None)

    def of(self, cohort: Cohort) -> list[Release]:
        """The cohort's releases, newest first."""
        return self._read(releases.c.cohort == cohort.prefix)

    def latest_of_all(self, published: bool = False) -> dict[Cohort, Release]:
        """Each cohort's highest number, or with `published` the highest that readers can see."""
        highest = sa.select(releases.c.cohort, sa.func.max(releases.c.number)).group_by(releases.c.cohort)
        if published:
            highest = highest.where(releases.c.state == PUBLISHED)
        latest = self._read(sa.tuple_(releases.c.cohort, releases.c.number).in_(highest))
        return {each.info.cohort: each for each in latest}

    def published_numbers(self) -> dict[str, dict[int, bool]]:
        """By cohort's prefix, whether each published release is withdrawn."""
        query = sa.select(releases.c.cohort, releases.c.number, releases.c.members_sha256)
        found = defaultdict[str, dict[int, bool]](dict)
        with self._database.reading() as connection:
            for prefix, number, members in connection.execute(query.where(releases.c.state == PUBLISHED)):
                found[prefix][number] = members == WITHDRAWN
        return found

    def data_files(self) -> dict[str, set[str]]:
        """By cohort's prefix, the data files in which episodes are placed."""
        found = defaultdict[str, set[str]](set)
        with self._database.reading() as connection:
            for prefix, name in connection.execute(sa.select(placements.c.cohort, placements.c.data_file).distinct()):
                found[prefix].add(name)
        return found

    def retired(self) -> set[str]:
        """The prefixes of the cohorts that the bucket marks as no longer live."""
        with self._database.reading() as connection:
            return set(connection.scalars(sa.select(retired_cohorts.c.cohort)))

    def set_retired(self, cohort: Cohort, retired: bool) -> None:
        insert = self._database.insert(retired_cohorts).values(cohort=cohort.prefix).on_conflict_do_nothing()
        delete = sa.delete(retired_cohorts).where(retired_cohorts.c.cohort == cohort.prefix)
        with self._database.writing() as connection:
            connection.execute(insert if retired else delete)

    def unfinished(self) -> list[Release]:
        return self._read(releases.c.state != PUBLISHED)

    def plan(self, info: ReleaseInfo, members: str) -> bool:
        """Record a release as planned. False if another publisher has taken its number."""
        row = {"cohort": info.cohort.prefix, "number": info.number, "state": PLANNED, "members_sha256": members}
        statement = self._database.insert(releases).values(**row, created_at=info.created_at, info=info.encode())
        with self._database.writing() as connection:
            return connection.scalar(statement.on_conflict_do_nothing().returning(releases.c.number)) is not None

    def seal(self, planned: ReleaseInfo, manifest: bytes) -> ReleaseInfo | None:
        """Record a planned release's final bytes. None if the plan has been sealed or given up since."""
        info = replace(planned, manifest_sha256=hashlib.sha256(manifest).hexdigest())
        with self._database.writing(large=len(manifest) > _LARGE_BYTES) as connection:
            sealed = _step(connection, planned, PLANNED, state=SEALED, info=info.encode(), manifest=manifest)
        return info if sealed else None

    def abandon(self, planned: ReleaseInfo) -> None:
        """Give up a plan. No reader has seen it, so its number is used again."""
        with self._database.writing() as connection:
            connection.execute(sa.delete(releases).where(*_exactly(planned, PLANNED)))

    def mark_published(self, info: ReleaseInfo) -> bool:
        """Record a release as published. False if another publisher already has."""
        with self._database.writing() as connection:
            return _step(connection, info, SEALED, state=PUBLISHED, manifest=None)

    def content(self, info: ReleaseInfo) -> tuple[str, bytes, bytes]:
        """The state, release.json and manifest of a release's number, as they are now. No manifest once published."""
        query = sa.select(releases.c.state, releases.c.info, releases.c.manifest).where(*_this(info))
        with self._database.reading() as connection:
            if (row := connection.execute(query).first()) is None:
                raise Missing(f"the plan of release {info.number} was given up")
        return row.state, row.info, row.manifest or b""

    def restore(self, info: ReleaseInfo, members: str) -> None:
        """Record a release that is in the bucket, or that it has been withdrawn."""
        row = {
            "state": PUBLISHED,
            "created_at": info.created_at,
            "members_sha256": members,
            "info": info.encode(),
            "manifest": None,
        }
        statement = self._database.insert(releases).values(cohort=info.cohort.prefix, number=info.number, **row)
        with self._database.writing() as connection:
            connection.execute(statement.on_conflict_do_update(index_elements=["cohort", "number"], set_=row))

    def remove(self, info: ReleaseInfo) -> None:
        with self._database.writing() as connection:
            connection.execute(sa.delete(releases).where(*_this(info)))

    def unplace(self, cohort: Cohort, episode_ids: Sequence[str]) -> None:
        """Forget where these episodes' data lies. If one is accepted again, its data is written again."""
        statement = sa.delete(placements).where(placements.c.cohort == cohort.prefix)
        with self._database.writing() as connection:
            execute_in(connection, statement, placements.c.episode_id, episode_ids)

    def place(self, cohort: Cohort, data_file: str, media: Mapping[str, Sequence[str]]) -> None:
        """Record that a data file is written, and so are the videos of its episodes, given by episode id."""
        rows = [
            {"cohort": cohort.prefix, "episode_id": episode_id, "data_file": data_file, "media": " ".join(hashes)}
            for episode_id, hashes in media.items()
        ]
        with self._database.writing() as connection:
            connection.execute(self._database.insert(placements).on_conflict_do_nothing(), rows)

    def placements(self, cohort: Cohort, ids: Sequence[str] | None = None) -> pa.Table:
        """Where these episodes lie, or all that were ever released: `episode_id`, `data_file` and a list of `media`."""
        # A row for each file, which Arrow splits: a row for each episode costs ten times as much.
        entries = sa.func.aggregate_strings(placements.c.episode_id + " " + placements.c.media, ",")
        query = sa.select(placements.c.data_file, entries).where(placements.c.cohort == cohort.prefix)
        query = query.group_by(placements.c.data_file)
        with self._database.reading() as connection:
            if ids is None:
                rows = list(connection.execute(query))
            else:
                rows = execute_in(connection, query, placements.c.episode_id, ids)
        files, joined = (pa.array([row[column] for row in rows], pa.large_string()) for column in (0, 1))
        by_file = pc.split_pattern(joined, ",")
        words = pc.ascii_split_whitespace(pc.ascii_rtrim_whitespace(by_file.flatten()))
        data_files = pa.DictionaryArray.from_arrays(pc.list_parent_indices(by_file), files)
        return pa.table([pc.list_element(words, 0), data_files, pc.list_slice(words, 1)], schema=_PLACEMENTS)

    def _read(self, condition: sa.ColumnElement[bool], limit: int | None = None) -> list[Release]:
        query = sa.select(releases.c.info, releases.c.state, releases.c.members_sha256).where(condition)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(releases.c.number.desc()).limit(limit)).all()
        return [Release(ReleaseInfo.decode(info), state, members) for info, state, members in rows]


def _step(connection: sa.Connection, release: ReleaseInfo, expected: str, /, **values: object) -> bool:
    # The values are given apart from the statement, which SQLAlchemy caches with all that it holds.
    return connection.execute(sa.update(releases).where(*_exactly(release, expected)), values).rowcount == 1


def _this(info: ReleaseInfo) -> tuple[sa.ColumnElement[bool], ...]:
    return releases.c.cohort == info.cohort.prefix, releases.c.number == info.number


def _exactly(info: ReleaseInfo, state: str) -> tuple[sa.ColumnElement[bool], ...]:
    """An SQL condition that matches this very plan, and not a later one with the same number."""
    return *_this(info), releases.c.state == state, releases.c.created_at == info.created_at
