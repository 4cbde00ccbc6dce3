"""What is stored of each camera for the cohort checks: a few numbers, and four small arrays of bytes."""

import base64
import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fleetsift.analysers.base import Feature, Results
from fleetsift_client.episode import Array

VIEW_SIDE = 12
"""The view is square whatever the picture's shape, so that it can be turned by a quarter."""
FLOW_JOINTS = 15
SIZES = {
    "camera_views": VIEW_SIDE**2,
    "camera_edges": VIEW_SIDE**2,
    "camera_flow": 2 * FLOW_JOINTS,
    "camera_fingerprints": 36,
}
"""The columns that hold an array for each camera, and its size. A multiple of 3 bytes needs no padding in base64."""
ZERO = 128
"""The byte that stands for 0 in the arrays that have signs."""
_MOST_ARRAYS = 16
UNKNOWN = -1.0
"""Stands for a number that could not be measured, since a stored list cannot hold NaN."""
FIXED = 0.6
"""The `steadiness` above which a camera counts as fixed."""
FOLLOWS = 0.45
"""The `follows` above which a video shows the arm's motion well enough to be timed against it."""
REPEATED = 0.1
"""The `flicker` below which a picture has no noise, and so may be one frame that is repeated."""
LEAST_SHIFT = 0.04
"""The smallest shift of a picture that counts, as a share of its size."""
_LONGEST_NAME = 60

CAMERA_FEATURES = {
    "camera_names": Feature("text", "The cameras in the other camera columns, in order, as a JSON list"),
    "camera_stats": Feature("numbers", "For each camera in turn, the fields of CameraStats", decimals=3),
    "camera_views": Feature("text", "Each camera's median picture, as base64 of 12 by 12 grey levels"),
    "camera_edges": Feature("text", "Where each picture has edges that stay in place, as base64 of 12 by 12 bytes"),
    "camera_flow": Feature("text", "Which way each joint moves each camera's picture, as base64"),
    "camera_fingerprints": Feature("text", "A summary of each video that survives encoding it anew, as base64"),
}


class CameraStats(NamedTuple):
    """One camera in one episode. Times are in seconds after the first sample, and levels are of 255."""

    width: float = UNKNOWN
    height: float = UNKNOWN
    length_error_s: float = UNKNOWN
    """How much longer or shorter it is than the episode. 0 if it has capture times."""
    edges: float = UNKNOWN
    """The contrast of the strongest edges: the upper quartile over the frames."""
    sharpness: float = UNKNOWN
    """The upper quartile over the frames."""
    least_sharpness: float = UNKNOWN
    """In its most blurred second, which starts at `least_sharp_s`."""
    least_sharp_s: float = UNKNOWN
    still_share: float = UNKNOWN
    """The greatest share of the arm's path through which the picture stays the same, from `still_s` on."""
    still_s: float = UNKNOWN
    still_flicker: float = UNKNOWN
    """The noise from frame to frame meanwhile. A picture that is only repeated has almost none."""
    repeats: float = UNKNOWN
    """The share of frames that repeat the one before, where the picture is otherwise moving."""
    follows: float = UNKNOWN
    """How well the picture's motion matches the arm's, from 0 to 1, allowing for `lag_s`."""
    lag_s: float = 0.0
    """How much later the picture shows the motion than the joints do."""
    lag_margin: float = UNKNOWN
    """How much lower `follows` would be with no lag."""
    steadiness: float = UNKNOWN
    """How well its picture's edges stay in place, from 0 to 1. Above FIXED, the camera does not move with the arm."""
    jump: float = UNKNOWN
    """How far the whole picture jumped within one frame at `shift_s`, as a share of its size."""
    shift: float = UNKNOWN
    """If it did not jump, how far it slid at `shift_s` and stayed. That is a fault only in a fixed camera."""
    shift_s: float = UNKNOWN


class CameraFeatures(NamedTuple):
    stats: CameraStats
    arrays: Mapping[str, Array]
    """By column of SIZES. Empty for a video that could not be decoded."""


def as_signed_bytes(values: Array) -> Array:
    """Keeps only the values' proportions: the largest in size is stored as 127 above or below ZERO."""
    return np.asarray(ZERO + values * (127 / max(np.abs(values).max(), 1e-12)))


def store_cameras(results: Results, index: int, cameras: Mapping[str, CameraFeatures]) -> None:
    names, stats = [name[-_LONGEST_NAME:] for name in cameras], [each.stats for each in cameras.values()]
    results["camera_names"][index] = json.dumps(names, ensure_ascii=False, separators=(",", ":"))
    results["camera_stats"][index] = np.nan_to_num(stats, nan=UNKNOWN, posinf=UNKNOWN, neginf=UNKNOWN)
    for column, size in SIZES.items():
        arrays = [each.arrays.get(column, np.full(size, ZERO)).ravel() for each in cameras.values()]
        data = np.nan_to_num(arrays[:_MOST_ARRAYS], nan=ZERO).round().clip(0, 255).astype(np.uint8)
        results[column][index] = base64.b64encode(data.tobytes()).decode()
