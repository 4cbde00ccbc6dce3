"""The robot's motion, as the camera checks need it."""

from dataclasses import dataclass

import numpy as np

from fleetsift.model.roles import Role
from fleetsift.robots.roles import columns_with
from fleetsift_client.episode import JOINTS, POSITION, Array, Episode

_SLOW = 0.15
"""The arm counts as moving above this share of its high speed."""


@dataclass(frozen=True, eq=False)
class ArmMotion:
    """The arm's pose over time. It stays in the episode's own units, since the checks use only ratios of it."""

    time: Array
    """Seconds after the first sample. Rising."""
    pose: Array
    """For each sample, the joints without the gripper, or else the tool's position."""
    active: Array
    """For each sample, whether it lies between the first and the last motion of any joint."""

    @classmethod
    def of(cls, episode: Episode) -> "ArmMotion":
        """Leaves out samples with an unknown or repeated time, and zeroes columns that have unknown values."""
        name = JOINTS if JOINTS in episode.series else POSITION
        time = episode.time.astype(np.float64) - episode.time[:1]
        values = episode.series[name].values.astype(np.float64) if name in episode.series else np.zeros((len(time), 1))
        known = np.isfinite(time)
        time, rows = np.unique(time[known], return_index=True)
        values = values[known][rows]
        values[:, ~np.isfinite(values).all(axis=0)] = 0
        if not len(time):
            return cls(np.zeros(1), np.zeros((1, 1)), np.zeros(1, bool))
        grippers = columns_with(episode, name, Role.GRIPPER, Role.HAND)
        moved = columns_with(episode, name, Role.ARM, Role.BASE, Role.HEAD, Role.POSE) or slice(None)
        away = [_away_from_ends(values[:, moved], 0.005), *(_away_from_ends(values[:, [at]], 0.1) for at in grippers)]
        return cls(time, values[:, moved], np.any(away, axis=0))

    def moves(self, time: Array, back: int = 1) -> Array:
        """For each of these times, how much each column of the pose has changed since `back` times before."""
        poses = np.column_stack([np.interp(time, self.time, column) for column in self.pose.T])
        return np.asarray(poses - poses[np.maximum(np.arange(len(poses)) - back, 0)])

    def steps(self, time: Array, back: int = 1) -> Array:
        """The length of each of those moves. It is capped, so that one faulty sample cannot outweigh the rest."""
        steps = np.linalg.norm(self.moves(time, back), axis=1)
        return np.asarray(np.minimum(steps, 3 * np.quantile(steps, 0.97)))


def _away_from_ends(values: Array, share: float) -> Array:
    """True from when the values leave their start until they reach their end, within a share of their range."""
    least = share * np.ptp(values, axis=0).max()
    has_left, has_to_go = (np.abs(values - end).max(axis=1) > least for end in (values[0], values[-1]))
    return np.asarray(np.logical_or.accumulate(has_left) & np.logical_or.accumulate(has_to_go[::-1])[::-1])


def is_moving(steps: Array) -> Array:
    return np.asarray(steps > _SLOW * np.quantile(steps, 0.97))
