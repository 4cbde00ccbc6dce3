"""Consistency clustering (Sakr et al.): which sets of an operator's episodes vary more than the others.

A set is a run of about ten episodes by one operator. Each metric's range within a set says how much it varies, and
k-means divides the sets into two clusters by those ranges. Since k-means divides any data, a permutation test decides
whether the division means anything.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
import pyarrow as pa

from fleetsift.analysers.motion.analyser import CONSISTENCY_METRICS
from fleetsift.model.columns import nullable
from fleetsift.selection.context import Context
from fleetsift.selection.index import ScoreIndex
from fleetsift.selection.policy import SMALLEST_SET, Rules
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask, middle


@dataclass(frozen=True, eq=False)
class Sets:
    """Runs of one operator's episodes, sorted by comparison group, operator and number."""

    members: Ints
    """Positions in the index, set after set."""
    sizes: Ints
    numbers: Ints
    """From 1, for each operator."""

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    def per_episode(self, values: Floats | Ints, episodes: int) -> Floats:
        """Each episode's set's value, or NaN where it is in none."""
        result = np.full(episodes, np.nan)
        result[self.members] = np.repeat(values, self.sizes)
        return result


def make_sets(index: ScoreIndex, size: int) -> Sets:
    """Divide each operator's episodes into runs of `size`. A remainder joins the last set."""
    operator = groups.combine(index.comparison, index.operator)
    made = groups.count(operator)
    number = np.minimum(groups.places(operator, np.arange(len(index))) // size, np.maximum(made // size - 1, 0))
    members = groups.by_group(operator)
    members = members[made[members] >= SMALLEST_SET]
    starts = np.flatnonzero(np.diff(operator[members], prepend=-1) | np.diff(number[members], prepend=-1))
    return Sets(members, np.diff(starts, append=len(members)), number[members[starts]] + 1)


def features(context: Context, measure: Callable[[str], Floats], members: Ints) -> tuple[tuple[str, ...], Floats]:
    """The metrics whose ranges are compared, of those that were measured, and their values (metrics, episodes)."""
    names = ("psd", *CONSISTENCY_METRICS, "effort_estimated")
    values = np.empty((len(names), len(members)))
    measured: list[str] = []
    for name in names:
        if not np.isnan(own := _feature(context.index, measure, name)).all():
            values[len(measured)] = context.levelled(own)[members]
            measured.append(name)
    return tuple(measured), values[: len(measured)]


def _feature(index: ScoreIndex, measure: Callable[[str], Floats], name: str) -> Floats:
    if name not in ("effort", "effort_estimated"):
        return measure(name)
    wanted = index.equals("effort_source", "estimated") == (name == "effort_estimated")
    return np.where(wanted, index.numbers("effort"), np.nan)


def ranges(values: Floats, sizes: Ints, set_size: int) -> Floats:
    """Along the last axis, each set's range as if it had `set_size` members. NaN where too few were measured."""
    starts, missing = np.cumsum(sizes) - sizes, np.isnan(values)
    known = sizes - np.add.reduceat(missing, starts, axis=-1, dtype=np.intp) if missing.any() else sizes
    spread: Floats = np.fmax.reduceat(values, starts, axis=-1) - np.fmin.reduceat(values, starts, axis=-1)
    return spread * _corrections(set_size)[known]


@cache
def _corrections(set_size: int) -> Floats:
    """By number of samples, from the expected range of that many normal ones (Blom's approximation)."""
    expected = np.full(2 * set_size, np.nan)
    expected[SMALLEST_SET:] = [
        NormalDist().inv_cdf((n - 0.375) / (n + 0.25)) for n in range(SMALLEST_SET, 2 * set_size)
    ]
    return np.asarray(expected[set_size] / expected)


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


TESTED = ("psd", "path_cartesian", "path_orientation", "path_joint", "jerk_cartesian", "jerk_joint")
"""The metrics on which the clusters are tested."""
SIGNIFICANCE = 0.02
LEAST_RATIO = 2.0
_BATCHES = (19, 60, 60, 60)
"""Shuffles, 199 in all. Most evenly skilled fleets are recognised after the first few."""
_MOST_SHUFFLED = 20_000
"""In a cohort with more episodes than this, a random sample of the sets is tested."""
_MOST_AT_ONCE = 50_000
"""This many shuffled episodes are measured together, so that their values stay in the processor's cache."""


@dataclass(frozen=True)
class PermutationTest:
    """Whether a comparison group's sets really differ in consistency."""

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


def shuffle_test(rows: list[Floats], floors: Floats, sizes: Ints, work: Ints, set_size: int) -> float:
    """How often sets made of shuffled episodes differ as much in their ranges as the real sets do.

    `rows` has each metric's values, set after set. Episodes change places only within their kind of `work`, so a
    set-up that is harder than the others is not held against whoever was given it.
    """
    random = np.random.default_rng(0)
    if len(work) > _MOST_SHUFFLED:
        sampled = random.permutation(len(sizes)) < len(sizes) * _MOST_SHUFFLED // len(work)
        members = np.repeat(sampled, sizes)
        rows, work, sizes = [row[members] for row in rows], work[members], sizes[sampled]
    values = np.array(rows)
    _, work, sharing = np.unique(work, return_inverse=True, return_counts=True)
    stratum = np.where(sharing[work] >= SMALLEST_SET, work, -1)
    seats = np.argsort(np.argsort(stratum, kind="stable"))

    def unevenness(orders: Ints) -> Floats:
        if len(orders) > 1 and orders.size > _MOST_AT_ONCE:
            return np.concatenate([unevenness(half) for half in np.array_split(orders, 2)])
        logs = centred(np.log(np.maximum(ranges(values[:, orders], sizes, set_size), floors[:, None, None])))
        return np.asarray(logs.mean(axis=0).var(axis=-1))

    real = unevenness(np.arange(len(work))[None])[0]
    tried = as_uneven = 1
    for batch in _BATCHES:
        orders = np.argsort(stratum + random.random((batch, len(stratum))))[:, seats]
        tried, as_uneven = tried + batch, as_uneven + int((unevenness(orders) >= real * (1 - 1e-9)).sum())
        if as_uneven > SIGNIFICANCE * (1 + sum(_BATCHES)):
            break
    return as_uneven / tried


def centred(values: Floats) -> Floats:
    """The values minus their mean along the last axis, with 0 for what is not known."""
    known = ~np.isnan(values)
    mean = np.sum(values, axis=-1, where=known, keepdims=True) / np.maximum(known.sum(axis=-1, keepdims=True), 1)
    return np.where(known, values - mean, 0.0)


_NEGLIGIBLE = 1e-3
"""A range under this share of the metric's median counts as that much: rounding is not inconsistency."""


@dataclass(frozen=True, eq=False)
class Consistency:
    """Arrays have an entry per set, NaN where there is nothing to say."""

    index: ScoreIndex
    sets: Sets
    metrics: tuple[str, ...]
    ranges: Floats
    """(metrics, sets), corrected for the size of the set."""
    standardised: Floats
    cluster: Floats
    """1 for the cluster with the larger ranges, else 0."""
    consistent: Floats
    """1 or 0, where the permutation test let the clusters stand."""
    ratio: Floats
    """The permutation test's ratio."""
    tests: dict[int, PermutationTest]
    """By comparison group, for those that have sets."""

    def table(self) -> pa.Table:
        firsts = self.index[self.sets.members[self.sets.starts]]
        return pa.table(
            {name: firsts.text(name) for name in ("operator", "robot_id", "basis")}
            | {"set": self.sets.numbers, "episodes": self.sets.sizes}
            | {"cluster": nullable(self.cluster, pa.int64()), "consistent": nullable(self.consistent, pa.bool_())}
            | {f"range_{name}": nullable(row) for name, row in zip(self.metrics, self.ranges, strict=True)}
            | {f"z_{name}": nullable(row) for name, row in zip(self.metrics, self.standardised, strict=True)}
        )


def judge_consistency(context: Context, rules: Rules, measure: Callable[[str], Floats]) -> Consistency:
    """`measure` gives a metric's values. They are levelled first, so that varied work does not look uneven."""
    index = context.index
    sets = make_sets(index, rules.set_size)
    work = (context.work if rules.like_with_like else index.variant)[sets.members]
    names, values = features(context, measure, sets.members)
    spread = np.reshape([ranges(row, sets.sizes, rules.set_size) for row in values], (len(names), len(sets.sizes)))
    cluster, consistent, ratio = np.full((3, len(sets.sizes)), np.nan)
    result = Consistency(index, sets, names, spread, np.full_like(spread, np.nan), cluster, consistent, ratio, {})
    starts = sets.starts
    for comparison, first, count in zip(
        *np.unique(index.comparison[sets.members[starts]], return_index=True, return_counts=True), strict=True
    ):
        own = slice(first, first + count)
        episodes = slice(starts[first], starts[first] + sets.sizes[own].sum())
        result.tests[int(comparison)] = _judge_group(result, own, values[:, episodes], work[episodes], rules)
    return result


def _judge_group(result: Consistency, own: slice, values: Floats, work: Ints, rules: Rules) -> PermutationTest:
    """Fills in the entries of one comparison group's `own` sets."""
    sizes = result.sets.sizes[own]
    if len(sizes) < 2:
        return PermutationTest(len(sizes))
    usable = np.flatnonzero(((~np.isnan(result.ranges[:, own])).sum(axis=1) >= 2) & (values > 0).any(axis=1))
    floors = _NEGLIGIBLE * _positive_medians(values[usable, :_MOST_SHUFFLED])
    logs = np.log(np.maximum(result.ranges[usable, own], floors[:, None]))
    standardised = _standardise(logs)
    result.standardised[usable, own] = np.where(np.isnan(logs), np.nan, standardised)
    tested = np.array([result.metrics[number] in TESTED for number in usable], bool)
    if rules.inconsistent == "ignore" or not tested.any():
        return PermutationTest(len(sizes))
    p_value = shuffle_test([values[number] for number in usable[tested]], floors[tested], sizes, work, rules.set_size)
    if p_value > SIGNIFICANCE:
        return PermutationTest(len(sizes), p_value)
    wider = two_means(standardised.T)
    test = PermutationTest(len(sizes), p_value, _ratio(logs[tested], wider))
    result.cluster[own], result.ratio[own] = wider, test.ratio
    if test.labelled:
        result.consistent[own] = ~wider
    return test


def _positive_medians(values: Floats) -> Floats:
    """The median of each row's values above 0. Where it has none, a number that is only just above 0."""
    ordered, known = np.sort(np.where(values > 0, values, np.nan)), (values > 0).sum(axis=1)
    rows = np.arange(len(values))
    return np.asarray(np.fmax((ordered[rows, (known - 1) // 2] + ordered[rows, known // 2]) / 2, 1e-300))


def _standardise(logs: Floats) -> Floats:
    offsets = centred(logs)
    deviation = np.sqrt((offsets**2).sum(axis=1) / (~np.isnan(logs)).sum(axis=1))
    return np.asarray(offsets / np.maximum(deviation, 1e-6)[:, None])


def _ratio(logs: Floats, wider: Mask) -> float:
    """The geometric mean, over the metrics that both clusters have, of the ratio of their median ranges."""
    gaps = [gap for row in logs if not np.isnan(gap := middle(row[wider]) - middle(row[~wider]))]
    return float(np.exp(np.mean(gaps))) if gaps else 1.0
