"""How much one robot, and all of them together, may ask of an ingest replica."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from fleetsift_common import metrics
from fleetsift_common.auth import Caller
from fleetsift_common.rpc import Refused
from fleetsift_common.settings import Settings

_BURST_S = 10


class Gate:
    """Used from the event loop alone. Admins, who load whole datasets, have no limits of their own."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._streams = Counter[str]()
        self._open = 0
        self._paid_until: dict[str, float] = {}

    @contextmanager
    def stream(self, caller: Caller) -> Iterator[None]:
        if self._open >= self._settings.max_streams:
            raise _exhausted(f"the gateway has its limit of {self._settings.max_streams} streams open")
        if not caller.admin and self._streams[caller.name] >= self._settings.streams_per_robot:
            raise _exhausted(f"this robot has its limit of {self._settings.streams_per_robot} streams open")
        self._count(caller, 1)
        try:
            yield
        finally:
            self._count(caller, -1)

    def admit_episode(self, caller: Caller) -> None:
        """Each episode books 1/rate seconds, and a robot may be booked only so far ahead."""
        if caller.admin:
            return
        now, rate = time.monotonic(), self._settings.episodes_per_s
        paid_until = max(now, self._paid_until.get(caller.name, now))
        if paid_until - now >= _BURST_S:
            raise _exhausted(f"this robot is over its limit of {rate:g} episodes a second")
        self._paid_until[caller.name] = paid_until + 1 / rate

    def _count(self, caller: Caller, change: int) -> None:
        self._streams[caller.name] += change
        self._open += change
        metrics.OPEN_STREAMS.set(self._open)


def _exhausted(message: str) -> Refused:
    return Refused(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{message}; retry later")
