"""The cost that episodes are ranked by: the logarithm of a product of metrics, each relative to its median."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fleetsift_curator.selection import groups
from fleetsift_curator.selection.columns import Floats, Ints, Mask
from fleetsift_curator.selection.rules import DEFAULT_RANK, RANKABLE, Rules
from fleetsift_curator.selection.sheet import Sheet

Term = tuple[str, float, Floats]
"""A metric's name, exponent and values."""

IN_JOINT_SPACE = {"jerk_cartesian": "jerk_joint", "path_cartesian": "path_joint", "length_m": "length_joint"}
_FOR_PSD = {"duration_s": 2.0, "psd_ac": 1.0}
_LAST_RESORT = dict.fromkeys(
    ("sparc", "length_m", "length_joint", "path_cartesian", "path_joint", "path_orientation", "curvature", "effort"),
    1.0,
)
_LEAST_RATIO = 1e-6
"""Keeps the logarithm of a metric that is truly 0 finite."""


@dataclass(frozen=True, eq=False)
class Costs:
    cost: Floats
    """0 for an episode with the median of each metric; NaN where none was measured."""
    culprit: Ints
    """The metric that adds most to the cost, as an index into RANKABLE."""
    ratio: Floats
    """That metric over its median."""
    metrics: tuple[str, ...]
    """Those that were used."""

    def __getitem__(self, which: Mask) -> "Costs":
        return Costs(self.cost[which], self.culprit[which], self.ratio[which], self.metrics)


def costs(sheet: Sheet, rules: Rules, psd: Floats) -> Costs:
    """A metric that one episode lacks counts as the median: neither for it nor against it."""
    cost, worst = np.zeros(len(sheet)), np.full(len(sheet), -np.inf)
    culprit, culprit_ratio = np.zeros(len(sheet), np.intp), np.ones(len(sheet))
    used = []
    for name, exponent, values in _terms(sheet, rules, psd):
        ratio = groups.over_median(np.abs(values), sheet.peers(name))
        term = exponent * np.log(np.maximum(ratio, _LEAST_RATIO))
        cost += np.nan_to_num(term)
        worse = term > worst
        worst[worse], culprit[worse], culprit_ratio[worse] = term[worse], RANKABLE.index(name), ratio[worse]
        used.append(name)
    return Costs(np.where(np.isfinite(worst), cost, np.nan), culprit, culprit_ratio, tuple(used))


def recentred_psd(sheet: Sheet) -> Floats:
    """The PSD as if every path lay at the pool's median distance from the base.

    That is psd_ac + T² median((psd - psd_ac) / T²). Without frame counts the duration serves as T: the rate cancels.
    """
    psd, varying, frames = sheet.numbers("psd"), sheet.numbers("psd_ac"), sheet.numbers("frames")
    if np.isnan(varying).all():
        return psd
    frames = np.where(groups.count(sheet.pool, np.isnan(frames)) == 0, frames, sheet.numbers("duration_s"))
    squared = np.where(frames > 0, frames, np.nan) ** 2
    recentred = varying + squared * groups.median(np.maximum(psd - varying, 0) / squared, sheet.pool)
    return np.where(np.isnan(recentred), psd, recentred)


def _terms(sheet: Sheet, rules: Rules, psd: Floats) -> list[Term]:
    """A policy's own ranking is taken at its word. The default one makes do with whatever the table has."""
    lenient = rules.rank == DEFAULT_RANK
    everywhere = np.ones(len(sheet), bool)
    terms: list[Term] = []
    for name, exponent in rules.rank:
        choices = {name: exponent, IN_JOINT_SPACE.get(name, name): exponent}
        terms += _first_measured(sheet, choices | (_FOR_PSD if lenient and name == "psd" else {}), everywhere, psd)
    if lenient:
        covered = np.any([~everywhere, *(~np.isnan(values) for _, _, values in terms)], axis=0)
        terms += _first_measured(sheet, _LAST_RESORT, groups.count(sheet.pool, covered) == 0, psd)
    return terms


def _first_measured(sheet: Sheet, choices: dict[str, float], wanted: Mask, psd: Floats) -> Iterator[Term]:
    """For each pool that is wanted, the first of the metrics that any of its episodes has."""
    for name, exponent in choices.items():
        if not wanted.any():
            return
        values = np.where(wanted, psd if name == "psd" else sheet.numbers(name), np.nan)
        found = groups.count(sheet.pool, ~np.isnan(values)) > 0
        if found.any():
            yield name, exponent, values
        wanted = wanted & ~found
