"""What `watch` has sent, by each episode's samples. Its id would not do: lerobot renumbers episodes."""

import hashlib
import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fleetsift.model.scores import MEASURED
from fleetsift.util.plural import counted
from fleetsift_api.v1 import curator_pb2
from fleetsift_client.episode import ACTION, Episode
from fleetsift_client.errors import FleetsiftError
from fleetsift_client.gateway import Gateway


class Sent(NamedTuple):
    """An episode that was sent, or was about to be."""

    content: str
    episode_id: str
    digest: str
    dataset: str
    """The absolute path that it was read from. Empty once it has been found deleted there."""
    name: str
    beginning: str
    """What `beginning_of` gave, by which a longer copy of the episode is known."""
    replaces: str
    """The ids of the shorter copies that were sent before its file grew and are yet to be dropped, joined by spaces."""
    reported: bool = False
    """Whether its feedback has been printed."""

    @property
    def receipt(self) -> tuple[str, str]:
        return self.episode_id, self.digest


def default_path() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "fleetsift", "watch.sqlite")


def with_contents(episodes: Iterable[Episode]) -> Iterator[tuple[Episode, str]]:
    """Each with a hash of its samples, which stays the same when its files are renamed, rewritten or re-encoded.

    Episodes of one dataset that have equal samples are told apart by their order.
    """
    seen = Counter[tuple[str, str]]()
    for episode in episodes:
        hashed = hashlib.sha256(np.ascontiguousarray(episode.time, np.float64).data)
        for name in sorted(episode.series.keys() & {*MEASURED, ACTION}):
            hashed.update(np.ascontiguousarray(episode.series[name].values, np.float64).data)
        seen[key := (episode.source.rpartition("#")[0] or episode.source, hashed.hexdigest())] += 1
        yield episode, f"{key[1]}.{seen[key]}"


def beginning_of(episode: Episode, rows: int | None = None) -> str:
    """A number of rows and their hash. By default it takes all but the last, which may be half written."""
    series = [episode.series[name].values for name in sorted(episode.series.keys() & {*MEASURED, ACTION})]
    rows = min(map(len, series), default=0) - 1 if rows is None else rows
    samples = b"".join(np.asarray(values[:rows], np.float64).tobytes() for values in series)
    return f"{rows}:{hashlib.sha256(samples).hexdigest()}"


def shorter_copies(episode: Episode, earlier: Iterable[Sent]) -> list[str]:
    """The ids of those in `earlier` that have the episode's name, and with whose rows it begins."""
    rows = {each: int(each.beginning.partition(":")[0]) for each in earlier if each.name == episode.source}
    copies = (each for each, count in rows.items() if count > 0 and beginning_of(episode, count) == each.beginning)
    return [each.episode_id for each in copies if each.episode_id != episode.id]


def unwatched(episodes: Iterable[Episode], gateway: Gateway, note: Callable[[str], None]) -> Iterator[Episode]:
    """Those that `watch` has not delivered from this machine.

    A video that was cut from a file that was still growing differs in its header, so a second copy would conflict.
    """
    with closing(Ledger(default_path(), gateway.address)) as ledger:
        sent, skipped = ledger.all(), 0
    answers = zip(sent, gateway.lookup([each.receipt for each in sent]), strict=True)
    delivered = {each.content for each, answer in answers if answer.state != curator_pb2.STATE_PENDING}
    for episode, content in with_contents(episodes):
        if content in delivered:
            skipped += 1
        else:
            yield episode
    if skipped:
        note(f"Skipped {counted(skipped, 'episode')} that `fleetsift watch` has sent. Their labels stay as they are.")


class Ledger:
    """One gateway's part of an SQLite file, which several processes may share."""

    def __init__(self, path: Path, gateway: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._gateway = gateway
        try:
            self._db = sqlite3.connect(path, timeout=60)
            columns = ", ".join(Sent._fields)
            self._db.execute(f"CREATE TABLE IF NOT EXISTS sent (gateway, {columns}, PRIMARY KEY (gateway, content))")
        except sqlite3.Error as error:
            raise FleetsiftError(f"{path}: {error}; XDG_STATE_HOME names another folder for it") from None

    def all(self) -> list[Sent]:
        return self._select("gateway", self._gateway)

    def get(self, content: str) -> Sent | None:
        return next(iter(self._select("content", content)), None)

    def of_dataset(self, dataset: str) -> list[Sent]:
        return self._select("dataset", dataset)

    def put(self, *entries: Sent) -> None:
        with self._db:
            rows = [(self._gateway, *entry) for entry in entries]
            self._db.executemany("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def close(self) -> None:
        self._db.close()

    def _select(self, column: str, value: str) -> list[Sent]:
        rows = self._db.execute(f"SELECT * FROM sent WHERE gateway = ? AND {column} = ?", (self._gateway, value))
        return [Sent(*row[1:]) for row in rows]
