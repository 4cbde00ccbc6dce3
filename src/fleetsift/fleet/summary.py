"""The little that the fleet's questions need of a verdict table. The summaries of whole cohorts add up."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.fleet.causes import cause_of
from fleetsift.fleet.coverage import THIN_SCHEMA, thin_regions
from fleetsift.model import columns
from fleetsift.selection.index import HUMAN, kinds, start_order
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

SUMMARISED = (
    *("episode_id", "source", "task", "cohort_task", "robot", "robot_id", "operator", "started_at", "episode_tags"),
    *("verdict", "reason", "review_reasons", "duration_s", "basis", "grasp_place", "release_place", "farthest_place"),
)
"""The columns of a verdict table that are read."""

LATEST = 200
"""A rig or an operator is judged by at most this many of its latest episodes, so a summary keeps no older ones."""

_COHORT = dict.fromkeys(("task", "robot"), pa.string())
_LATEST = pa.schema(
    {
        **_COHORT,
        **dict.fromkeys(("episode_id", "robot_id", "operator", "reason", "fault"), pa.string()),
        "human": pa.bool_(),
        "started_at": pa.timestamp("us", "UTC"),
        **dict.fromkeys(("later", "episodes"), pa.int64()),
    }
)
_TO_REVIEW = pa.schema({**_COHORT, "episodes": pa.int64()})
_WEEK = {**_COHORT, "week": pa.date32(), "accepted": pa.bool_(), "reason": pa.string()}
_WEEKLY = pa.schema({**_WEEK, "episodes": pa.int64(), "hours": pa.float64()})


@dataclass(frozen=True, eq=False)
class FleetSummary:
    """Made from the verdicts of one or more whole cohorts."""

    latest: pa.Table
    """A row for each of the latest episodes of each rig and operator in each cohort.

    `reason` is empty if it is accepted. `fault` is a hardware fault that it was left out or flagged for. `later`
    counts the rig's later episodes in the cohort. `episodes` counts all the rig's there, on its latest row alone.
    """
    weekly: pa.Table
    """Episodes and hours by cohort, week and reason."""
    thin_regions: pa.Table
    to_review: pa.Table
    """For each cohort that has any, how many episodes await review."""

    @classmethod
    def of(cls, verdicts: pa.Table) -> "FleetSummary":
        if not len(verdicts):
            return cls(*(each.empty_table() for each in (_LATEST, _WEEKLY, THIN_SCHEMA, _TO_REVIEW)))
        episodes = _facts(verdicts)
        cohort = groups.combine(*(columns.encode(episodes[name])[0] for name in _COHORT))
        latest, weekly = _latest(episodes, cohort, start_order(verdicts)), _weekly(episodes, _seconds(verdicts, cohort))
        return cls(latest, weekly, thin_regions(verdicts, cohort, episodes), _to_review(verdicts, episodes))

    @classmethod
    def total(cls, summaries: Iterable["FleetSummary"]) -> "FleetSummary":
        parts = [vars(each).values() for each in (cls.of(pa.table({})), *summaries)]
        return cls(*(pa.concat_tables(tables).combine_chunks() for tables in zip(*parts, strict=True)))


def sum_by(table: pa.Table, keys: list[str], *names: str) -> pa.Table:
    """The sums of the named columns for each distinct key, sorted by key."""
    sums = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in names])
    return sums.rename_columns([*keys, *names]).sort_by([(key, "ascending") for key in keys])


def awaits_review(verdicts: pa.Table) -> Mask:
    """Which episodes are flagged, valid, and without a person's decision."""
    waiting = np.ones(len(verdicts), bool)
    for name, unless in (("review_reasons", ""), ("verdict", "invalid"), ("reason", "override")):
        waiting &= columns.mask(pc.not_equal(columns.text(verdicts, name), unless))
    return waiting


def newest_first(episodes: pa.Table, later: Ints, rig: Ints) -> Ints:
    """The rows in that order. Those with no start time, which are usually imported, count as the oldest."""
    return np.lexsort((rig, later, -columns.start_microseconds(episodes)))


def _facts(verdicts: pa.Table) -> pa.Table:
    tasks, accepted = columns.text(verdicts, "cohort_task"), pc.equal(columns.text(verdicts, "verdict"), "accepted")
    reasons = pc.if_else(accepted, "", columns.text(verdicts, "reason"))
    return pa.table(
        {
            "task": pc.if_else(pc.equal(tasks, ""), columns.named(verdicts, "task"), tasks),
            "robot": columns.named(verdicts, "robot"),
            **{name: columns.text(verdicts, name) for name in ("episode_id", "robot_id", "operator")},
            "reason": reasons,
            "fault": _faults(reasons, columns.text(verdicts, "review_reasons")),
            "human": kinds(verdicts) == HUMAN,
            "started_at": columns.typed(verdicts, "started_at"),
            "accepted": accepted,
        }
    )


def _latest(episodes: pa.Table, cohort: Ints, oldest_first: Ints) -> pa.Table:
    rig = groups.combine(cohort, columns.encode(episodes["robot_id"])[0])
    operator = groups.combine(cohort, columns.operator_numbers(episodes) * 2 + columns.mask(episodes["human"]))
    later = groups.places(rig, oldest_first[::-1])
    order = newest_first(episodes, later, rig)
    rig_age, operator_age = groups.places(rig, order), groups.places(operator, order)
    counts = {"later": pa.array(later), "episodes": pa.array(groups.count(rig) * (rig_age == 0))}
    latest = columns.with_columns(episodes, counts).select(_LATEST.names)
    return latest.filter(np.minimum(rig_age, operator_age) < LATEST).combine_chunks()


def _weekly(episodes: pa.Table, seconds: Floats) -> pa.Table:
    """A week is named by its Monday, in UTC. It is null for episodes with no start time."""
    days = columns.start_microseconds(episodes) // 86_400e6
    monday = columns.nullable(days - (days + 3) % 7, pa.int32()).cast(pa.date32())
    facts = {"week": monday, "episodes": pa.repeat(1, len(days)), "hours": pa.array(seconds / 3600)}
    return sum_by(columns.with_columns(episodes, facts), list(_WEEK), "episodes", "hours")


def _to_review(verdicts: pa.Table, episodes: pa.Table) -> pa.Table:
    flagged = episodes.select(list(_COHORT)).filter(awaits_review(verdicts))
    return sum_by(flagged.append_column("episodes", pa.repeat(1, len(flagged))), list(_COHORT), "episodes")


def _faults(reasons: pa.ChunkedArray, flags: pa.ChunkedArray) -> pa.Array:
    """Each episode's first code, among its reason and then its flags, that points to the hardware."""
    index, texts = columns.encode(pc.binary_join_element_wise(reasons, flags, " "))
    faults = (next((code for code in text.split() if cause_of(code).is_hardware), "") for text in texts.to_pylist())
    return pa.array(faults, pa.string()).take(index)


def _seconds(verdicts: pa.Table, cohort: Ints) -> Floats:
    """An episode that was too defective to measure counts as a typical one of its cohort."""
    seconds = columns.numbers(verdicts, "duration_s")
    seconds = np.where(np.isfinite(seconds) & (seconds >= 0), seconds, np.nan)
    return np.nan_to_num(np.where(np.isnan(seconds), groups.median(seconds, cohort), seconds))
