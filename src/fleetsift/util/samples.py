"""Reading a series at the instants of another clock."""

import numpy as np

from fleetsift_client.episode import Array


def latest_rows(time: Array, wanted: Array) -> Array:
    """For each wanted instant, the last row of `time` that is not after it. Before the first row, that is the first."""
    return np.asarray(np.maximum(time.searchsorted(wanted, "right") - 1, 0))
