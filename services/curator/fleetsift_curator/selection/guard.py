"""2-means splits any data. The guard decides whether a split of the sets means anything."""

from dataclasses import dataclass

import numpy as np

from fleetsift_curator.selection.columns import Floats, Ints
from fleetsift_curator.selection.rules import SMALLEST_SET
from fleetsift_curator.selection.sets import ranges

GUARDED = ("psd", "path_cartesian", "path_orientation", "path_joint", "jerk_cartesian", "jerk_joint")
SIGNIFICANCE = 0.02
LEAST_RATIO = 2.0
_BATCHES = (19, 60, 60, 60)
"""Shuffles, 199 in all. Most evenly skilled fleets are known for such after the first few."""
_MOST_SHUFFLED = 20_000
"""Episodes. In a larger cohort a random sample of the sets is tested."""


@dataclass(frozen=True)
class Guard:
    sets: int
    p_value: float | None = None
    """The share of shuffles whose sets differ as much as the real ones. None: nothing could be compared."""
    ratio: float | None = None
    """The wider cluster's median ranges over the other's. None: the sets were not clustered."""

    @property
    def labelled(self) -> bool:
        return self.ratio is not None and self.ratio >= LEAST_RATIO

    @property
    def detail(self) -> str:
        if self.p_value is None:
            return "Consistency was not judged: there are not two sets to compare."
        if self.ratio is None:
            return f"No set is labelled: the {self.sets} sets differ no more than by chance (p = {self.p_value:.2g})."
        varies = f"varies {self.ratio:.2f} times as much as the other"
        if not self.labelled:
            return f"No set is labelled: one cluster of sets {varies}, under the {LEAST_RATIO:g} times needed."
        return f"The {self.sets} sets differ in consistency (p = {self.p_value:.2g}): one cluster {varies}."


def shuffle_test(values: Floats, floors: Floats, sizes: Ints, variant: Ints, set_size: int) -> float:
    """How often sets made of shuffled episodes differ as much in their ranges as the real sets do.

    `values` is (metrics, episodes), set after set. Episodes change places only within their variant, so a set-up that
    is harder than the others is not held against whoever was given it.
    """
    random = np.random.default_rng(0)
    if len(variant) > _MOST_SHUFFLED:
        sampled = random.permutation(len(sizes)) < len(sizes) * _MOST_SHUFFLED // len(variant)
        members = np.repeat(sampled, sizes)
        values, variant, sizes = values[:, members], variant[members], sizes[sampled]
    _, variant, sharing = np.unique(variant, return_inverse=True, return_counts=True)
    stratum = np.where(sharing[variant] >= SMALLEST_SET, variant, -1)
    seats = np.argsort(np.argsort(stratum, kind="stable"))

    def unevenness(orders: Ints) -> Floats:
        logs = centred(np.log(np.maximum(ranges(values[:, orders], sizes, set_size), floors[:, None, None])))
        return np.asarray(logs.mean(axis=0).var(axis=-1))

    real = unevenness(np.arange(len(variant))[None])[0]
    tried = as_uneven = 1
    for batch in _BATCHES:
        orders = np.argsort(stratum + random.random((batch, len(stratum))))[:, seats]
        tried, as_uneven = tried + batch, as_uneven + int((unevenness(orders) >= real * (1 - 1e-9)).sum())
        if as_uneven > SIGNIFICANCE * (1 + sum(_BATCHES)):
            break
    return as_uneven / tried


def centred(values: Floats) -> Floats:
    """Less their mean along the last axis, with 0 for what is not known."""
    known = ~np.isnan(values)
    mean = np.sum(values, axis=-1, where=known, keepdims=True) / np.maximum(known.sum(axis=-1, keepdims=True), 1)
    return np.where(known, values - mean, 0.0)
