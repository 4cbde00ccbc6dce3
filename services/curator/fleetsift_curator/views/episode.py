"""One episode: its verdict and the reason, its motion, and where each of its metrics stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fleetsift_common.scores import Trace
from fleetsift_curator.selection import columns
from fleetsift_curator.selection.advice import advice
from fleetsift_curator.selection.columns import Floats, Mask
from fleetsift_curator.views.motion import Motion, motion_charts
from fleetsift_curator.views.roster import Roster, Row
from fleetsift_curator.views.words import METRICS, Metric

_BEST = 5


@dataclass(frozen=True)
class Standing:
    metric: Metric
    value: float
    median: float | None
    below: float | None
    """The share of its peers that have a lower value. Equal ones count half."""
    ranks: bool


class Peers:
    """The valid episodes of a cohort, against which one is compared."""

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self._sorted: dict[tuple[str, bool, bool], Floats] = {}

    @cached_property
    def best(self) -> list[str]:
        ranked = self.roster.ranked
        return self.roster.ids(ranked[self.roster.selection.accepted[ranked]][:_BEST])

    def standings(self, row: Row) -> list[Standing]:
        """Those that the ranking uses come first."""
        found = [self._standing(name, row) for name in METRICS if row.get(name) is not None]
        return sorted(found, key=lambda standing: not standing.ranks)

    def _standing(self, name: str, row: Row) -> Standing:
        metric, value, ranks = METRICS[name], row[name], name in self.roster.selection.ranked_by
        in_joints, estimated = row["basis"] == "joints", name == "effort" and row["effort_source"] == "estimated"
        if estimated:
            metric = metric._replace(meaning="Estimated from the robot's model")
        if name == "psd" and in_joints:
            metric = metric._replace(unit="rad²")
        if len(peers := self._values(name, in_joints, estimated)) < 2:
            return Standing(metric, value, None, None, ranks)
        below = (peers.searchsorted(value, "left") + peers.searchsorted(value, "right")) / 2 / len(peers)
        median = (peers[len(peers) // 2] + peers[(len(peers) - 1) // 2]) / 2
        return Standing(metric, value, float(median), float(below), ranks)

    def _values(self, name: str, in_joints: bool, estimated: bool) -> Floats:
        """Angles are never compared with metres, nor estimated effort with recorded."""
        if (key := (name, in_joints, estimated)) not in self._sorted:
            values = self.roster.numbers(name)
            alike = self.roster.valid & ~np.isnan(values) & (self._in_joints == in_joints)
            if name == "effort":
                alike &= self._equals("effort_source", "estimated") == estimated
            self._sorted[key] = np.sort(values[alike])
        return self._sorted[key]

    @cached_property
    def _in_joints(self) -> Mask:
        return self._equals("basis", "joints")

    def _equals(self, name: str, value: str) -> Mask:
        return columns.mask(pc.equal(self.roster.selection.table[name], value))


def episode_values(
    peers: Peers, index: int, motion: Motion | None, best: Sequence[Trace], points: int
) -> dict[str, Any]:
    """What the template `episode` shows. Without a motion, it shows the verdict and the metrics alone."""
    roster = peers.roster
    row, comparable = roster.row(index), index < len(roster.selection.table)
    return {
        "roster": roster,
        "row": row,
        "advice": advice(roster.selection, row["episode_id"]) if comparable else "",
        "standings": peers.standings(row) if comparable else [],
        "motion": motion,
        "charts": motion_charts(motion, best, points) if motion else {},
    }
