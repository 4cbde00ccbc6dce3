"""Signs of failure in where things happened: the objects' final state, and the places at which the arm worked."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fleetsift.selection.checks.peers import Peers, Sign, distance
from fleetsift.util.groups import Floats, Mask

_LEAST_MOVE = 0.002
"""In the recorded unit, which is usually metres. An object that moves less only settles."""
_COMPANY = 0.05
"""With this share of the peers close by, an unusual place is a second set-up or goal, and not an accident."""
_SHORTER = 0.7


class Objects:
    """The recorded state of the objects. A goal column is one that the task changes, and always to much the same."""

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        start, end = (peers.episodes.vectors(name) for name in ("object_start", "object_end"))
        start = start if start.shape == end.shape else np.full_like(end, np.nan)
        counts = np.zeros((3, len(end)), np.int8)
        self._goal_columns, self._away, self._unmoved = counts
        self._offsets = np.zeros_like(end)
        """From the usual end, as a share of the usual way there. 0 in other columns."""
        for column in range(end.shape[1]):
            counts += self._judge(start[:, column], end[:, column], self._offsets[:, column])
        self._moved = distance(start, end)

    def _judge(self, start: Floats, end: Floats, offset: Floats) -> list[Mask]:
        goal, deviation = self._peers.median(end), self._peers.deviation(end)
        way = self._peers.median(np.abs(start - goal))
        is_goal = (way > np.maximum(4 * deviation, _LEAST_MOVE)) & ~np.isnan(end)
        np.divide(end - goal, way, out=offset, where=is_goal)
        away = is_goal & (np.abs(end - goal) > np.maximum(way / 2, 5 * deviation))
        return [is_goal, away, away & (np.abs(end - start) < way / 4)]

    def arrived(self) -> Mask:
        """Whether the objects ended as usual, by whatever means."""
        return np.asarray((self._goal_columns > 0) & (self._away == 0))

    def signs(self) -> Iterator[Sign]:
        peers, advice = self._peers, "Check that the object is in place before you stop."
        # If something else moved instead, the task may allow a choice of object.
        stayed = (self._unmoved > 0) & (self._moved < peers.median(self._moved) / 2)
        came_back = stayed & (peers.episodes.numbers("object_travel") > 0.75 * peers.median(self._moved))
        sentence = "The object stayed near its start, though similar episodes move it."
        yield Sign(stayed & ~came_back, 2 * self._unmoved >= self._goal_columns, "object_unmoved", sentence, (), advice)
        sentence = "The object was moved, but ended near its start: it fell back, or the scene was reset."
        yield Sign(came_back, False, "object_unmoved", sentence, (), advice)
        support = peers.support(self._offsets, np.full(len(stayed), 0.25), (self._away > 0) & ~stayed)
        sentence = "The object ended where it does in hardly any other episode."
        yield Sign(support < _COMPANY, False, "object_elsewhere", sentence, (), advice)


class Places:
    """Where the arm started, grasped, released and ended. Distances are judged against the usual reach."""

    def __init__(self, peers: Peers) -> None:
        self._peers, self._read = peers, peers.episodes.vectors

    @cached_property
    def _reach(self) -> Floats:
        return self._peers.median(distance(self._read("farthest_place"), self._read("start_place")))

    @cached_property
    def _end_from_start(self) -> Floats:
        return distance(self._read("end_place"), self._read("start_place"))

    def ended_as_usual(self) -> Mask:
        """Whether the arm ended about as far from its start as its peers do."""
        return np.asarray(np.abs(self._end_from_start - self._peers.median(self._end_from_start)) < self._reach / 3)

    def ended_at_start(self) -> Mask:
        return np.asarray(self._end_from_start < self._reach / 10)

    def odd_places(self) -> Iterator[Sign]:
        for event, verb in (("grasp", "grasped"), ("release", "released")):
            points, unusual, radius = self._unusual(f"{event}_place", 0.5, 6)
            lonely = self._peers.support(points, radius, unusual) < _COMPANY / 2
            sentence = f"At {{}} s it {verb} far from where any similar episode does."
            yield Sign(lonely, False, "odd_place", sentence, (self._peers.episodes.numbers(f"{event}_s").round(1),))

    def grasp_apart(self, some: Mask, others: Mask) -> Mask:
        """Which of `some` grasp in a place of their own: several of them do so there, and few of the `others`."""
        points, far, radius = self._unusual("grasp_place", 0.5, 0)
        company, mixed = (self._peers.support(points, radius, some & far, among) for among in (some, others))
        return np.asarray((company >= _COMPANY) & (company > 3 * mixed))

    def other_task(self) -> Sign:
        """A near set-up is short too, but it releases where the others do."""
        peers, length = self._peers, self._peers.episodes.path_length()
        share = length / peers.median(length)
        short = share < _SHORTER
        elsewhere = self._apart("farthest_place", short)
        has_release = ~np.isnan(peers.episodes.numbers("release_s"))
        elsewhere = np.where(has_release, self._apart("release_place", short), elsewhere)
        seen = elsewhere & (peers.share(elsewhere, ~np.isnan(length)) <= 0.3)
        sentence = "It travels {}% of the usual way and works in another place, so it may be another task."
        return Sign(seen, False, "other_task", sentence, ((100 * share).round(),), "Check the name of the task.")

    def _apart(self, name: str, short: Mask) -> Mask:
        """Short episodes whose place is unusual, and near that of no episode of the usual length."""
        points, unusual, radius = self._unusual(name, 0.3, 3)
        return np.asarray(self._peers.support(points, radius * 2 / 3, unusual & short, among=~short) < _COMPANY / 5)

    def _unusual(self, name: str, reaches: float, scatters: float) -> tuple[Floats, Mask, Floats]:
        """The places; whether each is beyond the given multiples of both the reach and the scatter; and that radius."""
        points = self._read(name)
        offset = distance(points, self._peers.median(points))
        radius = np.maximum(reaches * self._reach, scatters * self._peers.median(offset))
        return points, offset > radius, radius
