"""Trajectory learning with generalised cylinders (Ahmadzadeh and Chernova 2018), with round cross-sections."""

from itertools import pairwise

import numpy as np

from fleetsift.evaluate.learners.base import Learner
from fleetsift.evaluate.paths import TINY, at_progress, moving_average, progress
from fleetsift_client.episode import Array

SMOOTHING = 0.1
"""Tangents and radii are averaged over this share of the frames."""
CHORD = 0.025
"""A tangent looks this share of the length each way, since the axis has no velocity where it stands still."""


class Tlgc(Learner):
    """A tube around the mean path, as wide as the demonstrations.

    A path keeps the ratio of its distance from the axis to the tube's radius. A start outside the tube's mouth is
    reached by Laplacian editing of the path from the nearest point of the mouth.
    """

    def _fit(self, paths: Array) -> None:
        window = int(SMOOTHING * len(self.phase))
        self.axis = paths.mean(axis=0)
        self._carry = _transport(_tangents(self.axis, window))
        across = np.einsum("tij,nti->ntj", self._carry, paths - self.axis)
        self.radius = moving_average(moving_average(np.linalg.norm(across, axis=2).max(axis=0), window), window)

    def _reproduce(self, starts: Array) -> Array:
        across = (starts - self.axis[0]) @ self._carry[0]
        ratios = across / np.maximum(np.linalg.norm(across, axis=1, keepdims=True), self.radius[0] + TINY)
        paths = self.axis + self.radius[:, None] * np.einsum("tij,qj->qti", self._carry, ratios)
        return np.asarray(paths + _laplacian_blend(len(self.phase))[:, None] * (starts[:, None] - paths[:, :1]))


def _tangents(axis: Array, window: int) -> Array:
    covered = progress(axis)
    chords = at_progress(axis, axis, covered + CHORD) - at_progress(axis, axis, covered - CHORD)
    chords = moving_average(chords, window)
    return np.asarray(chords / (np.linalg.norm(chords, axis=1, keepdims=True) + TINY))


def _transport(tangents: Array) -> Array:
    """Per frame, the matrix that takes a vector's part in the first cross-section to that frame's, without twist."""
    carry = [np.eye(tangents.shape[1]) - np.outer(tangents[0], tangents[0])]
    for before, after in pairwise(tangents):
        middle = before + after
        carry.append(carry[-1] - 2 * np.outer(middle, middle @ carry[-1]) / (middle @ middle + TINY))
    return np.stack(carry)


def _laplacian_blend(frames: int) -> Array:
    """How far each frame follows a moved start, if the goal stays and the path's Laplacian changes least."""
    differences = np.diff(np.eye(frames), axis=0)
    laplacian = differences.T @ differences
    free = laplacian[:, 1:-1]
    return np.concatenate([[1], np.linalg.solve(free.T @ free, -free.T @ laplacian[:, 0]), [0]])
