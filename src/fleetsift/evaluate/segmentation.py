"""Cutting demonstrations at the changepoints of speed that most of them share (after Rana et al., IV-B)."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import find_peaks

from fleetsift.evaluate.alignment import warps
from fleetsift.evaluate.paths import TINY, progress, resample
from fleetsift_client.episode import Array

FRAMES = 200
MAX_STOPS = 3
SHORTEST = 16
"""The fewest frames in a segment, on the common clock."""
SLOWDOWN = 2.0
"""A stop is this many times slower than the motion on either side of it."""
CREEP = 0.05
"""Added to speeds, as a share of the top speed, so that noise around standstill makes no stops."""
SETTLING = 0.05
"""A pause within this share of the length from either end is setting off or settling, and not a stage."""


def find_stops(paths: Sequence[Array]) -> Array:
    """When each path stops, as shares of its duration: shape (paths, stops), rising along a row.

    Stops are sought in the median speed of the aligned paths. One operator's hesitation is not a stage of the task,
    and every path must have the same stages for a model of each to be learned.
    """
    even = np.stack([resample(path, np.linspace(0, 1, FRAMES)) for path in paths])
    speeds = np.linalg.norm(np.gradient(even, axis=1), axis=2)
    speeds /= speeds.max(axis=1, keepdims=True) + TINY
    frames = np.rint(warps(even)).astype(int)
    shared = _valleys(*(np.median(np.take_along_axis(own, frames, axis=1), axis=0) for own in (speeds, progress(even))))
    # DTW cannot tell one slow frame from the next, so each path's own slowest is sought within this reach.
    gaps = np.diff([0, *shared, FRAMES - 1]) // 4
    spans = np.column_stack([shared - gaps[:-1], shared + gaps[1:]])
    stops = [
        [first + speed[first : last + 1].argmin() for first, last in own[spans]]
        for speed, own in zip(speeds, frames, strict=True)
    ]
    return np.asarray(np.divide(stops, FRAMES - 1))


def _valleys(speed: Array, covered: Array) -> Array:
    """The deepest few, in order of time."""
    ticks, found = find_peaks(-np.log(speed + CREEP), prominence=np.log(SLOWDOWN), distance=SHORTEST)
    deepest_first = ticks[np.argsort(-found["prominences"])]
    on_the_way = np.minimum(covered, 1 - covered) >= SETTLING
    inner = [tick for tick in deepest_first if SHORTEST <= tick < FRAMES - SHORTEST and on_the_way[tick]]
    return np.array(sorted(inner[:MAX_STOPS]), dtype=int)
