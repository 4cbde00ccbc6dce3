"""Defects to plant in a sound episode, each named as the reason that its verdict should give."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fleetsift.simulate.motion import EXPERT_SECONDS
from fleetsift.simulate.scene import Scene
from fleetsift_client.episode import JOINTS, Array, Episode


def _keep(episode: Episode, samples: Array | slice) -> None:
    episode.time = episode.time[samples]
    episode.series = {name: replace(each, values=each.values[samples]) for name, each in episode.series.items()}


def _middle(episode: Episode) -> slice:
    return slice(len(episode.time) * 3 // 10, len(episode.time) * 7 // 10)


def _not_finite(episode: Episode, scene: Scene) -> None:
    episode.series[JOINTS].values[_middle(episode), 1] = np.nan


def _time_backwards(episode: Episode, scene: Scene) -> None:
    episode.time[len(episode.time) // 2 :] -= episode.time[-1] / 3


def _too_short(episode: Episode, scene: Scene) -> None:
    _keep(episode, slice(len(episode.time) // 2, len(episode.time) // 2 + 2))


def _no_motion(episode: Episode, scene: Scene) -> None:
    for series in episode.series.values():
        series.values[:] = series.values[0]


def _gap(episode: Episode, scene: Scene) -> None:
    _keep(episode, np.delete(np.arange(len(episode.time)), _middle(episode)))


def _frozen(episode: Episode, scene: Scene) -> None:
    stuck = episode.series[JOINTS].values[_middle(episode)]
    stuck[:] = stuck[0]


def _jump(episode: Episode, scene: Scene) -> None:
    """To the far end of the first joint's range and back: within its limits, but faster than it can go."""
    episode.series[JOINTS].values[len(episode.time) // 2, 0] = max(scene.profile.lower[0], scene.home[0] - 2.5)


def _out_of_limits(episode: Episode, scene: Scene) -> None:
    joint = int(np.argmin(scene.profile.upper))
    values = episode.series[JOINTS].values[:, joint]
    values += scene.profile.upper[joint] + scene.profile.margin[joint] + 0.3 - values.min()


def _missing_joints(episode: Episode, scene: Scene) -> None:
    episode.series = {
        name: replace(each, values=each.values[:, 2:].copy(), names=each.names[2:])
        for name, each in episode.series.items()
    }


def _cut_short(episode: Episode, scene: Scene) -> None:
    """The first eighth of the way, in under a quarter of an expert's time."""
    covered = np.cumsum(np.abs(np.diff(episode.series[JOINTS].values[:, 0])))
    episode.time = episode.time[episode.time <= 0.23 * min(episode.time[-1], EXPERT_SECONDS)]
    passed = np.linspace(0, covered[-1] / 8, len(episode.time))
    for series in episode.series.values():
        columns = [np.interp(passed, covered, column) for column in series.values[1:].T]
        series.values = np.stack(columns, axis=1, dtype=series.values.dtype)


def _failed(episode: Episode, scene: Scene) -> None:
    episode.success = False


PLANTERS: dict[str, Callable[[Episode, Scene], None]] = {
    "cut_short": _cut_short,
    "gap": _gap,
    "failed": _failed,
    "frozen": _frozen,
    "jump": _jump,
    "no_motion": _no_motion,
    "not_finite": _not_finite,
    "out_of_limits": _out_of_limits,
    "time_backwards": _time_backwards,
    "too_short": _too_short,
    "missing_joints": _missing_joints,
}
DEFECTS = ("duplicate", *PLANTERS)
"""In the order in which they are planted. A duplicate is the last sound episode again, under a new id."""
