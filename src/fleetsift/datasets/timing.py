"""Frame rates, and the grid of instants k / fps on which trainers expect every sample."""

import numpy as np

from fleetsift_client.episode import Array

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
