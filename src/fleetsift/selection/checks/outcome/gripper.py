"""Signs of failure in what the gripper did: it closed on nothing, never closed, or let go too few times."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fleetsift.analysers.outcome.analyser import BLIND, GRIP_VALUES, OTHER_UNIT, STALL
from fleetsift.selection.checks.outcome.places import Places
from fleetsift.selection.checks.peers import Peers, Sign
from fleetsift.selection.checks.sessions import Sessions, dataset_numbers
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

_MOST = 0.55
"""What this share of the peers do is the way of the task."""
_RARE = 1 / 8
"""What no more than this share of the peers do is not taken for a second way of doing the task."""
_SHUT = 0.025
"""A reading within this share of the stroke from zero is that of a gripper with nothing in it."""
_FEWEST_IN_SET_UP = 3
"""Fewer empty grasps than this, by one operator, in one session or in one dataset, may well be chance."""


class _Holds(NamedTuple):
    """The main holds of one gripper, or of several with a row each."""

    closed: Mask
    empty: Mask
    """It evidently held nothing."""
    narrow: Mask
    """It closed further than its peers, on nothing or on something thinner."""
    backwards: Mask
    """What the analyser took for its closing is, in its peers, an opening."""
    peers_stall: Mask
    """The task has an object that the gripper can feel."""
    blind: Mask
    """Unlike its peers', its reading cannot show an object: it echoes the command, or there is no command."""


def gripper_signs(peers: Peers, places: Places) -> Iterator[Sign]:
    if not len(grips := _grips(peers)):
        return
    grasps, releases, when = (peers.episodes.numbers(name) for name in ("grasps", "releases", "grasp_s"))
    holds = _Holds(*np.stack([_holds(peers, grip, grasps + releases == 1) for grip in grips], axis=1))
    yield from _empty_grasps(peers, places, holds, when.round(1))
    yield from _missing_grasps(peers, _Holds(*np.any(holds, axis=1)), grasps, releases)


def stalled(peers: Peers) -> Mask:
    """Whether a gripper stopped on something."""
    return np.asarray((_grips(peers)[:, GRIP_VALUES.index("stall")] > STALL).any(axis=0))


def _grips(peers: Peers) -> Floats:
    """Shape (grippers, GRIP_VALUES, episodes)."""
    stored, width = peers.episodes.vectors("grips").T, len(GRIP_VALUES)
    count = len(stored) // width
    return stored[: count * width].reshape(count, width, len(peers.group))


def _holds(peers: Peers, grip: Floats, moved_once: Mask) -> _Holds:
    stroke, before, held, stall, sensed = grip
    usual_stroke = peers.median(np.where(stroke > 0, stroke, np.nan))
    moved = (stroke > 0.2 * usual_stroke) | (stall > STALL)
    # One episode may not show which way the gripper closes, so the peers decide. Depth grows as it closes.
    closing = np.sign(peers.median(np.where(moved, np.sign(held - before), np.nan)))
    backwards = moved & ((held - before) * closing < 0)
    depth = np.where(moved, np.maximum(held * closing, before * closing), np.nan)

    stalls = (stall > STALL) & ~backwards
    share_stalled = peers.share(stalls, moved)
    peers_stall = share_stalled >= _MOST
    usual_stall, on_object = peers.median(np.where(stalls, stall, np.nan)), np.where(stalls, depth, np.nan)
    free = (sensed != OTHER_UNIT) & (
        stall < np.where(backwards, usual_stall / 2, np.minimum(usual_stall / 5, STALL / 2))
    )
    # An operator may hold an object gently, with no stall. Then the gripper still stops at the object's width.
    beyond, width_deviation = depth - peers.quantile(on_object, 0.95), peers.deviation(on_object)
    past_object = free & (beyond > np.maximum(width_deviation / 4, np.where(backwards, 0.12, 0.01) * usual_stroke))
    # A slight stall may be a thin object. So may none at all, if the peers' objects range from thick to thin.
    found_nothing = past_object & peers_stall & (beyond > width_deviation) & (backwards | (stall == 0))

    narrow = ~backwards & (depth > peers.median(depth) + np.maximum(5 * peers.deviation(depth), 0.15 * usual_stroke))
    narrow &= ~(peers_stall & (stall > 0.75 * usual_stall))  # Then only its calibration differs.
    narrow |= past_object & (share_stalled >= _MOST / 2)
    shut = (peers.share(sensed == OTHER_UNIT, moved) >= _MOST) & (np.abs(depth) < _SHUT * stroke)
    closed = moved & ~(backwards & moved_once & peers_stall & free)
    blind = (sensed == BLIND) & (peers.share(sensed == BLIND, moved) < _MOST)
    return _Holds(closed, closed & (found_nothing | (narrow & shut)), closed & narrow, backwards, peers_stall, blind)


def _empty_grasps(peers: Peers, places: Places, holds: _Holds, when: Floats) -> Iterator[Sign]:
    """Where another gripper held something, the hands may only have changed parts."""
    empty, narrow = np.any([holds.empty, holds.narrow], axis=1)
    all_empty = np.asarray((holds.empty | ~holds.closed).all(axis=0))
    unsure = (empty | narrow) & (holds.blind.any(axis=0) | _set_up_looks_empty(peers, places, holds, empty | narrow))
    empty, narrow = empty & ~unsure, narrow & ~unsure
    advice = "Check that the gripper holds the object."
    sentence = "The gripper closed on nothing at {} s, or lost its hold: in similar episodes it stops on an object."
    yield Sign(empty, all_empty, "missed_grasp", sentence, (when,), advice)
    sentence = "The gripper closed further at {} s than in other episodes, so it may have held nothing."
    yield Sign(narrow & ~empty, False, "missed_grasp", sentence, (when,), advice)
    sentence = "The gripper shows no object at {} s, but the object may be thin, or the reading may echo the command."
    yield Sign(unsure, False, "missed_grasp", sentence, (when,), advice, confirms=False)


def _set_up_looks_empty(peers: Peers, places: Places, holds: _Holds, suspect: Mask) -> Mask:
    """Whether over three quarters of the grasps are suspect among the episodes that share some part of its set-up.

    That may be its rig, its session or the place where it grasps. Then a thin object or another sensor is a likelier
    cause than so many misses.
    """
    if not suspect.any():
        return suspect
    closed = np.asarray(holds.closed.any(axis=0))
    found = places.grasp_apart(suspect, closed & ~suspect)
    for set_up, fewest in _set_ups(peers):
        alike = groups.combine(peers.group, set_up)
        grasps = groups.count(alike, closed)
        found |= (grasps >= fewest) & (groups.count(alike, suspect) > 0.75 * grasps)
    return found


def _set_ups(peers: Peers) -> Iterator[tuple[Ints, int]]:
    """Each way to group the episodes, and how many grasps a group needs. A policy may join tasks into one cohort."""
    for name, fewest in (("robot_id", 1), ("variant", 1), ("task", _FEWEST_IN_SET_UP), ("operator", _FEWEST_IN_SET_UP)):
        yield peers.episodes.codes(name), fewest
    yield dataset_numbers(peers.episodes), _FEWEST_IN_SET_UP
    yield Sessions(peers).peers.group, _FEWEST_IN_SET_UP


def _missing_grasps(peers: Peers, holds: _Holds, grasps: Floats, releases: Floats) -> Iterator[Sign]:
    """More grasps than usual are a recovery, and never count against an episode."""
    known, advice = ~np.isnan(grasps), "Do the whole task before you stop."
    # In a task with no grasp, a hand on the leader arm may still move the gripper, but not in any one pattern.
    orderly = holds.peers_stall | (peers.share(grasps == peers.median(grasps), holds.closed) >= _MOST)
    left_open = peers.share(~holds.closed, known)
    never = known & ~holds.closed & orderly & (left_open <= 2 * _RARE)
    sentence = "The gripper never closed, though it does in {}% of similar episodes."
    yield Sign(never, left_open <= _RARE, "no_grasp", sentence, (np.floor(100 - 100 * left_open + 1e-9),), advice)

    usual = np.floor(peers.median(releases))
    fewer = holds.closed & ~holds.backwards & (releases < usual)
    seen = fewer & orderly & (peers.share(fewer, holds.closed) <= _RARE)
    sentence = "It has {} of the usual {} releases of the gripper, so it may have stopped early."
    yield Sign(seen, False, "few_grasps", sentence, (releases, usual), advice)
