"""Finds a joint whose zero has moved, so that all its readings are shifted by one angle.

Each clue is an estimate of that angle: how far the joint's start, mean or end is from its peers'. The clues are
averaged, with most weight on those that vary least among the peers, such as a rest pose.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fleetsift.selection.checks.commands.channels import Channels, Clue, Worst, combined
from fleetsift.selection.checks.peers import FEWEST_PEERS, Peers, Sign
from fleetsift.selection.checks.sessions import Sessions
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift.util.streams import map_ahead

_LEAST_IN_EPISODE, _LEAST_IN_SESSION = (10, 4), (7, 3)
"""What a shift must exceed, in degrees and in standard deviations."""
_LEAST_IF_PARKED = 10
_LEAST_DEPTH_M = 0.015


def shifted_calibration(channels: Channels, sessions: Sessions) -> Iterator[Sign]:
    """Episodes are compared within their variant, if it has enough of them."""
    peers = Peers(channels.episodes, groups.subdivide(channels.peers.group, channels.episodes.variant, FEWEST_PEERS))
    enough = groups.count(peers.group) >= FEWEST_PEERS
    if np.isnan(channels.degree) or not channels.is_joint.any() or not enough.any():
        return
    names, unit = channels.state_names[channels.is_joint], channels.layout.unit
    worst = _worst_joints(channels, peers, sessions)
    for whose, (joint, shift, score) in zip(("Its", "In this session the rig's"), worst, strict=True):
        template = f"{whose} {{}} reads {{}} {unit} off its cohort's from start to end: its zero may have moved."
        values = names[joint.astype(np.intp)], shift * channels.degree
        yield Sign(enough & (score > 1), False, "shifted_calibration", template, values)


def _worst_joints(channels: Channels, peers: Peers, sessions: Sessions) -> Floats:
    """Each episode's worst joint, its shift and its score, by itself and by its session: (2, 3, episodes)."""
    found, depth = np.zeros((2, 3, len(peers.group))), _grasp_depth(peers)

    @np.errstate(all="ignore")
    def judge(block: tuple[Ints, Ints]) -> None:
        (own, rows), landmarks = block, (channels.start, channels.mean, channels.end)
        degrees = [_rows_of(each, rows)[:, channels.is_joint] / channels.degree for each in landmarks]
        part, at = sessions.part(rows), np.searchsorted(rows, own)
        joints = _Joints(degrees, depth[rows], peers.part(rows), part.previous)
        tests = [joints.shifts(np.asarray, *_LEAST_IN_EPISODE)]
        if part.judged.any():
            tests.append(joints.shifts(part.median, *_LEAST_IN_SESSION))
        for result, (shift, score) in zip(found, tests, strict=False):
            worst = Worst(score)
            result[:, own] = worst.column[at], worst.of(shift)[at], worst.score[at]

    list(map_ahead(judge, sessions.blocks(peers), threads=2))
    return found


class _Joints:
    """The clues, in degrees. Arrays have a row for each episode and a column for each joint."""

    def __init__(self, landmarks: list[Floats], depth: Floats, peers: Peers, previous: Ints) -> None:
        self._depth, self._peers, self._previous = depth, peers, previous
        start, mean, end = landmarks
        # A quantile is one episode's value. A median may be the mean of 180 and -180.
        shifts = [_within_half_a_turn(each - peers.quantile(each, 0.5)) for each in (start, mean, end)]
        moves = [_within_half_a_turn(each - start) for each in (mean, end)]
        self._clues = [self._clue(each) for each in (*shifts, _unexplained(shifts[1], moves, peers))]
        self._own = self._clue(combined(self._clues).value)
        used = np.fmax(*map(np.abs, moves))
        self._is_parked = (used < 5) | (peers.median(used) < 2)
        self._drift = peers.quantile(np.abs(moves[1]), 0.99)

    def _clue(self, shifts: Floats) -> Clue:
        """The deviation is taken from all but the largest 30% of the shifts, and is at least a degree.

        A recalibrated session may be a larger part of the cohort than that. So it is at most twice the deviation that
        the changes from each of a rig's episodes to its next imply.
        """
        overall = self._peers.quantile(np.abs(shifts), 0.7)
        from_changes = self._peers.quantile(np.abs(shifts - _rows_of(shifts, self._previous)), 0.7) / 1.4
        return Clue(shifts, np.hypot(np.fmin(overall, 2 * from_changes), 1))

    def shifts(self, pooled: Callable[[Floats], Floats], degrees: float, deviations: float) -> tuple[Floats, Floats]:
        """Each joint's shift, and a score that is over 1 where it exceeds both limits.

        `pooled` gives the values to judge: each episode's own, or its session's medians.
        """
        clues = [Clue(pooled(each.value), each.deviation) for each in self._clues]
        shift, deviation = combined(clues)
        size = np.abs(shift) * _agree(clues, shift)
        # A grasp below the table is evidence too, though it names no joint. One above may be of a taller object.
        times = deviations * _unusual_motion(clues, shift) / np.where(pooled(self._depth) > 1, np.float32(2), 1)
        least = np.fmax(times[:, None] * np.fmax(deviation, self._own.deviation), degrees)
        # A joint that is recalibrated in mid-session is not shifted in the episodes before.
        is_own = self._own.value / shift > 0.3
        return shift, is_own * size / np.fmax(least, self._least_if_parked(size))

    def _least_if_parked(self, size: Floats) -> Floats:
        """A joint that an episode does not use stays wherever it was left, and an unused arm stays in any pose.

        So its shift must be well beyond both where any peer leaves it and the shifts of the other unused joints.
        """
        second_largest = np.sort(self._is_parked * np.nan_to_num(size), axis=1)[:, -2:-1] if size.shape[1] > 1 else 0
        return np.where(self._is_parked, np.fmax(np.fmax(1.5 * self._drift, 2 * second_largest), _LEAST_IF_PARKED), 0)


def _rows_of(values: Floats, rows: Ints) -> Floats:
    """`values[rows]`, with each column kept contiguous. NumPy is far slower along a few joints than along episodes."""
    return np.array([column[rows] for column in values.T]).T


def _within_half_a_turn(degrees: Floats) -> Floats:
    """A joint that turns without limits reads the same pose as 180 degrees or as -180."""
    return np.asarray(degrees - 360 * np.rint(degrees / 360))


def _unexplained(shifts: Floats, moves: list[Floats], peers: Peers) -> Floats:
    """Each joint's shift, less what a linear regression on the other joints' shifts predicts.

    Joints often move together, as when they keep the tool level. One whose zero has moved breaks that relation. It is
    learnt from moves within episodes, which no calibration changes.
    """
    found = np.full_like(shifts, np.nan)
    for members in groups.members(peers.group, groups.count(peers.group) >= FEWEST_PEERS):
        sample = np.nan_to_num(np.vstack([each[members[peers.sampled[members]]] for each in moves])).astype(float)
        products = sample.T @ sample / len(sample)
        inverse = np.linalg.inv(products + np.diag(0.01 * products.diagonal() + 1))
        found[members] = np.nan_to_num(shifts[members]) @ (inverse / inverse.diagonal())
    return found


def _grasp_depth(peers: Peers) -> Floats:
    """How much lower than its peers the tool seems to grasp. Over 1 is unusual."""
    places = peers.episodes.vectors("grasp_place")
    if places.shape[1] < 3:
        return np.full(len(places), np.nan)
    height = np.where(peers.episodes.in_joint_space(), np.nan, places[:, 2])
    return (peers.median(height) - height) / np.fmax(4 * peers.deviation(height), _LEAST_DEPTH_M)


def _agree(clues: list[Clue], shift: Floats) -> Mask:
    """Whether no clue contradicts the shift, and it rests on more than the start: people often start elsewhere."""
    near = [np.abs(each.value - shift) < np.abs(shift) / 3 + 2.5 * each.deviation for each in clues]
    without_start = combined(clues[1:]).value / shift
    return np.asarray(np.all(near, axis=0) & (without_start > 0.5) & (without_start < 2))


def _unusual_motion(clues: list[Clue], shift: Floats) -> Floats:
    """How much more than usual the clues of all an episode's joints scatter about their shifts. At least 1.

    An episode that does the task in its own way is off in many joints, and needs that much more evidence.
    """
    errors = sum(np.minimum(np.abs(each.value - shift) / each.deviation, 3) for each in clues) / len(clues)
    return np.asarray(np.fmax(np.nansum(errors, axis=1) / np.isfinite(errors).sum(axis=1, dtype=shift.dtype) / 0.7, 1))
