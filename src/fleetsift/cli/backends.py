"""For the commands that an operator runs beside the gateway, with its settings, on its catalog and bucket."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fleetsift_common.backends import Backends

DataDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder of an embedded gateway.  [default: fleetsift-data]")
]


@contextmanager
def open_backends(data_dir: Path | None, set_up: bool = False) -> Iterator[Backends]:
    from fleetsift_common.backends import Backends
    from fleetsift_common.settings import load_settings

    with Backends(load_settings(data_dir=data_dir)) as backends:
        if set_up:
            backends.set_up()
        backends.database.check()
        yield backends
