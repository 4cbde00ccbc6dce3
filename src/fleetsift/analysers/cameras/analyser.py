"""What the cameras analyser stores and reports. docs/cameras.md describes each check."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from fleetsift.analysers.base import Analyser, Feature, ProblemCode, Results
from fleetsift.analysers.cameras.features import CAMERA_FEATURES
from fleetsift.analysers.outcome.scene import SCENE_FEATURES
from fleetsift.model.scores import Severity
from fleetsift_client.episode import JOINTS, POSITION, Episode

MOST_PIXELS = 4096 * 4096
MOST_FRAMES = 500_000
"""Larger and longer videos are refused without being decoded."""
BLANK_EDGES = 12
"""A picture is blank if its strongest edges have less contrast than this, in levels of 255."""

CHECK_LENS = "Check that the camera is on, lit and uncovered."
CHECK_CABLE = "Check the camera's cable, and that the computer keeps up with it."
CHECK_CLOCK = "Check that the camera starts and stops with the episode, and is stamped by the same clock."


class Cameras(Analyser):
    """Finds the faults that one video shows by itself, and stores what is needed to compare it with its peers."""

    name = "cameras"
    version = "2"
    series = (JOINTS, POSITION)
    video = True
    failure = Severity.INVALID  # What crashes the decoder here would crash an export or a trainer too.
    features: ClassVar[Mapping[str, Feature]] = {
        **CAMERA_FEATURES,
        **SCENE_FEATURES,
        "scene_still": Feature("numbers", "The start and end of each span in which no camera sees a change, in s"),
    }
    problems: ClassVar[Mapping[str, ProblemCode]] = {
        "camera_undecodable": ProblemCode(
            "Video damaged", advice="Check the disk, and close a video before sending it."
        ),
        "camera_too_large": ProblemCode("Video too large", advice="Record smaller or shorter videos.", keepable=True),
        "camera_times": ProblemCode("Frame times faulty", advice="Give one rising capture time for each frame."),
        "camera_too_short": ProblemCode("Video too short", advice=CHECK_CLOCK),
        "camera_lost_frames": ProblemCode("Frames lost", advice=CHECK_CABLE),
        "camera_blackout": ProblemCode("Camera black or covered", advice=CHECK_LENS, keepable=True),
        "camera_frozen": ProblemCode("Camera frozen", advice=CHECK_CABLE, keepable=True),
        "camera_blank": ProblemCode("Camera shows nothing", Severity.REVIEW, CHECK_LENS),
        "camera_gaps": ProblemCode("Some frames missing", Severity.REVIEW, CHECK_CABLE),
        "camera_too_long": ProblemCode("Video too long", Severity.REVIEW, CHECK_CLOCK),
    }

    def analyse(self, episodes: Sequence[Episode], results: Results) -> None:
        from fleetsift.analysers.cameras.measure import measure_episode

        for index, episode in enumerate(episodes):
            measure_episode(episode, results, index)
