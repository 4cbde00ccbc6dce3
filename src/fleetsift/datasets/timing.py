"""Frame rates, and resampling onto the grid of instants k / fps on which trainers expect every sample."""

import numpy as np

from fleetsift.util.samples import latest_rows
from fleetsift_client.episode import ACTION, JOINTS, ORIENTATION, POSITION, Array

EXACT_S = 1e-4
"""lerobot's tolerance between a frame and its timestamp."""
_JITTER_PERIODS = 0.25
_RATE_WINDOW = 10


def grid_error(time: Array, fps: float) -> float:
    """How far, in seconds, the worst sample lies from its place on a grid that starts with the first."""
    return float(np.abs(time - time[0] - np.arange(len(time)) / fps).max())


def is_jitter(error_s: float, fps: float) -> bool:
    """Whether samples this far off the grid can be used one for one."""
    return error_s <= _JITTER_PERIODS / fps


def is_loop_at(time: Array, fps: float) -> bool:
    """Whether the times are those of a loop that runs at this rate, even if some turns are late and the rest drift."""
    if is_jitter(grid_error(time, fps), fps):
        return True
    periods = np.diff(time) * fps
    return bool(abs(np.median(periods) - 1) <= 0.03 and abs(periods.mean() - 1) <= 0.1 and periods.max() <= 3.5)


def rate_of(time: Array) -> float:
    """The rate of rising capture times: exact where they are regular, else the nearest round figure."""
    mean = (len(time) - 1) / float(time[-1] - time[0])
    for fps in (round(mean), round(mean * 1.001) / 1.001, round(mean, 2), mean):
        if fps > 0 and grid_error(time, fps) <= EXACT_S:
            return float(fps)
    # The median ignores gaps, and a window of several samples evens out those that arrive in bursts.
    window = min(_RATE_WINDOW, len(time) - 1)
    span_s = float(np.median(time[window:] - time[:-window]))
    usual = window / span_s if span_s else mean
    return float(round(usual) if usual >= 5 else f"{usual:.2g}")


def rising(time: Array) -> Array | slice:
    """The samples to use, in order: those with a finite time, and the first of any that share one."""
    if (time[1:] > time[:-1]).all() and np.isfinite(time[:1] - time[-1:]).all():
        return slice(None)
    instants, rows = np.unique(time, return_index=True)
    return np.asarray(rows[np.isfinite(instants)])


def nearest(time: Array, wanted: Array) -> Array:
    """For each wanted instant, the index of the closest of these rising times."""
    return np.searchsorted((time[1:] + time[:-1]) / 2, wanted)


def same_rate(one: float, other: float) -> bool:
    """Whether two measurements could be of one clock, given that a rough one is rounded."""
    return abs(one - other) <= 0.02 * max(one, other)


_SILENCE_S = 0.5
"""A series that is silent for longer, such as a command sent on change, keeps its value meanwhile."""


def resample(name: str, values: Array, time: Array, wanted: Array) -> Array:
    """Values at new instants. Smooth readings are interpolated; flags, integers, text and jumps are never blended."""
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
    return latest_rows(time, reach)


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
