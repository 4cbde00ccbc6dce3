"""For the commands that an operator runs beside the gateway, with its settings, on its catalog and bucket."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift.model.scores import Scorer
    from fleetsift_common.backends import Backends

DataDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where `fleetsift serve` keeps its data.  [default: fleetsift-data]")
]
Robots = Annotated[Path | None, typer.Option(metavar="DIR", help="A folder of your own robot profiles.")]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead without asking.")]


def confirm(question: str, yes: bool) -> None:
    if not yes and not (sys.stdin.isatty() and typer.confirm(question)):
        raise FleetsiftError("nothing was changed; to go ahead, repeat with --yes")


@contextmanager
def open_backends(data_dir: Path | None, robots: Path | None = None, need_catalog: bool = True) -> Iterator[Backends]:
    from fleetsift_common.backends import Backends
    from fleetsift_common.settings import Settings

    with Backends(Settings.load(data_dir=data_dir, robots=robots)) as backends:
        if need_catalog:
            backends.database.check()
        yield backends


def job_scorer(backends: Backends) -> Scorer:
    """A scorer whose crash does not end the command."""
    from fleetsift_cli.serving import isolated_scorer
    from fleetsift_curator.scorers import RetryingScorer

    return RetryingScorer(backends) if backends.settings.scorer else isolated_scorer(backends.settings)
