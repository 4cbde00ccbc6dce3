"""Recording sessions: the episodes that one rig recorded in one go. They share a calibration, a recorder and props."""

from collections.abc import Iterator
from copy import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.model import columns
from fleetsift.selection.checks.peers import Peers
from fleetsift.selection.index import ScoreIndex
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints

_FEWEST_IN_SESSION = 5
_BREAK_US = 30 * 60 * 1e6
"""A longer break between a rig's episodes begins a new session."""


class Sessions:
    """The sessions within each group of peers. A rig's sessions that are too short to judge count as one."""

    def __init__(self, peers: Peers) -> None:
        rig = groups.combine(peers.group, peers.episodes.codes("robot_id"))
        order = groups.by_group(rig)
        session = _session_numbers(peers.episodes, rig, order)
        session = groups.combine(rig, session * (groups.count(session) >= _FEWEST_IN_SESSION))
        self.peers, size = Peers(peers.episodes, session), groups.count(session)
        """The episodes, grouped by session."""
        self.judged = (size >= _FEWEST_IN_SESSION) & (size < groups.count(peers.group))
        """Where the session is long enough, and there are others to compare it with."""
        self.previous = np.empty_like(order)
        """The episode before each on its rig. For a rig's first it is another rig's last, or else itself."""
        self.previous[order] = np.append(order[0], np.where(np.diff(peers.group[order]) == 0, order[:-1], order[1:]))

    def median(self, values: Floats) -> Floats:
        """Of each column, if `values` has several. NaN where the session is not judged."""
        return np.where(self.judged, self.peers.quantile(values, 0.5, fewest=3).T, np.nan).T

    def part(self, rows: Ints) -> "Sessions":
        """The sessions of some episodes, which must be in order. `previous` holds where that episode is among them."""
        part = copy(self)
        part.peers, part.judged = self.peers.part(rows), self.judged[rows]
        part.previous = np.minimum(np.searchsorted(rows, self.previous[rows]), len(rows) - 1)
        return part

    def blocks(self, peers: Peers) -> Iterator[tuple[Ints, Ints]]:
        """Divides a large cohort into blocks that can be judged one at a time, to save memory.

        Gives the episodes of each block, and all those that are needed to judge them. These add the samples that say
        what is usual for `peers` and in the block's sessions, and the episode before each in the sample of `peers`.
        """
        always, session = peers.sampled.copy(), self.peers.group
        always[self.previous[peers.sampled]] = True
        order, size = groups.by_group(session), max(2 * columns.PIECE_ROWS, 4 * int(always.sum()))
        ordered = session[order]
        for start in range(0, len(order), size):
            own, needed = order[start : start + size], always.copy()
            whole_sessions = order[slice(*np.searchsorted(ordered, [session[own[0]], session[own[-1]] + 1]))]
            needed[own] = needed[whole_sessions[self.peers.sampled[whole_sessions]]] = True
            yield own, np.flatnonzero(needed)


def _session_numbers(episodes: ScoreIndex, rig: Ints, order: Ints) -> Ints:
    """Episodes with no start time, as in LeRobot's format, have a session for each dataset."""
    started = columns.start_microseconds(pa.table({"started_at": episodes.column("started_at")}))
    session, dataset, untimed = np.empty_like(rig), np.zeros_like(rig), np.isnan(started)
    session[order] = np.append(1, (np.diff(rig[order]) != 0) | (np.diff(started[order]) > _BREAK_US)).cumsum()
    dataset[untimed] = 1 + dataset_numbers(episodes[untimed])
    return 1 + groups.combine(session, dataset)


def dataset_numbers(episodes: ScoreIndex) -> Ints:
    """A number for each dataset, or for each folder where every episode is a file."""
    return columns.encode(
        pc.replace_substring_regex(episodes.text("source"), r"#[^#]*$|[^/#]*$", "", max_replacements=1)
    )[0]
