"""How well a video keeps step with the arm: whether it shows this motion at all, and how late.

Two things are compared at each possible lag. Speed: the picture should change when the arm moves. Direction: a move
of a given joint should always shift the picture the same way. Speed alone can be misled, because the joints may move
fast while the camera hardly does. Direction alone fails where the arm is small in the picture.
"""

from typing import NamedTuple

import numpy as np

from fleetsift.analysers.cameras.faults import Footage
from fleetsift.analysers.cameras.features import FLOW_JOINTS
from fleetsift_client.episode import Array

_SMOOTH_S = 0.2
_LONGEST_LAG_S = 3.0
_FEWEST_FRAMES = 20
_FLOW_WEIGHTS = (1, 1, 0.4)
"""A picture that grows by a tenth moves its pixels about as far as one that slides by 0.4 of a tenth."""
_FIT_RIDGE, _FLOW_RIDGE = 0.003, 0.1
"""Ridge penalties, as shares of the arm's largest variance. The larger one gives numbers that episodes agree on."""


class Sync(NamedTuple):
    """The first three fields are those of `CameraStats`."""

    follows: float = np.nan
    lag_s: float = 0.0
    lag_margin: float = np.nan
    flow_by_joint: Array = np.zeros((2, FLOW_JOINTS))
    """How far each joint moves the picture across (first row) and down (second row)."""


def measure_sync(footage: Footage) -> Sync:
    frames, arm, time, period_s = footage.frames, footage.arm, footage.time, footage.period_s
    during = slice(frames.motion_step, np.searchsorted(time, arm.time[-1] + period_s))
    steps = arm.steps(time, frames.motion_step)[during]
    return match_motion(steps, frames.motion[during], arm.moves(time)[during], frames.flow[during], period_s)


def match_motion(steps: Array, motion: Array, moves: Array, flow: Array, period_s: float) -> Sync:
    """Takes, for each frame, the arm's speed and the picture's, and then the joints' moves and the picture's."""
    if len(steps) < _FEWEST_FRAMES or not steps.any() or not motion.any():
        return Sync()
    width = int(np.clip(round(_SMOOTH_S / period_s), 2, len(steps) // 8))
    most = min(round(_LONGEST_LAG_S / period_s), len(steps) // 3)
    speed = _speed_fit(steps, motion, width, most)
    direction, coefficients = _direction_fit(moves, flow * _FLOW_WEIGHTS, width, most)
    # In a product of the misfits, the comparison that fits more closely has more say.
    best, fit = int(np.argmin((1.01 - speed) * (1.01 - direction))), (speed + direction) / 2
    by_joint = np.zeros((FLOW_JOINTS, 2))
    np.add.at(by_joint, np.arange(len(coefficients)) % FLOW_JOINTS, coefficients[:, :2, best])
    return Sync(max(fit[best], 0), (best - most) * period_s, max(fit[best] - fit[most], 0), by_joint.T)


def _speed_fit(steps: Array, motion: Array, width: int, most: int) -> Array:
    """At each lag from -most to most frames, how well the two speeds correlate, in level and in rises and falls."""
    speeds = (_smoothed(each[:, None], width) for each in (steps, motion))
    arm, picture = (_squashed(np.maximum(each - np.quantile(each, 0.02), 0))[:, 0] for each in speeds)
    rises = (each[width:] - each[:-width] for each in (arm, picture))
    return np.asarray((_correlations(arm, picture, most) + _correlations(next(rises), next(rises), most)) / 2)


def _direction_fit(moves: Array, flow: Array, width: int, most: int) -> tuple[Array, Array]:
    """At each lag, the share of the flow that a linear regression on the joints' moves explains, and its coefficients.

    The coefficients have the shape (joints, 3, lags).
    """
    moves, flow = (_squashed(_smoothed(each, width)) for each in (moves, flow))
    padded = np.pad(moves, ((most, most), (0, 0)))
    products = np.array([[np.correlate(joint, part)[::-1] for part in flow.T] for joint in padded.T])
    variances, axes = np.linalg.eigh(moves.T @ moves)
    fitted, steady = (
        np.einsum("ij,jkl->ikl", axes / (variances + ridge * variances[-1] + 1e-12) @ axes.T, products)
        for ridge in (_FIT_RIDGE, _FLOW_RIDGE)
    )
    return (fitted * products).sum(axis=(0, 1)) / (np.square(flow).sum() + 1e-12), steady


def _smoothed(columns: Array, width: int) -> Array:
    kernel, padded = np.bartlett(2 * width + 1)[1:-1] / width, np.pad(columns, ((width - 1, width - 1), (0, 0)), "edge")
    return np.column_stack([np.convolve(column, kernel, "valid") for column in padded.T])


def _squashed(rows: Array) -> Array:
    """Presses the rows' lengths towards 0 for "still" and 1 for "moving", and keeps their directions.

    How much a move changes the picture depends on what is in view and how near it is, so sizes cannot be compared.
    """
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / (lengths + 0.7 * lengths.mean() + 1e-12))


def _correlations(arm: Array, picture: Array, most: int) -> Array:
    """At each lag from -most to most. Beyond its ends, the arm is taken to keep its first and last value."""
    padded, picture, count = np.pad(arm, most, "edge"), picture - picture.mean(), len(arm)
    sums, squares = (np.cumsum(np.append(0, each)) for each in (padded, padded**2))
    spread = np.maximum(squares[count:] - squares[:-count] - (sums[count:] - sums[:-count]) ** 2 / count, 0)
    return np.asarray(np.correlate(padded, picture) / (np.sqrt(spread * (picture @ picture)) + 1e-6))[::-1]
