"""Everything about a table that does not depend on the discard fraction or on overrides."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fleetsift_curator.selection import groups
from fleetsift_curator.selection.checks import screen
from fleetsift_curator.selection.columns import Floats, Ints, Mask
from fleetsift_curator.selection.consistency import Consistency, judge_consistency
from fleetsift_curator.selection.cost import Costs, costs, recentred_psd
from fleetsift_curator.selection.findings import Finding, worded
from fleetsift_curator.selection.limits import beyond_limit
from fleetsift_curator.selection.rules import Rules
from fleetsift_curator.selection.sheet import Sheet, make_sheet

FEWEST_TO_RANK = 10


@dataclass(frozen=True, eq=False)
class Ranking:
    """Arrays have an entry per episode of `sheet`: those that are ranked."""

    sheet: Sheet
    costs: Costs
    penalty: Floats
    """What an inconsistent set adds to the cost."""
    ratio: Floats
    """How many times wider the ranges of the inconsistent cluster are. NaN for episodes outside it."""
    group: Ints
    """Episodes that share a threshold."""
    place: Ints
    """In the group, from 0 for the best."""
    standing: Floats
    consistency: Consistency
    unranked: list[Finding]
    limited: list[Finding]

    def cost(self, at: Ints | slice = slice(None)) -> Floats:
        return self.costs.cost[at] + self.penalty[at]


def rank(table: pa.Table, tasks: pa.Array, rules: Rules) -> Ranking:
    """Rank any number of cohorts that have the same rules."""
    unranked, sheet = screen(make_sheet(table, tasks))
    psd = recentred_psd(sheet) if rules.recentre else sheet.numbers("psd")
    measured = costs(sheet, rules, psd)
    ranked, spared = _rankable(sheet, ~np.isnan(measured.cost), rules)
    sheet, measured, psd = sheet[ranked], measured[ranked], psd[ranked]

    consistency = judge_consistency(sheet, rules, psd)
    ratio = consistency.sets.per_episode(np.where(consistency.consistent == 0, consistency.ratio, np.nan), len(sheet))
    penalty = np.where(np.isnan(ratio), 0.0, groups.deviation(measured.cost, sheet.pool))
    # Rounded, so that episodes which differ only in the last bits of a score are a tie, and go by id.
    order = np.lexsort((sheet.id_rank, np.round(measured.cost + penalty, 9)))
    group = sheet.pool if rules.scope == "cohort" else groups.combine(sheet.pool, getattr(sheet, rules.scope))
    standing = 1 - groups.places(sheet.pool, order) / (groups.count(sheet.pool) - 1)
    limited = [beyond_limit(sheet, limit) for limit in rules.limits]
    place = groups.places(group, order)
    return Ranking(sheet, measured, penalty, ratio, group, place, standing, consistency, unranked + spared, limited)


def _rankable(valid: Sheet, has_cost: Mask, rules: Rules) -> tuple[Mask, list[Finding]]:
    """Which episodes can be ranked, and the findings that accept the others."""
    peers = groups.count(valid.pool, has_cost)
    few = has_cost & (peers < FEWEST_TO_RANK)
    needs = f"Ranking needs {FEWEST_TO_RANK} valid episodes that can be compared, and this is one of only {{}}."
    lacks = f"It has none of the metrics that the policy ranks by ({', '.join(dict(rules.rank))}), so it is kept."
    return has_cost & ~few, [
        Finding(valid.row[few], "accepted", "too_few_to_rank", worded(needs, peers[few])),
        Finding(valid.row[~has_cost], "accepted", "not_measured", worded(lacks)),
    ]
