"""Ranking: each episode's final cost and its rank, before a threshold or an override is applied.

docs/selection.md gives the steps, under "The rule".
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from fleetsift.analysers.score_tables import TAG_PREFIX
from fleetsift.model import columns
from fleetsift.model.scores import tag
from fleetsift.selection.checks import screen
from fleetsift.selection.consistency import Consistency, judge_consistency
from fleetsift.selection.context import Context, find_context, no_context
from fleetsift.selection.cost import Costs, costs, measure_for, metric_in_words
from fleetsift.selection.findings import Finding, Note, figures, worded
from fleetsift.selection.index import ScoreIndex, make_index, sort_order
from fleetsift.selection.policy import SMALLEST_SET, Limit, Rules
from fleetsift.selection.shake import Baselines, Shake, against_robot, among_cohort, no_shake
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

FEWEST_TO_RANK = 10
CLEARLY_WORSE = 3.0
"""An episode is clearly worse if its cost is this many standard deviations above the median of good work..."""
LEAST_MARGIN = 1.4
"""...and at least this much above it, which is the cost of taking about twice as long."""
_OPERATOR_MARGIN, _OPERATOR_DOUBT = 0.5, 10
"""An operator's median cost may be this much above that of good work. The rest is added to each of their episodes:
half of it for an operator with `_OPERATOR_DOUBT` episodes, and nearly all for one with many."""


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
    """The episodes of a group share a threshold."""
    place: Ints
    """In the group, from 0 for the best."""
    standing: Floats
    """The share of its comparison group's other episodes that it beats."""
    consistency: Consistency
    unranked: list[Finding]
    """The verdicts on all other episodes. Later ones replace earlier ones."""
    shaky_unranked: list[Finding]
    """Unranked episodes that are plainly shaky. They are rejected, unless the policy discards nothing."""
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
    valid, measure = screening.passed, measure_for(screening.passed, rules)
    measured = costs(valid, rules, measure)
    ranked, not_rankable = _rankable(valid, ~np.isnan(measured.cost), rules)
    index, measured = (valid, measured) if ranked.all() else (valid[ranked], measured[ranked])
    few = valid[groups.count(valid.comparison, ranked) == 0]

    in_context = rules.ranks_motion and rules.like_with_like and len(index) > 0
    judges_shake = rules.ranks_motion and rules.reject_shaky
    context = find_context(index) if in_context else no_context(index)
    consistency = judge_consistency(context, rules, measure if index is valid else lambda name: measure(name)[ranked])
    cost = context.like_with_like(measured.cost) if in_context else measured.cost
    shake = (
        among_cohort(index, context.situation, context.winding) if judges_shake and len(index) else no_shake(len(index))
    )
    steady_cost = np.where(shake.excess > 0, np.nan, cost)
    worse_from, operator_penalty = _against_good_work(steady_cost, context)

    ratio = consistency.sets.per_episode(np.where(consistency.consistent == 0, consistency.ratio, np.nan), len(index))
    set_penalty = np.where(np.isnan(ratio), 0.0, np.nan_to_num(groups.deviation(steady_cost, index.comparison)))
    cost = cost + np.maximum(set_penalty, operator_penalty if rules.ranks_motion and rules.weigh_operators else 0)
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
        worse_by_itself=steady_cost > worse_from,
        ratio=ratio,
        worse_from=worse_from,
        shake=shake,
        group=group,
        place=groups.places(group, order),
        standing=1 - groups.places(index.comparison, order) / (groups.count(index.comparison) - 1),
        consistency=consistency,
        unranked=screening.findings[::-1] + not_rankable,
        shaky_unranked=[against_robot(few, baselines)] if judges_shake and len(few) else [],
        against_baseline=few.row if judges_shake else few.row[:0],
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
