"""Where the discard fraction cuts a ranking, and the sentences that explain each side of the cut."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift_curator.selection import groups
from fleetsift_curator.selection.columns import Floats, Ints, Mask
from fleetsift_curator.selection.findings import Finding, Verdict, figures, sentences
from fleetsift_curator.selection.ranking import Ranking
from fleetsift_curator.selection.rules import RANKABLE, Rules

_AMONG = {"cohort": "", "operator": " by its operator", "variant": " of its variant"}
_GLOSSES = {"psd": "psd, which grows with time and travel,"}
_CULPRITS = pa.array(_GLOSSES.get(name, name) for name in RANKABLE)


@dataclass(frozen=True)
class Threshold:
    """The cut through one group: the cohort, or one of its operators or variants if that is the policy's scope."""

    group: str
    """The operator or variant; empty for the cohort."""
    in_joint_space: bool
    cost: float
    """Of the worst episode that is kept."""
    kept: int
    ranked: int


class Cut:
    def __init__(self, ranking: Ranking, rules: Rules) -> None:
        self._ranking, self._rules = ranking, rules
        self._ranked = groups.count(ranking.group)
        dropped = np.floor(self._ranked * rules.discard + groups.ROUNDING).astype(np.intp)
        self._kept = np.maximum(self._ranked - dropped, 1)
        self._lasts = np.flatnonzero(ranking.place == self._kept - 1)

    def thresholds(self) -> list[Threshold]:
        """The largest group comes first."""
        lasts = self._lasts[np.lexsort((self._ranking.group[self._lasts], -self._ranked[self._lasts]))]
        sheet, scope = self._ranking.sheet[lasts], self._rules.scope
        names = [""] * len(lasts) if scope == "cohort" else sheet.text(scope).to_pylist()
        facts = (sheet.in_joint_space(), self._ranking.cost[lasts], self._kept[lasts], self._ranked[lasts])
        return list(map(Threshold, names, *(fact.tolist() for fact in facts)))

    def findings(self) -> list[Finding]:
        """Later findings replace earlier ones."""
        ranking = self._ranking
        low, uneven = ranking.place >= self._kept, ~np.isnan(ranking.ratio)
        dropping = self._rules.inconsistent == "drop"
        return [
            self._finding(~low & ~uneven, "accepted", ""),
            self._finding(~low & uneven, "accepted", ""),
            *ranking.limited,
            self._finding(low & ~uneven, "rejected", "ranked_low"),
            self._dropped(uneven) if dropping else self._finding(low & uneven, "rejected", "inconsistent"),
        ]

    def _finding(self, which: Mask, verdict: Verdict, reason: str) -> Finding:
        at = np.flatnonzero(which)
        return Finding(self._ranking.sheet.row[at], verdict, reason, lambda: self._detail(at, verdict == "accepted"))

    def _dropped(self, uneven: Mask) -> Finding:
        template = "Its set is inconsistent ({} times the others' ranges), and the policy drops such sets."
        ratio = self._ranking.ratio[uneven]
        rows = self._ranking.sheet.row[uneven]
        return Finding(rows, "rejected", "inconsistent", lambda: sentences(template, figures(ratio, 2)))

    def _detail(self, at: Ints, kept: bool) -> pa.Array:
        """For episodes that are all on one side of the cut, and all in consistent sets or all not."""
        ranking, cost = self._ranking, self._ranking.cost
        limits = np.empty(ranking.group.max() + 1)
        limits[ranking.group[self._lasts]] = cost[self._lasts]
        template = f"Ranked {{}} of {{}}{_AMONG[self._rules.scope]}; the best {{}} are kept. Cost {{}}, limit {{}}."
        values = [ranking.place[at] + 1, self._ranked[at], self._kept[at]]
        values += [_rounded(cost[at]), _rounded(limits[ranking.group[at]])]
        if not np.isnan(ranking.ratio[at[0]]):
            template += " Its set is inconsistent ({} times the others' ranges), which added {}."
            values += [figures(ranking.ratio[at], 2), _rounded(ranking.penalty[at])]
        if not kept:
            template += "{}"
            values.append(self._culprits(at))
        return sentences(template, *values)

    def _culprits(self, at: Ints) -> pa.Array:
        ratio = figures(self._ranking.costs.ratio[at])
        named = sentences(" Its {} is {} times the median.", _CULPRITS.take(self._ranking.costs.culprit[at]), ratio)
        exponents = dict(self._rules.rank)
        lower_is_worse = np.array([exponents.get(name, 1) < 0 for name in RANKABLE])[self._ranking.costs.culprit[at]]
        return pc.if_else(np.where(lower_is_worse, ratio < 1, ratio > 1), named, "")


def _rounded(costs: Floats) -> Floats:
    return np.round(costs, 3) + 0.0  # Adding 0 turns -0 into 0.
