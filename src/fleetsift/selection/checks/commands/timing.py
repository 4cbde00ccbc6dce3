"""Faults in the timing of a rig: an arm that lags its commands, and a recording loop that runs slow."""

from collections.abc import Iterator

import numpy as np

from fleetsift.analysers.commands import records
from fleetsift.selection.checks.commands.channels import Channels, Clue, combined
from fleetsift.selection.checks.peers import Sign
from fleetsift.selection.checks.sessions import Sessions
from fleetsift.selection.index import ScoreIndex
from fleetsift.util.groups import Floats

_SLOW = "the recording loop probably ran slower than its stamps say."


def lagging_session(channels: Channels, sessions: Sessions) -> Sign:
    """A lag that is too small to doubt one episode by, but that a session's episodes share."""
    (usual, deviation), lag_s = channels.usual_lag_s, sessions.median(channels.lag_s)
    # A lagging session widens the cohort's deviation, but not the deviation within sessions.
    deviation = np.fmin(deviation, channels.deviation(channels.lag_s - lag_s))
    seen = (lag_s - usual > 0.05 + 2 * deviation) & (channels.lag_s - usual > (lag_s - usual) / 2)
    template = "In this session the rig's arm moves {} s after its commands, where its cohort's lag is {} s."
    return Sign(seen, False, "action_lag", template, (lag_s.round(2), usual.round(2) + 0.0))


def slow_loop(channels: Channels, sessions: Sessions) -> Iterator[Sign]:
    """Stamps that are closer together than the samples were make everything look quicker.

    A skilful operator is quick too, but neither outruns the commanded speeds nor shortens the robot's own lag.
    """
    yield _outruns_commands(channels)
    yield _shortened_lag(channels, sessions)


def _outruns_commands(channels: Channels) -> Sign:
    is_telling = channels.fits_tightly & (channels.fit > 0.9) & (channels.kind == records.SPEED)
    gain = np.where(is_telling, channels.size, np.nan)
    share = gain / channels.usual(gain)
    template = "The arm moves {} times as fast as commanded: " + _SLOW
    return Sign(share < 0.9 - 3 * channels.deviation(share - 1), False, "slow_loop", template, (1 / share,))


def _shortened_lag(channels: Channels, sessions: Sessions) -> Sign:
    """A slow loop shortens the lag and raises the pace by one factor. The logarithm of each is a clue to it.

    A short lag may also be a better rig's. So the session's episodes that have it must be quick too, unless they come
    from a named rig whose other episodes have the usual lag.
    """
    usual_s = channels.usual_lag_s[0]
    lag_s = np.where((channels.kind == records.TARGET) & (usual_s > 0.015), channels.lag_s, np.nan)
    lag, pace = _clue(channels, -np.log(np.maximum(lag_s, 1e-3))), _clue(channels, np.log(_pace(channels.episodes)))
    factor = _clue(channels, combined([lag, pace]).value)
    significance = np.fmax(lag.value / lag.deviation, factor.value / factor.deviation)
    alone = (lag.value > 0.17 + lag.deviation / 2) & (significance > 4)
    shared = (sessions.median(lag.value) > 0.15) & (sessions.median(significance) > 2.5)
    is_short = alone | (shared & (lag.value > 0.05))
    are_quick = sessions.peers.median(np.where(is_short, pace.value, np.nan)) > 0.1
    is_unlike_rig = ~channels.episodes.equals("robot_id", "") & (sessions.peers.median(lag.value) < 0.05)
    template = "The arm seems to follow its commands in {} s, not the usual {} s: " + _SLOW
    return Sign(
        is_short & (are_quick | is_unlike_rig), False, "slow_loop", template, (lag_s.round(3), usual_s.round(3))
    )


def _pace(episodes: ScoreIndex) -> Floats:
    """How quick an episode is for its length. At one acceleration, a move takes time as the root of its length."""
    travel = episodes.numbers("length_joint")
    return np.sqrt(np.where(np.isnan(travel), episodes.numbers("length_m"), travel)) / episodes.numbers("duration_s")


def _clue(channels: Channels, logarithms: Floats) -> Clue:
    excess = logarithms - channels.usual(logarithms)
    return Clue(excess, np.hypot(channels.deviation(excess), 0.01))
