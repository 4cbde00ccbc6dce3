"""An episode's page: its verdict and the reason, charts of its motion, and how its metrics compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fleetsift.model.scores import Trace
from fleetsift.report.views.charts import Json, axis, chart, marker_line, numbers, text
from fleetsift.report.views.cohort import Peers
from fleetsift.report.views.timeline import Timeline, since_start
from fleetsift.selection.advice import advice_for_row
from fleetsift_client.episode import JOINTS, POSITION, Array, Episode

_BEST_POINTS = 40
_MOST_LINES, _MOST_IN_TOOLTIP = 32, 4
_PATH_HEIGHT, _SPEED_HEIGHT, _READINGS_HEIGHT, _GUTTER = 262, 84, 124, 64
"""In pixels. They let Review fit a window of 1280 by 800. The style sheet has the same gutter."""
_DECADES = 10
"""Of power, below the peak. Beneath them is only rounding."""


@dataclass(frozen=True)
class Player:
    """One camera's video in the console."""

    camera: str
    address: str
    """The first to try."""
    converted: str
    original: str
    start_s: float = 0.0
    """When its first frame was taken, after the episode's first sample."""
    length_s: float | None = None
    """How long the camera really ran, if the file's own clock may say otherwise."""


@dataclass(frozen=True)
class Strip:
    """A few of one camera's frames in a report."""

    camera: str
    times_s: list[float]
    picture: str
    """The frames side by side, as a data URL. Empty if none could be read."""


@dataclass(frozen=True)
class Motion:
    """What an episode's page shows of its recording."""

    episode: Episode
    trace: Trace | None
    timeline: Timeline
    players: Sequence[Player] = ()
    strips: Sequence[Strip] = ()


def motion_charts(motion: Motion, best: Sequence[Trace], points: int) -> dict[str, Json | None]:
    """Each line has at most `points`. A chart is None where there is nothing to draw."""
    timeline = motion.timeline
    with np.errstate(all="ignore"):
        readings, trace = _readings(motion.episode, timeline, points), motion.trace
        if trace is None or len(trace.time) < 4:
            return {"path": None, "speed": None, "readings": readings, "spectrum": None}
        path, speed = _path(trace, best, points), _speed(trace, timeline, points)
        if readings:  # They share the time axis, which is drawn under the lower one.
            speed["layout"] |= {"height": _SPEED_HEIGHT, "annotations": []}
            speed["layout"]["xaxis"]["showticklabels"] = False
        return {"path": path, "speed": speed, "readings": readings, "spectrum": _spectrum(trace, best[:1], points)}


def _thinned(count: int, points: int) -> Array:
    return np.linspace(0, count - 1, min(count, points)).round().astype(np.intp)


def _path(trace: Trace, best: Sequence[Trace], points: int) -> Json | None:
    if trace.position is None:
        return None
    others = [arm for each in best if each.position is not None for arm in each.position]
    lines = [
        _in_space(arms, count, name=name, mode="lines", line={"color": colour, "width": width})
        for arms, count, name, colour, width in (
            (others, _BEST_POINTS, "The cohort's best", "--faint", 3),
            (list(trace.position), points, "This episode", "--ink", 6),
        )
        if arms
    ]
    ends = [
        _in_space(list(trace.position[:, [at]]), 1, name=name, mode="markers", marker=marker | {"size": 3.5})
        for at, name, marker in ((0, "Start", {"color": "--good"}), (-1, "End", {"color": "--ink", "symbol": "square"}))
    ]
    scene = {"aspectmode": "cube", "camera": {"eye": {"x": 1.5, "y": -1.4, "z": 0.6}, "center": {"z": -0.22}}}
    scene |= _equal_axes(np.concatenate([*others, *trace.position]))
    return chart(
        [*lines, *ends],
        _PATH_HEIGHT,
        legend={"orientation": "v", "yanchor": "top"},
        scene=scene,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
    )


def _equal_axes(points: Array) -> Json:
    """One scale for all three, so that a straight move does not look like a wobble."""
    low, high = points.min(axis=0), points.max(axis=0)
    half = max(0.55 * (high - low).max(), 0.01)
    middles = zip("xyz", (low + high) / 2, strict=True)
    return {f"{name}axis": axis(f"{name} (m)", range=numbers([at - half, at + half])) for name, at in middles}


def _in_space(paths: Sequence[Array], points: int, **style: Any) -> Json:
    gap = np.full((1, 3), np.nan)
    joined = np.concatenate([part for path in paths for part in (path[_thinned(len(path), points)], gap)])
    return {"type": "scatter3d", **dict(zip("xyz", map(numbers, joined.T), strict=True)), **style}


def _moving(trace: Trace) -> tuple[Array, str]:
    """The tool positions, or else the joints, with shape (arms, frames, axes); and their unit."""
    if trace.position is not None or trace.joints is None:
        return np.asarray(trace.position), "m"
    return trace.joints.values[None], "rad"


def _speed(trace: Trace, timeline: Timeline, points: int) -> Json:
    arms, unit = _moving(trace)
    speeds = np.linalg.norm(np.diff(arms, axis=1), axis=2) / np.diff(trace.time)
    names = [f"Arm {number + 1}" for number in range(len(speeds))] if len(speeds) > 1 else ["Speed"]
    return _over_time(trace.time[1:], speeds, names, axis(f"Speed<br>({unit}/s)", rangemode="tozero"), timeline, points)


def _readings(episode: Episode, timeline: Timeline, points: int) -> Json | None:
    """As recorded, since preparation would smooth a defect away."""
    name = JOINTS if JOINTS in episode.series else POSITION
    series = episode.series.get(name)
    if series is None or len(series.values) < 2:
        return None
    time = since_start(episode, episode.time if series.time is None else series.time)
    labels = series.names or ("xyz" if name == POSITION else [str(each) for each in range(series.values.shape[1])])
    title = ("Joints" if name == JOINTS else "Position") + (series.unit and f"<br>({text(series.unit)})")
    return _over_time(time, series.values.T, labels, axis(title), timeline, points)


def _over_time(time: Array, lines: Array, names: Sequence[str], yaxis: Json, timeline: Timeline, points: int) -> Json:
    """Its margins are fixed, to line up with the timeline's lanes. The samples around a defect are all kept."""
    shown = _thinned(len(time), points)
    for defect in timeline.defects:
        near = np.nan_to_num(np.abs(time - defect.start_s), nan=np.inf).argmin()
        shown = np.union1d(shown, np.clip(near + np.arange(-3, 4), 0, len(time) - 1))
    shared = {"x": numbers(time[shown], 3), "mode": "lines", "line": {"width": 1.6}}
    data = [
        shared | {"y": numbers(line[shown], 3), "name": text(name)}
        for line, name in zip(lines[:_MOST_LINES], names, strict=False)
    ]
    marks = [
        marker_line(each.start_s, each.label, "--invalid", row, on_left=each.start_s > timeline.duration_s / 2)
        for row, each in enumerate(timeline.defects)
    ]
    return chart(
        data,
        _READINGS_HEIGHT,
        hovermode="x unified" if len(data) <= _MOST_IN_TOOLTIP else "closest",
        showlegend=False,
        hoverlabel={"namelength": -1},
        xaxis={"range": [0, timeline.duration_s], "ticksuffix": " s", "automargin": "bottom", "zeroline": False},
        yaxis=yaxis | {"automargin": False, "fixedrange": True, "nticks": 4, "tickfont": {"size": 10}},
        margin={"l": _GUTTER, "r": 0, "t": 4, "b": 4},
        shapes=[shape for shape, _ in marks],
        annotations=[label for _, label in marks],
    )


def _spectrum(trace: Trace, best: Sequence[Trace], points: int) -> Json:
    """Figure 1 of Sojib et al."""
    unit = _moving(trace)[1]
    others = [_power(each, "The best episode", "--faint", points) for each in best if _moving(each)[1] == unit]
    power = axis(f"Power ({unit}²)", type="log", exponentformat="power", dtick=2)
    return chart(
        [*others, _power(trace, "This episode", "--ink", points)], 280, xaxis=axis("Frequency (Hz)"), yaxis=power
    )


def _power(trace: Trace, name: str, colour: str, points: int) -> Json:
    path = _moving(trace)[0]
    # Without a window, the step from the path's end back to its start would drown any tremor.
    windowed = (path - path.mean(axis=1, keepdims=True)) * np.hanning(len(trace.time))[:, None]
    power = (np.abs(np.fft.rfft(windowed, axis=1)) ** 2).sum(axis=(0, 2))[1:]
    hertz = np.fft.rfftfreq(len(trace.time), np.median(np.diff(trace.time)))[1:]
    # Each point is the peak of its band, so thinning cannot hide a tremor.
    bands = _thinned(len(power), points)
    peaks = np.nan_to_num(np.maximum.reduceat(np.maximum(power, power.max() / 10**_DECADES), bands))
    levels = [float(f"{peak:.2e}") for peak in peaks]
    return {"x": numbers(hertz[bands], 3), "y": levels, "name": name, "mode": "lines", "line": {"color": colour}}


def episode_values(
    peers: Peers, index: int, motion: Motion | None, best: Sequence[Trace], points: int
) -> dict[str, Any]:
    """What the template `episode` shows. Without a motion, it shows the verdict and the metrics alone."""
    view = peers.view
    row, comparable = view.row(index), index < len(view.selection.table)
    return {
        "view": view,
        "row": row,
        "advice": advice_for_row(view.selection, index, with_figure=False) if comparable else "",
        "standings": peers.standings(index) if comparable else [],
        "motion": motion,
        "charts": motion_charts(motion, best, points) if motion else {},
    }
