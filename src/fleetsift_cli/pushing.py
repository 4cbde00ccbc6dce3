"""Sends episodes straight to a gateway, with no spool. They are safe in their files, so a failure is only reported."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from fleetsift.util.plural import counted
from fleetsift.util.streams import batches
from fleetsift_api.v1 import curator_pb2
from fleetsift_client import codec
from fleetsift_client.backoff import delays
from fleetsift_client.episode import Episode, Video
from fleetsift_client.errors import MalformedEpisode
from fleetsift_client.gateway import Gateway, GatewayError
from fleetsift_client.limits import LOOKUP_EPISODES

T = TypeVar("T")

_RETRY_FOR_S = 60.0
"""How long a gateway that has answered may then stay unavailable."""
_FIRST_RETRY_FOR_S = 10.0
_BATCH_EPISODES = 512
_BATCH_BYTES = 32 << 20
_BATCH_VIDEOS = 16


@dataclass(slots=True)
class _Upload:
    name: str
    data: bytes
    videos: list[Video]

    def share_of_batch(self) -> float:
        return max(1 / _BATCH_EPISODES, len(self.data) / _BATCH_BYTES, len(self.videos) / _BATCH_VIDEOS)


class Push:
    """One run of uploads. An episode that is refused is reported through `note`, and the rest go on."""

    def __init__(self, gateway: Gateway, note: Callable[[str], None], scratch: Path | None = None) -> None:
        """Videos inside `scratch` were made for this run, and are deleted once sent."""
        self._gateway, self._note, self._scratch = gateway, note, scratch
        self._answered = False
        self.acknowledged: dict[tuple[str, str], str] = {}
        """The name to show for each acknowledged episode, by (episode id, digest)."""
        self.sent = self.stored = self.failed = self.defective = self.unanalysed = 0
        self._progressed = 0.0

    def send(self, episodes: Iterable[Episode]) -> None:
        """Send in batches, reading the next while one is under way."""
        with ThreadPoolExecutor(1) as sender:
            sending: Future[None] | None = None
            for batch in batches(self._encoded(episodes), _Upload.share_of_batch):
                if sending:
                    sending.result()
                sending = sender.submit(self._send_batch, batch)
            if sending:
                sending.result()

    def scored(self) -> Iterator[str]:
        """Yield the name of each acknowledged episode once it is stored and analysed, or set aside."""
        receipts, self._progressed = list(self.acknowledged), time.monotonic()
        for start in range(0, len(receipts), LOOKUP_EPISODES):
            yield from self._await(receipts[start : start + LOOKUP_EPISODES])

    def report_taken_ids(self) -> None:
        """Say what became of the episodes whose ids are stored already, without waiting for the others."""
        with suppress(GatewayError):  # the episodes are safe, also while no curator answers
            answers = self._gateway.lookup([(episode_id, "") for episode_id, _ in self.acknowledged])
            states = zip(self.acknowledged, (each.state for each in answers), strict=True)
            list(self._await([receipt for receipt, state in states if state == curator_pb2.STATE_SCORED]))

    def summary(self, waited: bool) -> str:
        sent = f"Sent {counted(self.sent, 'episode')} to {self._gateway.address}"
        later = f" {self.unanalysed} will be analysed later." if self.unanalysed else ""
        return f"{sent}. {self.stored} stored, {self.defective} of them with defects.{later}" if waited else f"{sent}."

    def _encoded(self, episodes: Iterable[Episode]) -> Iterator[_Upload]:
        for episode in episodes:
            name = episode.source or episode.id
            try:
                yield _Upload(name, codec.encode(episode), list(episode.videos.values()))
            except MalformedEpisode as error:
                self._fail(name, error)

    def _send_batch(self, batch: list[_Upload]) -> None:
        with ThreadPoolExecutor(4) as pool:
            whole = list(pool.map(self._send_videos, batch)) if any(upload.videos for upload in batch) else None
        unsent = [upload for index, upload in enumerate(batch) if whole is None or whole[index]]
        while unsent:
            self._retry(partial(self._attempt, unsent))
        for upload in batch:
            for video in upload.videos:
                if self._scratch and video.path and video.path.is_relative_to(self._scratch):
                    video.path.unlink(missing_ok=True)

    def _send_videos(self, upload: _Upload) -> bool:
        try:
            for video in upload.videos:
                self._retry(partial(self._gateway.upload_media, video))
        except GatewayError as error:
            if not error.final:
                raise
            self._fail(upload.name, error)
            return False
        return True

    def _attempt(self, unsent: list[_Upload]) -> None:
        """Send once, and remove from `unsent` what needs no further attempt. Raises if none was settled."""
        uploads, settled, failure = list(unsent), set[int](), None
        try:
            for index, outcome in enumerate(self._gateway.upload([upload.data for upload in uploads])):
                self._answered = True
                if outcome.error is None:
                    self.sent += 1
                    self.acknowledged[outcome.episode_id, outcome.digest] = uploads[index].name
                elif outcome.error.final:
                    self._fail(uploads[index].name, outcome.error)
                else:
                    failure = outcome.error
                    continue
                settled.add(index)
        except GatewayError as error:
            failure = error
        unsent[:] = [upload for index, upload in enumerate(uploads) if index not in settled]
        if failure and not settled:
            raise failure
        if failure:
            time.sleep(0.5)

    def _await(self, receipts: list[tuple[str, str]]) -> Iterator[str]:
        """Videos are waited for only while answers keep coming, since the gateway may run no video role."""
        waits, said = delays(0.02, 0.25), time.monotonic()
        while receipts:
            is_patient = time.monotonic() - self._progressed < _RETRY_FOR_S
            answers = self._retry(partial(self._gateway.lookup, receipts))
            pending = []
            for receipt, answer in zip(receipts, answers, strict=True):
                if answer.state == curator_pb2.STATE_PENDING or (answer.waiting_for and is_patient):
                    pending.append(receipt)
                    continue
                if answer.waiting_for:
                    self.unanalysed += 1
                else:
                    self._progressed = time.monotonic()
                if answer.state != curator_pb2.STATE_SCORED:
                    state = curator_pb2.State.Name(answer.state).removeprefix("STATE_").lower()
                    self._fail(self.acknowledged[receipt], f"{state}: {answer.detail}")
                elif answer.other_labels:
                    self._fail(self.acknowledged[receipt], answer.other_labels)
                self.stored += answer.state == curator_pb2.STATE_SCORED
                self.defective += bool(answer.problems)
                yield self.acknowledged[receipt]
            if receipts := pending:
                time.sleep(next(waits))
                if time.monotonic() - said > _RETRY_FOR_S:
                    self._note("Still waiting for the curator. The episodes are safe, so you may stop this command.")
                    said = time.monotonic()

    def _retry(self, call: Callable[[], T]) -> T:
        """Retry through a restart. An address that has never answered is more likely wrong, so it gets less time."""
        started, waits = time.monotonic(), delays(0.1, 2.0)
        while True:
            try:
                result = call()
            except GatewayError as error:
                retry_for_s = _RETRY_FOR_S if self._answered else _FIRST_RETRY_FOR_S
                if error.final or error.needs_credential or time.monotonic() - started > retry_for_s:
                    raise
                time.sleep(next(waits))
            else:
                self._answered = True
                return result

    def _fail(self, name: str, cause: object) -> None:
        self.failed += 1
        self._note(f"{name}: {cause}")
