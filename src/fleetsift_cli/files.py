"""The commands that work on files: `curate`, `score` and `select`. Each calls the library's function of its name."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fleetsift
from fleetsift.util.plural import counted
from fleetsift_cli.options import SelectKeywords, exports, reads_episodes, require_complete, selects
from fleetsift_cli.summary import print_report, print_shortlist, print_summary
from fleetsift_cli.terminal import note, plain, print_table, progress

if TYPE_CHECKING:
    from fleetsift.datasets.options import ExportOptions
    from fleetsift.readers.read import Reader

Raw = Annotated[bool, typer.Option("--raw", help="Score the samples without trimming or filtering.")]
_SCORES = ("source", "robot", "duration_s", "length_m", "psd", "jerk_cartesian", "jerk_joint", "sparc", "problems")
_VERDICTS = ("episode_id", "source", "operator", "verdict", "reason", "detail")


@reads_episodes
@selects
@exports
def curate(
    reader: "Reader",
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or one from an earlier run.")],
    selecting: SelectKeywords,
    export: "ExportOptions",
    raw: Raw = False,
    evaluate: Annotated[bool, typer.Option("--evaluate", help="Add the result of `evaluate` to the report.")] = False,
) -> None:
    """Check recordings, and write verdicts, a report and a dataset of the good ones."""
    try:
        result = fleetsift.curate(
            reader, out, raw=raw, evaluate=evaluate, progress=progress, **selecting, **vars(export)
        )
    except fleetsift.ExportError as error:
        _print_result(error.result, out, export.format)
        raise
    _print_result(result, out, export.format)
    require_complete(result.datasets.values(), export)


def _print_result(result: "fleetsift.Curation", out: Path, format: str) -> None:
    from fleetsift.api import VERDICTS

    print_summary(result.verdicts)
    print(plain(f"Wrote {counted(len(result.verdicts), 'verdict')} to {out / VERDICTS}"))
    if result.evaluation:
        from fleetsift.evaluate.tables import headline

        for cohort in result.evaluation["cohorts"]:
            print(plain(headline(cohort)))
    if len(result.datasets) > 1:
        note(f"There are {len(result.datasets)} datasets, since unlike robot models or tasks cannot share one")
    for folder, report in result.datasets.items():
        print_report(report, folder, format)
    print(plain(f"To see why each episode was kept or dropped, open {result.report}"))
    print_shortlist(result.verdicts)


@reads_episodes
def score(
    reader: "Reader",
    out: Annotated[Path | None, typer.Option(help="Write every metric to this .csv or .parquet file.")] = None,
    raw: Raw = False,
    policy: Annotated[str | None, typer.Option(metavar="FILE", help="A policy with goals, for legibility.")] = None,
) -> None:
    """Measure each recording, and name its defects."""
    gc.set_threshold(100_000)  # Scoring makes many objects and few cycles, so looking for them often is wasted.
    from fleetsift.analysers.score_tables import check_table_path, write_table
    from fleetsift.model.scores import has_problems, problems_text

    if out:
        check_table_path(out)
        reader.refuse_to_overwrite(out)
    table = fleetsift.score(reader, raw=raw, policy=policy, progress=progress)
    if out:
        write_table(table, out)
    else:
        shown = (problems_text(table) if name == "problems" else table[name] for name in _SCORES)
        rows = zip(*(column.to_pylist() for column in shown), strict=True)
        print_table(_SCORES, ([f"{x:.4g}" if isinstance(x, float) else x or "" for x in row] for row in rows))
    defective = int(has_problems(table).sum())
    where = f"wrote {out}" if out else "--out FILE writes every metric"
    note(f"Scored {counted(len(table), 'episode')}, {defective:,} with problems; {where}")


@selects
def select(
    scores: Annotated[Path, typer.Argument(help="A score table, .csv or .parquet, as `fleetsift score` writes it.")],
    selecting: SelectKeywords,
    out: Annotated[Path | None, typer.Option(help="Write the verdicts to this .csv or .parquet file.")] = None,
) -> None:
    """Decide which scored episodes to keep, and say why."""
    from fleetsift.analysers.score_tables import check_table_path, write_table
    from fleetsift.api import refuse_to_replace_overrides

    if out:
        check_table_path(out)
        refuse_to_replace_overrides(out, selecting["overrides"])
    verdicts = fleetsift.select(scores, **selecting)
    if out:
        write_table(verdicts, out)
    print_summary(verdicts)
    if out:
        note(f"Wrote {counted(len(verdicts), 'verdict')} to {out}")
    else:
        shown = [name for name in _VERDICTS if name in verdicts.column_names]
        print_table(shown, zip(*(verdicts[name].to_pylist() for name in shown), strict=True))
