"""Faults of one episode's action. Each is a fault only where the episode's peers do not share it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fleetsift.analysers.commands import records
from fleetsift.selection.checks.commands.channels import Channels, Worst
from fleetsift.selection.checks.peers import Sign
from fleetsift.selection.checks.sessions import Sessions
from fleetsift.util.groups import Floats, Ints, Mask

_KIND_WORDS = np.array(["", "targets", "targets", "speeds", "steps", "speeds in another unit"], object)
_CONFLICTS = (_KIND_WORDS[:, None] != _KIND_WORDS) & np.outer(*[_KIND_WORDS != ""] * 2)
"""Which pairs of kinds cannot be one action's. Scaled speeds may be speeds or steps that the robot followed badly."""
_CONFLICTS[records.SCALED, records.SPEED :] = _CONFLICTS[records.SPEED :, records.SCALED] = False


def empty_channels(channels: Channels) -> Sign:
    """A column that is NaN throughout. The motion analyser reports one that is so only in part."""
    empty = np.hstack([np.isnan(channels.low), np.isnan(channels.mean)])
    rows, layout = np.flatnonzero(empty.any(axis=1)), channels.layout
    used = np.zeros((len(rows), empty.shape[1]))
    for column in np.flatnonzero(empty.any(axis=0)):
        used[:, column] = empty[rows, column] * channels.share(~empty[:, column])[rows]
    worst = Worst(used)
    names = np.array([*(f"action's {name}" for name in layout.action), *(f"{n} reading" for n in layout.state)], object)
    whole = empty[rows, : len(layout.action)].all(axis=1) & (worst.column < len(layout.action))
    template = "The {} is NaN throughout, though {}% of its cohort have values there."
    values = np.where(whole, "action", worst.of(names)), _percent(worst.score)
    return Sign(worst.score > 0.1, worst.score >= 0.5, "empty_channel", template, values).among(rows, len(empty))


def action_signs(channels: Channels, sessions: Sessions) -> Iterator[Sign]:
    """The most specific first."""
    yield Sign(
        channels.is_zero & (channels.share(channels.is_zero) <= 0.5),
        True,
        "action_zero",
        "Its commands for the arm are all zero, though the arm moves.",
    )
    stopped, lagging = _stopped(channels), _lagging(channels)
    unexplained = _unexplained(
        channels, sessions, is_faulty=(stopped.seen & stopped.clear) | (lagging.seen & lagging.clear)
    )
    only_stopped = stopped.seen & ~unexplained.seen
    yield replace(stopped, seen=only_stopped, values=tuple(stopped.values_of(only_stopped)))
    yield _wild(channels)
    yield unexplained
    yield from _mismatches(channels)
    yield Sign(
        (channels.kind == records.COPY) & (channels.usual_kind == records.TARGET),
        False,
        "action_copy",
        "Its action only repeats the same row's state, where its cohort's holds real commands.",
    )
    yield lagging
    yield _offset(channels)


def _stopped(channels: Channels) -> Sign:
    """An action that is shorter than the state, or was padded to its length with zeros or its last row."""
    moved = channels.episodes.numbers("unled_motion")
    usual = channels.usual(moved, 0.6)
    template = "Its commands stop at {} s, and the arm then moves through {}% of its range without any."
    values = channels.episodes.numbers("unled_s").round(1), _percent(moved)
    return Sign(moved > 0.05 + 4 * usual, moved > 0.15 + 8 * usual, "action_short", template, values)


def _wild(channels: Channels) -> Sign:
    """A command far outside the usual range. One that the robot followed is only an unusual move."""
    low, high = channels.usual(channels.low, 0.35), channels.usual(channels.high, 0.65)
    beyond = np.maximum(channels.high - high, low - channels.low)
    rows = np.flatnonzero((beyond > high - low).any(axis=1))  # No others can score over 1.
    low, high, beyond = low[rows], high[rows], beyond[rows]
    gain, usual_gain = channels.gain[rows], channels.usual_gain[rows]
    followed = (channels.error[rows] < 0.1) & (np.abs(channels.offset[rows]) < beyond / 4)
    for times in (np.abs(gain), np.abs(gain / usual_gain)):
        followed |= (times > 0.5) & (times < 2)
    worst = Worst(~followed * beyond / _least_ranges(high - low, channels.of_arm[rows], usual_gain))
    is_above = worst.of(channels.high[rows] - high) >= worst.of(beyond)
    value = np.where(is_above, worst.of(channels.high[rows]), worst.of(channels.low[rows]))
    template = "The command for {} reaches {}, where its cohort's stay between {} and {}."
    values = worst.of(channels.action_names), value, worst.of(low), worst.of(high)
    seen = worst.score > np.where(channels.fits_tightly[rows], 1.5, 3)
    return Sign(seen, worst.score > 3, "action_wild", template, values).among(rows, len(channels.episodes))


def _least_ranges(ranges: Floats, of_arm: Mask, usual_gain: Floats) -> Floats:
    """A column that the cohort hardly uses is measured against the wider ones."""
    widest = np.fmax.reduce(ranges, axis=1, keepdims=True)
    widest_of_arm = np.fmax.reduce(ranges * of_arm, axis=1, keepdims=True, initial=0)
    is_gripper = ~of_arm & (usual_gain > 0)
    least = np.where(of_arm, np.fmax(ranges, widest_of_arm / 4), np.where(is_gripper, ranges, np.fmax(widest, 1)))
    return np.where(least > 0, least, np.nan)


def _unexplained(channels: Channels, sessions: Sessions, is_faulty: Mask) -> Sign:
    """The arm's motion explains less of the action than in its peers.

    Where much of the cohort fits badly too, as with a robot that cannot keep up, only a gross misfit is flagged. Where
    it fits almost perfectly, a slight one is. Another episode's action may also seem to stop early or to lag:
    `is_faulty` has the episodes that clearly do, and for them this is the better reason.
    """
    misfit, is_tight = 1 - channels.fit, channels.fits_tightly
    usual = channels.usual(misfit)
    excess = misfit - 3 * usual
    is_slight = misfit > 0.001 + 30 * np.fmax(channels.usual(misfit, 0.75), sessions.median(misfit))
    template = "Its action describes other motion: it explains {}% of what the arm did, where its cohort's explain {}%."
    values = np.floor(1000 * channels.fit + 1e-6) / 10, 100 * (1 - usual)
    seen, clear = is_slight | (excess > np.where(is_tight, 0.1, 0.5)), is_faulty | (is_tight & (excess > 0.25))
    return Sign(seen, clear, "action_mismatch", template, values)


def _mismatches(channels: Channels) -> Iterator[Sign]:
    """An action of another kind, a reversed joint, a joint that ignores its command, and commands of the wrong size."""
    is_tight = channels.fits_tightly
    fits, kinds = is_tight & (channels.fit > 0.85), (channels.kind, channels.usual_kind)
    template, words = "Its action holds {}, where its cohort's holds {}.", tuple(_KIND_WORDS[each] for each in kinds)
    yield Sign(fits & _CONFLICTS[kinds], True, "action_mismatch", template, words)

    worst = Worst(channels.of_arm * (channels.error < 0.3) * -channels.gain / channels.usual_gain)
    template = "The command for {} moves the opposite way to the joint."
    yield Sign(fits & (worst.score > 0.5), True, "action_mismatch", template, (worst.of(channels.action_names),))

    worst = Worst(channels.error - 3 * channels.usual_error)
    template, name = "The arm's {} does not follow its command.", worst.of(channels.action_names)
    yield Sign(is_tight & (worst.score > 0.4), worst.score > 0.7, "action_mismatch", template, (name,))

    times = channels.size / channels.usual(channels.size)
    template = "For the same motion, its commands are {} times as large as its cohort's."
    # Speeds that are somewhat too small are the sign of a slow recording loop.
    is_scaled = fits & ((times > 1.4) | (times < np.where(channels.kind == records.SPEED, 0.45, 0.7)))
    yield Sign(is_scaled, np.abs(np.log(times)) > np.log(2.5), "action_mismatch", template, (times,))


def _percent(shares: Floats) -> Ints:
    return np.nan_to_num(100 * shares).round().astype(np.intp)


def _lagging(channels: Channels) -> Sign:
    usual, deviation = channels.usual_lag_s
    excess = np.abs(channels.lag_s - usual)
    late = channels.lag_s >= 0
    template = "The arm moves {} s {} its commands, where its cohort's lag is {} s."
    values = np.abs(channels.lag_s).round(2), np.array(["before", "after"], object)[late * 1], usual.round(2) + 0.0
    return Sign(excess > 0.1 + 2 * deviation, excess > 0.3 + 4 * deviation, "action_lag", template, values)


def _offset(channels: Channels) -> Sign:
    """Where a quarter of the cohort has next to none, none is usual, even if a miscalibrated rig made most of it."""
    is_comparable = np.abs(np.log(channels.size)) < np.log(1.3)
    offset = np.where((is_comparable & (channels.kind == channels.usual_kind))[:, None], channels.offset, np.nan)
    least: Floats | float = 5 * channels.degree
    if np.isnan(least):
        least = 0.05 * np.fmax.reduce(channels.usual(channels.high - channels.low), axis=1, keepdims=True)
    usual = channels.usual(offset)
    deviation = channels.deviation(offset - usual)
    offset -= np.where(channels.usual(np.abs(offset), 0.25) < least / 2, 0, usual)
    # A joint that is held back by what it touches is offset too, but then it also fits badly.
    worst = Worst(np.abs(offset) / (least + 3 * deviation))
    is_steady = worst.of(channels.error) < 0.1 + 2 * worst.of(channels.usual_error)
    unit = np.array([channels.layout.unit, f"{channels.layout.unit}/s"], object)[(channels.kind >= records.SPEED) * 1]
    template = "The command for {} is offset from the arm's motion by {} {}."
    seen, clear = worst.score > np.where(is_steady, 1, 2), is_steady & (worst.score > 2)
    return Sign(seen, clear, "action_offset", template, (worst.of(channels.action_names), worst.of(offset), unit))
