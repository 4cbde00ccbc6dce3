"""Faults of a rig or of a recording session. The evidence is circumstantial, so these only flag episodes for review."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pyarrow as pa

from fleetsift.analysers.commands import records
from fleetsift.model import columns
from fleetsift.selection.checks.commands.channels import Channels, Worst
from fleetsift.selection.checks.peers import FEWEST_PEERS, Peers, Sign
from fleetsift.util import groups
from fleetsift.util.groups import Floats

_SLOW = "the recording loop probably ran slower than its stamps say."
_FEWEST_IN_A_SESSION = 5
_BREAK_US = 30 * 60 * 1e6
"""A longer break between a rig's episodes begins a new session."""


class Sessions:
    """Each rig's recording sessions within a cohort. Those with too few episodes to judge count as one."""

    def __init__(self, channels: Channels) -> None:
        episodes, self._channels = channels.episodes, channels
        rig = groups.combine(channels.peers.group, columns.encode(episodes.text("robot_id"))[0])
        order, session = groups.by_group(rig), np.empty_like(rig)
        started = columns.start_microseconds(pa.table({"started_at": episodes.column("started_at")}))[order]
        is_same_rig = np.diff(rig[order]) == 0
        session[order] = np.append(1, ~is_same_rig | (np.diff(started) > _BREAK_US)).cumsum()
        self._peers = Peers(episodes, groups.combine(rig, session * (groups.count(session) >= _FEWEST_IN_A_SESSION)))
        size = groups.count(self._peers.group)
        self.judged = (size >= _FEWEST_IN_A_SESSION) & (size < groups.count(channels.peers.group))
        """Where the session is long enough, and is not the whole cohort."""
        self.previous = np.empty_like(order)
        """The episode before each on its rig. For a rig's first it is another rig's last, or else itself."""
        cohort = channels.peers.group[order]
        self.previous[order] = np.append(order[0], np.where(np.diff(cohort) == 0, order[:-1], order[1:]))

    def median(self, values: Floats) -> Floats:
        """NaN where the session is not judged."""
        return np.where(self.judged, self._channels.usual(values, peers=self._peers).T, np.nan).T


def rig_signs(channels: Channels) -> Iterator[Sign]:
    session = Sessions(channels)
    if channels.layout.action:
        yield _lagging_rig(channels, session)
        yield from _slow_loop(channels, session)
    yield from _shifted_calibration(channels, session)


def _lagging_rig(channels: Channels, session: Sessions) -> Sign:
    """A lag that is too small to doubt one episode by, but that a session's episodes share."""
    (usual, deviation), lag_s = channels.usual_lag_s, session.median(channels.lag_s)
    seen = (lag_s - usual > 0.05 + 2 * deviation) & (channels.lag_s - usual > (lag_s - usual) / 2)
    template = "In this session the rig's arm moves {} s after its commands, where its cohort's lag is {} s."
    return Sign(seen, False, "action_lag", template, (lag_s.round(2), usual.round(2) + 0.0))


def _slow_loop(channels: Channels, session: Sessions) -> Iterator[Sign]:
    """Stamps that are closer together than the samples were make everything look quicker.

    A skilful operator is quick too, but neither outruns the commanded speeds nor shortens the robot's own lag.
    """
    is_telling = channels.fits_tightly & (channels.fit > 0.9) & (channels.kind == records.SPEED)
    gain = np.where(is_telling, channels.size, np.nan)
    share = gain / channels.usual(gain)
    template = "The arm moves {} times as fast as commanded: " + _SLOW
    yield Sign(share < 0.9 - 3 * channels.deviation(share - 1), False, "slow_loop", template, (1 / share,))

    (usual_s, deviation), pace = channels.usual_lag_s, channels.episodes.numbers("pace")
    lag_s, pace = np.where(channels.kind == records.TARGET, channels.lag_s, np.nan), pace / channels.usual(pace)
    template = (
        "The arm seems to follow its commands in {} s, not the usual {} s, and to move {} times as fast as its cohort:"
        f" {_SLOW}"
    )
    is_short = (usual_s > 0.015) & (lag_s < 0.88 * usual_s)
    alone = (lag_s < 0.8 * usual_s) & (usual_s - lag_s > 5 * deviation) & (pace > 1.1)
    shared_s, shared_pace = session.median(lag_s), session.median(pace)
    shared = (shared_s < 0.85 * usual_s) & (usual_s - shared_s > 3 * deviation) & (shared_pace > 1.1)
    yield Sign(is_short & (alone | shared), False, "slow_loop", template, (lag_s.round(3), usual_s.round(3), pace))


def _shifted_calibration(channels: Channels, session: Sessions) -> Iterator[Sign]:
    """A joint whose start, mean and end are all shifted by about as much from those of episodes with a like set-up."""
    peers = Peers(channels.episodes, groups.subdivide(channels.peers.group, channels.episodes.variant, FEWEST_PEERS))
    if np.isnan(channels.five_degrees) or not (enough := groups.count(peers.group) >= FEWEST_PEERS).any():
        return
    landmarks, unit = (channels.start, channels.mean, channels.end), channels.layout.unit
    shifts = [_within_half_a_turn(each - channels.usual(each, peers=peers), unit) for each in landmarks]
    deviations = [_scatter(channels, shift, peers, session) for shift in shifts]
    # A joint that is not used stays wherever it was left.
    moves = (
        np.fmax(np.abs(channels.start - channels.mean), np.abs(channels.end - channels.mean)) > channels.five_degrees
    )
    least = channels.five_degrees * np.where(moves, np.float32(1), np.float32(2.5))
    tests = [("Its", shifts, 2 * least, 6)]
    if session.judged.any():
        tests.append(("In this session the rig's", [session.median(each) for each in shifts], least, 3))
    for whose, found, floor, significance in tests:
        shift, score = _common_shift(found, deviations, floor, significance)
        worst = Worst(score)
        # A joint that is recalibrated in mid-session is not shifted in the episodes before.
        is_own = np.mean([worst.of(each) for each in shifts], axis=0) / worst.of(shift) > 0.5
        template = f"{whose} {{}} reads {{}} {unit} off its cohort's from start to end: its zero may have moved."
        values = worst.of(channels.state_names), worst.of(shift)
        yield Sign(enough & is_own & (worst.score > 1), False, "shifted_calibration", template, values)


def _within_half_a_turn(angles: Floats, unit: str) -> Floats:
    """A joint that turns without limits reads the same pose as pi or as -pi."""
    turn = {"rad": 2 * np.pi, "deg": 360}.get(unit)
    return angles - turn * np.rint(angles / turn) if turn else angles


def _scatter(channels: Channels, shifts: Floats, peers: Peers, session: Sessions) -> Floats:
    """A standard deviation, from all but the largest 30% of the shifts.

    A recalibrated session may be a larger part of the cohort than that. So this is at most twice the deviation that the
    changes from each of a rig's episodes to its next imply.
    """
    changes = np.abs(shifts - shifts[session.previous])
    return np.fmin(channels.usual(np.abs(shifts), 0.7, peers), 1.4 * channels.usual(changes, 0.7, peers))


def _common_shift(
    shifts: list[Floats], deviations: list[Floats], least: Floats, significance: float
) -> tuple[Floats, Floats]:
    """The mean of the shifts, weighted by their precision; and a score that is over 1 where it is a real one.

    It must exceed `least` and `significance` times the smallest deviation, and each of the shifts must agree with it.
    The mean's, which is the second, must also stand out by itself, since people often start from another pose.
    """
    weights = [1 / (deviation**2 + (least / 20) ** 2) for deviation in deviations]
    shift = reduce(np.add, map(np.multiply, shifts, weights)) / reduce(np.add, weights)
    size, agrees = np.abs(shift), np.abs(shifts[1]) > significance / 2 * deviations[1]
    for each, deviation in zip(shifts, deviations, strict=True):
        agrees &= np.abs(each - shift) < size / 3 + 2 * deviation
    return shift, agrees * size / np.maximum(least, significance * reduce(np.minimum, deviations))
