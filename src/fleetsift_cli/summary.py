"""What `curate`, `select` and `pull` print of their results: counts of verdicts, datasets, and what to do next."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fleetsift.util.plural import counted
from fleetsift_cli.terminal import note, plain, print_table

if TYPE_CHECKING:
    import pyarrow as pa

    from fleetsift.datasets.export import ExportReport

_MEANINGS = {
    "": "good enough to keep",
    "too_few_to_rank": "too few valid episodes to compare",
    "not_measured": "none of the policy's metrics was measured",
    "override": "decided by a person",
    "ranked_low": "less efficient or less smooth than those kept",
    "shaky": "far more tremor or jerk than its peers",
    "inconsistent": "from a set in which the operator's episodes vary widely",
    "metric_limit": "beyond one of the policy's limits",
    "failed": "marked as failed when recorded",
}
_NUMBERED = re.compile(r"(?P<dataset>.*)#episode_(?P<number>\d+)", re.DOTALL)
_MOST_EPISODES = 1000
"""Past this many, a list on the terminal helps nobody. The verdicts and the report have it all."""
_DELETE, _AGAIN, _LOOK = "Delete", "Record again", "Look at"


def print_summary(verdicts: "pa.Table") -> None:
    """For each cohort, how many episodes were kept and dropped, and why."""
    tallies = _tallies(verdicts)
    for (task, robot), group in groupby(tallies, lambda tally: (tally["task"], tally["robot"])):
        rows = list(group)
        total = sum(row["count_all"] for row in rows)
        kept = sum(row["count_all"] for row in rows if row["verdict"] == "accepted")
        print(plain(f"{task} on {robot}: kept {kept} of {total} episodes ({kept / total:.0%})"))
        print_table(("  verdict", "reason", "episodes", "why"), map(_line, rows))
        if flagged := sum(row["flagged_sum"] for row in rows if row["verdict"] == "accepted"):
            print(f"  Flagged for review: {flagged} of those kept. The column review_flags says why.")
        print()
    if not tallies:
        print("No episodes.")


def _tallies(verdicts: "pa.Table") -> list[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    from fleetsift.model.columns import named
    from fleetsift.model.verdicts import VERDICTS

    keys = {
        "task": verdicts["cohort_task"],
        "robot": named(verdicts, "robot"),
        "verdict": verdicts["verdict"],
        "reason": verdicts["reason"],
    }
    flagged = pc.not_equal(verdicts["review_flags"], "")
    grouped = pa.table(keys | {"detail": verdicts["detail"], "flagged": flagged}).group_by(list(keys))
    tallies = grouped.aggregate([([], "count_all"), ("detail", "min"), ("flagged", "sum")]).to_pylist()
    order = {verdict: index for index, verdict in enumerate(VERDICTS)}
    return sorted(tallies, key=lambda t: (t["task"], t["robot"], order.get(t["verdict"], 3), t["reason"]))


def _line(tally: dict[str, Any]) -> tuple[object, ...]:
    example = tally["detail_min"].partition(" | ")[0]
    why = _MEANINGS.get(tally["reason"], example if tally["count_all"] == 1 else f"for example: {example}")
    return f"  {tally['verdict']}", tally["reason"], tally["count_all"], why


def print_report(report: "ExportReport", folder: Path, format: str) -> None:
    """Say what was written in a dataset's folder, and what was changed."""
    for remark in report.notes:
        note(f"{folder}: {remark}")
    print(plain(f"Wrote {counted(report.episodes, 'episode')} to {folder} as {format}"))


def print_shortlist(verdicts: "pa.Table") -> None:
    """For a LeRobot dataset, what to delete, record again and look at, by episode number."""
    if len(verdicts) > _MOST_EPISODES:
        return
    datasets = defaultdict[str, dict[int, dict[str, Any]]](dict)
    for row in verdicts.select(["source", "verdict", "reason", "review_flags"]).to_pylist():
        if found := _NUMBERED.fullmatch(row["source"]):
            datasets[found["dataset"]][int(found["number"])] = row
    for name, rows in datasets.items():
        print(plain(f"In {name}, by episode number:"))
        for line in _lines(dict(sorted(rows.items()))):
            print(plain(f"  {line}"))


def _lines(rows: dict[int, dict[str, Any]]) -> Iterator[str]:
    lists = {advice: defaultdict[str, list[int]](list) for advice in (_DELETE, _AGAIN, _LOOK)}
    for number, row in rows.items():
        if advice := _advice(row):
            lists[advice]["flagged for review" if advice == _LOOK else row["reason"]].append(number)
    for advice, by_reason in lists.items():
        groups = (f"{', '.join(map(str, numbers))} ({why.replace('_', ' ')})" for why, numbers in by_reason.items())
        yield f"{advice}: {'; '.join(groups) or 'none'}"
    if kept := [str(number) for number, row in rows.items() if row["verdict"] == "accepted"]:
        yield f"To train on the good ones where they are, uncut: lerobot-train --dataset.episodes='[{','.join(kept)}]'"


def _advice(row: dict[str, Any]) -> str:
    """A defective recording or a copy is of no use. A sound one that was rejected is a demonstration to do better."""
    if row["verdict"] == "accepted":
        return _LOOK if row["review_flags"] else ""
    return _DELETE if row["verdict"] == "invalid" else _AGAIN
