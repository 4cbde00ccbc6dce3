"""The faults that one video shows by itself: in when its frames were taken, and in its pictures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fleetsift.analysers.cameras.analyser import BLANK_EDGES
from fleetsift.analysers.cameras.arm import ArmMotion, is_moving
from fleetsift.analysers.cameras.features import REPEATED
from fleetsift.analysers.cameras.frames import LEAP, FrameMeasures
from fleetsift_client.episode import Array

_BLIND_S = 0.5
"""An export refuses an episode if some of its motion is further than this, and than two frames, from any frame."""
_GAP_FRAMES, _MISSING_SHARE = 3, 0.05
"""So many frames missing in a row, or such a share in all, are worth a look."""
_SHORT_S, _SHORT_SHARE = 1.0, 0.15
"""A video is too short or too long if it differs from its episode by both of these."""
_BLACK = 30
"""The mean brightness, of 255, below which a blank picture is called black."""
_BLANK_S = 0.25
_COVERING = 15
"""The least mean change, in levels, as a cover comes or goes. An object that leaves a plain view makes less."""
_FROZEN_S = 0.4
_WHOLE_PICTURE = 1.5
"""A mean change above this many levels means that the camera moves, or something that fills its view."""


class Fault(NamedTuple):
    """A problem with one video, under one of the analyser's codes."""

    code: str
    detail: str
    """What follows "the camera NAME"."""
    time_s: float | None = None


@dataclass(frozen=True, eq=False)
class Footage:
    """A decoded video beside the robot's motion."""

    time: Array
    """Of each frame, in seconds after the episode's first sample."""
    frames: FrameMeasures
    arm: ArmMotion

    @cached_property
    def period_s(self) -> float:
        return period_of(self.time)

    @cached_property
    def steps(self) -> Array:
        """How far the arm has moved at each frame since the one before."""
        return self.arm.steps(self.time)

    @cached_property
    def moving(self) -> Array:
        return is_moving(self.steps)

    @cached_property
    def scenes(self) -> Array:
        """A row of the first and the last frame of each stretch in which the picture stays the same."""
        starts = np.flatnonzero(self.frames.new_scene)
        return np.column_stack([starts, np.append(starts[1:], len(self.time)) - 1])

    def sum_over_scenes(self, values: Array) -> Array:
        """For each scene, the sum of a value per frame over all its frames but the first."""
        return np.asarray(np.diff(np.cumsum(values)[self.scenes])[:, 0])

    def least_flicker(self, first: int, last: int) -> float:
        """The noise within a scene. It is the lower quartile, since an encoder adds some at each key frame."""
        return float(np.quantile(self.frames.flicker[first + 1 : last + 1], 0.25)) if last > first else np.nan

    def delayed(self, lag_s: float) -> "Footage":
        """With the arm's motion moved to when a lagging video shows it."""
        return replace(self, arm=replace(self.arm, time=self.arm.time + lag_s))

    def span(self, first: int, last: int) -> str:
        return f"from {self.time[first]:.1f} s to {self.time[last]:.1f} s"


def period_of(time: Array) -> float:
    """The usual time between samples. Several are taken together, since they may come in bursts."""
    window = min(5, len(time) - 1)
    return float(np.median(time[window:] - time[:-window]) / window or np.ptp(time) / (len(time) - 1))


def uneven_length(footage: Footage, spare: int) -> Iterator[Fault]:
    """A video with no capture times starts with the first sample, so it must end with the last.

    `spare` is the number of frames that it may lack.
    """
    time, rows, period_s = footage.time, footage.arm.time, footage.period_s
    lacking_s = rows[-1] - time[-1]
    far = abs(lacking_s) > max(_SHORT_S, _SHORT_SHARE * rows[-1])
    if far and lacking_s < 0:
        yield Fault(
            "camera_too_long", f"runs until {time[-1]:.1f} s, but the episode ends at {rows[-1]:.1f} s", rows[-1]
        )
    elif round(lacking_s / period_s) > spare and len(time) < len(rows) and abs(period_of(rows) / period_s - 1) < 0.1:
        counts = f"has {len(time)} frames for {len(rows)} samples"
        if far:
            yield Fault("camera_too_short", f"{counts}: it ends at {time[-1]:.1f} s of {rows[-1]:.1f} s", time[-1])
        elif leap := _clearest_leap(footage):
            yield Fault("camera_lost_frames", f"{counts}, and its picture leaps at {time[leap]:.1f} s", time[leap])
        else:
            yield Fault("camera_lost_frames", f"{counts}: some were lost by {time[-1]:.1f} s", time[-1])


def _clearest_leap(footage: Footage) -> int:
    """The frame that stands out most from those around it, or 0."""
    change = footage.frames.change
    around = np.lib.stride_tricks.sliding_window_view(np.pad(change, 4, "edge"), 9)
    ratios = change / (np.delete(around, 4, axis=1).max(axis=1) + 0.2 * change.mean() + 1e-6)
    return int(np.argmax(ratios)) if ratios.max() > 1.5 else 0


def gaps(footage: Footage) -> Iterator[Fault]:
    """Stretches of motion that have no frame near them."""
    time, arm, period_s = footage.time, footage.arm, footage.period_s
    padded = np.concatenate([[-np.inf], time, [np.inf]])
    after = np.searchsorted(padded, arm.time)
    distance = np.minimum(padded[after] - arm.time, arm.time - padded[after - 1]) * arm.active
    worst, missing = int(np.argmax(distance)), distance > 0.8 * period_s
    start, end = np.clip(padded[after[worst] - 1 : after[worst] + 1], 0, arm.time[-1])
    detail = f"has no frames from {start:.1f} s to {end:.1f} s, while the arm moves"
    if distance[worst] > max(_BLIND_S, 1.9 * period_s):
        is_inside = time[0] < arm.time[worst] < time[-1]
        yield Fault("camera_lost_frames" if is_inside else "camera_too_short", detail, start)
    elif missing.any() and end - start > max((_GAP_FRAMES + 0.5) * period_s, 0.12):
        yield Fault("camera_gaps", detail, start)
    elif missing.sum() > max(_MISSING_SHARE * arm.active.sum(), _GAP_FRAMES):
        first_s = arm.time[missing][0]
        yield Fault("camera_gaps", f"lacks a frame for {missing.sum()} samples, from {first_s:.1f} s on", first_s)


def blank_pictures(footage: Footage) -> Iterator[Fault]:
    """Black or covered frames. A camera on the wrist may fade into a plain surface, so a cover must come suddenly."""
    edges, brightness, change = footage.frames.edges, footage.frames.brightness, footage.frames.change
    if edges.max() < 2 * BLANK_EDGES and np.quantile(edges, 0.75) < BLANK_EDGES:
        state = "black" if np.median(brightness) < _BLACK else "covered or blank"
        yield Fault("camera_blank", f"is {state} throughout, {footage.span(0, -1)}", 0.0)
        return
    clear, around = np.quantile(edges, 0.98), max(2, round(0.2 / footage.period_s))
    found = []
    for first, last in _runs(edges < max(BLANK_EDGES, 0.15 * clear)):
        inside = slice(first, last + 1)
        is_black = np.median(brightness[inside]) < _BLACK and np.median(edges[inside]) < BLANK_EDGES
        is_sudden = any(
            edges[near].max() > 3 * max(np.median(edges[inside]), BLANK_EDGES) and change[near][1:].sum() > _COVERING
            for near in (slice(max(first - around, 0), first + 1), slice(last, last + around + 1))
        )
        if (is_black or is_sudden) and (last + 1 - first) * footage.period_s >= _BLANK_S:
            matters = footage.moving[inside].sum() * footage.period_s >= _BLANK_S
            detail = f"is {'black' if is_black else 'covered or blank'} {footage.span(first, last)}"
            fault = Fault("camera_blackout" if matters else "camera_blank", detail, footage.time[first])
            found.append((matters, last - first, fault))
    if found:
        yield max(found)[-1]


def _runs(mask: Array) -> list[list[int]]:
    """The first and last index of each run of true values."""
    return list((np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2) - [0, 1]).tolist())


def frozen_pictures(footage: Footage, follows_arm: bool) -> Iterator[Fault]:
    """A picture that stays the same while the arm moves, and either stops or goes on again with a jolt.

    Without a jolt, the arm may just be out of view. A picture with noise counts only if the rest of the video follows
    the arm: otherwise it is more likely a pause in another episode's footage.
    """
    moving_s = footage.sum_over_scenes(footage.moving) * footage.period_s
    suspects = footage.scenes[moving_s >= max(_FROZEN_S, 2.5 * footage.period_s)].tolist()
    suspects = [scene for scene in suspects if follows_arm or footage.least_flicker(*scene) < REPEATED]
    if frozen := [scene for scene in suspects if _catches_up(footage, *scene) or _stops_dead(footage, *scene)]:
        first, last = max(frozen, key=lambda scene: scene[1] - scene[0])
        more = f", and {len(frozen) - 1} more times" if len(frozen) > 2 else ", and once more" * (len(frozen) - 1)
        detail = f"is frozen {footage.span(first, last)} while the arm moves{more}"
        yield Fault("camera_frozen", detail, footage.time[first])


def _catches_up(footage: Footage, first: int, last: int) -> bool:
    """Whether the picture leaps after this scene, as a frozen camera's does. An arm comes into view bit by bit."""
    frames, leap = footage.frames, last + 1
    if leap + 2 >= len(footage.time) or frames.edges[first] < BLANK_EDGES:
        return False
    is_lighting = abs(frames.brightness[leap] - frames.brightness[last]) > 0.8 * frames.flicker[leap]
    is_live = frames.new_scene[leap + 1 : leap + 3].any() or (first > 0 and frames.peak_change[first] > 30)
    stands_out = frames.change[leap] > LEAP * np.median(frames.change[leap + 1 : leap + 5]) + 0.05
    return bool(stands_out and is_live and frames.peak_change[leap] > 30 and not is_lighting)


def _stops_dead(footage: Footage, first: int, last: int) -> bool:
    """Whether the whole picture was moving, and stopped from one frame to the next though the arm went on."""
    if first < 4 or footage.frames.edges[first] < BLANK_EDGES:
        return False
    before, steps = footage.frames.change[first - 3 : first + 1], footage.steps
    went_on = steps[first + 1 : first + 4].mean() > 0.5 * steps[first - 2 : first + 1].mean()
    return bool(before.min() > max(_WHOLE_PICTURE, 0.4 * before.max()) and went_on)
