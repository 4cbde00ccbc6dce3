"""The threshold: where a ranking is cut, and the sentences that explain each side of the cut."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.selection import shake
from fleetsift.selection.cost import metric_in_words
from fleetsift.selection.findings import Finding, Verdict, figures, sentences, worded
from fleetsift.selection.policy import AUTO, Rules
from fleetsift.selection.ranking import Ranking
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

_KEPT = "It is good enough to keep."
_SPARED = "It is clearly worse than the cohort's good work, but is kept because the policy discards no more."
_FILLS_THE_SHARE = "It is not clearly worse than the rest, but the policy discards a fixed share."
_LESS_EFFICIENT = "It takes clearly longer, or goes clearly farther, than good episodes like it."
_JERKIER = "Its motion is clearly jerkier than that of good episodes like it."
_UNEVEN = "It is among the weaker episodes of a run whose quality varies widely."
_WEAK_OPERATOR = "Its operator's episodes as a whole are clearly less efficient or less smooth than the good work."
_WORSE = "It is clearly worse than the cohort's good work."
_WORSE_BY = {
    **dict.fromkeys(("psd", "psd_ac", "duration_s"), _LESS_EFFICIENT),
    **dict.fromkeys(("jerk_cartesian", "jerk_joint"), _JERKIER),
}


class Threshold:
    """The cut through each group of a ranking."""

    def __init__(self, ranking: Ranking, rules: Rules) -> None:
        self._ranking, self._rules = ranking, rules
        self._ranked = np.bincount(ranking.group)
        """How many episodes each group has. `_kept` and `_limit` are also by group."""
        dropped = np.floor(self._ranked * rules.most_discarded + groups.ROUNDING).astype(np.intp)
        if rules.discard == AUTO:
            dropped = np.minimum(dropped, np.bincount(ranking.group, ranking.clearly_worse).astype(np.intp))
        self._kept = np.maximum(self._ranked - dropped, 1)
        self._limit = np.full(len(self._ranked), np.nan)
        lasts = np.flatnonzero(ranking.place == self._kept[ranking.group] - 1)
        floor = ranking.worse_from[lasts] if rules.discard == AUTO else -np.inf
        self._limit[ranking.group[lasts]] = np.maximum(ranking.cost[lasts], floor)

    def thresholds(self) -> Floats:
        return self._limit[self._ranked > 0]

    def nearest_first(self) -> Ints:
        """The ranked rows, by the share of its group that lies between each and the cut."""
        ranking = self._ranking
        distance = np.abs(ranking.place + 0.5 - self._kept[ranking.group]) / self._ranked[ranking.group]
        return ranking.index.row[np.argsort(distance, kind="stable")]

    def findings(self) -> list[Finding]:
        """Later findings replace earlier ones."""
        ranking = self._ranking
        low, uneven = ranking.place >= self._kept[ranking.group], ~np.isnan(ranking.ratio)
        shaky, dropping = low & (ranking.shake.excess > 0), self._rules.inconsistent == "drop"
        return [
            *(ranking.shaky_unranked if self._rules.most_discarded else ()),
            self._finding(~low & ~uneven, "accepted", ""),
            self._finding(~low & uneven, "accepted", ""),
            *ranking.limited,
            self._finding(low & ~uneven, "rejected", "ranked_low"),
            self._dropped(uneven) if dropping else self._finding(low & uneven, "rejected", "inconsistent"),
            self._shaky(np.flatnonzero(shaky)),
        ]

    def _finding(self, which: Mask, verdict: Verdict, reason: str) -> Finding:
        members, kept = np.flatnonzero(which), verdict == "accepted"
        return Finding(self._ranking.index.row[members], verdict, reason, lambda at: self._detail(members[at], kept))

    def _shaky(self, members: Ints) -> Finding:
        def detail(at: Ints) -> pa.Array:
            return self._ranking.shake.detail(members[at], "the cohort's steadier episodes")

        return Finding(self._ranking.index.row[members], "rejected", "shaky", detail, shake.ADVICE)

    def _dropped(self, uneven: Mask) -> Finding:
        template = "Its set is inconsistent ({} times the others' ranges), and the policy drops such sets."
        detail = worded(template, figures(self._ranking.ratio[uneven], 2))
        return Finding(self._ranking.index.row[uneven], "rejected", "inconsistent", detail)

    def _detail(self, at: Ints, kept: bool) -> pa.Array:
        """The sentences for some episodes. All must be on one side of the cut, and alike in their sets' consistency."""
        ranking, group = self._ranking, self._ranking.group[at]
        template = f"{{}} Ranked {{}} of {{}}{_among(self._rules.scope)}; the best {{}} are kept."
        cause = pc.if_else(ranking.clearly_worse[at], _SPARED, _KEPT) if kept else self._causes(at)
        values = [cause, ranking.place[at] + 1, self._ranked[group], self._kept[group]]
        if not np.isnan(ranking.ratio[at[0]]):
            template += " Its set is inconsistent ({} times the others' ranges), which counts against it."
            values.append(figures(ranking.ratio[at], 2))
        if not kept:
            template += "{}"
            values.append(self._culprits(at))
        return sentences(template, *values)

    def _causes(self, at: Ints) -> pa.Array:
        """Why each of these episodes is rejected, in plain words."""
        ranking, costs = self._ranking, self._ranking.costs
        causes = pa.array(_WORSE_BY.get(name, _WORSE) for name in costs.metrics).take(costs.culprit[at])
        with_others = pc.if_else(np.isnan(ranking.ratio[at]), _WEAK_OPERATOR, _UNEVEN)
        causes = pc.if_else(ranking.worse_by_itself[at], causes, with_others)
        return pc.if_else(ranking.clearly_worse[at], causes, _FILLS_THE_SHARE)

    def _culprits(self, at: Ints) -> pa.Array:
        """The metric that adds most to the cost, if it is on the bad side of its median."""
        costs = self._ranking.costs
        ratio = figures(costs.ratios[costs.culprit[at], at])
        names = pa.array(map(metric_in_words, costs.metrics)).take(costs.culprit[at])
        named = sentences(" Its {} is {} times the median.", names, ratio)
        return pc.if_else(np.where(self._lower_is_worse[costs.culprit[at]], ratio < 1, ratio > 1), named, "")

    @cached_property
    def _lower_is_worse(self) -> Mask:
        return np.array([dict(self._rules.rank).get(name, 1) < 0 for name in self._ranking.costs.metrics])


def _among(scope: str) -> str:
    return {"cohort": "", "operator": " by its operator"}.get(scope, f" of its {scope}".replace("{}", ""))
