"""What the outcome analyser stores. docs/outcome.md describes the checks that use it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from fleetsift.analysers.base import Analyser, Feature, Results
from fleetsift_client.episode import Episode

if TYPE_CHECKING:
    from fleetsift.analysers.outcome.measure import OutcomeMeasurer

PLACES = ("start_place", "grasp_place", "release_place", "farthest_place", "end_place")
"""Each is the tool's x, y, z in metres. Where that is not known, it is the arm's joints."""
GRIP_VALUES = ("stroke", "before", "held", "stall", "sensed")
"""What is stored for each gripper. All are 0 if it never closed.

stroke: the range of its motion.
before, held: its reading before its main hold, and during it.
stall: how far it then stayed short of its command, as a share of the stroke. 0 if that is within its usual error.
sensed: one of the three kinds of reading below.
"""
BLIND, COMPARABLE, OTHER_UNIT = -1, 0, 1
"""A reading is blind if it only echoes the command, or one of the two is absent. Otherwise it has the command's unit,
or another."""
STALL = 0.05
"""A gripper has stalled on something if it stays this share of its stroke short of its command."""


class Outcome(Analyser):
    """Grasps and releases, where they happen, and the recorded state of objects.

    It reports no problems, since a closed gripper or an unmoved object means failure only where peers do otherwise.
    """

    name = "outcome"
    version = "2"
    features: ClassVar[Mapping[str, Feature]] = {
        "grasps": Feature("number", "How often a gripper closes"),
        "releases": Feature("number", "How often a gripper opens after closing"),
        "grasp_s": Feature("number", "When the main hold begins, in seconds after the first sample"),
        "release_s": Feature("number", "When the main hold ends, if it does"),
        "hold_spans": Feature("numbers", "The start and end of each hold of each gripper, in s"),
        "grips": Feature("numbers", "For each gripper in turn, the values of GRIP_VALUES"),
        "start_place": Feature("numbers", "Where the arm starts: the tool's x, y, z, or else the joints"),
        "grasp_place": Feature("numbers", "Where the main hold begins"),
        "release_place": Feature("numbers", "Where the main hold ends"),
        "farthest_place": Feature("numbers", "Where the arm's pose is least like that at the start"),
        "end_place": Feature("numbers", "Where the arm ends"),
        "object_start": Feature("numbers", "The first recorded state of the objects"),
        "object_end": Feature("numbers", "The last recorded state of the objects"),
        "object_travel": Feature("number", "The farthest that the objects' state gets from the first"),
        "outcome_layout": Feature("text", "Equal for episodes whose outcome features have the same columns and units"),
    }

    def version_for(self, robot: str) -> str:
        profile = self.profiles.find(robot)
        return f"{self.version}-{profile.digest}" if profile else self.version

    def analyse(self, episodes: Sequence[Episode], results: Results) -> None:
        self._measurer.measure(episodes, results)

    @cached_property
    def _measurer(self) -> "OutcomeMeasurer":
        from fleetsift.analysers.outcome.measure import OutcomeMeasurer

        return OutcomeMeasurer(self.profiles)
