"""Control Lyapunov function-based dynamic movements (Khansari-Zadeh and Billard 2014)."""

import numpy as np

from fleetsift.evaluate.learners.base import Learner
from fleetsift.evaluate.learners.lyapunov import fit_energy
from fleetsift.evaluate.learners.mixture import fit_mixture
from fleetsift.evaluate.paths import TINY
from fleetsift_client.episode import Array

COMPONENTS = 8
VARIANCE_FLOOR = 1e-3
DESCENT = 1.0
"""The least speed downhill, times the root of the distance to the goal. The root makes arrival take finite time."""
HALVINGS = 2


class ClfDm(Learner):
    """Velocity as a function of position, with the smallest correction that makes a learned energy fall."""

    patience = 2
    """It has no clock, so it is stopped after this many times the demonstrations' duration."""

    def _fit(self, paths: Array) -> None:
        velocities = np.gradient(paths, self.phase, axis=1)
        states = np.concatenate([paths, velocities], axis=2)
        (self._flow,) = fit_mixture(states[None], COMPONENTS, VARIANCE_FLOOR, inputs=paths.shape[2])
        self._top_speed = np.linalg.norm(velocities, axis=2).max() + TINY
        self.energy = fit_energy(paths, velocities)

    def _reproduce(self, starts: Array) -> Array:
        path, level = [starts], self.energy.value(starts)
        for _ in range(self.patience * (len(self.phase) - 1)):
            position, level = self._step(path[-1], level)
            path.append(position)
        return np.stack(path, axis=1)

    def _velocity(self, x: Array) -> Array:
        learned = self._flow.mean(x)
        # Regression extrapolates without bound.
        learned *= self._top_speed / np.maximum(_norm(learned), self._top_speed)
        slope = self.energy.gradient(x)
        uphill = slope / (_norm(slope) + TINY)
        shortfall = (learned * uphill).sum(axis=1, keepdims=True) + DESCENT * np.sqrt(_norm(x))
        return np.asarray(learned - np.maximum(shortfall, 0) * uphill)

    def _step(self, x: Array, level: Array) -> tuple[Array, Array]:
        """One frame on, and the energy there.

        The correction holds in continuous time, and a whole step can still cross a narrow valley and climb. It is then
        halved, and at last replaced by a step straight at the goal, along which the energy always falls.
        """
        step = self._velocity(x) * self.phase[1]
        for _ in range(HALVINGS):
            reached = self.energy.value(x + step)
            climbs = reached >= level
            if not climbs.any():
                return x + step, reached
            step[climbs] /= 2
        step[climbs] = -x[climbs] * np.minimum(DESCENT * self.phase[1] / np.sqrt(_norm(x[climbs]) + TINY), 1)
        return x + step, self.energy.value(x + step)


def _norm(vectors: Array) -> Array:
    return np.asarray(np.sqrt((vectors * vectors).sum(axis=1, keepdims=True)))
