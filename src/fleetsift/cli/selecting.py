"""The options that `select`, `curate` and `evaluate` share, and their account of what was kept."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetsift.cli.terminal import note, plain, print_table

if TYPE_CHECKING:
    import pyarrow as pa

    from fleetsift_curator.selection.overrides import Override
    from fleetsift_curator.selection.policy import Policy

PolicyOption = Annotated[
    str | None,
    typer.Option("--policy", metavar="FILE|paper", help="A policy in TOML, or 'paper' to rank by the published PSD."),
]
DiscardOption = Annotated[
    float | None,
    typer.Option("--discard", metavar="FRACTION", help="The share to discard. Default: the policy's, else 0.4."),
]
OverridesOption = Annotated[
    Path | None,
    typer.Option("--overrides", metavar="FILE", help="A CSV file: episode_id or source, and decision (keep or drop)."),
]

_MEANINGS = {
    "": "ranked among the best",
    "too_few_to_rank": "too few valid episodes to compare",
    "not_measured": "none of the policy's metrics was measured",
    "override": "decided by a person",
    "ranked_low": "costlier than those kept",
    "inconsistent": "from a set in which the operator's episodes vary widely",
    "metric_limit": "beyond one of the policy's limits",
    "failed": "marked as failed when recorded",
}
_VERDICTS = ("accepted", "rejected", "invalid")


def note_unmatched(scores: pa.Table, overrides: Mapping[str, Override]) -> None:
    """Say which overrides name no episode: a mistyped id must not pass in silence."""
    from fleetsift_curator.selection.overrides import unmatched

    if keys := unmatched(scores, overrides):
        note(f"{len(keys)} of the overrides name no episode's id or source: {', '.join(keys[:5])}")


def note_unused_sections(verdicts: pa.Table, policy: Policy) -> None:
    """Say which of the policy's tasks have no episode: under a mistyped name, the rules at the top would apply."""
    tasks = verdicts["cohort_task"].unique().to_pylist()
    if unused := [task.name for task in policy.tasks if task.name not in tasks]:
        note(f"no episode has the policy's task {', '.join(unused[:5])}; the tasks are {', '.join(sorted(tasks)[:5])}")


def print_summary(verdicts: pa.Table) -> None:
    """For each cohort, how many episodes were kept and dropped, and why."""
    tallies = _tallies(verdicts)
    for (task, robot), group in groupby(tallies, lambda tally: (tally["task"], tally["robot"])):
        rows = list(group)
        total = sum(row["count_all"] for row in rows)
        kept = sum(row["count_all"] for row in rows if row["verdict"] == "accepted")
        print(plain(f"{task} on {robot}: kept {kept} of {total} episodes ({kept / total:.0%})"))
        print_table(("  verdict", "reason", "episodes", "why"), map(_line, rows))
        print()
    if not tallies:
        print("No episodes.")


def _tallies(verdicts: pa.Table) -> list[dict[str, Any]]:
    import pyarrow as pa

    from fleetsift_curator.selection.columns import named

    keys = {
        "task": named(verdicts, "task") if "cohort_task" not in verdicts.column_names else verdicts["cohort_task"],
        "robot": named(verdicts, "robot"),
        "verdict": verdicts["verdict"],
        "reason": verdicts["reason"],
    }
    grouped = pa.table(keys | {"detail": verdicts["detail"]}).group_by(list(keys))
    tallies = grouped.aggregate([([], "count_all"), ("detail", "min")]).to_pylist()
    order = {verdict: index for index, verdict in enumerate(_VERDICTS)}
    return sorted(tallies, key=lambda t: (t["task"], t["robot"], order.get(t["verdict"], 3), t["reason"]))


def _line(tally: dict[str, Any]) -> tuple[object, ...]:
    example = tally["detail_min"].partition(" | ")[0]
    why = _MEANINGS.get(tally["reason"], example if tally["count_all"] == 1 else f"for one: {example}")
    return f"  {tally['verdict']}", tally["reason"], tally["count_all"], why
