"""What fleetsift asks of a log."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

MAX_RECORD_BYTES = 1_000_000
"""Under Kafka's default limit of 1 MiB, with room for its framing."""
BATCH_RECORDS = 500
BATCH_BYTES = 8 << 20


class Consumer(ABC):
    """One worker's share of the log, for one thread. What it has not committed is delivered again."""

    @abstractmethod
    def poll(self, timeout_s: float) -> list[bytes]:
        """The next records, as soon as there are any."""

    @abstractmethod
    def commit(self) -> None:
        """Declare everything polled so far to be stored. Cheap when there is nothing new."""

    @abstractmethod
    def close(self) -> None: ...


class Log(ABC):
    """Safe to share between threads. It connects when first used, and any failure raises Unavailable."""

    @abstractmethod
    def append(self, records: Sequence[bytes]) -> None:
        """Return once all are durable. After a failure, any of them may be in the log."""

    @abstractmethod
    def consumer(self) -> Consumer: ...

    def lag(self) -> int:
        """How many records are not committed."""
        return self.waiting(self.mark())

    def wait_for_workers(self, timeout_s: float) -> int:
        """Wait until all that is in the log now is committed. Returns how many records are not."""
        mark, deadline = self.mark(), time.monotonic() + timeout_s
        while (waiting := self.waiting(mark)) and time.monotonic() < deadline:
            time.sleep(0.2)
        return waiting

    @abstractmethod
    def mark(self) -> Any:
        """Where the log ends now."""

    @abstractmethod
    def waiting(self, mark: Any) -> int:
        """How many of the records before a mark are not committed."""

    @abstractmethod
    def trim(self) -> None:
        """Free the space of committed records. Nothing else ever removes one."""

    @abstractmethod
    def create(self) -> None:
        """Make the log, unless it exists."""

    @abstractmethod
    def check(self) -> None:
        """Raise Unavailable unless the log exists and can be reached."""

    @abstractmethod
    def close(self) -> None: ...
