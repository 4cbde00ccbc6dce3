"""Sends a spool's finished episodes to a gateway in the background, and fetches the feedback on them."""

from __future__ import annotations

import errno
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from fleetsift_api.v1 import curator_pb2
from fleetsift_client import codec, disk, feedback, journal
from fleetsift_client.connection import POLL_S, Connection
from fleetsift_client.episode import Video
from fleetsift_client.errors import MalformedEpisode
from fleetsift_client.feedback import Feedback
from fleetsift_client.gateway import Gateway, GatewayError, Outcome, Remote
from fleetsift_client.journal import Unreadable
from fleetsift_client.spool import Spool, SpooledEpisode

_QUEUE_SIZE_BORDERS = (0, 4 << 20, 256 << 20, 1 << 62)
_RECOVERY_INTERVAL_S = 1.0
_log = logging.getLogger(__package__)
_BATCH_EPISODES = 256
_BATCH_BYTES = 4 << 20
FEEDBACK_TIMEOUT_S = 300.0
"""Feedback is no longer asked for after this long. The verdict is still in the console."""
_COMPLETE_FEEDBACK_TIMEOUT_S = 3600.0
"""The same once a first answer has come, since videos may queue for a long time."""
_LONGEST_PAUSE_S = 10.0
_UNRANKED = {curator_pb2.STATE_QUARANTINED: "quarantined", curator_pb2.STATE_ERASED: "erased"}


class Uploader:
    """Sends each finished episode, and deletes it only once the gateway has acknowledged it.

    It works from `start` to `stop`, or within a `with` block. A second uploader on the same spool stands by until the
    first ends. `token_file` is read again for each connection, and takes the place of the token in `to`.
    """

    def __init__(
        self,
        spool: str | os.PathLike[str],
        to: str | Remote,
        *,
        token_file: str | os.PathLike[str] | None = None,
        bytes_per_s: float | None = None,
    ) -> None:
        self.spool = Spool(spool)
        remote = Remote(to) if isinstance(to, str) else to
        self._connection = Connection(
            self.spool, remote, Path(token_file).expanduser() if token_file else None, bytes_per_s
        )
        self._thread = threading.Thread(target=self._run, name="fleetsift-uploader", daemon=True)
        self._standing_by = False

    def __enter__(self) -> Uploader:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Uploader:
        self.spool.recover()
        self._thread.start()
        return self

    def stop(self) -> None:
        """Stop at once. What is unsent stays in the spool, for the next uploader."""
        self._connection.stop()
        if self._thread.is_alive():
            self._thread.join()

    def wait(self, timeout_s: float = float("inf")) -> bool:
        """Wait until every finished episode is acknowledged or set aside. False if the time ran out first."""
        deadline = time.monotonic() + timeout_s
        while waiting := len(self.spool.ready()):
            if time.monotonic() >= deadline or self._connection.stopped.wait(POLL_S + waiting / 10_000):
                return False
        return True

    def _run(self) -> None:
        self._connection.repeat(self._work_if_only_uploader)

    def _work_if_only_uploader(self) -> None:
        try:
            lock = disk.Lock(self.spool.notes)
        except BlockingIOError:
            if not self._standing_by:
                _log.warning("another uploader is working on %s; standing by", self.spool.root)
            self._standing_by = True
            return
        with lock:
            poller = _FeedbackPoller(self.spool, self._connection)
            queues = [
                _UploadQueue(self.spool, self._connection, range(*sizes), poller.expect)
                for sizes in pairwise(_QUEUE_SIZE_BORDERS)
            ]
            jobs = (poller.run, *(queue.run for queue in queues))
            threads = [threading.Thread(target=job, name="fleetsift-uploader", daemon=True) for job in jobs]
            for thread in threads:
                thread.start()
            self._connection.repeat(self._recover)
            for thread in threads:
                thread.join()

    def _recover(self) -> None:
        self.spool.recover()
        self._connection.stopped.wait(_RECOVERY_INTERVAL_S)


@dataclass
class _Upload:
    """An episode that is encoded and ready to send."""

    entry: SpooledEpisode
    data: bytes
    videos: list[Video]


class _UploadQueue:
    """Sends the episodes in one range of sizes, so that small ones never wait behind a large video."""

    def __init__(
        self, spool: Spool, connection: Connection, sizes: range, on_sent: Callable[[SpooledEpisode, str], None]
    ) -> None:
        self._spool, self._connection, self._sizes, self._on_sent = spool, connection, sizes, on_sent
        self._attempts: Counter[str] = Counter()
        self._verified: set[str] = set()
        self._settled = 0

    def run(self) -> None:
        self._connection.repeat(self._drain, lambda: self._settled)

    def _drain(self) -> None:
        started = time.thread_time()
        if not (batch := self._next_batch()):
            # Listing a long backlog of other queues is slow, so wait long enough to use at most 2% of a core.
            self._connection.stopped.wait(50 * (time.thread_time() - started))
            return
        with self._connection.connect() as gateway:
            while batch:
                self._send(gateway, batch)
                batch = self._next_batch()

    def _next_batch(self) -> list[SpooledEpisode]:
        """The next episodes to send: the newest, whose operator awaits feedback. One that keeps failing goes last."""
        waiting = [entry for entry in reversed(self._spool.ready()) if entry.size in self._sizes]
        batch: list[SpooledEpisode] = []
        size = 0
        for entry in sorted(waiting, key=lambda entry: self._attempts[entry.id])[:_BATCH_EPISODES]:
            size += entry.size
            if batch and size > _BATCH_BYTES:
                break
            batch.append(entry)
        return batch

    def _send(self, gateway: Gateway, batch: list[SpooledEpisode]) -> None:
        uploads: list[_Upload] = []
        failures: list[Exception] = []
        for entry in batch:
            with self._isolating(entry, failures):
                uploads.append(self._prepare(entry))
        if plain := [upload for upload in uploads if not upload.videos]:
            self._attempts.update(upload.entry.id for upload in plain)
            self._deliver(gateway, plain, failures)
        # One by one: each video costs a round trip at every attempt, and a poor link would never get past many.
        for upload in uploads:
            if upload.videos and self._send_videos(gateway, upload, failures):
                self._deliver(gateway, [upload], failures)
        if failures:
            raise failures[-1]

    def _send_videos(self, gateway: Gateway, upload: _Upload, failures: list[Exception]) -> bool:
        pace = self._connection.pace(failed_before=upload.entry.id in self._attempts)
        self._attempts[upload.entry.id] += 1
        with self._isolating(upload.entry, failures):
            for video in upload.videos:
                gateway.upload_media(video, pace)
            return True
        return False

    def _prepare(self, entry: SpooledEpisode) -> _Upload:
        episode = journal.load(entry.folder)
        if entry.id not in self._verified:
            for camera, video in episode.videos.items():
                _verify(camera, video)
            self._verified.add(entry.id)
        return _Upload(entry, codec.encode(episode), list(episode.videos.values()))

    def _deliver(self, gateway: Gateway, uploads: list[_Upload], failures: list[Exception]) -> None:
        outcomes = gateway.upload([upload.data for upload in uploads], self._connection.pace(failed_before=False))
        for upload, outcome in zip(uploads, outcomes, strict=True):
            self._settle(upload.entry, outcome, failures)

    @contextmanager
    def _isolating(self, entry: SpooledEpisode, failures: list[Exception]) -> Iterator[None]:
        """Handle one episode's error, so that the others go on. A lasting one sets it aside; others join `failures`."""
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
                failures.append(error)

    def _settle(self, entry: SpooledEpisode, outcome: Outcome, failures: list[Exception]) -> None:
        if outcome.error is None:
            self._on_sent(entry, outcome.digest)
            self._spool.remove(entry)
            self._connection.clear()
            self._forget(entry)
        elif outcome.error.final:
            self._set_aside(entry, f"refused by the gateway: {outcome.error}")
        else:
            failures.append(outcome.error)

    def _set_aside(self, entry: SpooledEpisode, cause: str) -> None:
        self._spool.set_aside(entry, cause)
        feedback.post(self._spool, feedback.Feedback(entry.id, "set aside", cause))
        self._forget(entry)

    def _forget(self, entry: SpooledEpisode) -> None:
        del self._attempts[entry.id]
        self._verified.discard(entry.id)
        self._settled += 1


def _verify(camera: str, video: Video) -> None:
    if video.path is None or Video.from_file(video.path).sha256 != video.sha256:
        raise Unreadable(f"the video {camera!r} is damaged: it no longer has the hash that it had when attached")


class _Receipt(NamedTuple):
    """An acknowledged episode whose complete feedback has not come yet."""

    entry: SpooledEpisode
    digest: str
    sent_at: float
    answer: Feedback | None = None
    """The answer so far."""

    @property
    def patience_s(self) -> float:
        return _COMPLETE_FEEDBACK_TIMEOUT_S if self.answer else FEEDBACK_TIMEOUT_S

    def pause_s(self, now: float) -> float:
        return min((now - self.sent_at) / 4, _LONGEST_PAUSE_S if self.answer else FEEDBACK_TIMEOUT_S)


class _FeedbackPoller:
    """Asks the gateway for its verdict on the episodes just sent, and writes the answers into the spool."""

    def __init__(self, spool: Spool, connection: Connection) -> None:
        self._spool, self._connection = spool, connection
        self._lock = threading.Lock()
        self._receipts: list[_Receipt] = []
        self._expected = 0

    def expect(self, entry: SpooledEpisode, digest: str) -> None:
        with self._lock:
            self._receipts = sorted([*self._receipts, _Receipt(entry, digest, time.monotonic())])[-feedback.KEPT :]
            self._expected += 1

    def run(self) -> None:
        self._connection.repeat(self._ask_until_answered, lambda: self._expected)

    def _ask_until_answered(self) -> None:
        if receipts := self._outstanding():
            with self._connection.connect() as gateway:
                while receipts and not self._connection.stopped.is_set():
                    self._ask(gateway, receipts)
                    self._pause()
                    receipts = self._outstanding()

    def _ask(self, gateway: Gateway, receipts: list[_Receipt]) -> None:
        answers = gateway.lookup([(receipt.entry.id, receipt.digest) for receipt in receipts], standing=True)
        for receipt, answer in zip(receipts, answers, strict=True):
            if answer.state != curator_pb2.STATE_PENDING:
                self._pass_on(receipt, to_feedback(receipt.entry.id, answer))
        feedback.prune(self._spool)

    def _pass_on(self, receipt: _Receipt, answer: Feedback) -> None:
        """An answer that lacks an analyser is written at once, and asked for again until it is complete."""
        if answer != receipt.answer:
            feedback.post(self._spool, answer)
        if receipt.answer and receipt.answer.verdict != answer.verdict == "invalid":
            _log.warning("episode %s: %s", answer.episode_id, answer)  # The operator may have moved on by now.
        with self._lock:
            again = [receipt._replace(answer=answer)] if answer.waiting_for else []
            self._receipts = [other for other in self._receipts if other is not receipt] + again

    def _pause(self) -> None:
        """Ask less often the longer the gateway takes, so that a fleet does not add to a curator's backlog."""
        with self._lock:
            expected, now = self._expected, time.monotonic()
            until = now + min((receipt.pause_s(now) for receipt in self._receipts), default=0.0)
        while not self._connection.stopped.wait(0.02) and time.monotonic() < until and self._expected == expected:
            pass

    def _outstanding(self) -> list[_Receipt]:
        with self._lock:
            self._receipts = [one for one in self._receipts if time.monotonic() - one.sent_at < one.patience_s]
            return self._receipts


def to_feedback(episode_id: str, answer: curator_pb2.Feedback) -> Feedback:
    return Feedback(
        episode_id,
        verdict=_UNRANKED.get(answer.state) or answer.verdict or "scored",
        detail=answer.detail,
        problems=tuple(problem.detail for problem in answer.problems),
        standing=answer.standing if answer.HasField("standing") else None,
        advice=answer.advice,
        waiting_for=tuple(answer.waiting_for),
    )
