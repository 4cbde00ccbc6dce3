"""What commands print. Users' text is never read as markup or as terminal control codes."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(value: object) -> str:
    return _CONTROL.sub(" ", str(value))


def note(message: str) -> None:
    """Say something on standard error, beside the command's result."""
    print(plain(message), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, never wrapped or cut, so that the output can be searched and piped."""
    lines = [list(header), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, counting them on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=label)


def print_differences(before: Mapping[str, object], after: Mapping[str, object]) -> None:
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            print(plain(f"{name}: {before.get(name)} became {after.get(name)}"))


def minute(instant: str) -> str:
    """An ISO 8601 time, shortened to its date, hour and minute."""
    return instant[:16].replace("T", " ")
