"""An episode's cost from its metrics alone: the logarithm of the product that the policy ranks by. Lower is better."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fleetsift.analysers.motion.analyser import Motion
from fleetsift.analysers.registry import metrics
from fleetsift.selection.index import ScoreIndex
from fleetsift.selection.policy import DEFAULT_RANK, Rules
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

Measure = Callable[[str], Floats]
"""Gives a metric's values as the rules want them."""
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
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Costs:
    cost: Floats
    """0 for an episode with the median of each metric; NaN where none was measured."""
    culprit: NDArray[np.int16]
    """The metric that adds most to the cost, as an index into `metrics`."""
    metrics: tuple[str, ...]
    """Those that were used."""
    values: Floats
    """The metrics as they were ranked, such as without pauses, with shape (metrics, episodes)."""
    ratios: Floats
    """Each value as a multiple of its peers' median. NaN for a metric of which a ratio means nothing."""

    def __getitem__(self, which: Mask) -> "Costs":
        return Costs(self.cost[which], self.culprit[which], self.metrics, self.values[:, which], self.ratios[:, which])


def costs(index: ScoreIndex, rules: Rules, measure: Measure) -> Costs:
    """A metric that one episode lacks counts as the median: neither for it nor against it."""
    cost, worst, culprit = np.zeros(len(index)), np.full(len(index), -np.inf), np.zeros(len(index), np.int16)
    terms = _terms(index, rules, measure)
    values, ratios = np.empty((2, len(terms), len(index)))
    for number, (name, exponent, measured) in enumerate(terms):
        ratio, signed = _over_median(name, measured, index.peers(name))
        term = exponent * np.log(np.maximum(ratio, _LEAST_RATIO))
        cost += np.nan_to_num(term)
        worse = term > worst
        worst[worse], culprit[worse] = term[worse], number
        values[number], ratios[number] = measured, np.where(signed, np.nan, ratio)
    names = tuple(name for name, _, _ in terms)
    return Costs(np.where(np.isfinite(worst), cost, np.nan), culprit, names, values, ratios)


def _over_median(name: str, values: Floats, peers: Ints) -> tuple[Floats, Mask]:
    """Each value as a multiple of its peers' median, and where it is no true multiple.

    Columns other than the motion metrics may hold zeros or negative numbers, of which a ratio means nothing. Each
    standard deviation from the median then counts as a factor of e.
    """
    if name in Motion.metrics:
        return groups.over_median(np.abs(values), peers), np.zeros(len(values), bool)
    values = np.where(np.isinf(values), np.nan, values)
    offset = values - groups.median(values, peers)
    spread = np.maximum(groups.deviation(np.nan_to_num(offset), peers), _TINY)
    signed = groups.count(peers, values <= 0) > 0
    return np.where(signed, np.exp(np.minimum(offset / spread, 700)), groups.over_median(values, peers)), signed


def metric_in_words(name: str) -> str:
    """A metric's label as it reads within a sentence. A column that no analyser declares goes by its name."""
    label = metrics()[name].label if name in metrics() else name
    return label if label[:2].isupper() else label[:1].lower() + label[1:]


def measure_for(index: ScoreIndex, rules: Rules) -> Measure:
    """Pauses are cut on export, so an episode is not also marked down for them."""
    read = index.moving if rules.ranks_motion and not rules.count_pauses else index.numbers
    psd = _recentred_psd(index, read) if rules.recentre else read("psd")
    return lambda name: psd if name == "psd" else read(name)


def _recentred_psd(index: ScoreIndex, read: Measure) -> Floats:
    """The PSD as if every path lay at its group's median distance from the base.

    That is psd_ac + T² median((psd - psd_ac) / T²). Without frame counts the duration serves as T: the rate cancels.
    """
    psd, varying, frames = read("psd"), read("psd_ac"), read("frames")
    if np.isnan(varying).all():
        return psd
    frames = np.where(groups.count(index.comparison, np.isnan(frames)) == 0, frames, read("duration_s"))
    squared = np.where(frames > 0, frames, np.nan) ** 2
    recentred = varying + squared * groups.median(np.maximum(psd - varying, 0) / squared, index.comparison)
    return np.where(np.isnan(recentred), psd, recentred)


def _terms(index: ScoreIndex, rules: Rules, measure: Measure) -> list[Term]:
    """The metrics to rank by. Only the default ranking falls back on others where the table lacks them."""
    lenient = rules.rank == DEFAULT_RANK
    everywhere = np.ones(len(index), bool)
    terms: list[Term] = []
    for name, exponent in rules.rank:
        choices = {name: exponent, IN_JOINT_SPACE.get(name, name): exponent}
        terms += _first_measured(index, choices | (_FOR_PSD if lenient and name == "psd" else {}), everywhere, measure)
    if lenient:
        covered = np.any([~everywhere, *(~np.isnan(values) for _, _, values in terms)], axis=0)
        terms += _first_measured(index, _LAST_RESORT, groups.count(index.comparison, covered) == 0, measure)
    return terms


def _first_measured(index: ScoreIndex, choices: dict[str, float], wanted: Mask, measure: Measure) -> Iterator[Term]:
    """For each comparison group that is wanted, the first of the metrics that any of its episodes has."""
    for name, exponent in choices.items():
        if not wanted.any():
            return
        values = np.where(wanted, measure(name), np.nan)
        found = groups.count(index.comparison, ~np.isnan(values)) > 0
        if found.any():
            yield name, exponent, values
        wanted = wanted & ~found
