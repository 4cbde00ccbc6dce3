"""What every learner takes and gives."""

from abc import ABC, abstractmethod

import numpy as np

from fleetsift.evaluate.paths import TINY
from fleetsift_client.episode import Array


class Learner(ABC):
    """A model of one point-to-point motion.

    A subclass works in the goal's frame, in units of the demonstrations' RMS distance from their goals, and with a
    duration of 1. That is what lets one set of parameters serve handwriting and a robot's reach alike.
    """

    def __init__(self, demonstrations: Array) -> None:
        """Learns from time-aligned paths, shape (demonstrations, frames, axes). Each ends at its own goal."""
        relative = demonstrations - demonstrations[:, -1:]
        self.scale = float(np.sqrt(np.mean(np.sum(relative**2, axis=2)))) + TINY
        self.phase = np.linspace(0, 1, demonstrations.shape[1])
        self._fit(relative / self.scale)

    def reproduce(self, starts: Array, goals: Array) -> Array:
        """A path for each row of (queries, axes): shape (queries, frames, axes), at the demonstrations' frame rate."""
        return np.asarray(goals[:, None] + self.scale * self._reproduce((starts - goals) / self.scale))

    @abstractmethod
    def _fit(self, paths: Array) -> None: ...

    @abstractmethod
    def _reproduce(self, starts: Array) -> Array: ...
