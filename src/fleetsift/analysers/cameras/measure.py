"""Decodes an episode's videos, reports their faults, and stores their features."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fleetsift.analysers.base import Results
from fleetsift.analysers.cameras import faults, views
from fleetsift.analysers.cameras.analyser import BLANK_EDGES, MOST_FRAMES, MOST_PIXELS
from fleetsift.analysers.cameras.arm import ArmMotion
from fleetsift.analysers.cameras.faults import Fault, Footage
from fleetsift.analysers.cameras.features import FOLLOWS, CameraFeatures, CameraStats, as_signed_bytes, store_cameras
from fleetsift.analysers.cameras.frames import SCENE_CHANGE, measure_frames
from fleetsift.analysers.cameras.stillness import shared_spans, still_spans
from fleetsift.analysers.cameras.sync import Sync, measure_sync
from fleetsift.analysers.outcome.scene import store_scenes
from fleetsift.readers.video import VideoInfo, intact_frames, probe
from fleetsift_client.episode import Array, Episode, Video
from fleetsift_client.errors import FleetsiftError

_SPARE_FRAMES = 2
"""How many frames a video may lack, since cameras and joints stop a moment apart. A LeRobot video may lack none."""
_CLEARLY_FOLLOWS = 0.55


class _Unusable(Exception):
    """A video has a fault that leaves nothing to measure. The argument is the Fault."""


def measure_episode(episode: Episode, results: Results, index: int) -> None:
    videos = {
        name: video for name, video in sorted(episode.videos.items()) if f"lerobot.depth.{name}" not in episode.tags
    }
    arm, cameras, scenes, still = ArmMotion.of(episode), {}, {}, list[Array]()
    for name, video in videos.items():
        try:
            info, footage = _decode(video, episode, arm)
        except _Unusable as error:
            found, cameras[name] = list(error.args), CameraFeatures(CameraStats(), {})
        else:
            found, cameras[name] = _examine(footage, info, video, 0 if "lerobot.fps" in episode.tags else _SPARE_FRAMES)
            still.append(still_spans(footage))
            if footage.frames.edges[[0, -1]].min() >= BLANK_EDGES:
                scenes[name] = footage.frames.sample[0], footage.frames.sample[-1]
        for code, detail, time_s in found:
            results.report(index, code, f"the camera {name} {detail}", time_s)
    if cameras:
        store_cameras(results, index, cameras)
        store_scenes(results, index, scenes)
    if still and len(still) == len(cameras):
        results["scene_still"][index] = shared_spans(still)


def _decode(video: Video, episode: Episode, arm: ArmMotion) -> tuple[VideoInfo, Footage]:
    path, info = _probe(video)
    time = _frame_times(video, info, episode)
    frames = measure_frames(intact_frames(path), info.width, faults.period_of(time))
    decoded = len(frames.edges) if frames else 0
    if not frames or decoded != info.frames:
        time_s = time[min(decoded, info.frames - 1)]
        detail = f"cannot be decoded at {time_s:.1f} s, after {decoded} of its {info.frames} frames"
        raise _Unusable(Fault("camera_undecodable", detail, time_s))
    return info, Footage(time, frames, arm if video.time is not None else _without_clock_steps(arm, time[-1]))


def _probe(video: Video) -> tuple[Path, VideoInfo]:
    if video.path is None or not video.path.is_file():
        raise _Unusable(Fault("camera_undecodable", "has no file"))
    try:
        info = probe(video.path)
    except FleetsiftError as error:
        cause = str(error).removeprefix(f"{video.path}: ")
        raise _Unusable(Fault("camera_undecodable", f"cannot be decoded at all ({cause})", 0.0)) from None
    if info.width * info.height > MOST_PIXELS or info.frames > MOST_FRAMES:
        limits = f"{MOST_FRAMES:,} frames of {MOST_PIXELS:,} pixels"
        detail = f"has {info.frames:,} frames of {info.width}x{info.height}, and the limit is {limits}"
        raise _Unusable(Fault("camera_too_large", detail))
    if info.frames < 2:
        raise _Unusable(Fault("camera_too_short", f"has {'one frame' if info.frames else 'no frames'}", 0.0))
    return video.path, info


def _frame_times(video: Video, info: VideoInfo, episode: Episode) -> Array:
    """In seconds after the episode's first sample."""
    origin = np.nan_to_num(episode.time[:1], posinf=0, neginf=0).sum()
    time = info.times - info.times[0] if video.time is None else video.time.astype(np.float64) - origin
    if len(time) > info.frames:
        detail = f"has {info.frames} frames for {len(time)} capture times: some were lost by {time[info.frames]:.1f} s"
        raise _Unusable(Fault("camera_lost_frames", detail, time[info.frames]))
    if len(time) < info.frames:
        raise _Unusable(Fault("camera_times", f"has {info.frames} frames for {len(time)} capture times"))
    if not (np.isfinite(time).all() and (np.diff(time) >= 0).all() and time[-1] > time[0]):
        raise _Unusable(Fault("camera_times", "has capture times that do not rise"))
    return np.asarray(time)


def _without_clock_steps(arm: ArmMotion, video_s: float) -> ArmMotion:
    """Closes the gaps in the samples' times if that fits the video's length better.

    When the clock is set or recording is paused, the samples get a gap, but a video with no capture times does not.
    """
    steps = np.diff(arm.time, prepend=arm.time[0])
    period_s = np.median(steps)
    closed = np.cumsum(np.where(steps > max(1, 5 * period_s), period_s, steps))
    return replace(arm, time=closed) if abs(closed[-1] - video_s) < abs(arm.time[-1] - video_s) - 0.5 else arm


def _examine(footage: Footage, info: VideoInfo, video: Video, spare: int) -> tuple[list[Fault], CameraFeatures]:
    """`spare` is the number of frames that the video may lack."""
    has_length = video.time is None and len(footage.arm.time) > 1
    length = list(faults.uneven_length(footage, spare)) if has_length else []
    gaps = [] if any(fault.code != "camera_too_long" for fault in length) else list(faults.gaps(footage))
    sync = measure_sync(footage)
    # A video that lags is still as the arm starts, and must not look frozen for that.
    in_step = footage.delayed(sync.lag_s) if sync.follows > _CLEARLY_FOLLOWS else footage
    pictures = list(faults.blank_pictures(footage)) or list(faults.frozen_pictures(in_step, sync.follows > FOLLOWS))
    length_error_s = abs(footage.time[-1] - footage.arm.time[-1]) if has_length else 0
    return [*length, *gaps, *pictures], _features(footage, in_step, info, sync, length_error_s)


def _features(footage: Footage, in_step: Footage, info: VideoInfo, sync: Sync, length_error_s: float) -> CameraFeatures:
    frames, mount = footage.frames, views.measure_mount(in_step)
    stats = CameraStats(
        width=info.width,
        height=info.height,
        length_error_s=length_error_s,
        edges=np.quantile(frames.edges, 0.75),
        repeats=_repeats(in_step),
        follows=sync.follows,
        lag_s=sync.lag_s,
        lag_margin=sync.lag_margin,
        steadiness=mount.steadiness,
        jump=mount.jump,
        shift=mount.shift,
        shift_s=footage.time[mount.frame],
        **_focus(footage),
        **_longest_still(footage),
    )
    arrays = {
        "camera_views": views.median_view(frames),
        "camera_edges": views.steady_edges(frames),
        "camera_flow": as_signed_bytes(sync.flow_by_joint),
        "camera_fingerprints": as_signed_bytes(views.fingerprint(frames)),
    }
    return CameraFeatures(stats, arrays)


def _focus(footage: Footage) -> dict[str, float]:
    sharpness = footage.frames.sharpness.clip(0, 1)
    if np.isnan(sharpness).all():
        return {}
    # Three measures span a second. A frame without edges is blank, which is another fault.
    known = np.nan_to_num(sharpness, nan=1)
    seconds = np.lib.stride_tricks.sliding_window_view(known, min(3, len(known))).max(axis=1)
    return {
        "sharpness": np.nanquantile(sharpness, 0.75),
        "least_sharpness": seconds.min(),
        "least_sharp_s": footage.time[np.argmin(seconds) * footage.frames.focus_step],
    }


def _longest_still(footage: Footage) -> dict[str, float]:
    path = footage.steps * footage.moving
    if not path.any():
        return {}
    shares = footage.sum_over_scenes(path) / path.sum()
    first, last = footage.scenes[np.argmax(shares)]
    return {
        "still_share": shares.max(),
        "still_s": footage.time[first],
        "still_flicker": footage.least_flicker(first, last),
    }


def _repeats(footage: Footage) -> float:
    """`CameraStats.repeats`. A recorder that gets no new frame in time writes the last one again."""
    change, peak = footage.frames.change, footage.frames.peak_change
    if len(change) < 30:
        return np.nan
    around = np.lib.stride_tricks.sliding_window_view(change, 7)
    usual = np.minimum(around[:, :3].max(axis=1), around[:, 4:].max(axis=1))
    lively = (
        footage.moving[3:-3] & (usual > 0.3 * change.mean()) & (np.maximum(peak[2:-4], peak[4:-2]) > 3 * SCENE_CHANGE)
    )
    repeated = (change[3:-3] < 0.15 * usual) & (peak[3:-3] <= SCENE_CHANGE)
    return float(repeated[lively].mean()) if lively.sum() >= 20 else np.nan
