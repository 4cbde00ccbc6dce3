"""`fleetsift push`: sends recordings to a gateway."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_cli.options import reads_episodes
from fleetsift_cli.remote import calls_gateway
from fleetsift_cli.terminal import note, progress
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift.readers.read import Reader
    from fleetsift_client.episode import Episode
    from fleetsift_client.gateway import Remote

Wait = Annotated[bool, typer.Option("--wait", help="Return once every episode is stored and scored.")]


def send(episodes: Iterable[Episode], remote: Remote, wait: bool = False, scratch: Path | None = None) -> None:
    """Push episodes and say what became of them. Fails at the end if any was not taken."""
    from fleetsift_cli.pushing import Push
    from fleetsift_cli.watch.ledger import default_path, unwatched
    from fleetsift_client.gateway import Gateway

    with Gateway(remote) as gateway:
        if default_path().exists():
            episodes = unwatched(episodes, gateway, note)
        run = Push(gateway, note, scratch)
        run.send(progress(episodes, "Sending"))
        if wait:
            for _ in progress(run.scored(), "Scoring", len(run.acknowledged)):
                pass
        else:
            run.report_taken_ids()
    print(run.summary(wait))
    if run.failed:
        raise FleetsiftError(f"{run.failed} of the episodes did not go through; see above")


@reads_episodes
@calls_gateway
def command(reader: Reader, remote: Remote, wait: Wait = False) -> None:
    """Send recordings to a gateway.

    Sending the same files again is harmless.
    """
    with TemporaryDirectory(prefix="fleetsift-") as scratch:
        send(reader.episodes(videos=Path(scratch)), remote, wait, Path(scratch))
