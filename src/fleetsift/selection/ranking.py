"""Each episode's cost and rank, before a threshold or an override is applied."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fleetsift.analysers.motion.analyser import Motion
from fleetsift.analysers.registry import metrics
from fleetsift.analysers.score_tables import TAG_PREFIX
from fleetsift.model import columns
from fleetsift.model.scores import tag
from fleetsift.selection.checks import screen
from fleetsift.selection.consistency import Consistency, judge_consistency
from fleetsift.selection.context import Context, find_context, no_context
from fleetsift.selection.findings import Finding, Note, figures, worded
from fleetsift.selection.index import ScoreIndex, make_index, sort_order
from fleetsift.selection.policy import DEFAULT_RANK, SMALLEST_SET, Limit, Policy, Rules, by_rules, cohort_tasks
from fleetsift.selection.shake import Baselines, Shake, against_robot, among_cohort, no_shake
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift_client.errors import FleetsiftError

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


def _measure(index: ScoreIndex, rules: Rules) -> Measure:
    """Pauses are cut on export, so an episode is not also marked down for them."""
    read = index.moving if rules.ranks_motion and not rules.count_pauses else index.numbers
    psd = recentred_psd(index, read) if rules.recentre else read("psd")
    return lambda name: psd if name == "psd" else read(name)


def recentred_psd(index: ScoreIndex, read: Measure) -> Floats:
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


POINTS = 8
_PAIRS_AT_ONCE = 40_000
"""Of an episode and a goal."""
_TINY = 1e-9


def with_legibility(scores: pa.Table, policy: Policy) -> pa.Table:
    """Set `legibility` from the policy's goals wherever there is an `early_path`. Other rows keep what they have."""
    if "early_path" not in scores.column_names:
        return scores
    paths, values = (
        columns.typed(scores, "early_path", pa.list_(pa.float64())),
        columns.numbers(scores, "legibility").copy(),
    )
    has_path = columns.mask(pc.greater(pc.list_value_length(paths), 0))
    values[has_path] = np.nan
    any_goals = any(rules.goals for _, rules in policy.sections())
    for rules, own in by_rules(cohort_tasks(scores, policy), policy) if any_goals else ():
        if rules.goals:
            step = _PAIRS_AT_ONCE // len(rules.goals)
            for start in range(0, len(scores), step):
                wanted = (own & has_path)[start : start + step]
                points = _points(paths.slice(start, step).filter(wanted))
                values[start : start + step][wanted] = goal_entropy(points, np.array(rules.goals))
    if "legibility" not in scores.column_names:
        return scores.append_column("legibility", columns.nullable(values))
    return scores.set_column(scores.column_names.index("legibility"), "legibility", columns.nullable(values))


def goal_entropy(paths: Floats, goals: Floats) -> Floats:
    """The entropy in nats of the posterior over goals (goals, 3), for early paths (episodes, points, 3).

    A goal's cost is 1 / D + 1 / P. D is the path's mean distance to the other goals, and P its progress towards this
    one as a share of the distance from the start. The posterior is proportional to exp(-cost).
    """
    towards = goals[:, None] - paths[:, None]
    distance = np.maximum(np.sqrt(np.einsum("egpx,egpx->egp", towards, towards)), _TINY)
    mean = distance.mean(axis=2)
    from_others = (mean.sum(axis=1, keepdims=True) - mean) / (len(goals) - 1)
    advance = np.einsum("epx,egpx->egp", np.diff(paths, axis=1), towards[:, :, :-1]) / distance[:, :, :-1]
    progress = np.maximum(advance, 0).sum(axis=2) / distance[:, :, 0]
    cost = 1 / np.maximum(from_others, _TINY) + 1 / np.maximum(progress, _TINY)
    excess = cost - cost.min(axis=1, keepdims=True)
    weight = np.exp(-excess)
    total = weight.sum(axis=1)
    return np.asarray(np.log(total) + (weight * excess).sum(axis=1) / total)


def _points(paths: pa.ChunkedArray) -> Floats:
    if (np.asarray(pc.list_value_length(paths)) != POINTS * 3).any():
        raise FleetsiftError(f"column early_path: each entry must be {POINTS * 3} numbers")
    return np.asarray(pc.list_flatten(paths)).reshape(-1, POINTS, 3)


FEWEST_TO_RANK = 10
CLEARLY_WORSE = 3.0
"""Standard deviations above the median cost of good work..."""
LEAST_MARGIN = 1.4
"""...and at least this much, which is the cost of taking about twice as long."""
_OPERATOR_MARGIN, _OPERATOR_DOUBT = 0.5, 10
"""An operator's usual cost counts against their episodes where it is over this much above that of good work. It counts
half for an operator with this many episodes, and more for more."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """Arrays have an entry per episode of `index`: those that are ranked."""

    index: ScoreIndex
    context: Context
    costs: Costs
    """From the metrics alone."""
    cost: Floats
    """After the allowance for its context, and with what its set, its operator or its shaking adds."""
    worse_by_itself: Mask
    """Whether it is clearly worse even without what its set or its operator adds."""
    ratio: Floats
    """How many times wider the ranges of the inconsistent cluster are. NaN for episodes outside it."""
    worse_from: Floats
    """The cost above which an episode is clearly worse than the good work of its comparison group."""
    shake: Shake
    group: Ints
    """Episodes that share a threshold."""
    place: Ints
    """In the group, from 0 for the best."""
    standing: Floats
    consistency: Consistency
    unranked: list[Finding]
    """The verdicts on all other episodes. Later ones replace earlier ones."""
    shaky_unranked: list[Finding]
    """Those of them that are rejected as shaky, unless nothing may be discarded."""
    against_baseline: Ints
    """The rows that were too few to rank, and so were judged for shaking against their robot's baseline."""
    limited: list[Finding]
    """Ranked episodes that are beyond one of the policy's limits."""
    flags: list[Finding]
    notes: list[Note]

    @cached_property
    def clearly_worse(self) -> Mask:
        return self.cost > self.worse_from


def rank(table: pa.Table, tasks: pa.Array, rules: Rules, dropped: Mask, baselines: Baselines) -> Ranking:
    """Rank any number of cohorts that have the same rules. `dropped` has the rows that a person dropped."""
    screening = screen(make_index(table, tasks), rules, dropped)
    valid, measure = screening.passed, _measure(screening.passed, rules)
    measured = costs(valid, rules, measure)
    ranked, spared = _rankable(valid, ~np.isnan(measured.cost), rules)
    index, measured = (valid, measured) if ranked.all() else (valid[ranked], measured[ranked])
    few = valid[groups.count(valid.comparison, ranked) == 0]

    in_context = rules.ranks_motion and rules.like_with_like and len(index) > 0
    steady = rules.ranks_motion and rules.reject_shaky
    context = find_context(index) if in_context else no_context(index)
    consistency = judge_consistency(context, rules, measure if index is valid else lambda name: measure(name)[ranked])
    cost = context.like_with_like(measured.cost) if in_context else measured.cost
    shake = among_cohort(index, context.situation, context.winding) if steady and len(index) else no_shake(len(index))
    if_steady = np.where(shake.excess > 0, np.nan, cost)
    worse_from, habit = _against_good_work(if_steady, context)

    ratio = consistency.sets.per_episode(np.where(consistency.consistent == 0, consistency.ratio, np.nan), len(index))
    penalty = np.where(np.isnan(ratio), 0.0, np.nan_to_num(groups.deviation(if_steady, index.comparison)))
    cost = cost + np.maximum(penalty, habit if rules.ranks_motion and rules.weigh_operators else 0)
    # A recovery shows a policy how to correct a mistake, which skilled work seldom does, so it is never clearly worse.
    cost = np.where(context.recovers & (cost > worse_from), worse_from, cost)
    cost = np.where(shake.excess > 0, np.maximum(cost, worse_from) + shake.excess, cost)
    # Rounded, so that episodes which differ only in the last bits of a score are a tie, and go by id.
    order, group = sort_order(np.round(cost, 9), index.id_rank), _scopes(index, rules.scope)
    return Ranking(
        index=index,
        context=replace(context),  # Without what it has cached, which is large and seldom needed again.
        costs=measured,
        cost=cost,
        worse_by_itself=if_steady > worse_from,
        ratio=ratio,
        worse_from=worse_from,
        shake=shake,
        group=group,
        place=groups.places(group, order),
        standing=1 - groups.places(index.comparison, order) / (groups.count(index.comparison) - 1),
        consistency=consistency,
        unranked=screening.findings[::-1] + spared,
        shaky_unranked=[against_robot(few, baselines)] if steady and len(few) else [],
        against_baseline=few.row if steady else few.row[:0],
        limited=[_beyond_limit(index, limit) for limit in rules.limits],
        flags=screening.flags,
        notes=screening.notes,
    )


def _against_good_work(cost: Floats, context: Context) -> tuple[Floats, Floats]:
    """The cost from which an episode is clearly worse than good work, and what its operator's usual cost adds.

    Good work is that of the better half of the operators, and of those with too few episodes to tell.
    """
    peers, operator = context.index.comparison, context.operator
    level = np.where(groups.count(operator) >= SMALLEST_SET, groups.median(cost, operator), np.nan)
    good = np.where(level > groups.median(level, peers), np.nan, cost)
    middle = groups.median(good, peers)
    deviation = 1.4826 * groups.median(np.abs(good - middle), peers)
    worse_from = np.nan_to_num(middle + np.maximum(CLEARLY_WORSE * deviation, LEAST_MARGIN), nan=LEAST_MARGIN)
    count = groups.count(operator)
    return worse_from, np.fmax(level - middle - _OPERATOR_MARGIN, 0) * count / (count + _OPERATOR_DOUBT)


def _scopes(index: ScoreIndex, scope: str) -> Ints:
    """The groups that each have a threshold of their own."""
    if scope == "cohort":
        return index.comparison
    if scope == "operator":
        return groups.combine(index.comparison, index.operator)
    table = index.table
    is_column = scope in table.column_names and not pa.types.is_nested(table[scope].type)
    texts = columns.text(table, scope) if is_column else tag(table, scope.removeprefix(TAG_PREFIX))
    return groups.combine(index.comparison, columns.encode(texts)[0][index.row])


def _beyond_limit(index: ScoreIndex, limit: Limit) -> Finding:
    values = index.numbers(limit.metric)
    sign, share = (1, limit.quantile) if limit.side == "above" else (-1, 1 - limit.quantile)
    bound = sign * groups.quantile(sign * values, index.peers(limit.metric), share)
    beyond = np.flatnonzero(sign * values > sign * bound)
    names = np.full(len(beyond), metric_in_words(limit.metric))
    facts = figures(values[beyond], 5), figures(bound[beyond], 5)
    template = f"Its {{}} of {{}} is {limit.side} the limit of {{}}, the cohort's {limit.quantile:g} quantile."
    return Finding(index.row[beyond], "rejected", "metric_limit", worded(template, names, *facts))


def _rankable(valid: ScoreIndex, has_cost: Mask, rules: Rules) -> tuple[Mask, list[Finding]]:
    """Which episodes can be ranked, and the findings that accept the others."""
    peers = groups.count(valid.comparison, has_cost)
    few = has_cost & (peers < FEWEST_TO_RANK)
    needs = f"Ranking needs {FEWEST_TO_RANK} valid episodes that can be compared, and this is one of only {{}}."
    lacks = f"It has none of the metrics that the policy ranks by ({', '.join(dict(rules.rank))}), so it is kept."
    return has_cost & ~few, [
        Finding(valid.row[few], "accepted", "too_few_to_rank", worded(needs, peers[few])),
        Finding(valid.row[~has_cost], "accepted", "not_measured", worded(lacks)),
    ]


def ranking_columns(ranking: Ranking) -> dict[str, pa.Array]:
    """The verdict table's columns that come from the ranking. They are null for episodes that are not ranked."""
    index, consistency = ranking.index, ranking.consistency

    def column(values: Floats, kind: pa.DataType | None = None) -> pa.Array:
        by_row = np.full(len(index.table), np.nan)
        by_row[index.row] = values
        return columns.nullable(by_row, kind)

    return {
        "consistent": column(consistency.sets.per_episode(consistency.consistent, len(index)), pa.bool_()),
        "cost": column(ranking.cost),
        "standing": column(ranking.standing),
        "set": column(consistency.sets.per_episode(consistency.sets.numbers, len(index)), pa.int64()),
    }
