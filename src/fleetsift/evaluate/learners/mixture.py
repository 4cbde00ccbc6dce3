"""A Gaussian mixture seen from several frames at once, and regression on it (Calinon 2016).

scikit-learn's mixture cannot share responsibilities between frames, which is what makes a mixture task-parameterised.
"""

import numpy as np

from fleetsift.evaluate.paths import TINY
from fleetsift_client.episode import Array

ITERATIONS = 10


class Regression:
    """Gaussian mixture regression of the later coordinates on the first `inputs`."""

    def __init__(self, priors: Array, means: Array, covariances: Array, inputs: int) -> None:
        given, cross = covariances[:, :inputs, :inputs], covariances[:, inputs:, :inputs]
        self._centres, self._outputs = means[:, None, :inputs], means[:, None, inputs:]
        self._precisions = np.linalg.inv(given)
        self._slopes = self._precisions @ cross.mT
        self._residuals = covariances[:, inputs:, inputs:] - cross @ self._slopes
        self._log_weights = (np.log(priors) - np.linalg.slogdet(given)[1] / 2)[:, None]

    def mean(self, at: Array) -> Array:
        """Shape (points, outputs), from (points, inputs)."""
        offsets = at - self._centres
        return np.asarray((self._weights(offsets)[..., None] * (self._outputs + offsets @ self._slopes)).sum(axis=0))

    def covariance(self, at: Array) -> Array:
        """The components' conditional covariances, blended: shape (points, outputs, outputs)."""
        return np.tensordot(self._weights(at - self._centres), self._residuals, (0, 0))

    def _weights(self, offsets: Array) -> Array:
        return _normalised(self._log_weights - (offsets @ self._precisions * offsets).sum(axis=2) / 2)


def fit_mixture(views: Array, components: int, floor: float, inputs: int) -> list[Regression]:
    """Expectation-maximisation on shape (views, demonstrations, frames, coordinates). Returns a regression per view.

    It starts from equal slices of time, so it needs no seed. `floor` is added to every variance.
    """
    _, demonstrations, frames, size = views.shape
    points = views.reshape(len(views), -1, size)
    squares = (points[..., :, None] * points[..., None, :]).reshape(len(views), -1, size * size)
    slices = np.tile(np.arange(frames) * components // frames, demonstrations)
    shares = np.eye(components)[:, slices]
    for _ in range(ITERATIONS):
        mass = shares.sum(axis=1) + TINY
        weights = shares / mass[:, None]
        means = weights @ points
        moments = (weights @ squares).reshape(len(views), components, size, size)
        covariances = moments - means[..., :, None] * means[..., None, :] + floor * np.eye(size)
        shares = _normalised(np.log(mass)[:, None] + _log_density(points, squares, means, covariances).sum(axis=0))
    return [Regression(mass / mass.sum(), *view, inputs) for view in zip(means, covariances, strict=True)]


def _log_density(points: Array, squares: Array, means: Array, covariances: Array) -> Array:
    """Up to a constant, shape (views, components, points). Expanded so that the work is two matrix products."""
    precisions = np.linalg.inv(covariances)
    pulls = (precisions @ means[..., None])[..., 0]
    constants = (pulls * means).sum(axis=2) + np.linalg.slogdet(covariances)[1]
    quadratic = precisions.reshape(*means.shape[:2], -1) @ squares.mT
    return np.asarray(pulls @ points.mT - (quadratic + constants[..., None]) / 2)


def _normalised(log_weights: Array) -> Array:
    weights = np.exp(np.maximum(log_weights - log_weights.max(axis=0), -100))  # subnormal numbers are slow
    return np.asarray(weights / weights.sum(axis=0))
