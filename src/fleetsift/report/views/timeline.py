"""An episode's timeline: its length, and the grasps, pauses and defects that are marked on it.

Times are in seconds after the episode's first sample.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fleetsift.datasets import idle
from fleetsift.datasets.prepared import PlannedEpisode, PreparedEpisode, prepare
from fleetsift.datasets.waits import Waits
from fleetsift.report.views.cohort import Row
from fleetsift.report.views.words import reason_label
from fleetsift_client.episode import Array, Episode
from fleetsift_client.errors import FleetsiftError

_SHORTEST_S = 0.1
_MOST_PAUSES = 200
_MOMENT = re.compile(r"\b(?:[Aa]t|[Ff]rom) (\d{1,6}(?:\.\d+)?) s\b")
"""How a sentence names a moment: "closed on nothing at 3.2 s", or "is blurred from 5 s on"."""
_SAME_MOMENT_S = 0.1


class Mark(NamedTuple):
    start_s: float
    end_s: float
    label: str


@dataclass(frozen=True)
class Timeline:
    duration_s: float
    grasps: Sequence[Mark] = ()
    cuts: Sequence[Mark] = ()
    """The pauses that an export cuts out."""
    waits: Sequence[Mark] = ()
    """The pauses that it keeps, because most episodes of the task wait there."""
    defects: Sequence[Mark] = ()

    @classmethod
    def of(cls, episode: Episode, row: Row, waits: Waits) -> "Timeline":
        """`row` is the episode's row of the verdict table, and `waits` are its cohort's."""
        time = since_start(episode, episode.time)
        duration_s = float(time[np.isfinite(time)].max(initial=_SHORTEST_S))
        grasps = [Mark(start, end, "Holding") for start, end in _spans(row.get("hold_spans")).tolist()]
        return cls(duration_s, grasps, *_cuts_and_waits(episode, row, waits), defect_marks(row))


def since_start(episode: Episode, time: Array) -> Array:
    """Times on the episode's clock, as seconds after its first sample."""
    return np.asarray(time, np.float64) - (episode.time[0] if len(episode.time) else 0.0)


def defect_marks(row: Row) -> list[Mark]:
    """When each problem begins. An analyser stores that time, and a cohort check names it in its sentence."""
    timed = (each for each in row["problems"] if each["time_s"] is not None)
    marks = [Mark(each["time_s"], each["time_s"], reason_label(each["code"])) for each in timed]
    for time_s, label in _named_moments(row):
        if all(abs(time_s - mark.start_s) > _SAME_MOMENT_S for mark in marks):
            marks.append(Mark(time_s, time_s, label))
    return marks


def pauses_of(episode: Episode, row: Row) -> list[idle.Pause]:
    """The pauses that an export finds, on the export's clock. Those of a cohort's episodes give its `Waits`."""
    return prepared.pauses if (prepared := _prepared(episode, row)) else []


def _spans(values: list[float] | None) -> Array:
    return np.reshape(values or (), (-1, 2))


def _named_moments(row: Row) -> Iterator[tuple[float, str]]:
    flags = set(row["review_reasons"].split())
    flag_label = reason_label(flags.pop()) if len(flags) == 1 else "Flagged"
    own_label = "Reviewer's note" if row["reason"] == "override" else reason_label(row["reason"] or "")
    for sentences, label in ((row["detail"], own_label), (row["review_flags"], flag_label)):
        yield from ((float(time_s), label) for time_s in _MOMENT.findall(sentences or ""))


def _prepared(episode: Episode, row: Row) -> PreparedEpisode | None:
    """The episode as an export prepares it, but without opening its videos. None if no export would take it."""
    planned = PlannedEpisode(*map(row.get, PlannedEpisode._fields))  # type: ignore[arg-type]
    if row["verdict"] == "invalid" or (episode.videos and planned.scene_still is None):
        return None
    try:
        prepared = prepare(replace(episode, videos={}), planned, find_pauses=True)
    except FleetsiftError:
        return None
    if planned.scene_still is not None:
        prepared.pauses = idle.within(prepared.pauses, episode.time[0] + _spans(planned.scene_still))
    return prepared


def _cuts_and_waits(episode: Episode, row: Row, waits: Waits) -> tuple[list[Mark], list[Mark]]:
    if not (prepared := _prepared(episode, row)):
        return [], []

    def marks(pauses: Sequence[idle.Pause], label: str) -> list[Mark]:
        longest = sorted(pauses, key=lambda pause: pause.start - pause.end)[:_MOST_PAUSES]
        recorded = (np.interp(pause[:2], prepared.episode.time, prepared.source_time) for pause in sorted(longest))
        return [Mark(start, end, label) for start, end in (since_start(episode, span).tolist() for span in recorded)]

    cut, _ = waits.dead_time(prepared.pauses)
    between_cuts = _spans([-np.inf, *(time for pause in cut for time in pause[:2]), np.inf])
    return marks(cut, "Cut from the export"), marks(idle.within(prepared.pauses, between_cuts), "A wait that is kept")
