"""Sends the spooled episodes of one range of sizes, so that small ones never queue behind a large video."""

from __future__ import annotations

import errno
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fleetsift_client import codec, feedback, frames
from fleetsift_client.episode import Video
from fleetsift_client.errors import MalformedEpisode
from fleetsift_client.gateway import Gateway, GatewayError, Outcome
from fleetsift_client.journal import Unreadable
from fleetsift_client.link import Link
from fleetsift_client.spool import Entry, Spool

_BATCH_EPISODES = 256
_BATCH_BYTES = 4 << 20


@dataclass
class _Parcel:
    entry: Entry
    data: bytes
    videos: list[Video]


class Lane:
    def __init__(self, spool: Spool, link: Link, sizes: range, on_sent: Callable[[Entry, str], None]) -> None:
        self._spool, self._link, self._sizes, self._on_sent = spool, link, sizes, on_sent
        self._attempts: Counter[str] = Counter()
        self._verified: set[str] = set()
        self._settled = 0

    def run(self) -> None:
        self._link.repeat(self._drain, lambda: self._settled)

    def _drain(self) -> None:
        started = time.thread_time()
        if not (batch := self._next_batch()):
            # Looking through other lanes' backlog may take a fiftieth of a core.
            self._link.stopped.wait(50 * (time.thread_time() - started))
            return
        with self._link.connect() as gateway:
            while batch:
                self._send(gateway, batch)
                batch = self._next_batch()

    def _next_batch(self) -> list[Entry]:
        """The newest first, for the operator who awaits feedback. One that keeps failing goes to the back."""
        waiting = [entry for entry in reversed(self._spool.ready()) if entry.size in self._sizes]
        batch: list[Entry] = []
        size = 0
        for entry in sorted(waiting, key=lambda entry: self._attempts[entry.id])[:_BATCH_EPISODES]:
            size += entry.size
            if batch and size > _BATCH_BYTES:
                break
            batch.append(entry)
        return batch

    def _send(self, gateway: Gateway, batch: list[Entry]) -> None:
        parcels: list[_Parcel] = []
        obstacles: list[Exception] = []
        for entry in batch:
            with self._blaming(entry, obstacles):
                parcels.append(self._prepare(entry))
        if plain := [parcel for parcel in parcels if not parcel.videos]:
            self._attempts.update(parcel.entry.id for parcel in plain)
            self._deliver(gateway, plain, obstacles)
        # One by one: each video costs a round trip at every attempt, and a poor link would never get past many.
        for parcel in parcels:
            if parcel.videos and self._send_videos(gateway, parcel, obstacles):
                self._deliver(gateway, [parcel], obstacles)
        if obstacles:
            raise obstacles[-1]

    def _send_videos(self, gateway: Gateway, parcel: _Parcel, obstacles: list[Exception]) -> bool:
        pace = self._link.pace(failed_before=parcel.entry.id in self._attempts)
        self._attempts[parcel.entry.id] += 1
        with self._blaming(parcel.entry, obstacles):
            for video in parcel.videos:
                gateway.upload_media(video, pace)
            return True
        return False

    def _prepare(self, entry: Entry) -> _Parcel:
        episode = frames.load(entry.folder)
        if entry.id not in self._verified:
            for camera, video in episode.videos.items():
                _verify(camera, video)
            self._verified.add(entry.id)
        return _Parcel(entry, codec.encode(episode), list(episode.videos.values()))

    def _deliver(self, gateway: Gateway, parcels: list[_Parcel], obstacles: list[Exception]) -> None:
        outcomes = gateway.upload([parcel.data for parcel in parcels], self._link.pace(failed_before=False))
        for parcel, outcome in zip(parcels, outcomes, strict=True):
            self._settle(parcel.entry, outcome, obstacles)

    @contextmanager
    def _blaming(self, entry: Entry, obstacles: list[Exception]) -> Iterator[None]:
        """Keep a fault of one episode from holding up the others. One that may pass joins `obstacles`."""
        try:
            yield
        except (Unreadable, MalformedEpisode) as error:
            self._set_aside(entry, str(error))
        except GatewayError as error:
            if not error.final:
                raise
            self._set_aside(entry, f"refused by {error}")
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EIO):
                self._set_aside(entry, f"cannot be read: {error}")
            else:
                self._attempts[entry.id] += 1
                obstacles.append(error)

    def _settle(self, entry: Entry, outcome: Outcome, obstacles: list[Exception]) -> None:
        if outcome.error is None:
            self._on_sent(entry, outcome.digest)
            self._spool.remove(entry)
            self._link.clear()
            self._forget(entry)
        elif outcome.error.final:
            self._set_aside(entry, f"refused by the gateway: {outcome.error}")
        else:
            obstacles.append(outcome.error)

    def _set_aside(self, entry: Entry, cause: str) -> None:
        self._spool.set_aside(entry, cause)
        feedback.post(self._spool, feedback.Feedback(entry.id, "set aside", cause))
        self._forget(entry)

    def _forget(self, entry: Entry) -> None:
        del self._attempts[entry.id]
        self._verified.discard(entry.id)
        self._settled += 1


def _verify(camera: str, video: Video) -> None:
    if video.path is None or Video.from_file(video.path).sha256 != video.sha256:
        raise Unreadable(f"the video {camera!r} is damaged: it no longer has the hash that it had when attached")
