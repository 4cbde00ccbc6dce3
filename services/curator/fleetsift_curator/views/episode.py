"""One episode: its verdict and the reason, its motion, and where each of its metrics stands."""

from collections.abc import Sequence
from typing import Any

from fleetsift_common.scores import Trace
from fleetsift_curator.selection.advice import advice_for_row
from fleetsift_curator.views.motion import Motion, motion_charts
from fleetsift_curator.views.peers import Peers


def episode_values(
    peers: Peers, index: int, motion: Motion | None, best: Sequence[Trace], points: int
) -> dict[str, Any]:
    """What the template `episode` shows. Without a motion, it shows the verdict and the metrics alone."""
    roster = peers.roster
    row, comparable = roster.row(index), index < len(roster.selection.table)
    return {
        "roster": roster,
        "row": row,
        "advice": advice_for_row(roster.selection, index) if comparable else "",
        "standings": peers.standings(row) if comparable else [],
        "motion": motion,
        "charts": motion_charts(motion, best, points) if motion else {},
    }
