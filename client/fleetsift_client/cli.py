"""The `fleetsift-client` command: the uploader as a daemon, and a look into the spool."""

from __future__ import annotations

import argparse
import logging
import os
import signal
import sys
import time
from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING

from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift_client.spool import Spool


def main() -> None:
    options = _parser().parse_args()
    logging.basicConfig(format="fleetsift-client: %(message)s", level=logging.INFO)
    try:
        options.run(options)
    except (FleetsiftError, OSError) as error:
        sys.exit(f"fleetsift-client: {_one_line(str(error))}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fleetsift-client", description="Send and inspect a robot's spool.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {_version()}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for name, run in (("upload", _upload), ("status", _status), ("retry", _retry)):
        parsers[name] = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        parsers[name].add_argument("spool", type=Path, metavar="SPOOL", help="The recorder's folder.")
        parsers[name].set_defaults(run=run)
    parsers["retry"].add_argument("ids", nargs="*", metavar="ID", help="Default: all that were set aside.")
    _add_upload_options(parsers["upload"])
    return parser


def _version() -> str:
    """Either distribution may have installed the client."""
    found = (each for name in ("fleetsift-client", "fleetsift") for each in distributions(name=name))
    return next((each.version for each in found), "of an unknown version")


def _add_upload_options(upload: argparse.ArgumentParser) -> None:
    def setting(flag: str, kind: type, metavar: str, text: str) -> None:
        variable = f"FLEETSIFT_{flag.upper().replace('-', '_')}"
        default = os.environ.get(variable) or None
        upload.add_argument(f"--{flag}", type=kind, metavar=metavar, default=default, help=f"{text} [{variable}]")

    setting("to", str, "HOST:PORT", "The gateway.")
    setting("token-file", Path, "FILE", "Holds the token, and may be replaced at any time. Default: FLEETSIFT_TOKEN.")
    setting("ca", Path, "FILE", "The gateway's certificate authority.")
    setting("cert", Path, "FILE", "A client certificate.")
    setting("key", Path, "FILE", "Its private key.")
    setting("bytes-per-s", float, "N", "The bandwidth limit.")
    plaintext = os.environ.get("FLEETSIFT_PLAINTEXT", "").lower() in ("1", "true", "yes", "on")
    upload.add_argument(
        "--plaintext", action="store_true", default=plaintext, help="Use no TLS at all. [FLEETSIFT_PLAINTEXT]"
    )
    upload.add_argument("--once", action="store_true", help="Exit when nothing is left to send.")


def _upload(options: argparse.Namespace) -> None:
    """Send finished episodes to a gateway, until stopped."""
    from fleetsift_client.gateway import Remote
    from fleetsift_client.uploader import Uploader

    if not options.to:
        raise FleetsiftError("name the gateway with --to HOST:PORT")
    if options.once:
        _existing(options.spool)
    token = os.environ.get("FLEETSIFT_TOKEN", "")
    remote = Remote(options.to, token, options.ca, options.cert, options.key, options.plaintext)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM if options.once else 0))
    with Uploader(options.spool, remote, token_file=options.token_file, bytes_per_s=options.bytes_per_s) as uploader:
        logging.info("sending %s to %s", uploader.spool.root, options.to)
        while not options.once:
            time.sleep(3600)
        uploader.wait()
    if aside := uploader.spool.aside():
        raise FleetsiftError(f"{len(aside)} set aside and not sent: see `fleetsift-client status {options.spool}`")


def _status(options: argparse.Namespace) -> None:
    """Say what is waiting, what holds it up, and what was set aside and why."""
    from fleetsift_client.disk import read_note

    spool = _existing(options.spool)
    ready, aside = spool.ready(), spool.aside()
    print(f"Recording: {len(spool.recording())}")
    print(f"Waiting:   {len(ready)} ({sum(entry.size for entry in ready) / 1e6:.1f} MB)")
    if ready and (failure := read_note(spool.last_failure)):
        print(f"  last failure: {_one_line(failure)}")
    print(f"Set aside: {len(aside)}")
    for entry in aside:
        print(f"  {entry.id}: {_one_line(entry.cause)}\n    in {entry.folder}")


def _retry(options: argparse.Namespace) -> None:
    """Queue episodes that were set aside, once the cause is mended."""
    spool = _existing(options.spool)
    aside = {entry.id: entry for entry in spool.aside()}
    chosen = set(options.ids or aside)
    if unknown := chosen - aside.keys():
        raise FleetsiftError(f"no episode {min(unknown)} is set aside in {spool.root}")
    for episode_id in chosen:
        spool.retry(aside[episode_id])
    print(f"Queued {len(chosen)} again.")


def _existing(root: Path) -> Spool:
    """Open a spool that must exist, so that a mistyped path is not taken for an empty one."""
    from fleetsift_client.spool import Spool

    if not (root.expanduser() / "ready").is_dir():
        raise FleetsiftError(f"{root} is not a spool")
    return Spool(root)


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
