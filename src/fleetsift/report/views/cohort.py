"""A cohort's verdicts, and what several pages derive from them: the ranking, metric percentiles and operators."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers import Metric
from fleetsift.analysers.registry import metrics
from fleetsift.fleet.answers import FleetAnswers
from fleetsift.model import columns
from fleetsift.model.cohort import Cohort
from fleetsift.model.verdicts import Tally
from fleetsift.selection.select import Selection
from fleetsift.util.groups import Floats, Ints, Mask, middle

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class CohortTable:
    """Enough for a cohort's heading and its list."""

    cohort: Cohort
    table: pa.Table

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.table)


@dataclass(frozen=True, eq=False)
class CohortView(CohortTable):
    """The table starts with the selection's rows. Any after those await a rescore, and cannot be compared with them."""

    selection: Selection

    def numbers(self, name: str) -> Floats:
        """A column, over the selection's rows."""
        return np.asarray(self.selection.table[name], np.float64)

    def find(self, episode_id: str) -> int | None:
        index: int = pc.index(self.table["episode_id"], episode_id).as_py()
        return index if index >= 0 else None

    def row(self, index: int) -> Row:
        row: Row = self.table.slice(index, 1).to_pylist()[0]
        return row

    def ids(self, rows: Ints) -> list[str]:
        return list(columns.take(self.table.select(["episode_id"]), rows)["episode_id"].to_pylist())

    @cached_property
    def answers(self) -> FleetAnswers:
        """The Fleet page's answers, for this cohort alone."""
        return FleetAnswers.of(self.table)

    @cached_property
    def valid(self) -> Mask:
        return columns.mask(pc.not_equal(self.selection.table["verdict"], "invalid"))

    @cached_property
    def ranked(self) -> Ints:
        """Rows, best first."""
        rows = self.selection.ranking.index.row
        return rows[np.argsort(-self.selection.ranking.standing, kind="stable")]

    @cached_property
    def by_nearness(self) -> Ints:
        """The valid rows in review order: the flagged, then from the nearest to its threshold, then the unranked."""
        unranked = np.flatnonzero(self.valid & np.isnan(self.numbers("standing")))
        rows = np.concatenate([self.selection.nearest_first(), unranked])
        return rows[np.argsort(~self.selection.flagged[rows], kind="stable")]


_BEST, _SAMPLE = 5, 32


@dataclass(frozen=True)
class Standing:
    """One metric of one episode, against its peers."""

    metric: Metric
    value: float
    ratio: float | None
    """The value as a multiple of the peers' median, where that has a meaning."""
    below: float | None
    """The share of its peers that have a lower value. Equal ones count half."""
    ranks: bool


class Peers:
    """Compares an episode with its cohort: never angles with metres, nor estimated effort with recorded."""

    def __init__(self, view: CohortView) -> None:
        self.view = view
        self._medians: dict[tuple[str, bool, bool], float] = {}

    @cached_property
    def best(self) -> list[str]:
        ranked = self.view.ranked
        return self.view.ids(ranked[self.view.selection.accepted[ranked]][:_BEST])

    @cached_property
    def sample(self) -> dict[str, Row]:
        """The rows of some accepted episodes, by id. They go by a hash, so few change when more episodes arrive."""
        table, accepted = self.view.selection.table, np.flatnonzero(self.view.selection.accepted)
        keys = pa.table({name: columns.text(table, name).take(accepted) for name in ("fingerprint", "episode_id")})
        chosen = (
            accepted[np.asarray(pc.bottom_k_unstable(keys, _SAMPLE, keys.column_names), np.intp)]
            if len(keys)
            else accepted
        )
        return {row["episode_id"]: row for row in columns.take(table, chosen).to_pylist()}

    def standings(self, index: int) -> list[Standing]:
        """A row's metrics. Those that rank it come first, with the same figures as its reason gives."""
        row, ranked = self.view.row(index), dict(self._ranked_standings(index))
        others = (name for name in metrics() if name not in ranked and row.get(name) is not None)
        return [*ranked.values(), *(self._standing(name, row) for name in others)]

    def over_median(self, name: str, rows: Mask) -> Floats:
        """These rows' values as multiples of their peers' median. NaN where that is 0."""
        in_metres, in_angles = (self._median(name, in_joints) or np.nan for in_joints in (False, True))
        return self.view.numbers(name)[rows] / np.where(self._in_joints[rows], in_angles, in_metres)

    def _ranked_standings(self, index: int) -> Iterator[tuple[str, Standing]]:
        ranking, row = self.view.selection.ranking, self.view.row(index)
        for at in np.flatnonzero(ranking.index.row == index):
            for name, values, ratios in zip(
                ranking.costs.metrics, ranking.costs.values, ranking.costs.ratios, strict=True
            ):
                if not np.isnan(values[at]):
                    group = ranking.index.peers(name)
                    below = _share_below(values[(group == group[at]) & ~np.isnan(values)], values[at])
                    ratio = None if np.isnan(ratios[at]) else float(ratios[at])
                    yield name, Standing(_described(name, row), float(values[at]), ratio, below, ranks=True)

    def _standing(self, name: str, row: Row) -> Standing:
        kind = (name, row["basis"] == "joints", name == "effort" and row["effort_source"] == "estimated")
        metric, value = _described(name, row), row[name]
        if len(peers := self._values(*kind)) < 2:
            return Standing(metric, value, None, None, ranks=False)
        median = self._median(*kind)
        # A shaky episode's reason gives its tremor against the steadier episodes. A second figure would seem to differ.
        has_ratio = median and not peers.min() < 0 < peers.max() and (name, row["reason"]) != ("tremor", "shaky")
        ratio = value / median if has_ratio else None
        return Standing(metric, value, ratio, _share_below(peers, value), ranks=False)

    def _median(self, name: str, in_joints: bool, estimated: bool = False) -> float:
        if (key := (name, in_joints, estimated)) not in self._medians:
            self._medians[key] = middle(self._values(*key))
        return self._medians[key]

    def _values(self, name: str, in_joints: bool, estimated: bool) -> Floats:
        values = self.view.numbers(name)
        alike: Mask = self.view.valid & ~np.isnan(values) & (self._in_joints == in_joints)
        if name == "effort":
            alike &= self._equals("effort_source", "estimated") == estimated
        return values[alike]

    @cached_property
    def _in_joints(self) -> Mask:
        return self._equals("basis", "joints")

    def _equals(self, name: str, value: str) -> Mask:
        return columns.mask(pc.equal(self.view.selection.table[name], value))


def _described(name: str, row: Row) -> Metric:
    metric = metrics().get(name) or Metric(name, "", "A column of the score table")
    if name == "effort" and row["effort_source"] == "estimated":
        return metric._replace(meaning="Estimated from the robot's model")
    return metric._replace(unit="rad²") if name == "psd" and row["basis"] == "joints" else metric


def _share_below(peers: Floats, value: float) -> float:
    return float(np.count_nonzero(peers < value) + np.count_nonzero(peers <= value)) / 2 / len(peers)


_WHO = ["operator", "robot_id"]


@dataclass(frozen=True)
class Operator:
    name: str
    robot_id: str
    """Only for one who has no name."""
    episodes: int
    accepted: int
    valid: int
    standing: float | None
    """The mean, if any episode is ranked."""
    sets: int | None
    uneven_sets: int | None

    def rows_in(self, table: pa.Table) -> Mask:
        """In a table of episodes or of sets."""
        who = columns.operators(table)
        return columns.mask(pc.and_(pc.equal(who["operator"], self.name), pc.equal(who["robot_id"], self.robot_id)))


def operators_of(view: CohortView) -> list[Operator]:
    """The busiest first."""
    table, sets = view.selection.table, view.selection.sets
    facts = {"accepted": view.selection.accepted, "valid": view.valid, "standing": table["standing"]}
    episodes = _totals(table, facts, [("valid", "count"), ("accepted", "sum"), ("valid", "sum"), ("standing", "mean")])
    uneven = pc.invert(sets["consistent"]).fill_null(False)
    labels = _totals(sets, {"uneven": uneven}, [("uneven", "count"), ("uneven", "sum")])
    joined = episodes.join(labels, _WHO, use_threads=False)
    found = map(Operator, *(column.to_pylist() for column in joined.columns))
    return sorted(found, key=lambda each: (-each.episodes, each.name, each.robot_id))


def _totals(table: pa.Table, facts: dict[str, object], totals: list[tuple[str, str]]) -> pa.Table:
    """A row for each operator: who it is, and then the totals in their order."""
    return pa.table(columns.operators(table) | facts).group_by(_WHO, use_threads=False).aggregate(totals)


class ChartData:
    """A cohort with the comparisons that several of its pages share."""

    def __init__(self, view: CohortView) -> None:
        self.view, self.peers = view, Peers(view)

    @cached_property
    def operators(self) -> list[Operator]:
        return operators_of(self.view)
