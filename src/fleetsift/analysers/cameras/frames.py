"""The one pass over a video: each frame is shrunk to a thumbnail, and a few numbers are kept of it.

Thumbnails are measured in blocks and then freed. Memory holds only one block, and a sample of bounded size.
A "level" is a step of brightness, of which there are 255, and a "cell" is a pixel of a thumbnail.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from fleetsift.analysers.cameras.features import LEAST_SHIFT
from fleetsift.analysers.cameras.flow import find_slide, optical_flow, slopes, unit_slopes
from fleetsift_client.episode import Array

WIDTH, HEIGHT = 64, 48
SCENE_CHANGE = 10
"""The scene has changed once the share _MANY_CELLS differs by more levels than this, or one cell by _ONE_CELL."""
_MANY_CELLS, _ONE_CELL = 0.01, 24
_NOISE = 2
"""Levels by which a cell flickers from sensor noise and compression."""
_BLOCK = 32
_FOCUS_S, _MOTION_S = 0.5, 0.13
_SAMPLE = 16
"""Between this many thumbnails and twice as many are kept, evenly spread over the video."""
_FOCUS_WIDTH, _FOCUS_SPAN = 320, 6
LEAP = 2.5
"""A picture leaps if it changes this many times as much as in the frames around."""
_WAVES_DOWN, _WAVES_ACROSS = (
    np.cos(np.pi * np.outer((3, 6, 9), np.arange(0.5, side) / side), dtype=np.float32)
    for side in (HEIGHT // 2, WIDTH // 2)
)


@dataclass(frozen=True, eq=False)
class FrameMeasures:
    """What is kept of a video. Each array down to `patterns` has an entry per frame."""

    brightness: Array
    edges: Array
    """The contrast of the picture's strongest edges. A blank picture has none."""
    change: Array
    """The mean difference from the frame before, beyond noise."""
    peak_change: Array
    """The greatest difference from the frame before."""
    motion: Array
    """The root mean square difference from `motion_step` frames before, which also shows slow motion."""
    flicker: Array
    """The mean difference from the frame before, with the noise. A repeated picture has almost none."""
    scene_distance: Array
    """How much it differs from the first frame of the current scene. Above 1, it starts a new scene."""
    jump: Array
    """How far the whole picture has suddenly slid since the frame before, as a share of its size. Mostly 0."""
    flow: Array
    """Three numbers: see `optical_flow`."""
    patterns: Array
    """Nine numbers that sum up the picture: terms of its cosine transform, as in a perceptual hash."""
    sharpness: Array
    """Of every `focus_step`th frame: about 1 where edges are a pixel wide, falling towards 0 with blur."""
    focus_step: int
    motion_step: int
    sample: Array
    """RGB thumbnails of evenly spaced frames, of which the first and the last are the video's own."""
    sample_frames: Array

    @cached_property
    def grey_sample(self) -> Array:
        return _grey(self.sample)

    @cached_property
    def new_scene(self) -> Array:
        """Whether each frame starts a scene: a run of frames that show the same, apart from noise and flicker."""
        return np.asarray(self.scene_distance > 1)


def measure_frames(frames: Iterable[av.VideoFrame], width: int, period_s: float) -> FrameMeasures | None:
    """`width` is the frames' width in pixels, and `period_s` the time between them. None if there are no frames."""
    halvings = (width < 3 * WIDTH) + (width < 1.5 * WIDTH)
    focus_step, motion_step = max(1, round(_FOCUS_S / period_s)), min(max(2, round(_MOTION_S / period_s)), _BLOCK)
    sharpness: list[float] = []
    thumbnails = _thumbnails(frames, focus_step, sharpness)
    scene, blocks, sample = _Scene(), [], dict[int, Array]()
    count, stride, before = 0, 1, list[Array]()
    while pictures := list(islice(thumbnails, _BLOCK)):
        recent = [*(before or pictures[:1] * motion_step), *pictures]
        blocks.append(_measure_block(np.array(recent), motion_step, halvings, scene))
        sample |= {at: picture.copy() for at, picture in enumerate(pictures, count) if at % stride == 0}
        while len(sample) > 2 * _SAMPLE:
            stride *= 2
            sample = {at: picture for at, picture in sample.items() if at % stride == 0}
        count, before = count + len(pictures), recent[-motion_step:]
    if not count:
        return None
    sample[count - 1] = before[-1]
    return FrameMeasures(
        **{name: np.concatenate([block[name] for block in blocks], dtype=np.float32) for name in blocks[0]},
        sharpness=np.array(sharpness),
        focus_step=focus_step,
        motion_step=motion_step,
        sample=np.array(list(sample.values())),
        sample_frames=np.array(list(sample)),
    )


def _grey(pictures: Array) -> Array:
    """The brightness of RGB pictures."""
    levels = pictures.astype(np.int16, copy=False)
    return np.asarray((levels[..., 0] + 2 * levels[..., 1] + levels[..., 2]) >> 2)


def _thumbnails(frames: Iterable[av.VideoFrame], focus_step: int, sharpness: list[float]) -> Iterator[Array]:
    """Each frame's RGB thumbnail. It also appends to `sharpness`, which is measured in a larger picture."""
    small, large = VideoReformatter(), VideoReformatter()
    for index, frame in enumerate(frames):
        if index % focus_step == 0:
            width = min(frame.width, _FOCUS_WIDTH)
            height = max(1, frame.height * width // frame.width)
            picture = large.reformat(frame, width, height, "gray", interpolation="AREA", threads=1)
            sharpness.append(_sharpness(picture.to_ndarray()))
        yield small.reformat(frame, WIDTH, HEIGHT, "rgb24", interpolation="AREA", threads=1).to_ndarray()


def _sharpness(picture: Array) -> float:
    """How much of the strong edges' contrast lies within one pixel, along some rows and columns. NaN with no edges."""
    near, far = 0.0, 0.0
    for lines in (picture[2::4].T.astype(np.float32, "C"), picture[:, 2::4].astype(np.float32)):
        steps, spans = (np.square(lines[apart:] - lines[:-apart]).ravel() for apart in (1, _FOCUS_SPAN))
        # Fourth powers let the edges outweigh the noise, which stays sharp in a blurred picture.
        near, far = near + float(np.einsum("i,i", steps, steps)), far + float(np.einsum("i,i", spans, spans))
    if far < picture.size * 3.0**4:
        return np.nan
    least = _FOCUS_SPAN**-0.75  # What an even slope gives.
    return float(((_FOCUS_SPAN * near / far) ** 0.25 - least) / (1 - least))


def _measure_block(pictures: Array, motion_step: int, halvings: int, scene: "_Scene") -> dict[str, Array]:
    """The fields of FrameMeasures for each frame of a block. `pictures` starts with `motion_step` earlier frames."""
    count, shades = len(pictures) - motion_step, _grey(levels := pictures.astype(np.int16))
    moved = np.maximum(np.abs(shades[motion_step:] - shades[:count]), _NOISE).reshape(count, -1) - np.float32(_NOISE)
    pictures, cells, shades = (each[motion_step - 1 :] for each in (pictures, levels, shades))
    steps = (np.maximum(pictures[1:], pictures[:-1]) - np.minimum(pictures[1:], pictures[:-1])).reshape(count, -1)
    for _ in range(halvings):  # The thumbnail of a small video has not averaged enough pixels to be rid of noise.
        cells = _sum_of_fours(cells) >> 2
    peak = (np.abs(cells[1:] - cells[:-1]).reshape(count, -1) if halvings else steps).max(axis=1)
    change, halved = _mean(np.maximum(steps, _NOISE)) - _NOISE, _sum_of_fours(shades) * np.float32(0.25)
    return {
        "brightness": halved[1:].mean(axis=(1, 2)),
        "edges": np.abs(slopes(shades[1:])).reshape(count, -1).max(axis=1),
        "change": change,
        "peak_change": peak,
        "motion": np.sqrt(np.einsum("ij,ij->i", moved, moved) / moved.shape[1]),
        "flicker": _mean(steps),
        "scene_distance": np.array(list(map(scene.distance, cells[1:], peak.tolist()))),
        "jump": _jumps(shades, change),
        "flow": optical_flow(halved),
        "patterns": (_WAVES_DOWN @ halved[1:] @ _WAVES_ACROSS.T).reshape(count, -1),
    }


def _sum_of_fours(pictures: Array) -> Array:
    """Pictures of half the width and height, in which each cell is the sum of four."""
    rows = pictures[:, ::2] + pictures[:, 1::2]
    return np.asarray(rows[:, :, ::2] + rows[:, :, 1::2])


def _mean(levels: Array) -> Array:
    """Of each row of bytes. Adding them in 16 bits first is several times as quick as `mean`."""
    parts = levels.reshape(len(levels), HEIGHT, -1).sum(axis=1, dtype=np.uint16)
    return np.asarray(parts.sum(axis=1) / levels.shape[1])


def _jumps(shades: Array, change: Array) -> Array:
    """Looking for a slide is slow, so it is tried only where the picture leaps, and at most twice in a block."""
    ratios, jumps = leap_ratios(change), np.zeros(len(change))
    for at in np.argsort(-ratios)[: min(2, np.count_nonzero(ratios > LEAP))]:
        slide = find_slide(*unit_slopes(shades[at : at + 2]))
        jumps[at] = slide.distance * (slide.distance >= LEAST_SHIFT and slide.match > 0.55 and slide.gain > 0.35)
    return jumps


def leap_ratios(change: Array) -> Array:
    """Each frame's `change` over the greater of its two neighbours'."""
    beside = np.concatenate([[0], change, [0]])
    return np.asarray(change / (np.maximum(beside[:-2], beside[2:]) + 1))


class _Scene:
    """Compares each frame with the first of its scene, and not the one before, so that slow changes add up."""

    def __init__(self) -> None:
        self._first: Array | None = None

    def distance(self, levels: Array, peak_change: int) -> float:
        """The next frame's `scene_distance`."""
        distance = np.inf
        if self._first is not None and peak_change <= 2 * (_ONE_CELL + SCENE_CHANGE):
            change = levels - self._first
            lighting = min(max(int(change.sum(dtype=np.int32)) / change.size, -SCENE_CHANGE), SCENE_CHANGE)
            change = np.abs(change - round(lighting))
            share = np.count_nonzero(change > SCENE_CHANGE) / change.size
            distance = max(int(change.max()) / _ONE_CELL, share / _MANY_CELLS)
        if distance > 1:
            self._first = levels
        return distance
