"""Selection: verdicts from a score table, a policy and overrides. The order of the rows never matters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers.score_tables import structured
from fleetsift.model import columns
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import PROBLEMS
from fleetsift.model.verdicts import VERDICT_SCHEMA
from fleetsift.selection.consistency import PermutationTest
from fleetsift.selection.findings import Finding, sentences
from fleetsift.selection.legibility import with_legibility
from fleetsift.selection.overrides import Override, can_keep, overridden, share_with_copies
from fleetsift.selection.policy import RANKABLE, Discard, Policy, Rules, by_rules, cohort_tasks
from fleetsift.selection.ranking import Ranking, rank, ranking_columns
from fleetsift.selection.shake import Baselines, baselines_of
from fleetsift.selection.threshold import Threshold
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift_client.errors import FleetsiftError

_NONE: Mapping[str, Override] = MappingProxyType({})


class Verdicts:
    """The verdict on each row: that of the last finding which names it, unless a person decided otherwise."""

    def __init__(
        self, table: pa.Table, tasks: pa.Array, findings: list[Finding], overrides: Mapping[str, Override]
    ) -> None:
        self._table = table
        self._findings: list[Finding] = []
        self._deciding = np.zeros(len(table), np.intp)
        self._refused = np.zeros(len(table), bool)
        """Where an override would keep what cannot be kept."""
        self._add(findings)
        rows, own = overridden(table, overrides)
        if decided := dict(zip(rows.tolist(), own, strict=True)):
            duplicate = np.array([finding.reason == "duplicate" for finding in self._findings])[self._deciding]
            share_with_copies(table, tasks, decided, duplicate)
            self._override(np.array(list(decided)), list(decided.values()))

    def accepted(self) -> Mask:
        return np.array([finding.verdict == "accepted" for finding in self._findings], bool)[self._deciding]

    def finding(self, row: int) -> Finding:
        """The finding that decides the row's verdict."""
        return self._findings[int(self._deciding[row])]

    def columns(self) -> dict[str, pa.Array]:
        verdicts = pa.array([finding.verdict for finding in self._findings], pa.string())
        reasons = pa.array([finding.reason for finding in self._findings], pa.string())
        return {"verdict": verdicts.take(self._deciding), "reason": reasons.take(self._deciding)}

    def _add(self, findings: list[Finding]) -> None:
        for finding in findings:
            if len(finding.rows):
                self._deciding[finding.rows] = len(self._findings)
                self._findings.append(finding)

    def _override(self, rows: Ints, overrides: list[Override]) -> None:
        before = [self._findings[index] for index in self._deciding[rows]]
        problems = columns.Picker(rows).take(columns.typed(self._table, "problems", PROBLEMS)).to_pylist()
        keep = np.array([override.decision == "keep" for override in overrides])
        invalid = np.array([finding.verdict == "invalid" for finding in before])
        keepable = ~invalid | np.array(list(map(can_keep, (finding.reason for finding in before), problems)))
        details = pa.array([override.detail for override in overrides])
        kept, dropped = keep & keepable, ~keep & ~invalid
        self._refused[rows] = keep & ~keepable
        self._add(
            [
                Finding(rows[kept], "accepted", "override", details.filter(kept).take),
                Finding(rows[dropped], "rejected", "override", details.filter(dropped).take),
            ]
        )

    def details(self) -> pa.ChunkedArray:
        """Each row's reason in words. They are written in pieces, since that takes several times their memory."""
        position = np.zeros(len(self._table), np.intp)
        for finding in self._findings:
            position[finding.rows] = np.arange(len(finding.rows))
        pieces = columns.piece_slices(len(position))
        return pa.chunked_array([self._piece(rows, position[rows]) for rows in pieces], pa.string())

    def _piece(self, rows: slice, position: Ints) -> pa.Array:
        """`position` says where each row stands in its finding."""
        deciding, refused = self._deciding[rows], self._refused[rows]
        present = np.flatnonzero(np.bincount(deciding))
        parts = [self._findings[each].detail(position[deciding == each]) for each in present]
        place = np.empty_like(deciding)
        place[groups.by_group(deciding)] = np.arange(len(deciding))
        # From the same allocator as NumPy's arrays, so that the sentences reuse the memory that the ranking has freed.
        details = pc.take(pa.concat_arrays(parts), place, memory_pool=pa.system_memory_pool())
        if refused.any():
            details = pc.if_else(refused, sentences("{} (An override cannot keep it.)", details), details)
        return details


def flag_columns(flags: list[Finding], rows: int) -> dict[str, pa.Array]:
    """For each row, the sentences of all its flags, and their reason codes."""
    if not flags:
        return dict.fromkeys(("review_flags", "review_reasons"), pa.repeat("", rows))
    flagged = np.concatenate([flag.rows for flag in flags])
    details = pa.concat_arrays([flag.detail(np.arange(len(flag.rows))) for flag in flags])
    offsets = np.concatenate([[0], np.cumsum(np.bincount(flagged, minlength=rows))])
    reasons = pa.concat_arrays([pa.repeat(flag.reason, len(flag.rows)) for flag in flags])
    order = np.argsort(flagged, kind="stable")
    return {
        name: pc.binary_join(pa.ListArray.from_arrays(offsets, texts.take(order)), " ")
        for name, texts in (("review_flags", details), ("review_reasons", reasons))
    }


@dataclass(frozen=True, eq=False)
class Selection:
    """One cohort's verdicts, and what they rest on. Each part is computed when it is first asked for."""

    ranking: Ranking
    tasks: pa.Array
    rules: Rules
    overrides: Mapping[str, Override]

    def with_discard(self, fraction: Discard) -> "Selection":
        """The same ranking cut elsewhere. Its `accepted` and `thresholds` are quick; `table` also writes sentences."""
        return replace(self, rules=self.rules.updated({"discard": fraction}))

    @cached_property
    def table(self) -> pa.Table:
        """The rows as they were given, with the columns of VERDICT_SCHEMA."""
        added = (
            self._unworded | {"detail": self._verdicts.details()} | flag_columns(self.ranking.flags, len(self.tasks))
        )
        return columns.with_columns(self.ranking.index.table, {name: added[name] for name in VERDICT_SCHEMA.names})

    @property
    def unworded_table(self) -> pa.Table:
        """`table` without the details and the flags, which are slow to write and large."""
        return columns.with_columns(self.ranking.index.table, self._unworded)

    @cached_property
    def _unworded(self) -> dict[str, pa.Array]:
        return self._verdicts.columns() | ranking_columns(self.ranking) | {"cohort_task": self.tasks}

    @cached_property
    def accepted(self) -> Mask:
        """By row."""
        return self._verdicts.accepted()

    def finding(self, row: int) -> Finding:
        """The finding that decides a row's verdict."""
        return self._verdicts.finding(row)

    @cached_property
    def flagged(self) -> Mask:
        """By row: whether a check asks a person to look at the episode."""
        flagged = np.zeros(len(self.tasks), bool)
        for flag in self.ranking.flags:
            flagged[flag.rows] = True
        return flagged

    @property
    def notes(self) -> list[tuple[Cohort, str]]:
        """What the checks have to say about whole cohorts."""
        robots = columns.named(self.ranking.index.table, "robot")
        noted = (
            (Cohort(self.tasks[each.row].as_py(), robots[each.row].as_py()), each.text) for each in self.ranking.notes
        )
        return list(dict.fromkeys(noted))

    @property
    def thresholds(self) -> Floats:
        """The highest cost that is kept, for each group that is cut on its own. Empty if nothing is ranked."""
        return self._threshold.thresholds()

    @property
    def threshold(self) -> float | None:
        """The cohort's threshold, or None unless it has exactly one."""
        return float(self.thresholds[0]) if len(self.thresholds) == 1 else None

    def nearest_first(self) -> Ints:
        """The ranked rows, those nearest to their threshold first."""
        return self._threshold.nearest_first()

    @property
    def ranked_by(self) -> tuple[str, ...]:
        """The metrics in the cost."""
        return self.ranking.costs.metrics

    @cached_property
    def sets(self) -> pa.Table:
        """A row per set: `operator`, `robot_id`, `basis`, `set`, `episodes`, `cluster`, `consistent`, and for each of
        `set_metrics` its `range_<metric>` and standardised `z_<metric>`.

        Cluster 1 has the larger ranges. It is null where the sets were not clustered.
        """
        return self.ranking.consistency.table()

    @property
    def set_metrics(self) -> tuple[str, ...]:
        return self.ranking.consistency.metrics

    @property
    def permutation_test(self) -> PermutationTest:
        """Whether sets were labelled inconsistent, and why. Of several comparison groups, that with the most sets."""
        return max(self.ranking.consistency.tests.values(), key=lambda test: test.sets, default=PermutationTest(0))

    @cached_property
    def _threshold(self) -> Threshold:
        return Threshold(self.ranking, self.rules)

    @cached_property
    def _verdicts(self) -> Verdicts:
        findings = self.ranking.unranked + self._threshold.findings()
        return Verdicts(self.ranking.index.table, self.tasks, findings, self.overrides)


@dataclass(frozen=True, eq=False)
class FleetSelection:
    """The verdicts on any mix of cohorts."""

    scores: pa.Table
    policy: Policy
    parts: list[tuple[Selection, Mask]]
    """A selection for each distinct set of rules, with the rows that it covers."""
    baselines: Baselines

    @cached_property
    def table(self) -> pa.Table:
        """The rows as they were given, with the columns of VERDICT_SCHEMA."""
        if len(self.parts) == 1:
            return self.parts[0][0].table
        added = pa.concat_tables(selection.table.select(VERDICT_SCHEMA.names) for selection, _ in self.parts)
        added = added.take(np.argsort(np.concatenate([np.flatnonzero(own) for _, own in self.parts])))
        return columns.with_columns(self.scores, dict(zip(added.column_names, added.columns, strict=True)))

    @property
    def notes(self) -> list[tuple[Cohort, str]]:
        return sorted((note for selection, _ in self.parts for note in selection.notes), key=lambda note: note[0])

    @property
    def uses_baseline(self) -> Mask:
        """By row: whether the episode was judged against its robot's other work, for want of enough peers."""
        rows = np.zeros(len(self.scores), bool)
        for selection, own in self.parts:
            rows[np.flatnonzero(own)[selection.ranking.against_baseline]] = True
        return rows

    def cohort(self, rows: pa.Table) -> Selection:
        """The selection of the cohort that has these rows. One that was ranked along with others is ranked again."""
        first = self.parts[0][0]
        return (
            first
            if len(rows) == len(self.scores)
            else select_cohort(rows, self.policy, first.overrides, self.baselines)
        )


def select(scores: pa.Table, policy: Policy, overrides: Mapping[str, Override] = _NONE) -> pa.Table:
    """The same rows in the same order, with verdicts, for any mix of cohorts. Overrides go by id or by source."""
    return select_fleet(scores, policy, overrides).table


def select_fleet(scores: pa.Table, policy: Policy, overrides: Mapping[str, Override] = _NONE) -> FleetSelection:
    """Like `select`, and keeps the notes and what the verdicts rest on."""
    scores, tasks = _prepare(scores, policy)
    policy.check_scopes(scores)
    return _select_by_rules(scores, tasks, policy, overrides, baselines_of(scores))


def select_named(
    scores: pa.Table, tasks: pa.Array, policy: Policy, overrides: Mapping[str, Override], baselines: Baselines
) -> FleetSelection:
    """Like `select_cohort` for many cohorts at once, which is far quicker. `tasks` names each row's cohort."""
    return _select_by_rules(_prepare(scores, policy)[0], tasks, policy, overrides, baselines)


def _select_by_rules(
    scores: pa.Table, tasks: pa.Array, policy: Policy, overrides: Mapping[str, Override], baselines: Baselines
) -> FleetSelection:
    parts = []
    for rules, own in list(by_rules(tasks, policy)) or [(policy.rules, np.ones(0, bool))]:
        rows = (scores, tasks) if own.all() else (scores.filter(own), tasks.filter(own))
        parts.append((_select(*rows, rules, overrides, baselines), own))
    return FleetSelection(scores, policy, parts, baselines)


def select_cohort(
    scores: pa.Table,
    policy: Policy,
    overrides: Mapping[str, Override] = _NONE,
    baselines: Baselines | None = None,
    task: str | None = None,
) -> Selection:
    """Select within one cohort, keeping the thresholds, sets and permutation test for display.

    `baselines` stands for the robot's other work, and `task` is the cohort's name. Without them, the table decides.
    """
    scores, tasks = _prepare(scores, policy)
    for name, values in (("tasks", tasks), ("robots", columns.named(scores, "robot"))):
        if len(distinct := pc.unique(values)) > 1:
            raise FleetsiftError(f"a cohort cannot mix the {name} {distinct[0]} and {distinct[1]}")
    tasks = tasks if task is None else pa.repeat(task, len(scores))
    rules = policy.for_task(tasks[0].as_py()) if len(tasks) else policy.rules
    return _select(scores, tasks, rules, overrides, baselines or baselines_of(scores))


def _prepare(scores: pa.Table, policy: Policy) -> tuple[pa.Table, pa.Array]:
    policy.check_columns(scores.schema)
    ranked_by = (name for _, rules in policy.sections() for name, _ in rules.rank)
    if {*RANKABLE, *ranked_by}.isdisjoint(scores.column_names):
        raise FleetsiftError(f"not a score table: it needs at least one of the columns {', '.join(RANKABLE)}")
    scores = with_legibility(structured(scores), policy)
    return scores, cohort_tasks(scores, policy)


def _select(
    scores: pa.Table, tasks: pa.Array, rules: Rules, overrides: Mapping[str, Override], baselines: Baselines
) -> Selection:
    rows, decisions = overridden(scores, overrides)
    dropped = np.zeros(len(scores), bool)
    dropped[rows] = [each.decision == "drop" for each in decisions]
    return Selection(rank(scores, tasks, rules, dropped, baselines), tasks, rules, dict(overrides))
