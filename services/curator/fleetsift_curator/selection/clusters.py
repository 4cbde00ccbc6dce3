"""2-means, giving the same split on any machine."""

from functools import cache
from typing import Any

import numpy as np

from fleetsift_curator.selection.columns import Floats, Mask

_MOST_TO_ENUMERATE = 12


def two_means(points: Floats) -> Mask:
    """Which of the points, centred on their mean, form the cluster with the larger coordinates."""
    side = _best_split(points) if len(points) <= _MOST_TO_ENUMERATE else _lloyd(points)
    return side if points[side].sum() > 0 else ~side


def _best_split(points: Floats) -> Mask:
    """Trying every split is exact, and for a few points far quicker than loading scikit-learn."""
    total = len(points)
    splits = np.arange(1, 2 ** (total - 1))[:, None] >> np.arange(total) & 1
    sizes = splits.sum(axis=1)
    between = (np.einsum("sp,pd->sd", splits, points) ** 2).sum(axis=1) / (sizes * (total - sizes))
    return np.asarray(splits[between.argmax()] == 1)


def _lloyd(points: Floats) -> Mask:
    from sklearn.cluster import KMeans

    # Threads would add up the centres in an order that varies.
    with _thread_pools().limit(limits=1, user_api="openmp"):
        return np.asarray(KMeans(2, n_init=10, random_state=0).fit_predict(points) == 1)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
