"""The options of every command that calls a gateway."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_cli.options import option_group

if TYPE_CHECKING:
    from fleetsift_client.gateway import Remote

TIMEOUT_S = 600
"""How long a call may take. It may have to select a very large cohort first."""


def _optional_remote(
    to: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The gateway, such as localhost:7400.")] = None,
    token: Annotated[
        str, typer.Option(envvar="FLEETSIFT_TOKEN", show_default=False, help="A credential. The variable is safer.")
    ] = "",
    ca: Annotated[Path | None, typer.Option(envvar="FLEETSIFT_CA", help="The gateway's certificate authority.")] = None,
    cert: Annotated[Path | None, typer.Option(envvar="FLEETSIFT_CERT", help="A client certificate.")] = None,
    key: Annotated[Path | None, typer.Option(envvar="FLEETSIFT_KEY", help="Its private key.")] = None,
    plaintext: Annotated[
        bool, typer.Option("--plaintext", envvar="FLEETSIFT_PLAINTEXT", help="Use no TLS, even to another machine.")
    ] = False,
) -> Remote | None:
    if to is None:
        return None
    from fleetsift_client.gateway import Remote

    return Remote(to, token, ca, cert, key, plaintext)


may_call_gateway = option_group("remote", _optional_remote)
"""Adds --to and its companions to a command, which gets `remote: Remote | None`."""
calls_gateway = option_group("remote", _optional_remote, required=("to",))
"""The same with --to required, so the command gets `remote: Remote`."""
