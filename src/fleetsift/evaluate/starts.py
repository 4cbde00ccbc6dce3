"""Rana et al.'s four start conditions (IV-D)."""

import numpy as np

from fleetsift_client.episode import Array

HELD_OUT = "held_out"
CONDITIONS = {"S1": "typical", "S2": "farther", "S3": "farthest", "S4": "close"}


def start_offsets(waypoints: Array) -> Array:
    """Each condition's start relative to the first target, shape (4, 3), from (demonstrations, landmarks, 3).

    S1 is the demonstrated start nearest to their mean. The others lie on the line from the target through S1, outside
    the demonstrated distances, so that d(S3) > d(S2) > d(S1) > d(S4). The paper gives the order, not the distances.
    """
    offsets = waypoints[:, 0] - waypoints[:, 1]
    distances = np.linalg.norm(offsets, axis=1)
    typical = np.linalg.norm(offsets - offsets.mean(axis=0), axis=1).argmin()
    wanted = np.array([distances[typical], 1.25 * distances.max(), 1.5 * distances.max(), 0.5 * distances.min()])
    return np.outer(wanted, offsets[typical] / (distances[typical] or 1))
