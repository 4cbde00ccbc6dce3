"""Smoothing, resampling and measuring a path: an array of shape (frames, axes), evenly spaced in time."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import uniform_filter1d

from fleetsift_client.episode import Array

TINY = 1e-12


def moving_average(path: Array, window: int) -> Array:
    """Centred on each frame. The path is mirrored through its ends, which therefore stay where they are."""
    half = window // 2
    padded = np.pad(path, [(half, half)] + [(0, 0)] * (path.ndim - 1), "reflect", reflect_type="odd")
    return np.asarray(uniform_filter1d(padded, 2 * half + 1, axis=0)[half : half + len(path)])


def sample(path: Array, at: Array) -> Array:
    """The path at fractional frame numbers."""
    frames = np.arange(len(path))
    return np.stack([np.interp(at, frames, axis) for axis in path.T], axis=-1)


def sample_smoothly(path: Array, at: Array) -> Array:
    """On a cubic spline. Straight lines between frames would add corners, and so more jerk than a good motion has."""
    return np.asarray(make_interp_spline(np.arange(len(path)), path, k=min(3, len(path) - 1))(at))


def resample(path: Array, shares: Array) -> Array:
    """The motion at the given shares of its duration, averaged over the new step so that nothing aliases."""
    smooth = moving_average(path, 2 * len(path) // len(shares))
    return moving_average(sample_smoothly(smooth, shares * (len(path) - 1)), 3)


def steps(paths: Array) -> Array:
    """The distance between each frame and the next, for one path or a stack of them."""
    return np.asarray(np.linalg.norm(np.diff(paths, axis=-2), axis=-1))


def progress(paths: Array) -> Array:
    """The share of its length that a path has covered at each frame. It always rises, so it can be inverted."""
    covered = np.insert(np.cumsum(steps(paths) + TINY, axis=-1), 0, 0, axis=-1)
    return np.asarray(covered / covered[..., -1:])


def at_progress(values: Array, path: Array, shares: Array) -> Array:
    """`values`, one row per frame of `path`, where the path has covered the given shares of its length."""
    return sample(values, np.interp(shares, progress(path), np.arange(len(path))))
