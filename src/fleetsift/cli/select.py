"""`fleetsift select`: verdicts from a score table."""

from pathlib import Path
from typing import Annotated

import typer

from fleetsift.cli.selecting import (
    DiscardOption,
    OverridesOption,
    PolicyOption,
    note_unmatched,
    note_unused_sections,
    print_summary,
)
from fleetsift.cli.startup import keep_pandas_out
from fleetsift.cli.terminal import note, print_table


def command(
    scores: Annotated[Path, typer.Argument(help="A score table, .csv or .parquet, as `fleetsift score` writes it.")],
    policy: PolicyOption = None,
    discard: DiscardOption = None,
    overrides: OverridesOption = None,
    out: Annotated[Path | None, typer.Option(help="Write the verdicts to this .csv or .parquet file.")] = None,
) -> None:
    """Decide which scored episodes to keep, and say why."""
    keep_pandas_out()
    from fleetsift.tables import check_table_path, read_table, write_table
    from fleetsift_curator.selection.overrides import read_overrides
    from fleetsift_curator.selection.policy import load_policy
    from fleetsift_curator.selection.select import select

    if out:
        check_table_path(out)
    rules, decided = load_policy(policy, discard), read_overrides(overrides) if overrides else {}
    verdicts = select(read_table(scores), rules, decided)
    note_unmatched(verdicts, decided)
    note_unused_sections(verdicts, rules)
    if out:
        write_table(verdicts, out)
    print_summary(verdicts)
    if out:
        note(f"Wrote {len(verdicts)} verdicts to {out}")
    else:
        wanted = ("episode_id", "source", "operator", "verdict", "reason", "detail")
        shown = [name for name in wanted if name in verdicts.column_names]
        print_table(shown, zip(*(verdicts[name].to_pylist() for name in shown), strict=True))
