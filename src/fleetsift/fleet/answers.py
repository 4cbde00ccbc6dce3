"""The answers as tables, which the console, the report and `fleetsift fleet` all show."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers.registry import problem_codes
from fleetsift.fleet.attribution import Attribution, Suspect
from fleetsift.fleet.causes import Cause, cause_of
from fleetsift.fleet.summary import FleetSummary, sum_by
from fleetsift.model import columns

_FINDING = {
    **dict.fromkeys(("cause", "reason"), pa.string()),
    **dict.fromkeys(("affected", "recent"), pa.int64()),
    "usual_share": pa.float64(),
    **dict.fromkeys(("example", "advice"), pa.string()),
}
_CHECK_CAMERA = "Check the cameras: their lenses, mounts and cables."
_CHECK_RIG = "Several operators have this on this rig: check its arm, gripper, controller and set-up."


class FleetAnswers:
    """docs/fleet.md describes the columns of each table."""

    def __init__(self, summary: FleetSummary) -> None:
        episodes, found = summary.latest, Attribution(summary.latest)
        self.hours, self.losses = _hours(summary.weekly), _losses(summary.weekly)
        self.rigs = _rigs(episodes, found.rigs)
        self.operators = _operators(episodes, found.operators)
        order = [("collect", "descending"), *_ascending("task", "robot", "event", "region")]
        self.collect = summary.thin_regions.sort_by(order)
        self.to_review = summary.to_review
        self.roll = _roll(episodes, found)
        """Every rig, with its episodes, its latest start time, and the hardware faults among its recent episodes."""

    @classmethod
    def of(cls, verdicts: pa.Table) -> "FleetAnswers":
        return cls(FleetSummary.of(verdicts))


def _ascending(*names: str) -> list[tuple[str, str]]:
    return [(name, "ascending") for name in names]


def _hours(weekly: pa.Table) -> pa.Table:
    good = {f"good_{name}": pc.if_else(weekly["accepted"], weekly[name], 0) for name in ("episodes", "hours")}
    return sum_by(columns.with_columns(weekly, good), ["task", "robot", "week"], "episodes", "hours", *good)


def _losses(weekly: pa.Table) -> pa.Table:
    lost = sum_by(
        weekly.filter(pc.invert(weekly["accepted"])), ["task", "robot", "week", "reason"], "episodes", "hours"
    )
    index, reasons = columns.encode(lost["reason"])
    causes = pa.array([cause_of(reason).code for reason in reasons.to_pylist()], pa.string()).take(index)
    return lost.append_column("cause", causes).select(["task", "robot", "week", "cause", "reason", "episodes", "hours"])


def _findings(episodes: pa.Table, suspects: list[Suspect], who: list[str], advice: list[str]) -> pa.Table:
    """The worst come first. `who` names the columns that are taken from each one's latest affected episode."""
    values = (
        (one.cause.code, one.reason, one.affected, one.recent, one.usual, episodes["episode_id"][one.row].as_py(), text)
        for one, text in zip(suspects, advice, strict=True)
    )
    found = pa.Table.from_pylist([dict(zip(_FINDING, row, strict=True)) for row in values], pa.schema(_FINDING))
    names = episodes.select(who).take(np.array([one.row for one in suspects], np.intp))
    table = columns.with_columns(names, dict(zip(found.column_names, found.columns, strict=True)))
    return table.take(np.argsort([-one.affected / one.recent for one in suspects], kind="stable"))


def _rigs(episodes: pa.Table, suspects: list[Suspect]) -> pa.Table:
    return _findings(episodes, suspects, ["robot_id", "robot"], list(map(_remedy, suspects)))


def _remedy(rig: Suspect) -> str:
    if declared := rig.cause.is_hardware and problem_codes().get(rig.reason):
        return declared.advice
    return _CHECK_CAMERA if rig.cause is Cause.CAMERA else _CHECK_RIG


def _operators(episodes: pa.Table, suspects: list[Suspect]) -> pa.Table:
    coaching = [f"{each.cause.coaching}." for each in suspects]
    table = _findings(episodes, suspects, ["operator", "robot_id", "task", "robot"], coaching)
    return table.set_column(1, "robot_id", columns.operators(table)["robot_id"])


def _roll(episodes: pa.Table, found: Attribution) -> pa.Table:
    faulty = found.recent & columns.mask(pc.not_equal(episodes["fault"], ""))
    facts = {"rig": pa.array(found.rig), "recent": pa.array(found.recent), "faulty": pa.array(faulty)}
    table = columns.with_columns(episodes.select(["robot_id", "robot", "episodes", "started_at"]), facts)
    totals = [("robot_id", "min"), ("robot", "min"), ("episodes", "sum"), ("recent", "sum"), ("faulty", "sum")]
    roll = table.group_by("rig", use_threads=False).aggregate([*totals, ("started_at", "max")]).drop_columns("rig")
    roll = roll.rename_columns(["robot_id", "robot", "episodes", "recent", "faulty", "last"])
    return roll.sort_by([("faulty", "descending"), *_ascending("robot_id", "robot")])
