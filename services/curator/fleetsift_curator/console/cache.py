"""A cache for values that are slow to derive. A page gets the last value while a thread derives the next."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent import futures
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_PATIENCE_S = 0.15
"""How long a caller waits for a new value before it is given the last one."""
_FIRST_PATIENCE_S = 0.2
"""How long it waits if there is no last one."""
_REST = 3
"""A slow derivation is followed by a rest this many times as long, so that open pages cannot starve the workers."""


class NotReady(Exception):
    """There is no value yet. It is being derived, so ask again soon."""


@dataclass
class _Slot(Generic[T]):
    done: tuple[object, T] | None = None
    """The last value, after the `basis` that it was derived from."""
    pending: futures.Future[tuple[object, T]] | None = None
    is_slow: bool = False
    """Whether the last value took so long that there is no use in waiting for the next."""
    rest_until: float = 0.0
    failed: bool = False


class RefreshingCache(Generic[T]):
    """Holds the values of the `size` keys that were asked for last.

    `share` gives the part of the allowed memory that a value takes. The oldest go if the sum is over 1.
    """

    def __init__(self, size: int, share: Callable[[T], float] = lambda _: 0) -> None:
        self._size, self._share = size, share
        self._slots: dict[Hashable, _Slot[T]] = {}
        self._lock = threading.Lock()
        self._pool = futures.ThreadPoolExecutor(size)

    def get(
        self, key: Hashable, basis: object, derive: Callable[[], T], may_give_up: Callable[[], bool] = lambda: False
    ) -> tuple[T, bool]:
        """The value, and whether it is stale. `basis` is all that it depends on: a value from another basis is stale.

        If a key's first value is slow to come and `may_give_up` agrees, it raises NotReady.
        """
        with self._lock:
            slot = self._slots[key] = self._slots.pop(key, _Slot())
            while len(self._slots) > 1 and self._is_overfull():
                del self._slots[next(iter(self._slots))]
            if (done := slot.done) and (done[0] == basis or time.monotonic() < slot.rest_until):
                return done[1], done[0] != basis
            if started := slot.pending is None or slot.pending.done():
                slot.pending = self._pool.submit(_fill, slot, basis, derive)
            pending = slot.pending
        assert pending
        patience_s = 0 if slot.is_slow or not started else _PATIENCE_S if done else _FIRST_PATIENCE_S
        if futures.wait([pending], patience_s).done:
            done = pending.result()
        elif done is None:
            if not slot.failed and may_give_up():
                raise NotReady
            done = pending.result()
        return done[1], done[0] != basis

    def _is_overfull(self) -> bool:
        taken = sum(self._share(done[1]) for slot in self._slots.values() if (done := slot.done))
        return len(self._slots) > self._size or taken > 1


def _fill(slot: _Slot[T], basis: object, derive: Callable[[], T]) -> tuple[object, T]:
    started = time.monotonic()
    try:
        value = derive()
    except Exception:
        slot.done, slot.failed = None, True  # so that the next caller waits, and hears of the failure
        raise
    took_s = time.monotonic() - started
    slot.is_slow = bool(slot.done) and took_s > 2 * _PATIENCE_S  # The first value costs more than those that follow.
    slot.rest_until = time.monotonic() + _REST * took_s if slot.is_slow else 0.0
    slot.done, slot.failed = (basis, value), False
    return basis, value
