"""`fleetsift curate`: score, select and export in one step."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift.cli.exporting import exports, print_report
from fleetsift.cli.reading import reads_episodes
from fleetsift.cli.selecting import DiscardOption, OverridesOption, PolicyOption, note_unmatched, print_summary
from fleetsift.cli.terminal import note, plain, progress
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    import pyarrow as pa

    from fleetsift.datasets.options import ExportOptions
    from fleetsift.formats.read import Reader

_VERDICTS, _DATASET = _OUTPUTS = ("verdicts.csv", "dataset")


@reads_episodes
@exports
def command(
    reader: "Reader",
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or one from an earlier run.")],
    export: "ExportOptions",
    policy: PolicyOption = None,
    discard: DiscardOption = None,
    overrides: OverridesOption = None,
    raw: Annotated[bool, typer.Option("--raw", help="Score the samples without trimming or filtering.")] = False,
) -> None:
    """Score recordings, and write the verdicts and a dataset of the best."""
    from fleetsift.datasets import destination
    from fleetsift.scoring import score_episodes
    from fleetsift.tables import write_table
    from fleetsift_curator.selection.overrides import read_overrides
    from fleetsift_curator.selection.policy import load_policy
    from fleetsift_curator.selection.select import select

    if raw and export.trim_idle:
        raise FleetsiftError("--raw does not look for idle ends, so it cannot go with --trim-idle")
    destination.check_apart(out, reader.paths)
    destination.check_claimable(out, _OUTPUTS)
    destination.check_replaceable(out / _DATASET)
    rules, decided = load_policy(policy, discard), read_overrides(overrides) if overrides else {}
    verdicts = select(score_episodes(progress(reader.episodes(), "Scoring"), reader.profiles, raw), rules, decided)
    note_unmatched(verdicts, decided)
    destination.claim(out, _OUTPUTS)
    write_table(verdicts, out / _VERDICTS)
    print_summary(verdicts)
    print(plain(f"Wrote {len(verdicts):,} verdict{'s' * (len(verdicts) != 1)} to {out / _VERDICTS}"))
    _write_dataset(reader, verdicts, out / _DATASET, export)


def _write_dataset(reader: "Reader", verdicts: "pa.Table", folder: Path, export: "ExportOptions") -> None:
    from fleetsift.datasets.curating import write_accepted

    try:
        reports = write_accepted(reader, verdicts, folder, export, progress)
    except BaseException:
        if folder.exists():
            note(f"{folder} is still that of the run before, and may not match the new verdicts")
        raise
    if len(reports) > 1:
        note(f"{len(reports)} robot models cannot share a dataset, so each has its own")
    for path, report in reports.items():
        print_report(report, path, export)
