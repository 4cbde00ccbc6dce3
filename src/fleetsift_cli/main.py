"""The `fleetsift` command: finds the subcommand, and turns a failure into one line."""

import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fleetsift_client.errors import FleetsiftError

SECTIONS = {
    "On files": {
        "curate": "files.curate",
        "score": "files.score",
        "select": "files.select",
        "evaluate": "evaluate.command",
        "fleet": "fleet.command",
        "simulate": "simulate.command",
        "robots": "robots.command",
    },
    "Calling a gateway, with --to": {
        "push": "push.command",
        "watch": "watch.command",
        "status": "status.command",
        "review": "review.command",
        "label": "review.label",
        "edits": "edits.command",
        "wordings": "edits.wordings",
        "release": "releases.release",
    },
    "On a gateway's bucket": {"pull": "pull.command", "releases": "releases.command", "sets": "sets.command"},
    "Running a gateway": {
        "serve": "serve.command",
        "setup": "setup.setup",
        "tokens": "setup.tokens",
        "doctor": "doctor.command",
        "quarantine": "upkeep.quarantine",
        "rescore": "upkeep.rescore",
        "rebuild": "upkeep.rebuild",
        "gc": "upkeep.gc",
        "forget": "upkeep.forget",
    },
}
"""The sections of the help, and where each command is in this package: a function, or a Typer of subcommands."""
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()}


class _Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), self.commands[name].get_short_help_str(200)) for name in names])


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fleetsift {version('fleetsift')}")
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Check robot demonstrations, keep the good ones, and write them as a dataset for training.

    To start: fleetsift curate RECORDINGS --out DIR
    """


def build(names: Iterable[str] = COMMANDS) -> typer.Typer:
    """The command line with these commands. Only their modules are imported, so that one command starts quickly."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(cls=_Sectioned, context_settings={"help_option_names": ["-h", "--help"]})(_root)
    for name in names:
        module, _, attribute = COMMANDS[name].rpartition(".")
        command = getattr(import_module(f"fleetsift_cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # users' names may not fit the terminal's encoding
    atexit.register(gc.freeze)  # Collecting numba's and pandas' objects on the way out takes a third of a second.
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        build(asked or COMMANDS)()
    except Exception as error:
        if os.environ.get("FLEETSIFT_DEBUG"):
            raise
        sys.exit(f"fleetsift: {_describe(error)}")


def _describe(error: Exception) -> str:
    message = " ".join(str(error).split())
    if isinstance(error, FleetsiftError | OSError):
        return re.sub(r"^\[Errno \w+\] ", "", message)
    return f"unexpected {type(error).__name__}: {message} (FLEETSIFT_DEBUG=1 shows where)"
