"""Fills in the outcome features for a batch of episodes."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from fleetsift.analysers.base import Results
from fleetsift.analysers.motion.kinematics import forward
from fleetsift.analysers.outcome.analyser import GRIP_VALUES, PLACES, STALL
from fleetsift.analysers.outcome.channels import Arm, Channels, find_channels
from fleetsift.analysers.outcome.grasps import Grip, find_grip
from fleetsift.model.roles import ROLES_TAG
from fleetsift.robots.profiles import Profiles
from fleetsift_client.episode import Array, Episode

_MOST_LAYOUTS = 256
_MOST_ROWS = 20_000
"""A longer episode is thinned evenly."""
_MOST_HOLDS = 32
"""Of one gripper, for the console to mark."""
_OBJECT_ROWS = 24
"""The objects are looked at in this many even steps."""


class OutcomeMeasurer:
    """Thread-safe."""

    def __init__(self, profiles: Profiles) -> None:
        self._profiles = profiles
        self._channels: dict[Hashable, Channels | None] = {}

    def measure(self, episodes: Sequence[Episode], results: Results) -> None:
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for index, episode in enumerate(episodes):
            if len(episode.time) > 3:
                alike[_layout(episode)].append(index)
        with np.errstate(all="ignore"):
            for layout, indices in alike.items():
                if channels := self._channels_of(layout, episodes[indices[0]]):
                    poses = [_measure(episodes[index], channels, results, index) for index in indices]
                    _store_places(channels.arm, poses, results, indices)

    def _channels_of(self, layout: Hashable, episode: Episode) -> Channels | None:
        if (channels := self._channels.get(layout)) is None:
            if len(self._channels) > _MOST_LAYOUTS:
                self._channels.clear()
            channels = self._channels[layout] = find_channels(episode, self._profiles.find(episode.robot))
        return channels


def _layout(episode: Episode) -> Hashable:
    forms = [
        (name, tuple(each.names), each.unit, each.values.shape[1:], each.values.dtype, not each.values.size)
        for name, each in episode.series.items()
    ]
    return episode.robot, episode.tags.get(ROLES_TAG), tuple(episode.calibration.items()), tuple(forms)


def _measure(episode: Episode, channels: Channels, results: Results, index: int) -> tuple[Array, int]:
    """Store all but the places. Gives the arm's columns at each of PLACES, and which gripper made the main hold."""
    rows = slice(1, -1, 1 + len(episode.time) // _MOST_ROWS)  # A recorder's first and last row are often stale.
    arm, weights = channels.arm.source.read(episode, rows), np.abs(channels.arm.factor)
    results["outcome_layout"][index] = channels.layout
    if channels.objects:
        sampled = np.arange(_OBJECT_ROWS + 1) * (len(episode.time) - 1) // _OBJECT_ROWS
        states = np.concatenate([source.read(episode, sampled) for source in channels.objects], axis=1)
        results["object_start"][index], results["object_end"][index] = states[0], states[-1]
        results["object_travel"][index] = round(((states - states[0]) ** 2).sum(axis=1).max() ** 0.5, 4)
    poses = arm[[0, 0, 0, (np.abs(arm - arm[0]) @ weights).argmax(), -1]]
    poses[1:3] = np.nan
    if not channels.grippers or (grips := _grips(episode, rows, channels, arm)) is None:
        return poses, 0
    used = {number: grip for number, grip in enumerate(grips) if grip}
    results["grasps"][index] = sum(grip.grasps for grip in used.values())
    results["releases"][index] = sum(grip.releases for grip in used.values())
    results["grips"][index] = [value for grip in grips for value in _summary(grip)]
    if not used:
        return poses, 0
    number = max(used, key=lambda number: (used[number].hold.stall > STALL, round(_share(used, number))))
    hold, time = used[number].hold, episode.time[rows] - episode.time[0]
    holds = [each for grip in used.values() for each in grip.holds[:_MOST_HOLDS]]
    results["hold_spans"][index] = time[[row for each in holds for row in (each.first, each.last)]]
    poses[1], results["grasp_s"][index] = arm[hold.first], time[hold.first]
    if used[number].released:
        poses[2], results["release_s"][index] = arm[hold.last + 1], time[hold.last + 1]
    return poses, number


def _share(used: dict[int, Grip], number: int) -> float:
    """A hold's travel over the longest's. Rounded, it makes the first gripper the main one where two carry together."""
    return used[number].hold.travel / max(grip.hold.travel for grip in used.values()) if len(used) > 1 else 1


def _grips(episode: Episode, rows: slice, channels: Channels, arm: Array) -> list[Grip | None] | None:
    """None if a reading or command is not a number, since it would look like a gripper that never closes."""
    travel = np.zeros(len(arm))
    # The small constant spreads the samples of a hold over time, where the arm stands still.
    (np.abs(arm[1:] - arm[:-1]) @ np.abs(channels.arm.factor) + 1e-9).cumsum(out=travel[1:])
    grips = []
    for gripper in channels.grippers:
        reading, command = (source.mean(episode, rows) if source else None for source in gripper[:2])
        if not np.isfinite(travel[-1] + sum(each.sum() for each in (reading, command) if each is not None)):
            return None
        grips.append(find_grip(reading, command, episode.time[rows], travel, gripper.least_stroke))
    return grips


def _summary(grip: Grip | None) -> tuple[float, ...]:
    if grip is None:
        return (0,) * len(GRIP_VALUES)
    return grip.stroke, grip.reading_before, grip.hold.reading, grip.stall, grip.sensed


def _store_places(arm: Arm, poses: list[tuple[Array, int]], results: Results, indices: list[int]) -> None:
    """On a robot with several arms, the places are those of the arm with the main hold, or else of the first."""
    places = np.array([pose for pose, _ in poses]) * arm.factor + arm.offset
    if arm.chains:
        chain = np.array([number for _, number in poses]) % len(arm.chains)
        places = _tool_positions(arm, places)[chain, np.arange(len(poses))]
    for name, column in zip(PLACES, places.swapaxes(0, 1), strict=True):
        cells = results[name]
        for index, place in zip(indices, column, strict=True):
            cells[index] = place


def _tool_positions(arm: Arm, joints: Array) -> Array:
    """From (episodes, places, joints) to (arms, episodes, places, 3)."""
    rows = joints.reshape(-1, joints.shape[2]).T
    parts = np.split(rows, np.cumsum([len(chain.lower) for chain in arm.chains])[:-1])
    tools = [
        forward(chain, np.nan_to_num(part).copy())[0][:3].T.copy()
        for chain, part in zip(arm.chains, parts, strict=True)
    ]
    return np.where(
        np.isfinite(joints).all(axis=2, keepdims=True), np.reshape(tools, (-1, *joints.shape[:2], 3)), np.nan
    )
