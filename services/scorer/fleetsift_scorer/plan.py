"""How to score the episodes that share a robot, column names and units. It is worked out once for them all."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fleetsift_client.episode import (
    ACTION,
    EFFORT,
    JOINT_UNITS,
    JOINTS,
    ORIENTATION,
    POSITION,
    POSITION_NAMES,
    Array,
    Calibration,
    Episode,
)
from fleetsift_common.scores import Problem
from fleetsift_scorer.chain import Chain
from fleetsift_scorer.conversion import Scale, scales
from fleetsift_scorer.kernel.layout import CHANNEL, SOURCE
from fleetsift_scorer.matching import arm_columns, is_gripper, may_be_gripper
from fleetsift_scorer.profiles import Profile
from fleetsift_scorer.ranges import FARTHEST, MOST_RADIANS, joint_range, position_range
from fleetsift_scorer.spec import RATE_HZ

READ = (JOINTS, POSITION, ORIENTATION, EFFORT, ACTION)
STILL_RAD = 0.01
STILL_M = 0.002
_ANY_JOINT_RAD_S = math.tau
_ANY_TOOL_M_S = 2.0


class Form(NamedTuple):
    """What a plan needs to know of a series."""

    names: tuple[str, ...]
    unit: str
    width: int
    dtype: np.dtype[np.generic]
    shares_time: bool


Layout = tuple[str, tuple[tuple[str, Calibration], ...], tuple[tuple[object, ...] | None, ...]]
"""The robot, its calibration, and the fields of a Form for each series in READ."""


def layout_of(episode: Episode) -> Layout:
    forms = [
        (tuple(each.names), each.unit, each.values.shape[1], each.values.dtype, each.time is None) if each else None
        for each in map(episode.series.get, READ)
    ]
    return episode.robot, tuple(episode.calibration.items()), tuple(forms)


class Refusal(Exception):
    """No episode with this layout can be measured."""

    def __init__(self, code: str, detail: str) -> None:
        self.problem = Problem(code, detail)


class Channel(NamedTuple):
    """A row of the motion. The fields up to `name` are those of the kernel's CHANNEL."""

    arm: int
    lower: float
    upper: float
    max_speed: float
    still: float
    period: float
    continuous: bool
    readings_wrap: bool
    may_be_gripper: bool
    name: str

    @property
    def unit(self) -> str:
        return "m" if self.still == STILL_M else "rad"


@dataclass
class Plan:
    """The rows of a batch are the joints, the position, the orientation and the efforts, as far as each is used."""

    profile: Profile | None
    forms: dict[str, Form]
    channels: list[Channel] = field(default_factory=list)
    """The joints, then the position."""
    sources: dict[str, Array] = field(default_factory=dict)
    """By series, in the order of the rows. The actions' are the commands of the joints, and are not rows."""
    grippers: Array = field(default_factory=lambda: np.zeros(0, SOURCE))
    arms: list[tuple[Chain, slice]] = field(default_factory=list)
    """With the rows of each one's joints."""
    joints: list[str] = field(default_factory=list)

    @property
    def basis(self) -> str:
        return "kinematics" if self.arms else "pose" if POSITION in self.sources else "joints"

    @property
    def rate_hz(self) -> float:
        return self.profile.rate_hz if self.profile else RATE_HZ

    @property
    def assumes_units(self) -> bool:
        return any(key in self.sources and not self.forms[key].unit for key in (JOINTS, POSITION))

    def rows(self) -> dict[str, slice]:
        rows, first = {}, 0
        for key in (JOINTS, POSITION, ORIENTATION, EFFORT):
            rows[key] = slice(first, first := first + len(self.sources.get(key, ())))
        return rows

    def kernel_channels(self) -> Array:
        return np.array([channel[:-1] for channel in self.channels], CHANNEL)


def make_plan(profile: Profile | None, layout: Layout) -> Plan:
    """Undeclared units are taken to be SI. Raises Refusal."""
    forms = {key: Form._make(fields) for key, fields in zip(READ, layout[2], strict=True) if fields}
    plan, calibration = Plan(profile, forms), dict(layout[1])
    if JOINTS in forms:
        _add_joints(plan, forms[JOINTS], calibration)
    if POSITION in forms and not plan.arms:
        _add_pose(plan, forms[POSITION])
    if not plan.channels:
        raise Refusal("missing_joints", "the episode has neither joints of an arm nor a position")
    if EFFORT in forms:
        _add_effort(plan, forms[EFFORT])
    if ACTION in forms and plan.joints:
        _add_commands(plan, forms[ACTION], calibration)
    return plan


def _add_joints(plan: Plan, form: Form, calibration: dict[str, Calibration]) -> None:
    columns = _columns(plan.profile, form.names)
    found = scales(form.names, form.unit or "rad", plan.profile, calibration)
    if plan.profile:
        _add_arms(plan, plan.profile, columns, found, calibration)
    else:
        most = FARTHEST if form.unit else MOST_RADIANS
        plan.joints = list(columns)
        for name, column in columns.items():
            limits, unsure = (-most, most, _ANY_JOINT_RAD_S), may_be_gripper(form.names, column)
            plan.channels.append(Channel(0, *limits, STILL_RAD, found[column].period, False, False, unsure, name))
    if plan.joints:
        plan.sources[JOINTS] = _sources([columns[name] for name in plan.joints], found)
    listed = [columns[name] for name in plan.profile.grippers if name in columns] if plan.profile else []
    plan.grippers = _sources([at for at, name in enumerate(form.names) if at in listed or is_gripper(name)])


def _add_arms(
    plan: Plan, profile: Profile, columns: dict[str, int], found: list[Scale], calibration: dict[str, Calibration]
) -> None:
    form = plan.forms[JOINTS]
    if POSITION in plan.forms and columns.keys().isdisjoint(profile.joints):
        return
    _require_joints(profile, columns, form.names)
    lower, upper = joint_range(profile, form.names, form.unit, calibration)
    for index, (arm, chain) in enumerate(zip(profile.arms, profile.chains, strict=True)):
        if arm.joints[0] not in columns:
            continue
        plan.arms.append((chain, slice(len(plan.joints), len(plan.joints) + len(arm.joints))))
        plan.joints += arm.joints
        for at, column in ((profile.joints.index(name), columns[name]) for name in arm.joints):
            still, period = STILL_M if profile.slides[at] else STILL_RAD, found[column].period
            turns = math.isinf(profile.upper[at]), profile.spec.readings_wrap and period > 0
            any_speed = _ANY_TOOL_M_S if profile.slides[at] else _ANY_JOINT_RAD_S
            limits = lower[at], upper[at], any_speed if math.isinf(profile.max_speed[at]) else profile.max_speed[at]
            plan.channels.append(Channel(index, *limits, still, period, *turns, False, form.names[column]))


def _require_joints(profile: Profile, columns: dict[str, int], names: tuple[str, ...]) -> None:
    begun = [arm for arm in profile.arms if not columns.keys().isdisjoint(arm.joints)]
    needed = begun if begun and profile.spec.arms_optional else profile.arms
    if missing := [name for arm in needed for name in arm.joints if name not in columns]:
        recorded = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
        raise Refusal("missing_joints", f"{profile.name} needs {', '.join(missing)}; the columns are {recorded:.600}")


def _add_pose(plan: Plan, form: Form) -> None:
    names = [name.casefold() for name in form.names]
    order = [names.index(axis) for axis in POSITION_NAMES] if sorted(names) == list(POSITION_NAMES) else [0, 1, 2]
    plan.sources[POSITION] = _sources(order, [Scale(0.001 if form.unit == "mm" else 1.0)] * 3)
    most = FARTHEST if form.unit and not plan.profile else position_range(plan.profile)
    for axis in POSITION_NAMES:
        plan.channels.append(Channel(0, -most, most, _ANY_TOOL_M_S, STILL_M, 0, False, False, False, axis))
    if ORIENTATION in plan.forms:
        plan.sources[ORIENTATION] = _sources([0, 1, 2, 3])


def _add_effort(plan: Plan, form: Form) -> None:
    columns = _columns(plan.profile, form.names)
    needed = (plan.joints or plan.profile.joints) if plan.profile else list(columns)
    if needed and columns.keys() >= set(needed):
        plan.sources[EFFORT] = _sources([columns[name] for name in needed])


def _add_commands(plan: Plan, form: Form, calibration: dict[str, Calibration]) -> None:
    columns, unit = _columns(plan.profile, form.names), form.unit or plan.forms[JOINTS].unit or "rad"
    if form.shares_time and unit in JOINT_UNITS and columns.keys() >= set(plan.joints):
        found = scales(form.names, unit, plan.profile, calibration)
        plan.sources[ACTION] = _sources([columns[name] for name in plan.joints], found)


def _columns(profile: Profile | None, names: tuple[str, ...]) -> dict[str, int]:
    if profile:
        return profile.match(names)
    return dict(sorted((names[column], column) for column in arm_columns(names)))


def _sources(columns: list[int], found: list[Scale] | None = None) -> Array:
    return np.array([(column, *(found[column] if found else Scale())[:2]) for column in columns], SOURCE)
