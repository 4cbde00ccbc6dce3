"""How long work reports its progress. The command line passes one that draws a bar."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Yields the items, and may show progress: given a label and their number."""


def silently(items: Iterable[T], label: str, total: int) -> Iterable[T]:
    return items
