"""Keeps the motion of episodes as they pass on their way to the scorer, to spare the report another reading."""

from collections.abc import Collection, Iterable, Iterator
from copy import copy

from fleetsift.formats.read import Reader
from fleetsift_client.episode import JOINTS, ORIENTATION, POSITION, Episode, Series

_MOST_BYTES = 128 << 20
_DRAWN = (JOINTS, POSITION, ORIENTATION)


class Held:
    """Past a bound, it lets all go and reads them again when asked."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._episodes: dict[str, Episode] = {}
        self._bytes = 0

    def passing(self) -> Iterator[Episode]:
        """The reader's episodes."""
        for episode in self._reader.episodes():
            if self._bytes <= _MOST_BYTES:
                self._hold(episode)
            yield episode

    def load(self, ids: Collection[str]) -> Iterable[Episode]:
        if self._bytes > _MOST_BYTES:
            return self._reader.episodes(only=ids)
        return (self._episodes[each] for each in ids)

    def _hold(self, episode: Episode) -> None:
        """Arrays are copied, because a view would keep its whole file in memory."""
        drawn = {name: series for name, series in episode.series.items() if name in _DRAWN}
        self._bytes += 2048 + episode.time.nbytes + sum(series.values.nbytes for series in drawn.values())
        if self._bytes > _MOST_BYTES:
            return self._episodes.clear()
        held = self._episodes[episode.id] = copy(episode)
        held.time = episode.time.copy()
        held.series = {
            name: Series(each.values.copy(), each.names, each.unit, each.time) for name, each in drawn.items()
        }
        return None
