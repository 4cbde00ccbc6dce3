"""How often one robot may ask something of one replica."""

import time

from fleetsift_common.auth import Caller
from fleetsift_common.rpc import exhausted

_BURST_S = 10


class RateLimit:
    """Used from the event loop alone. Admins, who load whole datasets, have no limit."""

    def __init__(self, per_s: float, things: str) -> None:
        self._per_s, self._things = per_s, things
        self._paid_until: dict[str, float] = {}

    def admit(self, caller: Caller) -> None:
        """Each call books 1/rate seconds, and a robot may be booked only so far ahead."""
        if caller.admin:
            return
        now = time.monotonic()
        paid_until = max(now, self._paid_until.get(caller.name, now))
        if paid_until - now >= _BURST_S:
            raise exhausted(f"this robot is over its limit of {self._per_s:g} {self._things} a second")
        self._paid_until[caller.name] = paid_until + 1 / self._per_s
