"""Pairs an action's columns with the state's, and has the kernel measure episodes that have the same columns."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fleetsift.analysers.base import Results
from fleetsift.analysers.commands import kernel, records
from fleetsift.analysers.commands.analyser import Layout
from fleetsift.analysers.motion.scratch import scratch
from fleetsift.model.roles import Role, is_speed
from fleetsift.robots.roles import channel_roles
from fleetsift.util.samples import latest_rows
from fleetsift_client.episode import ACTION, JOINTS, POSITION, POSITION_NAMES, Array, Episode

_MOST_COLUMNS = 64
"""Of a series. Further ones are not looked at."""
_MOST_ROWS = 100_000
"""A longer episode is thinned evenly."""
_NAME_CHARACTERS = 28
_STEP = re.compile(r"delta|(?<![a-z])d_?(x|y|z|r[xyz]|roll|pitch|yaw)(?![a-z])", re.IGNORECASE)
_QUANTITY = re.compile(r"(?<![a-z])(pos|position|vel|velocity|speed|delta|cmd|command|target|action|state)(?![a-z])")
_NUMBERS = {
    "action_fit": "fit",
    "action_lag_s": "lag_s",
    "action_gain": "gain",
    "unled_motion": "unled",
    "unled_s": "unled_s",
}
"""The stored features that are fields of the kernel's summary."""


def is_step(name: str) -> bool:
    """Whether a column is named like a change from one frame to the next, such as dx or delta_roll."""
    return _STEP.search(name) is not None


def action_kind(episode: Episode) -> str:
    """What the arm's commands are, from how the arm follows them: one of `records.KINDS`.

    A "copy" is a target that equals the same row's state. "scaled" ones rise and fall with the arm's speed in a unit of
    their own, so they may be steps or speeds. It is "" if nothing that the arm does explains them.
    """
    if not (forms := _forms(episode)):
        return ""
    return records.KINDS[int(_measure(_plan(forms), [episode]).summaries["kind"][0])]


def store(episodes: Sequence[Episode], results: Results) -> None:
    alike = defaultdict[tuple[_Form, ...], list[int]](list)
    for index, episode in enumerate(episodes):
        if forms := _forms(episode):
            alike[forms].append(index)
    for forms, indices in alike.items():
        plan = _plan(forms)
        found = _measure(plan, [episodes[index] for index in indices])
        for name, field in _NUMBERS.items():
            results[name][indices] = found.summaries[field].round(5)
        results["command_rows"][indices] = [len(episodes[index].time) for index in indices]
        rests = found.resting["column"] >= 0
        columns: dict[str, Any] = {
            "command_layout": [plan.layout] * len(indices),
            "action_kind": [records.KINDS[kind] for kind in found.summaries["kind"].tolist()],
            "action_channels": _lists(found.of_action),
            "state_channels": _lists(found.of_state),
            "resting_channels": np.split(_lists(found.resting[rests][:, None]), rests.sum(axis=1).cumsum()[:-1]),
        }
        for name, cells in columns.items():
            column = results[name]
            for index, cell in zip(indices, cells, strict=True):
                column[index] = cell


def _lists(measured: Array) -> Array:
    values = measured.view(np.float64)
    return np.where(np.isfinite(values), values.clip(-records.UNKNOWN / 2, records.UNKNOWN / 2), records.UNKNOWN)


class _Form(NamedTuple):
    """A series without its values."""

    series: str
    names: tuple[str, ...]
    unit: str
    roles: tuple[Role, ...]


def _forms(episode: Episode) -> tuple[_Form, ...]:
    """Empty if the episode has no state to measure."""
    forms = []
    for name in (JOINTS, POSITION, ACTION):
        each = episode.series.get(name)
        if each and each.values.size and each.values.ndim <= 2 and each.values.dtype.kind in "biuf":
            forms.append(_Form(name, tuple(each.names), each.unit, channel_roles(episode, name)[:_MOST_COLUMNS]))
    return tuple(forms) if forms and forms[0].series != ACTION and len(episode.time) > 1 else ()


class _Column(NamedTuple):
    name: str
    role: Role

    @property
    def of_arm(self) -> bool:
        return self.role in (Role.ARM, Role.POSE)

    @property
    def stem(self) -> str:
        """What a joint's reading and its command have in common, such as elbow in elbow.pos and elbow_vel."""
        return re.sub(r"[\W_]", "", _QUANTITY.sub("", self.name.casefold()))


@dataclass(frozen=True, eq=False)
class _Plan:
    """What the kernel needs to know of episodes that have the same columns."""

    state: tuple[_Form, ...]
    action: tuple[_Form, ...]
    columns: Array
    layout: str


@lru_cache(256)
def _plan(forms: tuple[_Form, ...]) -> _Plan:
    of_state, of_action = (tuple(each for each in forms if (each.series == ACTION) == side) for side in (False, True))
    state, action = _columns(of_state), _columns(of_action)
    described = [
        (each.of_arm, False, *_partner(at, action, state), is_speed(each.name) or is_step(each.name))
        for at, each in enumerate(action)
    ]
    for each in state:
        is_place = each.of_arm and not is_speed(each.name)
        described.append((is_place, is_place and each.role is Role.ARM, -1, False, False))
    units = (_plain(each[0].unit) if each else "" for each in (of_state, of_action))
    layout = Layout(next(units), next(units), _labels(state), _labels(action))
    return _Plan(of_state, of_action, np.array(described, records.COLUMN), str(layout))


def _columns(forms: Sequence[_Form]) -> list[_Column]:
    return [
        _Column(name, role)
        for form in forms
        for name, role in zip(
            form.names or (POSITION_NAMES if form.series == POSITION else ("",) * len(form.roles)),
            form.roles,
            strict=False,
        )
    ]


def _labels(columns: Sequence[_Column]) -> tuple[str, ...]:
    return tuple(_plain(each.name.removesuffix(".pos")) or f"column {at}" for at, each in enumerate(columns))


def _plain(text: str) -> str:
    return re.sub("[,;]", " ", text)[-_NAME_CHARACTERS:].strip()


def _partner(at: int, action: list[_Column], state: list[_Column]) -> tuple[int, bool]:
    """The state column that an action's column probably commands, or -1; and whether their names say so."""
    own = action[at]
    for key in map(attrgetter, ("name", "stem")):
        if own.stem and len(named := [column for column, other in enumerate(state) if key(other) == key(own)]) == 1:
            return named[0], True
    commands, readings = ([at for at, each in enumerate(side) if each.role is own.role] for side in (action, state))
    if own.of_arm and not readings:  # Commands for the tool, such as dx, may have the role of a joint's.
        commands, readings = ([at for at, each in enumerate(side) if each.of_arm] for side in (action, state))
    return readings[commands.index(at)] if len(commands) == len(readings) else -1, False


class _Measured(NamedTuple):
    """The kernel's results, with a row for each episode."""

    summaries: Array
    of_action: Array
    of_state: Array
    resting: Array


def _measure(plan: _Plan, episodes: Sequence[Episode]) -> _Measured:
    times = [each.time[:: 1 + len(each.time) // _MOST_ROWS] for each in episodes]
    time, lengths = np.concatenate(times, dtype=np.float64), np.array([len(each) for each in times])
    action, state = (_joined(name, getattr(plan, name), episodes, len(time)) for name in ("action", "state"))
    widths = {records.ACTION_CHANNEL: action.shape[1], records.STATE_CHANNEL: state.shape[1]}
    widths[records.RESTING] = len(plan.columns)
    summaries = np.zeros(len(episodes), records.SUMMARY)
    summaries[list(_NUMBERS.values())], summaries["stop"] = np.nan, lengths.cumsum()
    summaries["first"] = summaries["stop"] - lengths
    channels = [np.full((len(episodes), width), np.nan, record) for record, width in widths.items()]
    signals = scratch("command signals", len(plan.columns) + state.shape[1], lengths.max())
    partners, pairs = np.empty((2, action.shape[1]), np.int64), np.empty(action.shape[1], records.PAIR)
    kernel.measure(time, action, state, plan.columns, signals, partners, pairs, summaries, *channels)
    return _Measured(summaries, *channels)


def _joined(purpose: str, forms: Sequence[_Form], episodes: Sequence[Episode], rows: int) -> Array:
    """These series side by side, and the episodes end to end."""
    joined, first = scratch(f"command {purpose}", rows, sum(len(form.roles) for form in forms)), 0
    for form in forms:
        parts = [_at_each_row(episode, form) for episode in episodes]
        np.concatenate(parts, out=joined[:, first : (first := first + len(form.roles))])
    return joined


def _at_each_row(episode: Episode, form: _Form) -> Array:
    """A series on its own clock gives its latest sample, so one that ends early stands still from then on."""
    series, rows = episode.series[form.series], slice(None, None, 1 + len(episode.time) // _MOST_ROWS)
    values = series.values.reshape(len(series.values), -1)[:, : len(form.roles)]
    if series.time is None:
        return values[rows]
    return values[latest_rows(series.time, episode.time[rows])]
