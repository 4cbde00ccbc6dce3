"""How many streams one robot, and all of them together, may have open on an ingest replica."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from fleetsift_common import metrics
from fleetsift_common.auth import Caller
from fleetsift_common.rpc import exhausted
from fleetsift_common.settings import Settings


class Gate:
    """Used from the event loop alone. Admins, who load whole datasets, have no limits of their own."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._streams = Counter[str]()
        self._open = 0

    @contextmanager
    def stream(self, caller: Caller) -> Iterator[None]:
        if self._open >= self._settings.max_streams:
            raise exhausted(f"the gateway has its limit of {self._settings.max_streams} streams open")
        if not caller.admin and self._streams[caller.name] >= self._settings.streams_per_robot:
            raise exhausted(f"this robot has its limit of {self._settings.streams_per_robot} streams open")
        self._count(caller, 1)
        try:
            yield
        finally:
            self._count(caller, -1)

    def _count(self, caller: Caller, change: int) -> None:
        self._streams[caller.name] += change
        self._open += change
        metrics.OPEN_STREAMS.set(self._open)
