"""What the commands analyser stores, and the faults that are found from it. docs/commands.md describes the checks."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from fleetsift.analysers.base import Analyser, Feature, ProblemCode, Results
from fleetsift.analysers.commands import records
from fleetsift.model.scores import Severity
from fleetsift_client.episode import ACTION, JOINTS, POSITION, Episode

DEGREE = {"rad": math.pi / 180, "deg": 1.0, "percent": 1.0, "ticks": 4096 / 360}
"""One degree in each unit of joints. A percent of a joint's range is about as much."""


class Layout(NamedTuple):
    """The columns that the stored lists describe. The state is the joints, then the tool's position."""

    unit: str
    """The joints'."""
    action_unit: str
    state: tuple[str, ...]
    action: tuple[str, ...]

    def __str__(self) -> str:
        """Most actions are named like the state, and every episode stores this text, so such names are written once."""
        return ";".join([self.unit, self.action_unit, *map(",".join, dict.fromkeys([self.state, self.action]))])

    @classmethod
    def parse(cls, text: str) -> "Layout":
        unit, action_unit, *names = text.split(";")
        return cls(unit, action_unit, *(tuple(filter(None, names[end].split(","))) for end in (0, -1)))


def _fault(label: str, advice: str) -> ProblemCode:
    return ProblemCode(label, Severity.INVALID, advice, keepable=True)


def _doubt(label: str, advice: str) -> ProblemCode:
    return ProblemCode(label, Severity.REVIEW, advice)


class Commands(Analyser):
    """Fits the action to the robot's motion, and keeps each column's range.

    It reports no problem itself, since a lag, an offset or an empty column is a fault only where peers differ. The
    codes that it declares are given by the checks in `fleetsift.selection.checks.commands`.
    """

    name = "commands"
    version = "2"
    series = (JOINTS, POSITION, ACTION)
    features: ClassVar[Mapping[str, Feature]] = {
        "action_kind": Feature("text", "What the arm's commands are: target, copy, speed, step, or scaled speed"),
        "action_fit": Feature(
            "number", "The share of the commands' variance that the arm's motion explains, until they stop"
        ),
        "action_lag_s": Feature("number", "How long after a command the arm follows it"),
        "action_gain": Feature("number", "The size of the commands over that of the motion that follows them"),
        "unled_motion": Feature("number", "The share of its range that the arm covers while its commands stand still"),
        "unled_s": Feature("number", "When those commands stop, in seconds after the first sample"),
        "command_rows": Feature("number", "The number of samples"),
        "action_channels": Feature("numbers", f"For each action column: {records.ACTION_CHANNEL.names}"),
        "state_channels": Feature("numbers", f"For each state column: {records.STATE_CHANNEL.names}"),
        "resting_channels": Feature("numbers", f"For each column that seldom changes: {records.RESTING.names}"),
        "command_layout": Feature("text", "The units and names of those columns"),
    }
    problems: ClassVar[Mapping[str, ProblemCode]] = {
        "empty_channel": _fault("Empty channel", "A channel has no values: check that its device is connected."),
        "action_zero": _fault("Action is all zeros", "No commands were recorded: check the teleoperation device."),
        "action_wild": _fault("Wild command", "A command was far out of range: check the teleoperation device."),
        "action_short": _fault("Commands stop", "The commands stopped while the arm moved: check their link."),
        "action_mismatch": _fault(
            "Action of other motion", "The arm did not do what its action says: check what the recorder stores."
        ),
        "action_offset": _fault("Offset commands", "The commands are offset from the arm: calibrate the leader again."),
        "action_lag": _fault("Lagging arm", "The arm is out of step with its commands: check the rig's link and load."),
        "action_copy": _doubt("Action copies the state", "Record the commands that were sent, not the arm's readings."),
        "shifted_calibration": _doubt("Shifted calibration", "A joint's zero seems to have moved: calibrate the arm."),
        "slow_loop": _doubt(
            "Slow recording loop", "The recorder seems to run slower than its stated rate: stamp samples with a clock."
        ),
    }

    def analyse(self, episodes: Sequence[Episode], results: Results) -> None:
        from fleetsift.analysers.commands.measure import store

        store(episodes, results)
