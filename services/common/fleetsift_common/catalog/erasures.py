"""Tombstones: records that an operator's episodes were erased, kept so that those episodes stay erased.

A document of the journal has `operator_sha256`, `at`, and `episodes`: the uploader of each erased episode, by id. It
may also have `quarantined`, the ids of erased records in quarantine; `lifted_at`, when the operator came back; and
`aliased`, the operator's records that carry another name, each as [that name's hash, episode id, uploader].
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from fleetsift.labels.corrections import decode_labels
from fleetsift.store import Store
from fleetsift_client.errors import FleetsiftError
from fleetsift_common.catalog.database import Database, execute_in
from fleetsift_common.catalog.episodes import read_tombstones
from fleetsift_common.catalog.journal import Document, Journal
from fleetsift_common.catalog.schema import edited, episodes, erased, overrides, quarantine, tombstones
from fleetsift_common.catalog.tasks import advance, drop_if_empty, remove
from fleetsift_common.keys import TOMBSTONES
from fleetsift_common.packs import PackLocation

Uploaders = Mapping[tuple[str, str], str]
"""The uploaders of records, by the hash of the operator's name in the record, and the episode id."""


def hash_name(operator: str) -> str:
    """A tombstone's key. As in selection, spaces around a name do not make it another person's."""
    return hashlib.sha256(operator.strip().encode()).hexdigest()


def name_hashes(operator: str) -> set[str]:
    """The keys that a tombstone for this name can have. Version 0.1 hashed the name with its spaces."""
    return {hash_name(operator), hashlib.sha256(operator.encode()).hexdigest()}


class Erasures:
    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self.journal = Journal(database, store, TOMBSTONES, self._apply)

    def tombstones(self) -> dict[str, datetime]:
        """When each operator was last erased, by the hash of their name. The bucket's tombstones are among them."""
        self.journal.catch_up()
        with self._database.reading() as connection:
            return read_tombstones(connection)

    def lifted(self) -> set[str]:
        """The hashes of the operators who were allowed back after their latest erasure."""
        query = sa.select(tombstones.c.operator_sha256).where(tombstones.c.lifted_at >= tombstones.c.erased_at)
        with self._database.reading() as connection:
            return set(connection.scalars(query))

    def operators(self) -> list[str]:
        """Every name that an episode was recorded under, or has been corrected to."""
        with self._database.reading() as connection:
            recorded = connection.scalars(sa.select(episodes.c.operator).distinct()).all()
        return list({*recorded, *self._corrected_names().values()})

    def episodes_of(self, operator: str) -> dict[str, str]:
        """The uploader of each episode that was recorded under this name, by episode id."""
        return {row.id: row.uploader for row in self._rows_of(hash_name(operator))}

    def relabelled_as(self, operator: str) -> dict[tuple[str, str], str]:
        """The Uploaders of the episodes whose operator has been corrected to this name."""
        labels = [text for text, name in self._corrected_names().items() if name == operator.strip()]
        query = sa.select(episodes.c.operator, episodes.c.id, episodes.c.uploader)
        rows = self._database.read_in(query, episodes.c.labels, labels)
        return {(hash_name(row.operator), row.id): row.uploader for row in rows}

    def relabelled_from(self, operator: str) -> Counter[str]:
        """How many episodes that were recorded under this name have been corrected to each other one."""
        names = (decode_labels(row.labels).get("operator") for row in self._rows_of(hash_name(operator)))
        return Counter(name for name in names if name and name != operator.strip())

    def _corrected_names(self) -> dict[str, str]:
        """The operator that each distinct set of corrections names, if it names one."""
        with self._database.reading() as connection:
            texts = connection.scalars(sa.select(episodes.c.labels).distinct())
            return {text: name for text in texts if (name := decode_labels(text).get("operator"))}

    def erase(
        self,
        operator: str,
        at: datetime,
        uploaders: Mapping[str, str],
        quarantined: Collection[str] = (),
        aliased: Uploaders | None = None,
    ) -> None:
        """Record an erasure, and remove its rows. Once this returns, no worker can add an episode that it covers."""
        tombstone = {"operator_sha256": hash_name(operator), "at": at.isoformat(), "episodes": dict(uploaders)}
        others = [[*key, uploader] for key, uploader in (aliased or {}).items()]
        self.journal.append(tombstone | {"quarantined": list(quarantined), "aliased": others})

    def lift(self, operator: str) -> None:
        """Take the operator's new episodes again. What was erased stays erased."""
        if not (found := {key: at for key, at in self.tombstones().items() if key in name_hashes(operator)}):
            raise FleetsiftError(f"no operator named {operator!r} has been erased")
        for key, at in found.items():
            lifted_at = max(at, datetime.now(UTC)).isoformat()
            self.journal.append({"operator_sha256": key, "at": at.isoformat(), "episodes": {}, "lifted_at": lifted_at})

    def note(self, uploaders: Uploaders) -> None:
        """Remember erased episodes."""
        if rows := [{"operator_sha256": key[0], "episode_id": key[1], "uploader": by} for key, by in uploaders.items()]:
            with self._database.writing() as connection:
                connection.execute(self._database.insert(erased).on_conflict_do_nothing(), rows)

    def noted(self, ids: Sequence[str]) -> set[tuple[str, str]]:
        """The operator's hash and the id of each erased record that has one of these ids."""
        return {(row.operator_sha256, row.episode_id) for row in self._erased(ids)}

    def has_episodes_in(self, tail: PackLocation) -> bool:
        """Whether the catalog has an episode in this unreadable end of a pack, as when only a length is damaged."""
        start, end = episodes.c.pack_offset, episodes.c.pack_offset + episodes.c.pack_length
        found = sa.exists().where(episodes.c.pack == tail.pack, start >= tail.offset, end <= tail.offset + tail.length)
        with self._database.reading() as connection:
            return bool(connection.scalar(sa.select(found)))

    def uploaders(self, ids: Sequence[str]) -> dict[str, str]:
        """The uploader of each of these episodes that is erased."""
        return {row.episode_id: row.uploader for row in self._erased(ids)}

    def _erased(self, ids: Sequence[str]) -> list[sa.Row[str, str, str]]:
        return self._database.read_in(sa.select(erased), erased.c.episode_id, ids)

    def _apply(self, document: Document) -> None:
        key, at, named = document["operator_sha256"], datetime.fromisoformat(document["at"]), document["episodes"]
        self._set_tombstone(key, erased_at=document["at"], lifted_at=document.get("lifted_at"))
        covered = {row.id: row.uploader for row in self._rows_of(key) if row.id in named or row.received_at <= at}
        aliased = {(alias, episode_id): by for alias, episode_id, by in document.get("aliased", [])}
        self.note(aliased | {(key, episode_id): by for episode_id, by in (named | covered).items()})
        for alias in {alias for alias, _ in aliased}:
            covered |= {row.id: row.uploader for row in self._rows_of(alias) if (alias, row.id) in aliased}
        with self._database.writing() as connection:
            drop_if_empty(connection, remove(connection, list(covered), advance(connection)))
            for table in (overrides, edited):
                execute_in(connection, sa.delete(table), table.c.episode_id, list(covered))
            execute_in(connection, sa.delete(quarantine), quarantine.c.id, document.get("quarantined", []))

    def _set_tombstone(self, key: str, **times: str | None) -> None:
        """Make or update a tombstone. Its times only ever move forward."""
        values = {name: datetime.fromisoformat(text) for name, text in times.items() if text}
        insert = self._database.insert(tombstones).values(operator_sha256=key, **values)
        with self._database.writing() as connection:
            advance(connection)  # waits for the workers that are committing
            connection.execute(insert.on_conflict_do_nothing())
            for name, at in values.items():
                earlier = tombstones.c[name].is_(None) | (tombstones.c[name] < at)
                update = sa.update(tombstones).where(tombstones.c.operator_sha256 == key, earlier)
                connection.execute(update.values({name: at}))

    def _rows_of(self, key: str) -> Sequence[sa.Row[str, str, datetime, str]]:
        names = [name for name in self.operators() if key in name_hashes(name)]
        query = sa.select(episodes.c.id, episodes.c.uploader, episodes.c.received_at, episodes.c.labels)
        return self._database.read_in(query, episodes.c.operator, names)
