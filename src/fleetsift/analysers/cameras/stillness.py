"""The spans in which a camera sees nothing move. An export cuts a pause only inside them."""

from collections.abc import Sequence

import numpy as np

from fleetsift.analysers.cameras.faults import Footage
from fleetsift.analysers.cameras.frames import SCENE_CHANGE
from fleetsift_client.episode import Array

_SHORTEST_STILL_S = 0.1
_SLOW_MOTION_S = 2.0
"""A scene that lasts this long is still, whatever comes before and after."""
_AT_REST = 0.01
"""The arm rests below this share of its top speed."""
_SETTLED_S, _SETTLED_DISTANCE = 0.4, 0.6
"""A scene this long that ends within this `scene_distance` of its first frame was not drifting."""
_MOST_STILL_SPANS = 200


def still_spans(footage: Footage) -> Array:
    """A row of start and end, in seconds, for each span in which the scene does not change."""
    spans = footage.time[footage.scenes]
    seconds = np.diff(spans)[:, 0]
    slow = _in_slow_motion(footage, seconds)
    # Slow motion begins before it shows, and ends after.
    spans[1:, 0] += slow[:-1] * _SHORTEST_STILL_S
    spans[:-1, 1] -= slow[1:] * _SHORTEST_STILL_S
    # The samples before the first frame and after the last get those frames in an export.
    spans[0, 0], spans[-1, 1] = min(spans[0, 0], 0), max(spans[-1, 1], footage.arm.time[-1])
    return np.asarray(spans[(seconds >= _SLOW_MOTION_S) | ((spans[:, 1] > spans[:, 0]) & ~slow)])


def _in_slow_motion(footage: Footage, seconds: Array) -> Array:
    """Which scenes are steps of a slow change, such as a glass that fills. `seconds` has the length of each.

    Such a change shows as scenes of about equal length, or as a scene that begins and ends while the arm rests.
    """
    frames, changes = footage.frames, footage.scenes[1:, 0]
    at_rest = footage.steps[changes] <= _AT_REST * footage.steps.max()
    gentle = at_rest | (frames.peak_change[changes] <= 2 * SCENE_CHANGE)
    linked = gentle & (np.minimum(seconds[1:], seconds[:-1]) >= np.maximum(seconds[1:], seconds[:-1]) / 3)
    settled = (seconds >= _SETTLED_S) & (frames.scene_distance[footage.scenes[:, 1]] <= _SETTLED_DISTANCE)
    without_arm = np.append(at_rest, False) & np.append(False, at_rest)
    return np.asarray(np.append(linked, False) | np.append(False, linked) | (without_arm & ~settled))


def shared_spans(cameras: Sequence[Array]) -> Array:
    """The longest spans that lie in a span of every camera.

    If there are none it gives one span of no length, since an empty list would be stored as "unknown".
    """
    edges = np.concatenate(cameras).ravel()
    order = np.argsort(edges, kind="stable")
    opened = np.flatnonzero(np.cumsum(1 - 2 * (order % 2)) == len(cameras))
    spans = np.column_stack([edges[order[opened]], edges[order[opened + 1]]])
    seconds = np.diff(spans)[:, 0]
    longest = np.sort(np.argsort(-seconds, kind="stable")[:_MOST_STILL_SPANS])
    kept = spans[longest[seconds[longest] >= _SHORTEST_STILL_S - 1e-4]]
    return kept if len(kept) else np.zeros(2)
