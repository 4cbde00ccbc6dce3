"""Cuts a stream into batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batches(items: Iterable[T], share: Callable[[T], float]) -> Iterator[list[T]]:
    """`share` says how much of a batch an item fills, by whichever limit it comes nearest."""
    batch, filled = [], 0.0
    for item in items:
        batch.append(item)
        filled += share(item)
        if filled >= 1:
            yield batch
            batch, filled = [], 0.0
    if batch:
        yield batch
