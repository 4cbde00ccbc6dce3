"""Dynamic time warping: of one path onto another, and of many demonstrations onto one clock."""

import numpy as np
from dtaidistance import dtw_ndim
from scipy.spatial.distance import cdist

from fleetsift.evaluate.paths import moving_average, progress, sample, sample_smoothly
from fleetsift_client.episode import Array

WARP_SMOOTHING = 0.1
"""DTW's matching is a staircase, which would add jerk of its own. It is averaged over this share of the frames."""


def match(reference: Array, path: Array) -> Array:
    """For each frame of the reference, the mean number of the frames of `path` that DTW pairs with it."""
    pairs = np.array(dtw_ndim.warping_path(np.array(reference, order="C"), np.array(path, order="C"), use_c=True))
    return np.bincount(pairs[:, 0], pairs[:, 1]) / np.bincount(pairs[:, 0])


def aligned_mse(demonstration: Array, reproduction: Array) -> float:
    """Rana et al., section VII: the mean squared distance, once the reproduction has the demonstration's timing."""
    warped = sample(reproduction, match(demonstration, reproduction))
    return float(np.mean(np.sum((demonstration - warped) ** 2, axis=1)))


def warps(paths: Array) -> Array:
    """Each path's fractional frame at each tick of a common clock: (paths, frames) from (paths, frames, axes).

    Paths are matched to the most typical one, but the clock runs at their mean pace, so that no single
    demonstration's hesitations are handed to all.
    """
    shapes = _with_common_ends(paths)
    flat = shapes.reshape(len(paths), -1)
    typical = shapes[cdist(flat, flat).sum(axis=1).argmin()]
    ticks = np.arange(paths.shape[1], dtype=float)
    matched = np.stack([match(typical, shape) for shape in shapes], axis=1)
    matched[0], matched[-1] = ticks[0], ticks[-1]
    window = int(WARP_SMOOTHING * len(ticks))
    matched = moving_average(moving_average(matched, window), window)
    return sample(matched, np.interp(ticks, matched.mean(axis=1), ticks)).T


def align(paths: Array) -> Array:
    """The paths on a common clock."""
    return np.stack([sample_smoothly(path, warp) for path, warp in zip(paths, warps(paths), strict=True)])


def _with_common_ends(paths: Array) -> Array:
    """Bent to share a start and a goal. Otherwise DTW would match by place, and not by stage of the task."""
    covered = progress(paths)[..., None]
    offsets = paths - paths.mean(axis=0)
    return np.asarray(paths - (1 - covered) * offsets[:, :1] - covered * offsets[:, -1:])
