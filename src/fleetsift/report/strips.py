"""Strips of frames. A report holds no video, so it shows a few small pictures from each camera instead."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from fleetsift.analysers.base import FAILED
from fleetsift.readers.recording import Camera
from fleetsift.readers.video import intact_frames, probe
from fleetsift.report.views.cohort import Row
from fleetsift.report.views.episode import Strip
from fleetsift.report.views.timeline import defect_marks, since_start
from fleetsift_client.episode import Array, Episode, Video

_FRAMES = 6
_SIDE = 128
"""The longer side of each picture, in pixels."""
_JPEG_QUALITY = "6"
"""From 2 for the best to 31."""
_INTO_DEFECT_S = 0.1
_NOT_TO_DECODE = frozenset({FAILED, "camera_too_large"})
"""Such a video may have crashed the analyser's process, and would crash this one."""
_BY_RANK_OR_CHOICE = frozenset({"ranked_low", "inconsistent", "duplicate", "override"})


def needs_a_look(row: Row) -> bool:
    """Whether a check flagged the episode, rejected it or found it invalid."""
    return bool(row["review_flags"]) or (row["verdict"] != "accepted" and row["reason"] not in _BY_RANK_OR_CHOICE)


def strips(episode: Episode, row: Row, cameras: Mapping[str, Camera]) -> Iterator[Strip]:
    """One for each camera. A video that cannot be read gives a strip with no picture."""
    if any(each["code"] in _NOT_TO_DECODE for each in row["problems"]):
        return
    defects_s = [mark.start_s + _INTO_DEFECT_S for mark in defect_marks(row)]
    for name in dict.fromkeys((*cameras, *episode.videos)):
        with TemporaryDirectory(prefix="fleetsift-") as folder:
            try:
                video = cameras[name](Path(folder, "video.mp4")) if name in cameras else episode.videos[name]
                yield Strip(name, *_pictures(episode, video, defects_s))
            except Exception:  # Each format fails in its own way, and the verdict already names the cause.
                yield Strip(name, [], "")


def _pictures(episode: Episode, video: Video, defects_s: Sequence[float]) -> tuple[list[float], str]:
    """The times of some frames, and those frames side by side as a data URL."""
    if video.path is None or not (info := probe(video.path)).frames:
        return [], ""
    has_times = video.time is not None and len(video.time) == info.frames
    times = since_start(episode, np.asarray(video.time)) if has_times else info.times - info.times[0]
    wanted, scale = _chosen(times, defects_s), _SIDE / max(info.width, info.height)
    width, height = info.scaled_size(scale)
    frames = enumerate(islice(intact_frames(video.path), max(wanted) + 1))
    found = {at: frame.reformat(width, height, "rgb24", interpolation="AREA") for at, frame in frames if at in wanted}
    if not found:
        return [], ""
    jpeg = _jpeg(np.hstack([frame.to_ndarray() for frame in found.values()]))
    return times[list(found)].tolist(), f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _chosen(times: Array, defects_s: Sequence[float]) -> set[int]:
    """Evenly spaced frames from the first to the last. The frame of a defect replaces the nearest inner one."""
    frames = np.linspace(0, len(times) - 1, _FRAMES).round().astype(int)
    for time in defects_s:
        frame = np.nan_to_num(np.abs(times - time), nan=np.inf).argmin()
        frames[1 + np.abs(frames[1:-1] - frame).argmin()] = frame
    return set(frames.tolist())


def _jpeg(picture: Array) -> bytes:
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.height, encoder.width = picture.shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuvj420p", Fraction(1)
    encoder.options = {"qmin": _JPEG_QUALITY, "qmax": _JPEG_QUALITY}
    return b"".join(map(bytes, encoder.encode(av.VideoFrame.from_ndarray(picture, "rgb24")) + encoder.encode()))
