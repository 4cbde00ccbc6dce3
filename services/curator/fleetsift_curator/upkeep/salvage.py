"""Deals with episodes whose raw records are damaged or gone.

They move to quarantine, so that they hold up no release. Those that a release's data file holds are then stored again.
"""

import hashlib
from collections import defaultdict
from pathlib import PurePosixPath

import sqlalchemy as sa

from fleetsift.errors import Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import Scorer
from fleetsift.releases import curated
from fleetsift.releases.data_files import decode_episodes
from fleetsift.store import Store
from fleetsift_api.v1 import episode_pb2 as pb
from fleetsift_client import codec
from fleetsift_client.episode import Episode
from fleetsift_client.errors import FleetsiftError
from fleetsift_common import keys, packs, records
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.database import chunks
from fleetsift_common.catalog.episodes import Quarantined, Stored
from fleetsift_common.catalog.schema import episodes, quarantine
from fleetsift_common.catalog.tokens import LOCAL
from fleetsift_common.log.base import MAX_RECORD_BYTES
from fleetsift_common.skipped import Skipped
from fleetsift_curator.archive import read_episodes
from fleetsift_curator.worker import Batch


def salvage(backends: Backends, scorer: Scorer, skipped: Skipped) -> int:
    """Store again, in new packs, the released episodes that the catalog lacks. Returns how many."""
    store, count = backends.store, 0
    _quarantine_unreadable(backends, skipped)
    for cohort in map(Cohort.at, backends.releases.data_files()):
        for name, ids in _lost(backends, cohort).items():
            with skipped.if_damaged(key := cohort.prefix + name):
                found = decode_episodes(curated.verified(store.get(key), PurePosixPath(key).stem, key), ids)
                new, _ = Batch([_as_record(store, cohort, each) for each in found], backends, scorer).store()
                count += len(new)
    return count


def _quarantine_unreadable(backends: Backends, skipped: Skipped) -> None:
    """Quarantine the episodes whose records cannot be read.

    Only packs that are gone, are cut short or hold a quarantined record are checked.
    """
    with backends.database.reading() as connection:
        gone = set(connection.scalars(sa.select(episodes.c.pack).distinct())) - set(packs.listing(backends.store))
        suspect = sorted({*gone, *skipped.damaged, *connection.scalars(sa.select(quarantine.c.pack))})
    ids = [row.id for row in backends.database.read_in(sa.select(episodes.c.id), episodes.c.pack, suspect)]
    for some in chunks(ids):
        bad = [each for stored in backends.episodes.find(some).values() if (each := _fault(backends.store, stored))]
        for each in bad:
            skipped.damaged.setdefault(each.place.pack, each.cause)
        if bad:
            backends.episodes.move_to_quarantine(bad)


def _fault(store: Store, stored: Stored) -> Quarantined | None:
    try:
        next(read_episodes(store, [stored]))
    except Unavailable:
        raise
    except FleetsiftError as error:
        return Quarantined(stored.digest, stored.id, stored.uploader, str(error), stored.place)
    return None


def _lost(backends: Backends, cohort: Cohort) -> dict[str, set[str]]:
    """The ids of released episodes that the catalog lacks, by data file. Erased episodes do not count."""
    lost = defaultdict[str, set[str]](set)
    for batch in backends.releases.placements(cohort).to_batches(10_000):
        files = dict(zip(batch["episode_id"].to_pylist(), batch["data_file"].to_pylist(), strict=True))
        absent = list(files.keys() - backends.episodes.find(list(files)))
        for episode_id in set(absent) - backends.erasures.uploaders(absent).keys():
            lost[files[episode_id]].add(episode_id)
    return lost


def _as_record(store: Store, cohort: Cohort, episode: Episode) -> bytes:
    """A data file does not say who uploaded an episode, so the record names no robot."""
    for video in episode.videos.values():
        store.copy(cohort.media(video.sha256), keys.raw_media(LOCAL, video.sha256))
    message = codec.to_message(episode)
    if message.ByteSize() < MAX_RECORD_BYTES:
        return records.encode(LOCAL, message)
    data = message.SerializeToString()
    media = pb.Media(sha256=hashlib.sha256(data).hexdigest(), size=len(data))
    store.put(keys.raw_media(LOCAL, media.sha256), data)
    return records.encode(LOCAL, media)
