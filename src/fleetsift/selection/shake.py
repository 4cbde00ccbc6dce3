"""Shaky episodes: those with far more tremor, or far more jerk, than the steadier of their peers.

The cost alone would miss them, since it mostly follows duration. Jerk counts only if it is high both as it stands and
for the move's size and duration: a quick, smooth move has the first, and a slow or long one the second.

An episode's peers are its cohort. Where that is too small to rank, they are all that people did on its robot model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.model import columns
from fleetsift.model.scores import Severity, has_problems
from fleetsift.selection.findings import Finding, figures, sentences
from fleetsift.selection.index import HUMAN, ScoreIndex, kinds, unsorted_index
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

LEAST_TREMOR_RATIO, LEAST_JERK_RATIO = 3.0, 15.0
"""An episode is shaky if it has this many times the lower quartile of its peers..."""
_DEVIATIONS = 4.0
"""...and is this many standard deviations above it, as measured among the steadier half."""
_NEGLIGIBLE_TREMOR = (0.00022, 0.0007)
"""In metres and in radians. Less counts as this much. A 1 mm tremor still shows, and few brisk moves do."""
_LEAST = np.log([LEAST_TREMOR_RATIO, LEAST_JERK_RATIO, LEAST_JERK_RATIO])
_QUANTILES = (0.1, 0.25, 0.4)
_FEWEST_PEERS = 4
_LEAST_WINDING = 0.03

_ACROSS_TASKS = np.log([1.5, 1.25, 1.25])
"""Tasks differ, so against a robot's other work the limits are higher by these factors."""
_FEWEST_ON_ROBOT = 10
_BINS = np.arange(-30, 60, 0.25)
ADVICE = "Move more smoothly: the arm shook. If your hand was steady, have the arm and its controller checked."

Baseline = tuple[tuple[float, ...], ...]
"""The lower quartiles and the limits of one robot model's measures: the three in metres, then the three in radians."""
Baselines = Callable[[str], Baseline]
"""Gives a robot model's baseline. It is called only for cohorts that are too small to rank."""


@dataclass(frozen=True, eq=False)
class Shake:
    """Arrays have an entry per episode."""

    excess: Floats
    """The logarithm of how far it is beyond the limit. 0 if it is not shaky."""
    trembles: Mask
    """Whether the tremor shows it, and not only the jerk."""
    ratio: Floats
    """Its tremor or mean squared jerk, over the lower quartile of its peers."""

    def detail(self, at: Ints, peers: str) -> pa.Array:
        what = pc.if_else(self.trembles[at], "tremor", "jerk")
        return sentences(f"It is shaky: its {{}} is {{}} times that of {peers}.", what, figures(self.ratio[at], 2))


def jerk_logs(index: ScoreIndex) -> Floats:
    """Logarithms of the mean squared jerk, and of the same for a move of unit length and duration: (2, episodes)."""
    jerk = index.in_own_space("jerk_cartesian", "jerk_joint")
    with np.errstate(all="ignore"):
        time = np.log(index.moving("duration_s"))
        mean = np.log(jerk) - time
        logs = np.array([mean, mean + 6 * time - 2 * np.log(index.path_length())])
    return np.where(np.isfinite(logs), logs, np.nan)


def _measures(index: ScoreIndex) -> Floats:
    """Logarithms of the tremor and of the two measures of jerk: (3, episodes)."""
    tremor = np.maximum(index.numbers("tremor"), np.take(_NEGLIGIBLE_TREMOR, index.in_joint_space()))
    return np.array([np.log(tremor), *jerk_logs(index)])


def _limit(least: Floats, low: Floats, quartile: Floats, high: Floats) -> Floats:
    """The limit for shaking, from the values at `_QUANTILES`.

    In a normal distribution the outer two of those are one standard deviation apart.
    """
    return quartile + np.maximum(least, _DEVIATIONS * (high - low))


def _judge(measures: Floats, usual: Floats, limits: Floats) -> Shake:
    tremor, *jerks = np.nan_to_num(measures - limits, nan=0.0)
    trembles = tremor > 0
    ratio = np.exp(np.where(trembles, measures[0] - usual[0], measures[1] - usual[1]))
    return Shake(np.max([tremor, np.min(jerks, axis=0)], axis=0, initial=0), trembles, ratio)


def no_shake(episodes: int) -> Shake:
    return Shake(np.zeros(episodes), np.zeros(episodes, bool), np.ones(episodes))


def among_cohort(index: ScoreIndex, situation: Ints, winding: Floats) -> Shake:
    """Jerk is compared within a situation, since one route may have sharper corners than another.

    A hesitation is jerky too, but only shaking makes the path longer. `winding` says by how much it is, if known.
    """
    measures = _measures(index)
    usual, limits = np.empty_like(measures), np.empty_like(measures)
    for number, peers in enumerate((index.comparison, situation, situation)):
        low, usual[number], high = groups.quantiles(measures[number], peers, _QUANTILES)
        limit = _limit(_LEAST[number], low, usual[number], high)
        limits[number] = np.where(groups.count(peers) >= _FEWEST_PEERS, limit, np.nan)
    limits[1:, winding < _LEAST_WINDING] = np.nan
    return _judge(measures, usual, limits)


def against_robot(index: ScoreIndex, baselines: Baselines) -> Finding:
    """Rejects the plainly shaky among episodes that are too few to rank."""
    robot, names = columns.encode(columns.named(pa.table({"robot": index.column("robot")}), "robot"))
    known = np.array([baselines(name) for name in names.to_pylist()]).reshape(-1, 2, 2, 3)
    usual, limits = known[robot, :, index.in_joint_space().astype(np.intp)].transpose(1, 2, 0)
    measures = _measures(index)
    # Where several episodes are all that jerky, the task asks for it.
    size = groups.count(index.comparison)
    vigorous = (size >= 3) & (groups.count(index.comparison, (measures[1:] > limits[1:]).all(axis=0)) == size)
    limits[1:, vigorous] = np.nan
    shake = _judge(measures, usual, limits)
    shaky, peers = np.flatnonzero(shake.excess), "the steadier episodes of all tasks on this robot"
    return Finding(index.row[shaky], "rejected", "shaky", lambda at: shake.detail(shaky[at], peers), ADVICE)


def histogram_cells(scores: pa.Table) -> Ints:
    """Where each episode's three measures are counted in its robot's histogram: (episodes, 3).

    It is -1 for what is not known, and for all but people's sound episodes.
    """
    index = unsorted_index(scores)
    failed = columns.mask(pc.invert(columns.typed(scores, "success")))
    sound = ~has_problems(scores, Severity.INVALID) & ~failed & (kinds(scores) == HUMAN)
    measures = _measures(index)
    cells = (index.in_joint_space() * 3 + np.arange(3)[:, None]) * len(_BINS) + np.digitize(measures, _BINS[1:])
    return np.where(sound & ~np.isnan(measures), cells, -1).T


def histogram(cells: Ints) -> Ints:
    """How many episodes are in each cell. Those of several tables add up, so the gateway can keep one up to date."""
    return np.bincount(cells[cells >= 0], minlength=6 * len(_BINS)).reshape(6, len(_BINS))


def baselines_of(scores: pa.Table) -> Baselines:
    """The baselines of a table's robot models. Nothing is worked out until one is asked for."""
    cells, robots = cache(lambda: histogram_cells(scores)), cache(lambda: columns.named(scores, "robot"))
    return cache(lambda robot: baseline(histogram(cells()[columns.mask(pc.equal(robots(), robot))])))


def baseline(counts: Ints) -> Baseline:
    """The baseline of a robot's histogram. A limit is infinite if too few episodes have that measure.

    It moves only in whole bins, so that few arrivals change it.
    """
    below = counts.cumsum(axis=1)
    total = below[:, -1:]
    low, quartile, high = (_BINS[(below >= share * total).argmax(axis=1)] + 0.125 for share in _QUANTILES)
    limits = _limit(np.tile(_LEAST + _ACROSS_TASKS, 2), low, quartile, high)
    return tuple(quartile.tolist()), tuple(np.where(total[:, 0] >= _FEWEST_ON_ROBOT, limits, np.inf).tolist())
