"""Adds to the catalog whatever the bucket has and the catalog lacks.

A catalog can lose commits: it is restored from a back-up, a lagging standby takes over, or it is lost and made anew.
None of that can happen unless the curator restarts or the catalog's epoch changes. So at each of those moments the
curator lists the bucket and applies what the catalog lacks: the journals, then the packs, then the releases. It
publishes nothing until that is done.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from fleetsift.labels.corrections import EDITED
from fleetsift.model.cohort import CURATED, Cohort
from fleetsift.model.scores import Scorer
from fleetsift.releases import curated
from fleetsift.releases.curated import CohortFolder, ReleaseInfo, list_folders
from fleetsift_common import keys, packs
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.episodes import Scored
from fleetsift_common.catalog.journal import applied_keys, mark_applied
from fleetsift_common.catalog.releases import PUBLISHED, WITHDRAWN
from fleetsift_common.catalog.schema import episodes, quarantine
from fleetsift_common.skipped import Skipped
from fleetsift_common.telemetry import log
from fleetsift_curator.cohort_view import labelled_ids, members
from fleetsift_curator.upkeep.replay import second_name
from fleetsift_curator.upkeep.salvage import salvage
from fleetsift_curator.worker import check, commit

_UNKNOWN_MEMBERS = "unknown"
"""The `members` of a release whose manifest is damaged. It matches no accepted set, so the release is superseded."""


@dataclass
class Recovered:
    packs: int = 0
    """How many were read."""
    episodes: int = 0
    cohorts: int = 0
    """How many had other releases or data files in the bucket than in the catalog."""
    skipped: Skipped = field(default_factory=Skipped)


class CatchUp:
    """Runs the catch-up for one curator, whenever it is needed. Safe to share between threads."""

    def __init__(self, backends: Backends, scorer: Scorer) -> None:
        self._backends, self._scorer = backends, scorer
        self._lock, self._epoch = threading.Lock(), ""
        self.busy = False
        """Whether packs that the catalog may lack are being read."""

    def ensure(self) -> str:
        """Catch up unless that was done in this epoch, and return the epoch."""
        with self._lock:
            while (epoch := self._backends.database.epoch()) != self._epoch:
                found = catch_up(self._backends, self._scorer, progress=self._note_work)
                if self._epoch or found.episodes or found.cohorts:
                    self._backends.sessions.end_all()
                self._epoch, self.busy = epoch, False
                _log(found)
            return epoch

    def repeat(self) -> None:
        """Make the next `ensure` compare again, after a sign that the catalog lacks something."""
        self._epoch = ""

    def _note_work(self, pack_keys: Sequence[str]) -> Sequence[str]:
        self.busy = bool(pack_keys)
        return pack_keys


def catch_up(
    backends: Backends,
    scorer: Scorer,
    everything: bool = False,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> Recovered:
    """Apply what the catalog lacks, while workers and publishers go on.

    With `everything`, also read what the catalog seems to have already.
    """
    found = Recovered()
    backends.store.check()
    with backends.database.lock("catch up"):
        epoch = backends.database.epoch()
        for journal in backends.journals:
            journal.catch_up(everything)
            found.skipped.strays |= journal.skipped.strays
            found.skipped.damaged |= journal.skipped.damaged
        backends.tokens.record_revocations()
        listed = packs.listing(backends.store)
        known = set() if everything else _known_packs(backends)
        if missing := [key for key in listed if key not in known]:
            _restore_episodes(backends, scorer, progress(missing), found)
            mark_applied(backends.database, set(missing) - found.skipped.damaged.keys(), epoch)
        for cohort in _cohorts_that_differ(backends, everything):
            with backends.database.lock(cohort.prefix):
                _restore_cohort(backends, cohort, found.skipped)
            found.cohorts += 1
        if everything or any(key.startswith(keys.PACKS) for key in found.skipped.damaged):
            found.episodes += salvage(backends, scorer, found.skipped)
    return found


def _log(found: Recovered) -> None:
    for line in found.skipped.lines():
        log.warning("skipped while catching up", extra={"cause": line})
    if found.episodes or found.cohorts:
        log.warning("the catalog was behind the bucket", extra={"episodes": found.episodes, "cohorts": found.cohorts})


def _known_packs(backends: Backends) -> set[str]:
    """The packs that the catalog has. A pack's rows are committed together, so one row proves all of it."""
    with backends.database.reading() as connection:
        in_use = set(connection.scalars(sa.union(sa.select(episodes.c.pack), sa.select(quarantine.c.pack))))
    return in_use | applied_keys(backends.database, keys.PACKS)


def _restore_episodes(backends: Backends, scorer: Scorer, pack_keys: Iterable[str], found: Recovered) -> None:
    """Store the episodes of these packs again.

    If two have one id, the one that first had it gets it, even if the other's pack is older.
    """
    store, waiting = backends.store, list[Scored]()
    came_second = {entry.key.removeprefix(keys.CONFLICTS).removesuffix(".json") for entry in store.walk(keys.CONFLICTS)}
    set_aside = {each.place: each.id for each in backends.episodes.quarantined()}
    for pack in packs.walk(store, found.skipped, pack_keys):
        checked = check(backends, scorer, pack.records())
        whole = {place for place, _ in checked.sifted.kept}
        if erased := [set_aside[place] for place in pack.places if place in set_aside and place not in whole]:
            backends.episodes.release_from_quarantine(erased)
        seconds = [each for each in checked.scored if each.digest in came_second]
        taken = backends.episodes.find([each.row["episode_id"] for each in seconds])
        early = {each.place: each for each in seconds if each.row["episode_id"] not in taken}
        waiting += early.values()
        new, _ = commit(backends, replace(checked, scored=[each for each in checked.scored if each.place not in early]))
        found.packs, found.episodes = found.packs + 1, found.episodes + len(new)
    for each in waiting:
        commit(backends, check(backends, scorer, packs.read(store, [each.place])))
    names = {second_name(each.episode_id, each.id): each.id for each in backends.episodes.quarantined()}
    backends.episodes.release_from_quarantine([names[renamed] for renamed in backends.episodes.find(list(names))])


def _cohorts_that_differ(backends: Backends, everything: bool) -> list[Cohort]:
    releases = backends.releases
    published, data_files, retired = releases.published_numbers(), releases.data_files(), releases.retired()
    folders = list_folders(backends.store, CURATED, with_media=False)

    def differs(prefix: str) -> bool:
        folder = folders[prefix]
        return (
            published.get(prefix, {}) != {number: number in folder.withdrawn for number in folder.releases}
            or not data_files.get(prefix, set()) <= folder.files
            or (prefix in retired) != ("retired.json" in folder.files)
        )

    prefixes = sorted({*folders, *published, *data_files, *retired})
    return [Cohort.at(prefix) for prefix in prefixes if everything or differs(prefix)]


def _restore_cohort(backends: Backends, cohort: Cohort, skipped: Skipped) -> None:
    """Make the catalog's releases and placements of a cohort those of the bucket. Hold the cohort's lock."""
    store, releases = backends.store, backends.releases
    folder = list_folders(store, cohort.prefix, with_media=True)[cohort.prefix]
    placed = (row for batch in releases.placements(cohort).to_batches() for row in batch.to_pylist())
    lost = [row["episode_id"] for row in placed if not _is_stored(folder, row["data_file"], row["media"])]
    newest, known = max(folder.releases, default=0), {each.info.number: each for each in releases.of(cohort)}
    for number, release in known.items():
        # gc has removed it since, or it is unfinished and may refer to episodes that were erased since.
        if number not in folder.releases and (release.state == PUBLISHED or number < newest or lost):
            releases.remove(release.info)
    releases.unplace(cohort, lost)
    for number in sorted(folder.releases):
        had = known.get(number)
        if not had or had.state != PUBLISHED or (had.members == WITHDRAWN) != (number in folder.withdrawn):
            with skipped.if_damaged(cohort.release(number)):
                _restore_release(backends, curated.read_release(store, cohort, number), folder, skipped)
            if had and number == newest:  # its publisher may have stopped before this last write
                store.put(cohort.latest, curated.encode_document({"release": number}))
    releases.set_retired(cohort, "retired.json" in folder.files)


def _restore_release(backends: Backends, info: ReleaseInfo, folder: CohortFolder, skipped: Skipped) -> None:
    if info.number in folder.withdrawn:
        backends.releases.restore(info, WITHDRAWN)
        return
    by_file, accepted = defaultdict[str, dict[str, list[str]]](dict), _UNKNOWN_MEMBERS
    with skipped.if_damaged(info.cohort.manifest(info.number)):
        manifest = curated.read_manifest(backends.store, info, ["episode_id", EDITED, "data_file", "media"])
        accepted = members(labelled_ids(manifest))
        for row in manifest.to_pylist():
            if _is_stored(folder, row["data_file"], row["media"]):
                by_file[row["data_file"]][row["episode_id"]] = row["media"]
    for data_file, media in by_file.items():
        backends.releases.place(info.cohort, data_file, media)
    backends.releases.restore(info, accepted)


def _is_stored(folder: CohortFolder, data_file: str, media: Iterable[str]) -> bool:
    return data_file in folder.files and all(f"media/{sha256}" in folder.files for sha256 in media)
