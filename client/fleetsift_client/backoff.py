"""How long to wait before trying again."""

from __future__ import annotations

import random
from collections.abc import Iterator


def delays(first_s: float = 0.1, longest_s: float = 30.0) -> Iterator[float]:
    """Doubling waits with jitter, so that a fleet does not return all at once after an outage."""
    ceiling = first_s
    while True:
        yield random.uniform(ceiling / 2, ceiling)
        ceiling = min(2 * ceiling, longest_s)
