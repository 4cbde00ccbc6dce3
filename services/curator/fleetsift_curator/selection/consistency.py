"""Which sets of episodes are inconsistent: the clustering of Sakr et al., behind a guard."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fleetsift_curator.selection.clusters import two_means
from fleetsift_curator.selection.columns import Floats, Ints, Mask, nullable
from fleetsift_curator.selection.groups import middle
from fleetsift_curator.selection.guard import GUARDED, SIGNIFICANCE, Guard, centred, shuffle_test
from fleetsift_curator.selection.rules import Rules
from fleetsift_curator.selection.sets import Sets, features, make_sets, ranges
from fleetsift_curator.selection.sheet import Sheet

_NEGLIGIBLE = 1e-3
"""A range under this share of the metric's median counts as that much: rounding is not inconsistency."""


@dataclass(frozen=True, eq=False)
class Consistency:
    """Arrays have an entry per set, NaN where there is nothing to say."""

    sheet: Sheet
    sets: Sets
    metrics: tuple[str, ...]
    ranges: Floats
    """(metrics, sets), corrected for the size of the set."""
    standardised: Floats
    cluster: Floats
    """1 for the cluster with the larger ranges, else 0."""
    consistent: Floats
    """1 or 0, where the guard let the clusters stand."""
    ratio: Floats
    """The guard's ratio."""
    guards: dict[int, Guard]
    """By pool, for those that have sets."""

    def table(self) -> pa.Table:
        firsts = self.sheet[self.sets.members[self.sets.starts]]
        return pa.table(
            {name: firsts.text(name) for name in ("operator", "robot_id", "basis")}
            | {"set": self.sets.numbers, "episodes": self.sets.sizes}
            | {"cluster": nullable(self.cluster, pa.int64()), "consistent": nullable(self.consistent, pa.bool_())}
            | {f"range_{name}": nullable(row) for name, row in zip(self.metrics, self.ranges, strict=True)}
            | {f"z_{name}": nullable(row) for name, row in zip(self.metrics, self.standardised, strict=True)}
        )


def judge_consistency(sheet: Sheet, rules: Rules, psd: Floats) -> Consistency:
    sets = make_sets(sheet, rules.set_size)
    members = sheet[sets.members]
    names, values = features(members, psd[sets.members])
    spread = np.reshape([ranges(row, sets.sizes, rules.set_size) for row in values], (len(names), len(sets.sizes)))
    cluster, consistent, ratio = np.full((3, len(sets.sizes)), np.nan)
    result = Consistency(sheet, sets, names, spread, np.full_like(spread, np.nan), cluster, consistent, ratio, {})
    starts = sets.starts
    for pool, first, count in zip(*np.unique(members.pool[starts], return_index=True, return_counts=True), strict=True):
        own = slice(first, first + count)
        episodes = slice(starts[first], starts[first] + sets.sizes[own].sum())
        result.guards[int(pool)] = _judge_pool(result, own, values[:, episodes], members.variant[episodes], rules)
    return result


def _judge_pool(result: Consistency, own: slice, values: Floats, variant: Ints, rules: Rules) -> Guard:
    """Fills in the entries of the pool's `own` sets."""
    sizes = result.sets.sizes[own]
    if len(sizes) < 2:
        return Guard(len(sizes))
    usable = np.flatnonzero(((~np.isnan(result.ranges[:, own])).sum(axis=1) >= 2) & (values > 0).any(axis=1))
    floors = np.array([_NEGLIGIBLE * middle(row[row > 0]) for row in (values[index] for index in usable)])
    logs = np.log(np.maximum(result.ranges[usable, own], floors[:, None]))
    standardised = _standardise(logs)
    result.standardised[usable, own] = np.where(np.isnan(logs), np.nan, standardised)
    guarded = np.array([result.metrics[index] in GUARDED for index in usable], bool)
    if rules.inconsistent == "ignore" or not guarded.any():
        return Guard(len(sizes))
    p_value = shuffle_test(values[usable[guarded]], floors[guarded], sizes, variant, rules.set_size)
    if p_value > SIGNIFICANCE:
        return Guard(len(sizes), p_value)
    wider = two_means(standardised.T)
    guard = Guard(len(sizes), p_value, _ratio(logs[guarded], wider))
    result.cluster[own], result.ratio[own] = wider, guard.ratio
    if guard.labelled:
        result.consistent[own] = ~wider
    return guard


def _standardise(logs: Floats) -> Floats:
    offsets = centred(logs)
    deviation = np.sqrt((offsets**2).sum(axis=1) / (~np.isnan(logs)).sum(axis=1))
    return np.asarray(offsets / np.maximum(deviation, 1e-6)[:, None])


def _ratio(logs: Floats, wider: Mask) -> float:
    """The geometric mean, over the metrics that both clusters have, of the ratio of their median ranges."""
    gaps = [gap for row in logs if not np.isnan(gap := middle(row[wider]) - middle(row[~wider]))]
    return float(np.exp(np.mean(gaps))) if gaps else 1.0
