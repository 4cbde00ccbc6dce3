"""What a camera shows, summed up over a video, and whether it was knocked out of place meanwhile."""

from typing import NamedTuple

import numpy as np

from fleetsift.analysers.cameras.faults import Footage
from fleetsift.analysers.cameras.features import FIXED, VIEW_SIDE
from fleetsift.analysers.cameras.flow import find_slide, slopes, unit_slopes
from fleetsift.analysers.cameras.frames import HEIGHT, LEAP, FrameMeasures, leap_ratios
from fleetsift_client.episode import Array

_PASSING = 0.2
"""An edge stays in place if it is missing from at most this share of the pictures."""


class Mount(NamedTuple):
    """As in `CameraStats`, but with the frame of the shift in place of its time."""

    steadiness: float
    jump: float = 0.0
    shift: float = 0.0
    frame: int = 0


def median_view(frames: FrameMeasures) -> Array:
    """The median picture, from which things that pass through have vanished."""
    return _shrunk(np.sort(frames.grey_sample, axis=0)[len(frames.sample) // 2])


def steady_edges(frames: FrameMeasures) -> Array:
    """How strong the edges are that stay in place. For a camera on the wrist, these outline the gripper."""
    scenes = np.cumsum(frames.new_scene)[frames.sample_frames]
    distinct = frames.grey_sample[np.unique(scenes, return_index=True)[1]]  # A long rest counts only once.
    ordered, spare = np.sort(slopes(distinct), axis=0), int(_PASSING * len(distinct))
    return 4 * _shrunk(np.hypot(*(np.maximum(ordered[spare], 0) + np.minimum(ordered[-1 - spare], 0))))


def _shrunk(picture: Array) -> Array:
    """A thumbnail as a square of VIEW_SIDE cells a side. Its columns are tripled so that they divide evenly."""
    return np.asarray(
        picture.repeat(3, axis=1).reshape(VIEW_SIDE, HEIGHT // VIEW_SIDE, VIEW_SIDE, -1).mean(axis=(1, 3))
    )


def fingerprint(frames: FrameMeasures) -> Array:
    """How the picture changes from start to end: the slowest terms of the cosine transform of its `patterns` in time.

    The background drops out, and so does the noise of encoding. So does the video's length.
    """
    waves = np.cos(np.pi * np.outer((1, 2, 3, 4), np.linspace(0, 1, len(frames.patterns))))
    waves[:, [0, -1]] /= 2  # The trapezoid rule.
    return np.asarray(waves @ (frames.patterns - frames.patterns.mean(axis=0)))


def measure_mount(footage: Footage) -> Mount:
    """Compares the edges of the sampled frames with those of the first and the last.

    With a fixed camera, each is like one of the two, even if the camera was knocked in between.
    """
    frames, edges = footage.frames, unit_slopes(footage.frames.grey_sample)
    like_first, like_last = np.einsum("ijkl,njkl->in", edges[[0, -1]], edges)
    steadiness = max(float(np.quantile(np.maximum(like_first, like_last), 0.2)), 0)
    if knock := _knock(footage):
        return Mount(steadiness, jump=frames.jump[knock], frame=knock)
    before, after = like_first > np.maximum(like_last, FIXED), like_last > np.maximum(like_first, FIXED)
    if steadiness > FIXED >= like_first[-1] and min(before.sum(), after.sum()) >= 2:
        slide = find_slide(edges[0], edges[-1])
        if slide.match > 0.5 and slide.gain > 0.15:  # Otherwise it is the scene that has changed.
            start, end = np.sort(frames.sample_frames[[np.flatnonzero(before)[-1], np.flatnonzero(after)[0]]])
            return Mount(steadiness, shift=slide.distance, frame=int(start + np.argmax(frames.change[start : end + 1])))
    return Mount(steadiness)


def _knock(footage: Footage) -> int:
    """The frame at which the picture jumps although the arm does not, or 0. Several such jumps are a stutter."""
    frames = footage.frames
    jumps = np.flatnonzero((frames.jump > 0) & (leap_ratios(frames.change) > LEAP))
    if len(jumps) != 1:
        return 0
    # After lost or frozen frames the picture jumps too, but then the arm has travelled since it last changed.
    scene_start = np.flatnonzero(frames.new_scene[: jumps[0]])[-1]
    unseen = footage.steps[scene_start + 1 : jumps[0] + 1].sum()
    return int(jumps[0]) if unseen <= 2 * np.quantile(footage.steps, 0.97) else 0
