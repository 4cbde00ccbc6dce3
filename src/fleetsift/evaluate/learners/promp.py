"""Probabilistic movement primitives (Paraschos et al. 2013)."""

from collections.abc import Mapping

import numpy as np

from fleetsift.evaluate.learners.base import Learner
from fleetsift_client.episode import Array

BASES = 20
RIDGE = 1e-6
PRIOR_VARIANCE = 1e-3
PRIOR_SPAN = 0.25
"""A few demonstrations span few directions. The prior adds smooth bends, this long in phase, in all the others."""
VIA_VARIANCE = 1e-10


class ProMp(Learner):
    """A Gaussian over the weights of radial basis functions. A path is its mean, given the points it must pass."""

    def _fit(self, paths: Array) -> None:
        basis = _basis(self.phase)
        weights = np.linalg.solve(basis.T @ basis + RIDGE * np.eye(BASES), basis.T) @ paths
        flat = weights.reshape(len(paths), -1)
        prior = PRIOR_VARIANCE * _bells(_CENTRES, PRIOR_SPAN)
        self._axes = np.eye(paths.shape[2])
        self._mean = flat.mean(axis=0)
        self._covariance = np.cov(flat, rowvar=False, bias=True) + np.kron(prior, self._axes)

    def _reproduce(self, starts: Array) -> Array:
        return self.conditioned({0.0: starts})

    def conditioned(self, points: Mapping[float, Array]) -> Array:
        """Paths in the model's frame through these points: each of shape (queries, axes), by its phase from 0 to 1."""
        observe = np.kron(_basis(np.array(list(points))), self._axes)
        spread = observe @ self._covariance
        gain = np.linalg.solve(spread @ observe.T + VIA_VARIANCE * np.eye(len(observe)), spread)
        weights = self._mean + (np.hstack(list(points.values())) - observe @ self._mean) @ gain
        return np.asarray(_basis(self.phase) @ weights.reshape(len(weights), BASES, -1))


_CENTRES = np.linspace(-0.1, 1.1, BASES)  # beyond both ends, where normalised bases would otherwise flatten


def _bells(phase: Array, width: float) -> Array:
    return np.asarray(np.exp(-(((phase[:, None] - _CENTRES) / width) ** 2) / 2))


def _basis(phase: Array) -> Array:
    bells = _bells(phase, _CENTRES[1] - _CENTRES[0])
    return np.asarray(bells / bells.sum(axis=1, keepdims=True))
