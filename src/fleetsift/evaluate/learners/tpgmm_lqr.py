"""TP-GMM reproduced by minimal-intervention control, as in Rana et al."""

import numpy as np
from scipy.linalg import block_diag, solve

from fleetsift.evaluate.learners.tpgmm import TpGmm
from fleetsift_client.episode import Array

CONTROL_COST = 1e-3


class TpGmmLqr(TpGmm):
    """Tracks the regression's path stiffly where the demonstrations agree, and loosely where they do not."""

    def _reproduce(self, starts: Array) -> Array:
        return track(super()._reproduce(starts), self.precision, starts, CONTROL_COST / self.phase[1] ** 4)


def track(references: Array, precisions: Array, starts: Array, cost: float) -> Array:
    """Finite-horizon LQR for a point mass that starts at rest, solved in one piece as least squares.

    Minimises the sum of (x - reference)' precision (x - reference) + cost |u|^2, where u is the second difference of x.
    Shapes: references (queries, frames, axes), precisions (frames, axes, axes), starts (queries, axes).
    """
    queries, frames, axes = references.shape
    control = np.diff(np.eye(frames + 1), 2, axis=0)[:, 2:]  # of the displacement, which is 0 up to the first frame
    stiffness = block_diag(*precisions[1:])
    wanted = (references[:, 1:] - starts[:, None]).reshape(queries, -1)
    moved = solve(stiffness + cost * np.kron(control.T @ control, np.eye(axes)), stiffness @ wanted.T, assume_a="pos")
    return np.asarray(starts[:, None] + np.insert(moved.T.reshape(queries, -1, axes), 0, 0, axis=1))
