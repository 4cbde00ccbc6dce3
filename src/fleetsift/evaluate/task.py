"""A cohort's demonstrations in the form that learners take, and training on some of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fleetsift.evaluate.alignment import align
from fleetsift.evaluate.learners import LEARNERS
from fleetsift.evaluate.paths import resample
from fleetsift.evaluate.segmentation import find_stops
from fleetsift_client.episode import Array

FRAMES = 100
FEWEST_FRAMES_IN_A_SEGMENT = 30


@dataclass(frozen=True, slots=True)
class Demonstration:
    """One arm's prepared motion."""

    path: Array
    """Tool positions in metres, shape (frames, 3), evenly spaced in time."""
    duration_s: float
    joints: Array | None = None
    """Radians, shape (frames, joints)."""


@dataclass(frozen=True, slots=True)
class Task:
    """Demonstrations with equal numbers of frames, whose stops fall on the same frames. It knows no verdicts."""

    paths: Array
    """Shape (demonstrations, frames, 3)."""
    joints: Array | None
    landmarks: list[int]
    """The frames of the start, of each stop and of the goal."""
    segmented: bool
    step_s: float
    """Every reproduction is played at the median demonstration's pace, or jerk would mostly measure duration."""

    @classmethod
    def prepare(cls, demonstrations: Sequence[Demonstration], segmented: bool = True) -> "Task":
        stops = find_stops([one.path for one in demonstrations])
        bounds = np.pad(stops, [(0, 0), (1, 1)], constant_values=(0, 1))
        lengths = np.maximum(np.rint(FRAMES * np.median(np.diff(bounds), axis=0)), FEWEST_FRAMES_IN_A_SEGMENT)
        landmarks = [0, *np.cumsum(lengths, dtype=int).tolist()]
        clocks = [np.interp(np.arange(landmarks[-1] + 1), landmarks, own) for own in bounds]
        timed = list(zip(demonstrations, clocks, strict=True))
        joints = [resample(one.joints, clock) for one, clock in timed if one.joints is not None]
        return cls(
            paths=np.stack([resample(one.path, clock) for one, clock in timed]),
            joints=np.stack(joints) if len(joints) == len(timed) else None,
            landmarks=landmarks,
            segmented=segmented,
            step_s=float(np.median([one.duration_s for one in demonstrations])) / landmarks[-1],
        )

    @property
    def stops(self) -> int:
        return len(self.landmarks) - 2

    @property
    def waypoints(self) -> Array:
        """Each demonstration's start, stops and goal, standing in for what a robot would perceive of the scene."""
        return self.paths[:, self.landmarks]

    def reproduce(self, training: Array, waypoints: Array) -> list[Array]:
        """Each learner's paths through (queries, landmarks, 3), having seen only the demonstrations `training`.

        There is a model per segment, which sets off from wherever the one before it ended.
        """
        cuts = range(len(self.landmarks)) if self.segmented else (0, len(self.landmarks) - 1)
        reproductions = [waypoints[:, :1]] * len(LEARNERS)
        for first, last in pairwise(cuts):
            segment = align(self.paths[training, self.landmarks[first] : self.landmarks[last] + 1])
            for number, learner in enumerate(LEARNERS.values()):
                so_far = reproductions[number]
                onward = learner(segment).reproduce(so_far[:, -1], waypoints[:, last])
                reproductions[number] = np.concatenate([so_far[:, :-1], onward], axis=1)
        return reproductions
