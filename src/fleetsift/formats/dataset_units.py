"""Decides the units of a dataset once, from all of its episodes that do not declare them."""

from collections.abc import Callable
from typing import NamedTuple

from fleetsift.formats.robots import Robots
from fleetsift_client.episode import ACTION, JOINTS, POSITION, Episode
from fleetsift_client.errors import FleetsiftError
from fleetsift_scorer.units import Units, UnitSurvey

_WORDS = {"deg": "degrees", "percent": "percent (-100..100)", "ticks": "encoder ticks", "mm": "millimetres"}


class _Kind(NamedTuple):
    robot: str
    first_joint: str
    has_position: bool


def is_undeclared(episode: Episode) -> bool:
    return any(name in episode.series and not episode.series[name].unit for name in (JOINTS, POSITION))


def declare(episode: Episode, joints: str | None, position: str | None) -> None:
    """Give these units to the series that have none. Commands to the same joints are in the joints' unit."""
    series = episode.series
    for name, unit in ((JOINTS, joints), (POSITION, position)):
        if unit and name in series and not series[name].unit:
            series[name].unit = unit
            if name == JOINTS and ACTION in series and set(series[ACTION].names) == set(series[name].names):
                series[ACTION].unit = series[ACTION].unit or unit


class DatasetUnits:
    """A folder may hold recordings of several robots, and each gets a decision of its own."""

    def __init__(self, robots: Robots) -> None:
        self._robots = robots
        self._surveys: dict[_Kind, UnitSurvey] = {}
        self._decided: dict[_Kind, Units] = {}

    def add(self, episode: Episode) -> None:
        kind = _kind(episode)
        if kind not in self._surveys:
            self._surveys[kind] = UnitSurvey(self._robots.profile(episode.robot))
        self._surveys[kind].add(episode)

    def decide(self, note: Callable[[str], None], fail: Callable[[str], None]) -> None:
        for kind, survey in self._surveys.items():
            try:
                units = self._decided[kind] = survey.decide()
            except FleetsiftError as error:
                fail(str(error))
                continue
            named = (("joints", units.joints), ("positions", units.position))
            if recognised := [f"{what} in {_WORDS[unit]}" for what, unit in named if unit in _WORDS]:
                note(f"recognised {' and '.join(recognised)}")
            if kind.first_joint and not units.joints and not self._robots.profile(kind.robot):
                note("the joints are not in radians, and nothing says what they are in; --joint-unit or --robot does")

    def apply(self, episode: Episode) -> bool:
        """False if no decision could be made for this episode."""
        if units := self._decided.get(_kind(episode)):
            declare(episode, units.joints, units.position)
        return units is not None or not is_undeclared(episode)


def _kind(episode: Episode) -> _Kind:
    joints = episode.series.get(JOINTS)
    return _Kind(episode.robot, joints.names[0].lower() if joints else "", POSITION in episode.series)
