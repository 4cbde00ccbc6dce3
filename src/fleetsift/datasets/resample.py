"""Values at new instants, without inventing any that the robot could not have had."""

import numpy as np

from fleetsift_client.episode import ACTION, JOINTS, ORIENTATION, POSITION, Array

_SILENCE_S = 0.5
"""A series that is silent for longer, such as a command sent on change, keeps its value meanwhile."""


def resample(name: str, values: Array, time: Array, wanted: Array) -> Array:
    """Interpolate smooth readings. Take a recorded sample for flags, integers and text, and across a jump."""
    if len(time) < 2:
        return values[np.zeros(len(wanted), int)]
    held = _held_rows(time, wanted)
    if values.dtype.kind != "f":
        return values[held]
    flat = values.reshape(len(values), -1).astype(np.float64)
    left = np.clip(np.searchsorted(time, wanted, "right") - 1, 0, len(time) - 2)
    step_s = (time[left + 1] - time[left])[:, None]
    share = np.clip((wanted - time[left])[:, None] / step_s, 0, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        blended = flat[left] + share * (flat[left + 1] - flat[left])
        smooth = _smooth_steps(name, flat, left)
        if name == ORIENTATION:
            blended /= np.linalg.norm(blended, axis=1, keepdims=True)
    if name not in (JOINTS, POSITION, ORIENTATION):
        smooth = smooth & (step_s <= _SILENCE_S)
    result: Array = np.where(smooth, blended, flat[held]).astype(values.dtype)
    return result.reshape(len(wanted), *values.shape[1:])


def _held_rows(time: Array, wanted: Array) -> Array:
    """The latest sample at each instant, counting one that follows within half a period of both clocks."""
    period = float(wanted[1] - wanted[0]) if len(wanted) > 1 else 0.0
    reach = wanted + min(period, float(np.median(np.diff(time)))) / 2
    reach[-1] = wanted[-1] + period  # so that a flag raised on the last sample, such as `done`, survives
    return np.maximum(np.searchsorted(time, reach, "right") - 1, 0)


def _smooth_steps(name: str, flat: Array, left: Array) -> Array:
    """Whether each value may be blended with its next sample."""
    if name == ORIENTATION:
        return np.asarray((flat[left] * flat[left + 1]).sum(axis=1, keepdims=True) > 0)  # q and -q are one rotation
    # In any unit, a wrap or a flag crosses nearly all of its column's range in one step.
    travel = np.fmax.reduce(flat) - np.fmin.reduce(flat)
    smooth = np.abs(flat[left + 1] - flat[left]) <= travel / 2
    if name not in (JOINTS, ACTION, POSITION):
        smooth = smooth.all(axis=1, keepdims=True)  # its columns may be one thing, such as a quaternion
    fractional = (np.abs(flat - np.rint(flat)) > 0).any(axis=0)
    return np.asarray(smooth & fractional)
