"""The loop of `watch`: reads what has changed, sends what the gateway lacks, and prints the feedback."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc

from fleetsift.model.identity import digest
from fleetsift.readers.lerobot.episodes import UNLISTED
from fleetsift.readers.lerobot.origin import Origin
from fleetsift.readers.read import Reader, ReadOptions
from fleetsift.readers.sources import Source, datasets, find_sources
from fleetsift.util.streams import batches
from fleetsift_api.v1 import curator_pb2
from fleetsift_cli.pushing import Push
from fleetsift_cli.terminal import note, plain
from fleetsift_cli.watch.changes import Changes
from fleetsift_cli.watch.ledger import Ledger, Sent, beginning_of, shorter_copies, with_contents
from fleetsift_client.episode import Episode
from fleetsift_client.gateway import Gateway, GatewayError
from fleetsift_client.uploader import to_feedback

_POLL_S = 0.5
_BATCH_EPISODES = 16
_PEERS = 32
"""How many earlier files are read beside a new one, since units are decided from several episodes."""
_PATIENCE_S = 30
"""How long feedback is held back for an analysis of the videos."""


class Watcher:
    def __init__(
        self, paths: list[Path], options: ReadOptions, gateway: Gateway, ledger: Ledger, settle_s: float
    ) -> None:
        self._paths, self._options, self._gateway, self._ledger = paths, options, gateway, ledger
        self._changes = Changes(settle_s)
        self._handled: set[str] = set()
        """The contents that need no more sending in this run."""
        self._waiting: dict[Sent, float] = {}
        """Episodes whose feedback is yet to be printed, and since when."""
        self._replacing: dict[str, Sent] = {}
        """By content, the episodes that have shorter copies to be dropped."""
        self._said: set[str] = set()

    def run(self) -> None:
        """Outlasts a gateway that is down. The episodes are safe in their files meanwhile."""
        was_down = False
        while True:
            started = time.monotonic()
            try:
                self.poll()
                was_down = False
            except GatewayError as error:
                if error.needs_credential:
                    raise
                if not was_down:
                    note(f"{error}. Trying again until it answers.")
                was_down = True
            except OSError as error:  # Such as a video that was moved while it was being sent.
                self._say_once(f"{error}. Trying again.")
            # A large folder is looked at less often, so that the recorder keeps most of the processor.
            time.sleep(min(max(_POLL_S, 2 * (time.monotonic() - started)), 3))

    def poll(self) -> None:
        sources = [
            each for each in find_sources(self._paths, lambda _: None, bool(self._options.arrays)) if _has_data(each)
        ]
        due = {source.path for source in self._changes.due(sources)}
        for group in datasets(sources).values():
            if changed := [source for source in group if source.path in due]:
                self._read(changed, [source for source in group if self._changes.is_done(source)][:_PEERS])
        self._drop_shorter_copies()
        self._print_feedback()

    def _read(self, changed: list[Source], peers: list[Source]) -> None:
        """Errors count only once the files have settled, since half-written ones give them too."""
        settled, notes = all(map(self._changes.is_settled, changed)), list[str]()
        reader = Reader([], self._options, notes.append)
        reader.sources = [*peers, *changed]
        contents = {episode.id: content for episode, content in with_contents(reader.episodes())}
        if not self._send(reader, self._unsent(contents), changed):
            return
        if settled:
            for message in (*notes, *reader.errors):
                if UNLISTED not in message:  # That is how a dataset looks while it is recorded.
                    self._say_once(message)
            if changed[0].format == "lerobot" and contents and not reader.errors:
                self._report_deleted(changed[0], set(contents.values()))
        for source in changed:
            self._changes.was_read(source, settled)

    def _unsent(self, contents: dict[str, str]) -> dict[str, str]:
        """Those that the gateway lacks. It is asked about what an earlier run sent, which may not have arrived."""
        earlier = filter(None, map(self._ledger.get, set(contents.values()) - self._handled))
        for sent, answer in self._answers(earlier, standing=False):
            if answer.state != curator_pb2.STATE_PENDING:
                self._await(sent)
        return {key: content for key, content in contents.items() if content not in self._handled}

    def _send(self, reader: Reader, unsent: dict[str, str], sources: list[Source]) -> bool:
        """Returns False if the files changed meanwhile. What was read of them may then be a mixture."""
        with TemporaryDirectory(prefix="fleetsift-") as scratch:
            episodes = reader.episodes(Path(scratch), unsent) if unsent else ()
            whole = (each for each in episodes if not _awaits_video(each, sources[0].path))
            for batch in batches(whole, lambda _: 1 / _BATCH_EPISODES):
                if not all(map(self._changes.is_unchanged, sources)):
                    return False
                self._upload({unsent[each.id]: each for each in batch}, sources[0], Path(scratch))
        return True

    def _upload(self, episodes: dict[str, Episode], source: Source, scratch: Path) -> None:
        """Each is entered in the ledger first, so that it keeps its id if this process dies and lerobot renumbers."""
        entries, dataset = {}, str(source.path.absolute())
        before = [] if source.format == "lerobot" else self._ledger.of_dataset(dataset)
        for content, episode in episodes.items():
            episode.id = earlier.episode_id if (earlier := self._ledger.get(content)) else episode.id
            replaces = " ".join(shorter_copies(episode, before))
            entries[episode.id] = Sent(
                content, episode.id, digest(episode), dataset, episode.source, beginning_of(episode), replaces
            )
        self._ledger.put(*entries.values())
        push = Push(self._gateway, note, scratch)
        push.send(episodes.values())
        self._handled.update(episodes)
        accepted = [entries[episode_id]._replace(digest=stored) for episode_id, stored in push.acknowledged]
        self._ledger.put(*accepted)
        for sent in accepted:
            self._await(sent)

    def _await(self, sent: Sent) -> None:
        self._handled.add(sent.content)
        if not sent.reported:
            self._waiting[sent] = time.monotonic()
        if sent.replaces:
            self._replacing[sent.content] = sent

    def _print_feedback(self) -> None:
        for sent, answer in self._answers(self._waiting, standing=True):
            is_early = answer.waiting_for and time.monotonic() - self._waiting[sent] < _PATIENCE_S
            if answer.state == curator_pb2.STATE_PENDING or is_early:
                continue
            feedback = to_feedback(sent.episode_id, answer)
            print(plain(f"{sent.name}: {feedback} {answer.other_labels}".rstrip()), flush=True)
            self._ledger.put((self._ledger.get(sent.content) or sent)._replace(reported=True))
            del self._waiting[sent]

    def _drop_shorter_copies(self) -> None:
        """Keep copies that were sent too early out of training, once they and the longer one have verdicts.

        A copy with the same motion as the longer one stays. It counts only once, and dropping it would drop both.
        """
        for sent in list(self._replacing.values()):
            receipts = [sent.receipt, *((each, "") for each in sent.replaces.split())]
            longer, *copies = self._gateway.lookup(receipts, standing=True)
            if not (longer.verdict and (arrived := [each for each in copies if each.verdict])):
                continue
            for copy in arrived:
                if copy.reason != "override" and "duplicate" not in (copy.reason, longer.reason):
                    self._drop(copy.episode_id, sent)
            left = " ".join(each.episode_id for each in copies if not each.verdict)
            self._ledger.put((self._ledger.get(sent.content) or sent)._replace(replaces=left))
            self._replacing[sent.content] = sent._replace(replaces=left)
            if not left:
                del self._replacing[sent.content]

    def _drop(self, episode_id: str, longer: Sent) -> None:
        reason = f"It was sent before its file was complete. {longer.episode_id} is the longer copy."
        request = curator_pb2.OverrideRequest(episode_id=episode_id, decision="drop", note=reason, author="watch")
        try:
            self._gateway.call(self._gateway.curator.Override, request)
            note(f"{longer.name} grew after it was sent. Dropped the shorter copy, {episode_id}.")
        except GatewayError as error:
            if error.code is not grpc.StatusCode.PERMISSION_DENIED:
                raise
            note(f"{longer.name} grew after it was sent. The shorter copy, {episode_id}, stays: {error}")

    def _answers(self, entries: Iterable[Sent], standing: bool) -> Iterator[tuple[Sent, curator_pb2.Feedback]]:
        entries = list(entries)
        return zip(entries, self._gateway.lookup([each.receipt for each in entries], standing), strict=True)

    def _report_deleted(self, source: Source, present: set[str]) -> None:
        """Nothing is deleted from a gateway unless a person asks."""
        if gone := [
            each for each in self._ledger.of_dataset(str(source.path.absolute())) if each.content not in present
        ]:
            note(
                f"{source.path}: {len(gone)} of the episodes sent are no longer here, and the gateway keeps them. "
                f"To leave them out: fleetsift review drop {' '.join(each.episode_id for each in gone)} "
                f"--to {self._gateway.address}"
            )
            self._ledger.put(*(each._replace(dataset="") for each in gone))

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            note(message)


def _has_data(source: Source) -> bool:
    """lerobot makes a dataset's meta/ at once, and its data/ when the first episode is saved."""
    return source.format != "lerobot" or (source.path / "data").is_dir()


def _awaits_video(episode: Episode, root: Path) -> bool:
    """Whether it lacks a camera of which the dataset has other files. lerobot may encode several episodes at a time."""
    stated = (key for key, each in Origin.from_tags(episode.tags).features.items() if each.get("dtype") == "video")
    folders = [root / "images", root / "videos", *root.glob("videos/chunk-*")]
    return any((folder / key).is_dir() for key in stated if key not in episode.videos for folder in folders)
