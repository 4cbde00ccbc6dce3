"""One episode as an export takes it in: in order of time, with its cameras probed and its rate found."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fleetsift.datasets import timing
from fleetsift.datasets.footage import Footage
from fleetsift_client.episode import Array, Episode, Series
from fleetsift_client.errors import FleetsiftError

TASK = "task"
"""The series that holds each frame's instruction, where that changes within an episode."""
_STATED_FPS = "lerobot.fps"


class Column(NamedTuple):
    """A series without its samples."""

    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]
    names: tuple[str, ...]
    unit: str


class Layout(NamedTuple):
    """What an episode holds. Most episodes of a dataset have the same one."""

    robot: str
    series: tuple[tuple[str, Column], ...]
    cameras: tuple[tuple[str, int, int], ...]
    """Name, height and width."""
    origin: tuple[tuple[str, str], ...]
    """The tags that the LeRobot reader left."""


@dataclass(slots=True)
class Take:
    """An episode with rising float64 times, and its cameras."""

    episode: Episode
    footage: dict[str, Footage]
    arm_span: tuple[float, float]
    """When the arm moves, on the episode's clock."""
    rate: float
    grid_error: float
    """Of its samples, at that rate."""

    @classmethod
    def of(cls, episode: Episode, active: tuple[float | None, float | None]) -> "Take":
        """`active` is the scorer's span of motion, in seconds after the first sample."""
        episode = _tidied(episode)
        time = episode.time
        if depth := [name for name in episode.videos if f"lerobot.depth.{name}" in episode.tags]:
            raise FleetsiftError(f"the camera {depth[0]} records depth, and only colour cameras can be exported")
        footage = {name: Footage.of(name, video, time[0]) for name, video in episode.videos.items()}
        start, end = time[0] + (active[0] or 0), time[-1] if active[1] is None else time[0] + active[1]
        for name, camera in footage.items():
            camera.check_covers(name, time[(start <= time) & (time <= end)])
        return cls(episode, footage, (float(start), float(end)), *_rate(episode, footage))

    def layout(self) -> Layout:
        series = (
            (name, Column(each.values.dtype, each.values.shape[1:], each.names, each.unit))
            for name, each in sorted(self.episode.series.items())
            if name != TASK or each.values.dtype.kind != "S"
        )
        cameras = ((name, each.info.height, each.info.width) for name, each in sorted(self.footage.items()))
        origin = (tag for tag in sorted(self.episode.tags.items()) if tag[0].startswith("lerobot."))
        return Layout(self.episode.robot, tuple(series), tuple(cameras), tuple(origin))


def _tidied(episode: Episode) -> Episode:
    time = episode.time.astype(np.float64)
    rows = timing.rising(time)
    if len(time := time[rows]) < 2:
        raise FleetsiftError("it has fewer than two samples")
    series = {name: _tidied_series(each, rows) for name, each in episode.series.items()}
    return replace(episode, time=time, series={name: each for name, each in series.items() if len(each.values)})


def _tidied_series(series: Series, rows: Array | slice) -> Series:
    if series.time is None:
        return Series(series.values[rows], series.names, series.unit)
    time = series.time.astype(np.float64)
    rows = timing.rising(time)
    return Series(series.values[rows], series.names, series.unit, time[rows])


def _rate(episode: Episode, footage: dict[str, Footage]) -> tuple[float, float]:
    """The stated rate if it is true. Else the samples' own, or the fastest camera's where that is no faster."""
    if (stated := stated_rate(episode)) and timing.is_jitter(error := timing.grid_error(episode.time, stated), stated):
        return stated, error
    rate = timing.rate_of(episode.time)
    camera = max((each.rate for each in footage.values()), default=rate)
    rate = camera if camera < rate or timing.same_rate(camera, rate) else rate
    return rate, timing.grid_error(episode.time, rate)


def stated_rate(episode: Episode) -> float | None:
    try:
        rate = float(episode.tags.get(_STATED_FPS, ""))
    except ValueError:
        return None
    return rate if 0 < rate < np.inf else None
