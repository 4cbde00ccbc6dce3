"""Task-parameterised Gaussian mixture (Calinon 2016), reproduced by regression as in Sakr et al."""

import numpy as np

from fleetsift.evaluate.learners.base import Learner
from fleetsift.evaluate.learners.mixture import fit_mixture
from fleetsift_client.episode import Array

COMPONENTS = 8
VARIANCE_FLOOR = 1e-4


class TpGmm(Learner):
    """Position over time, seen from two frames: one at the start and one at the goal, both with the base's axes.

    At each moment the path is the product of the two frames' Gaussians, so it follows the frame in which the
    demonstrations agree more.
    """

    def _fit(self, paths: Array) -> None:
        time = np.broadcast_to(self.phase[:, None], (*paths.shape[:2], 1))
        views = np.stack([np.concatenate([time, seen], axis=2) for seen in (paths - paths[:, :1], paths)])
        frames = fit_mixture(views, COMPONENTS, VARIANCE_FLOOR, inputs=1)
        means = np.stack([frame.mean(time[0]) for frame in frames])
        precisions = np.linalg.inv([frame.covariance(time[0]) for frame in frames])
        self.precision = precisions.sum(axis=0)
        pulls = np.linalg.solve(self.precision, precisions)
        self._path_from_goal = (pulls @ means[..., None]).sum(axis=0)[..., 0]
        self._pull_of_start = pulls[0]

    def _reproduce(self, starts: Array) -> Array:
        return np.asarray(self._path_from_goal + np.einsum("tij,qj->qti", self._pull_of_start, starts))
