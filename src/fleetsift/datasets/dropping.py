"""`--drop`: takes cameras, series and single joints out of episodes."""

from dataclasses import replace

from fleetsift.datasets.robot import Robot
from fleetsift_client.episode import JOINTS, ORIENTATION, POSITION, Episode, Series
from fleetsift_client.errors import FleetsiftError

# A camera or a series may have a joint's name, such as gripper.
_JOINT = f"{JOINTS}."


class Dropper:
    def __init__(self, names: frozenset[str]) -> None:
        self._names = names
        self._joints = {name.removeprefix(_JOINT) for name in names if name.startswith(_JOINT)}
        self._seen: set[str] = set()

    def apply(self, episode: Episode, robot: Robot) -> Episode:
        """A joint goes by the profile's name, and leaves every series that has a column for it, such as the action."""
        if not self._names:
            return episode
        joints = robot.identities(episode.series[JOINTS].names) if JOINTS in episode.series else ()
        self._seen.update(episode.series, episode.videos, (_JOINT + joint for joint in joints))
        if joints and self._joints.issuperset(joints):
            raise FleetsiftError("--drop leaves it no joint")
        series = {
            name: each if name in (POSITION, ORIENTATION) else self._without_joints(each, robot)
            for name, each in episode.series.items()
            if name not in self._names
        }
        return replace(
            episode,
            series={name: each for name, each in series.items() if each.values.size},
            videos={name: video for name, video in episode.videos.items() if name not in self._names},
        )

    def check_all_were_seen(self) -> None:
        droppable = self._seen - {JOINTS, POSITION}
        if unknown := self._names - droppable:
            raise FleetsiftError(f"--drop {min(unknown)}: choose from {', '.join(sorted(droppable)) or 'nothing'}")

    def _without_joints(self, series: Series, robot: Robot) -> Series:
        kept = [column for column, joint in enumerate(robot.identities(series.names)) if joint not in self._joints]
        if len(kept) == len(series.names):
            return series
        return replace(series, values=series.values[:, kept], names=tuple(series.names[column] for column in kept))
