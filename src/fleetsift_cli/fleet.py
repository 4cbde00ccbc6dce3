"""`fleetsift fleet`: the Fleet page's answers as text, CSV or JSON, for a gateway or a verdict file."""

from __future__ import annotations

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_cli.remote import may_call_gateway
from fleetsift_cli.status import fetch_verdicts
from fleetsift_cli.terminal import print_table
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    import pyarrow as pa

    from fleetsift_client.gateway import Remote


class Question(StrEnum):
    RIGS = "rigs"
    OPERATORS = "operators"
    HOURS = "hours"
    LOSSES = "losses"
    COLLECT = "collect"


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"


_TITLES = {
    Question.RIGS: "Rigs that need a look",
    Question.OPERATORS: "Operators to coach",
    Question.HOURS: "Good hours, by task and week",
    Question.LOSSES: "What each cause cost",
    Question.COLLECT: "What to collect next",
}


@may_call_gateway
def command(
    remote: Remote | None,
    verdicts: Annotated[Path | None, typer.Argument(help="A verdict file, or the folder that curate wrote.")] = None,
    show: Annotated[Question | None, typer.Option(help="Only this table. CSV needs one.")] = None,
    format: Annotated[Format, typer.Option(help="How to print it.")] = Format.TEXT,
) -> None:
    """Show good hours, rigs that need a look, whom to coach, and what to collect next.

    Give it verdicts, or a gateway with --to.
    """
    from fleetsift.fleet.answers import FleetAnswers
    from fleetsift.util.spreadsheet import write_csv

    if format is Format.CSV and not show:
        raise FleetsiftError(f"a CSV file holds one table: add --show with one of {', '.join(Question)}")
    answers = FleetAnswers.of(_verdicts(verdicts, remote))
    tables = {question: getattr(answers, question) for question in ([show] if show else Question)}
    if show and format is Format.CSV:
        write_csv(tables[show], sys.stdout.buffer)
    elif format is Format.JSON:
        print(json.dumps({name: table.to_pylist() for name, table in tables.items()}, indent=2, default=str))
    else:
        for question, table in tables.items():
            _print_text(_TITLES[question], table)


def _verdicts(path: Path | None, remote: Remote | None) -> pa.Table:
    from fleetsift.fleet.summary import SUMMARISED
    from fleetsift_client.gateway import Gateway

    if remote and not path:
        with Gateway(remote) as gateway:
            return fetch_verdicts(gateway, SUMMARISED)
    if remote or not path:
        raise FleetsiftError("give either a verdict file or --to HOST:PORT")
    return _read_verdicts(path / "verdicts.csv" if path.is_dir() else path)


def _read_verdicts(path: Path) -> pa.Table:
    """The codes may be in any letter case, as after editing in a spreadsheet."""
    import pyarrow.compute as pc

    from fleetsift.analysers.score_tables import read_table
    from fleetsift.model import columns
    from fleetsift.model.verdicts import VERDICTS

    table = read_table(path)
    if "verdict" not in table.column_names:
        raise FleetsiftError(f"{path}: has no column verdict. `fleetsift select` turns scores into verdicts")
    names = ("verdict", "reason", "review_reasons")
    codes = {name: pc.utf8_lower(pc.utf8_trim_whitespace(columns.text(table, name))) for name in names}
    if unknown := {*codes["verdict"].unique().to_pylist()} - {*VERDICTS}:
        raise FleetsiftError(f"{path}: the verdict {min(unknown)!r} is not one of {', '.join(VERDICTS)}")
    return columns.with_columns(table, codes)


def _print_text(title: str, table: pa.Table) -> None:
    print(f"{title}{'' if len(table) else ': none'}")
    if len(table):
        names = [name for name in table.column_names if not name.endswith("_m")]
        print_table(names, ([_cell(row[name]) for name in names] for row in table.to_pylist()))
    print()


def _cell(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else "-" if value in (None, "") else value
