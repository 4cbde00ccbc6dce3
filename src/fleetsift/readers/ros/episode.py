"""A bag's chosen topics as one episode."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fleetsift.readers import clock
from fleetsift.readers.clock import Track, main_rows, sampled
from fleetsift.readers.recording import Camera, Context, RawEpisode, check_length
from fleetsift.readers.ros.bag import Bag, Topics, choose_topics, open_bag
from fleetsift.util.samples import latest_rows
from fleetsift_client.episode import (
    ACTION,
    EFFORT,
    JOINTS,
    ORIENTATION,
    ORIENTATION_NAMES,
    POSITION,
    POSITION_NAMES,
    Array,
    Episode,
    Series,
    Video,
)
from fleetsift_client.errors import FleetsiftError

_FIELDS = {JOINTS: "position", EFFORT: "effort", "velocity": "velocity"}
_LATEST_ARRIVAL_S = 0.5
"""A header that is further behind an earlier message's is a fault of the clock, left for the scorer to name."""


def read(path: Path, context: Context) -> Iterator[RawEpisode]:
    with open_bag(path) as bag:
        topics = choose_topics(bag.topics, context.options.topics)
        time, series = _series(bag, topics, context)
    episode = Episode("", time, series, str(path), started_at=clock.started_at(time))
    cameras: dict[str, Camera] = {_name(topic): partial(_video, path, topic) for topic in topics.cameras}
    yield RawEpisode(episode, path.resolve().name, cameras=cameras, joint_unit="rad", position_unit="m")


def _series(bag: Bag, topics: Topics, context: Context) -> tuple[Array, dict[str, Series]]:
    names = {topic: _name(topic) for topic in topics.other_joints} | dict.fromkeys(topics.joints, JOINTS)
    names |= {topics.action: ACTION} if topics.action else {}
    logs: dict[str, JointLog] = defaultdict(JointLog)
    poses = []
    wanted = [*names, *filter(None, [topics.pose])]
    check_length(max(bag.counts[topic] for topic in wanted), messages=True)
    for topic, seconds, message in bag.messages(wanted):
        if topic == topics.pose:
            poses.append((seconds, *_pose(message.pose)))
        else:
            logs[names[topic]].add(topic, seconds, message)
    if JOINTS not in logs and not poses:
        raise FleetsiftError(f"it has no messages on {', '.join(topics.joints) or topics.pose}")
    time, series = logs.pop(JOINTS).merged() if JOINTS in logs else (np.array(poses)[:, 0], {})
    if poses:
        series |= _pose_series(np.array(poses), time, resample=bool(series))
    for name, log in logs.items():
        try:
            own_time, readings = log.merged()
        except FleetsiftError:
            context.note(f"the messages that would give {name} are left out, because they hold no positions")
        else:
            series[name] = Series(readings[JOINTS].values, readings[JOINTS].names, time=own_time)
    return time, series


def _pose(pose: Any) -> tuple[float, ...]:
    position, turn = pose.position, pose.orientation
    return position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w


def _pose_series(poses: Array, time: Array, resample: bool) -> dict[str, Series]:
    """Rows of time, position and quaternion. Quaternions are not interpolated, since their sign may flip."""
    position, orientation = poses[:, 1:4], poses[:, 4:]
    if resample:
        own, wanted = np.arange(len(poses)), len(poses) + np.arange(len(time))
        position = sampled([Track(own, axis) for axis in position.T], np.concatenate([poses[:, 0], time]), wanted)
        orientation = orientation[latest_rows(poses[:, 0], time)]
    return {POSITION: Series(position, POSITION_NAMES), ORIENTATION: Series(orientation, ORIENTATION_NAMES)}


def _name(topic: str) -> str:
    return topic.strip("/").replace("/", "_")


def _video(path: Path, topic: str, out: Path) -> Video:
    from fleetsift.readers.ros.camera import make_video

    return make_video(path, topic, out)


class JointLog:
    """JointState messages gathered by joint name. Any message may name any of the joints, in any order."""

    def __init__(self) -> None:
        self._time: list[float] = []
        self._messages: dict[tuple[str, tuple[str, ...]], list[tuple[int, Any]]] = defaultdict(list)

    def add(self, topic: str, time: float, message: Any) -> None:
        fields = (message.position, message.effort, message.velocity)
        self._messages[topic, tuple(message.name)].append((len(self._time), fields))
        self._time.append(time)

    def merged(self) -> tuple[Array, dict[str, Series]]:
        """The times of the main publisher's messages, and every joint's readings at those times."""
        time = np.array(self._time)
        order = np.arange(len(time))
        if (np.maximum.accumulate(time) - time).max() <= _LATEST_ARRIVAL_S:
            order = np.argsort(time, kind="stable")
        tracks = {kind: self._tracks(field, np.argsort(order)) for field, kind in enumerate(_FIELDS)}
        if not tracks[JOINTS]:
            raise FleetsiftError("its JointState messages hold no named positions")
        time, rows = time[order], main_rows(tracks[JOINTS].values())
        series = {
            kind: Series(sampled(by_joint.values(), time, rows), tuple(by_joint))
            for kind, by_joint in tracks.items()
            # Drivers fill the fields that they do not measure with zeros.
            if kind == JOINTS or any(track.values.any() for track in by_joint.values())
        }
        return time[rows], series

    def _tracks(self, field: int, place: Array) -> dict[str, Track]:
        """A joint whose field is always empty or NaN does not report it."""
        parts: dict[str, list[Track]] = defaultdict(list)
        prefixes = self._prefixes()
        for (topic, names), messages in self._messages.items():
            if filled := [(row, fields[field]) for row, fields in messages if len(fields[field]) == len(names)]:
                rows, values = (np.array(column) for column in zip(*filled, strict=True))
                for name, column in zip(names, values.T, strict=True):
                    if not np.isnan(column).all():
                        parts[prefixes[topic] + name].append(Track(place[rows], column))
        return {name: _joined(tracks) for name, tracks in parts.items()}

    def _prefixes(self) -> dict[str, str]:
        """Two arms on two topics may use the same names, and are then told apart by namespace."""
        names: dict[str, set[str]] = defaultdict(set)
        for topic, layout in self._messages:
            names[topic].update(layout)
        clash = len(set().union(*names.values())) < sum(map(len, names.values()))
        return {
            topic: topic.removesuffix("joint_states").strip("/").replace("/", "_") + "_" if clash else ""
            for topic in names
        }


def _joined(tracks: list[Track]) -> Track:
    rows, values = (np.concatenate(parts) for parts in zip(*tracks, strict=True))
    order = np.argsort(rows)
    return Track(rows[order], values[order])
