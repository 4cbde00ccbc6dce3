"""Which of an episode's columns hold the arm, the grippers and the objects. Found once for each set of columns."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from fleetsift.model.roles import Role, is_speed
from fleetsift.robots.chain import Chain
from fleetsift.robots.conversion import scales
from fleetsift.robots.profiles import Profile
from fleetsift.robots.roles import columns_with
from fleetsift.util.samples import latest_rows
from fleetsift_client.episode import ACTION, JOINTS, POSITION, Array, Episode

Rows = slice | Array
_MOST_GRIPPERS, _MOST_OBJECT_VALUES, _MOST_JOINTS = 4, 32, 32
_LEAST_STROKE = {"deg": 2.0, "percent": 2.0, "ticks": 30.0}
"""Less than this is noise. In radians, metres or no stated unit it is 0.004."""
_COMMAND = re.compile("action|command|cmd|target", re.IGNORECASE)
_OBJECT = re.compile("obj(ect|$|[^a-z])|env(ironment)?[._]?state", re.IGNORECASE)
_OF_ROBOT = re.compile("tool|eef|tcp|(^|[^a-z])ee([^a-z]|$)|grip|robot|agent", re.IGNORECASE)


class Columns(NamedTuple):
    """Some columns of one series."""

    series: str
    columns: Array

    def read(self, episode: Episode, rows: Rows) -> Array:
        """Their values at some of the episode's rows. A series on its own clock gives its latest sample."""
        series = episode.series[self.series]
        if series.time is not None:
            rows = latest_rows(series.time, episode.time[rows])
        values = series.values[rows]
        return values.reshape(len(values), -1).take(self.columns, axis=1).astype(np.float64)

    def mean(self, episode: Episode, rows: Rows) -> Array:
        values = self.read(episode, rows)
        return values.mean(axis=1) if len(self.columns) > 1 else values[:, 0]


class Gripper(NamedTuple):
    """A gripper, or all the fingers of the hands taken as one."""

    reading: Columns | None
    command: Columns | None
    least_stroke: float


@dataclass(frozen=True, eq=False)
class Arm:
    """The columns that say where the arm is. `factor * value + offset` is in metres or radians, as far as is known."""

    source: Columns
    factor: Array
    offset: Array
    chains: tuple[Chain, ...] = ()
    """The columns are the joints of these, one after the other. Without any, they are a place as they stand."""


@dataclass(frozen=True, eq=False)
class Channels:
    arm: Arm
    grippers: tuple[Gripper, ...]
    objects: tuple[Columns, ...]
    layout: str
    """Equal where the features can be compared."""


def find_channels(episode: Episode, profile: Profile | None) -> Channels | None:
    """None if nothing says where the arm is."""
    if (arm := _by_kinematics(episode, profile) or _as_recorded(episode)) is None:
        return None
    grippers, objects = _grippers(episode), tuple(_objects(episode))
    used = [*([] if arm.chains else [arm.source]), *(each.reading or each.command for each in grippers), *objects]
    digest = zlib.crc32(repr([_described(episode, each) for each in used if each]).encode())
    return Channels(arm, grippers, objects, f"L{digest:08x}")


def _described(episode: Episode, source: Columns) -> tuple[str, str, list[object]]:
    series = episode.series[source.series]
    return source.series, series.unit, [series.names[at] if series.names else at for at in source.columns.tolist()]


def _by_kinematics(episode: Episode, profile: Profile | None) -> Arm | None:
    if profile is None or (joints := episode.series.get(JOINTS)) is None:
        return None
    found = profile.match(joints.names)
    arms = [pair for pair in zip(profile.arms, profile.chains, strict=True) if found.keys() >= set(pair[0].joints)]
    if not (columns := [found[name] for arm, _ in arms for name in arm.joints]):
        return None
    factor, offset, _ = np.array(scales(joints.names, joints.unit or "rad", profile, episode.calibration))[columns].T
    return Arm(Columns(JOINTS, np.array(columns)), factor, offset, tuple(chain for _, chain in arms))


def _as_recorded(episode: Episode) -> Arm | None:
    if position := episode.series.get(POSITION):
        names = [name.casefold() for name in position.names]
        order = np.argsort(names) if sorted(names) == ["x", "y", "z"] else np.arange(3)
        return Arm(Columns(POSITION, order), np.full(3, 0.001 if position.unit == "mm" else 1.0), np.zeros(3))
    if not (columns := columns_with(episode, JOINTS, Role.ARM, Role.POSE)[:_MOST_JOINTS]):
        return None
    joints = episode.series[JOINTS]
    factor, offset, _ = np.array(scales(joints.names, joints.unit or "rad", None, episode.calibration))[columns].T
    return Arm(Columns(JOINTS, np.array(columns)), factor, offset)


def _grippers(episode: Episode) -> tuple[Gripper, ...]:
    """Readings are paired with commands in order. A gripper with two fingers and one command is its first finger."""
    names = sorted(_numeric(episode), key=lambda name: (name not in (JOINTS, ACTION), name))
    commands = _gripper_columns(episode, [name for name in names if _COMMAND.search(name)])
    readings = _gripper_columns(episode, [name for name in names if not _COMMAND.search(name)])
    if commands and len(readings) == 2 * len(commands):
        readings = readings[::2]
    pairs = zip_longest(readings, commands if len(commands) == len(readings) or not readings else ())
    grippers = [Gripper(*pair, _LEAST_STROKE.get(_unit(episode, pair[0]), 0.004)) for pair in pairs]
    return tuple(grippers[:_MOST_GRIPPERS])


def _unit(episode: Episode, source: Columns | None) -> str:
    return episode.series[source.series].unit if source else ""


def _gripper_columns(episode: Episode, names: list[str]) -> list[Columns]:
    """From the first of these series that has any."""
    for name in names:
        if columns := columns_with(episode, name, Role.GRIPPER):
            return [Columns(name, np.array([column])) for column in columns]
        if columns := columns_with(episode, name, Role.HAND):
            return [Columns(name, np.array(columns))]
    return []


def _objects(episode: Episode) -> Iterator[Columns]:
    """The columns of series such as `object` and `observation.environment_state`, without those of the robot itself."""
    room = _MOST_OBJECT_VALUES
    for name in sorted(filter(_OBJECT.search, _numeric(episode))):
        series = episode.series[name]
        labels = series.names or ("",) * series.values[0].size
        columns = [at for at, label in enumerate(labels) if not (_OF_ROBOT.search(label) or is_speed(label))][:room]
        if columns and not _OF_ROBOT.search(name):
            room -= len(columns)
            yield Columns(name, np.array(columns))


def _numeric(episode: Episode) -> list[str]:
    usable = (name for name, each in episode.series.items() if each.values.dtype.kind in "biuf" and each.values.size)
    return [name for name in usable if episode.series[name].values.ndim <= 2 and not is_speed(name)]
