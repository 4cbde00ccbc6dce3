"""Faults of the commands, planted in any episode that has joints and an action: a simulated one or a real one.

Each is named as the reason that the checks should give. Angles are in the joints' own unit.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np

from fleetsift.analysers.commands.analyser import DEGREE
from fleetsift.model.roles import Role
from fleetsift.robots.roles import columns_with
from fleetsift_client.episode import ACTION, JOINTS, Array, Episode
from fleetsift_client.errors import FleetsiftError

Random = np.random.Generator


def _arm(episode: Episode, series: str = ACTION) -> list[int]:
    return columns_with(episode, series, Role.ARM)


def _with_values(episode: Episode, series: str, values: Array) -> Episode:
    own = episode.series[series]
    return replace(episode, series=episode.series | {series: replace(own, values=values.astype(own.values.dtype))})


def _added(episode: Episode, series: str, column: int, degrees: float) -> Episode:
    values = episode.series[series].values.astype(np.float64)
    values[:, column] += degrees * DEGREE.get(episode.series[JOINTS].unit, DEGREE["rad"])
    return _with_values(episode, series, values)


def _at_rows(values: Array, rows: Array) -> Array:
    """Between rows, floats are interpolated. The first and last rows stand for those beyond them."""
    if values.dtype.kind != "f" or values.ndim != 2:
        return np.asarray(values[rows.round().astype(int).clip(0, len(values) - 1)])
    return np.stack([np.interp(rows, np.arange(len(values)), each) for each in values.T], axis=1, dtype=values.dtype)


def _empty(episode: Episode, random: Random) -> Episode:
    values = episode.series[ACTION].values.copy()
    values[:, random.integers(values.shape[1])] = np.nan
    return _with_values(episode, ACTION, values)


def _zero(episode: Episode, random: Random) -> Episode:
    return _with_values(episode, ACTION, np.zeros_like(episode.series[ACTION].values))


def _wild(episode: Episode, random: Random) -> Episode:
    """For one to five rows, 5 to 100 times the widest column's range away."""
    values = episode.series[ACTION].values.copy()
    first = round(len(values) * random.uniform(0.2, 0.8))
    size = np.ptp(values[2:-2], axis=0).max() * 5 * 20 ** random.random()
    values[first : first + random.integers(1, 6), random.integers(values.shape[1])] += random.choice([-size, size])
    return _with_values(episode, ACTION, values)


def _short(episode: Episode, random: Random) -> Episode:
    """The commands end after 30 to 60% of the arm's path, and are padded with their last row or with zeros."""
    values = episode.series[ACTION].values.copy()
    path = np.abs(np.diff(episode.series[JOINTS].values[2:, _arm(episode, JOINTS)], axis=0)).sum(axis=1).cumsum()
    last = path.searchsorted(random.uniform(0.3, 0.6) * path[-1])
    values[last:] = values[last] * random.integers(2)
    return _with_values(episode, ACTION, values)


def _mismatch(episode: Episode, random: Random) -> Episode:
    """The action of the same motion played backwards."""
    return _with_values(episode, ACTION, episode.series[ACTION].values[::-1])


def _offset(episode: Episode, random: Random) -> Episode:
    """By 10 to 30 degrees, or as many a second if the action holds speeds."""
    return _added(episode, ACTION, random.choice(_arm(episode)), random.choice([-1, 1]) * random.uniform(10, 30))


def _lag(episode: Episode, random: Random) -> Episode:
    """By a further 0.25 to 0.8 s."""
    rows = np.interp(episode.time + random.uniform(0.25, 0.8), episode.time, np.arange(len(episode.time)))
    return _with_values(episode, ACTION, _at_rows(episode.series[ACTION].values, rows))


def _shifted(episode: Episode, random: Random) -> Episode:
    """One joint's zero is 15 to 30 degrees away, in its readings and in its target if it has one."""
    column, degrees = random.choice(_arm(episode, JOINTS)), random.choice([-1, 1]) * random.uniform(15, 30)
    target, shifted = _target_of(episode, column), _added(episode, JOINTS, column, degrees)
    return shifted if target is None else _added(shifted, ACTION, target, degrees)


def _target_of(episode: Episode, joint: int) -> int | None:
    """The action's column that has the joint's name, or else one that stays close to the joint."""
    joints, action = episode.series[JOINTS], episode.series[ACTION]
    if joints.names[joint] in action.names:
        return action.names.index(joints.names[joint])
    readings = joints.values[:, [joint]]
    gaps = np.abs(action.values - readings).mean(axis=0)
    return int(gaps.argmin()) if gaps.min() < np.ptp(readings) / 5 else None


def _slow_loop(episode: Episode, random: Random) -> Episode:
    """The loop ran at 55 to 75% of the rate at which its samples are stamped."""
    rows = np.arange(0, len(episode.time) - 1, 1 / random.uniform(0.55, 0.75))
    series = {name: replace(each, values=_at_rows(each.values, rows)) for name, each in episode.series.items()}
    return replace(episode, time=episode.time[0] + np.arange(len(rows)) * np.diff(episode.time).mean(), series=series)


FAULTS: dict[str, Callable[[Episode, Random], Episode]] = {
    "action_lag": _lag,
    "shifted_calibration": _shifted,
    "slow_loop": _slow_loop,
    "action_offset": _offset,
    "action_short": _short,
    "action_zero": _zero,
    "action_wild": _wild,
    "action_mismatch": _mismatch,
    "empty_channel": _empty,
}
"""Each gives a changed copy. With the same random numbers it makes the same change, as a faulty rig does."""


def plant(episode: Episode, fault: str, random: Random) -> Episode:
    """A copy with the fault, which its tag `defect` names."""
    return replace(FAULTS[fault](episode, random), tags=episode.tags | {"defect": fault})


def with_faults(episodes: Iterator[Episode], rigs: int, share: float, faulty_rigs: int, seed: int) -> Iterator[Episode]:
    """Plants faults in a share of the episodes, and in all those of the last rigs, each of FAULTS in turn.

    The rigs take turns. An episode that has another defect is left as it is.
    """
    for name, value, most in (("command_faults", share, 1), ("faulty_rigs", faulty_rigs, rigs)):
        if not 0 <= value <= most:
            raise FleetsiftError(f"{name}: {value} is outside 0 to {most}")
    return _faulty(episodes, rigs, share, faulty_rigs, abs(seed)) if share or faulty_rigs else episodes


def _faulty(episodes: Iterator[Episode], rigs: int, share: float, faulty_rigs: int, seed: int) -> Iterator[Episode]:
    """Every episode gets a new id, since the same fleet without faults has other samples under the old one."""
    random, in_turn, kinds = np.random.default_rng(seed), cycle(FAULTS), list(FAULTS)
    for index, episode in enumerate(episodes):
        name, from_last = f"{episode.id}-{share:g}-{faulty_rigs}", rigs - 1 - index % rigs
        renamed = replace(episode, id=name, source=name)
        if episode.tags["defect"]:
            yield renamed
        elif from_last < faulty_rigs:
            yield plant(renamed, kinds[from_last % len(kinds)], np.random.default_rng([seed, from_last]))
        else:
            yield plant(renamed, next(in_turn), random) if random.random() < share else renamed
