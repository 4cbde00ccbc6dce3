"""Relabels, keeps or drops all the episodes that match some conditions, and takes such an edit back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.errors import BadRequest, Missing
from fleetsift.labels.conditions import Where
from fleetsift.labels.corrections import Labels
from fleetsift.model import columns
from fleetsift.model.cohort import Cohort
from fleetsift.selection.overrides import can_keep
from fleetsift_client import limits
from fleetsift_client.validation import check_text
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.edits import Edit
from fleetsift_common.catalog.journal import new_id
from fleetsift_common.catalog.tasks import TaskRow
from fleetsift_curator.review import DECISIONS
from fleetsift_curator.verdict_cache import VerdictCache

_KEPT = ("episode_id", "source", "task", "robot", "robot_id", "operator", "started_at", "verdict", "reason", "problems")


@dataclass(frozen=True)
class Change:
    """What a person asks for: either new labels or a decision."""

    author: str
    note: str = ""
    labels: Labels = field(default_factory=dict)
    """As `checked_labels` gives them."""
    decision: str = ""
    standing: bool = False
    """Whether it also holds for episodes that are still to come."""

    def check(self, where: Where, ids: Sequence[str] = ()) -> None:
        check_text("note", self.note, limits.TEXT_CHARACTERS)
        check_text("author", self.author)
        if bool(self.labels) == bool(self.decision) or self.decision not in ("", *DECISIONS):
            raise BadRequest(f"give either labels to set, or one of the decisions {', '.join(DECISIONS)}")
        if not (where or ids):
            raise BadRequest("name the episodes, by their ids or with --where")
        if self.standing and (ids or self.decision == "undo"):
            raise BadRequest("a standing rule sets labels, keeps or drops, and takes --where but no ids")
        if self.standing and (unstable := [each for each in where.conditions if each.needs_selection]):
            raise BadRequest(f"a standing rule cannot test {unstable[0].key}, which the rule itself would change")


@dataclass(frozen=True)
class Match:
    """The episodes that some conditions pick."""

    where: Where
    cohorts: dict[Cohort, pa.Table]
    """Some columns of their verdicts. Only cohorts that have any are here."""
    why_nothing: str = ""
    """If nothing matches, a sentence that says why."""

    def __len__(self) -> int:
        return sum(map(len, self.cohorts.values()))

    @property
    def ids(self) -> list[str]:
        return [each for table in self.cohorts.values() for each in table["episode_id"].to_pylist()]

    def unkeepable(self) -> int:
        """How many have a defect that a decision to keep cannot overrule."""
        invalid = (table.filter(pc.equal(table["verdict"], "invalid")) for table in self.cohorts.values())
        return sum(not can_keep(row["reason"], row["problems"]) for table in invalid for row in table.to_pylist())


class Editor:
    def __init__(self, backends: Backends, verdicts: VerdictCache) -> None:
        self._backends, self._verdicts = backends, verdicts

    def match(self, where: Where, ids: Sequence[str] = (), received_by: datetime | None = None) -> Match:
        """The episodes that meet the conditions, among `ids` if there are any. Raises Missing for an unknown id.

        `received_by` leaves out what has arrived since a person was shown the matches.
        """
        late = pa.array(self._backends.episodes.received_after(received_by) if received_by else [], pa.string())
        tables, found = self._candidates(where, ids), {}
        if not tables:
            return Match(where, {}, where.on("task", "robot").why_nothing([self._task_table()]))
        where.check_tags(tables.values())
        for cohort, table in tables.items():
            if (chosen := where.matches(table) & ~columns.mask(pc.is_in(table["episode_id"], late))).any():
                found[cohort] = table.select(_KEPT).filter(chosen)
        return Match(where, found, "" if found else where.why_nothing(list(tables.values())))

    def apply(self, match: Match, change: Change) -> Edit:
        """Record an edit, which reaches the next release. Only a standing rule may match nothing yet."""
        ids, now = match.ids, datetime.now(UTC)
        if not ids and not change.standing:
            raise Missing(f"{match.why_nothing}; nothing was changed")
        change.check(match.where, () if change.standing else ids)
        edit = Edit(new_id(now), now, conditions=match.where.texts(), matched=len(ids), **vars(change))
        self._backends.edits.add(edit, () if edit.standing and edit.decision else ids)
        if edit.standing and edit.labels:
            with suppress(BadRequest):  # the rule has cleared a tag that it tests
                self._backends.edits.extend(edit, sorted({*self.match(match.where).ids} - {*ids}))
        return edit

    def undo(self, name: str, author: str, note: str = "") -> Edit:
        """Take back the edit whose id ends in `name`, or end that standing rule. Returns it."""
        check_text("note", note, limits.TEXT_CHARACTERS)
        check_text("author", author)
        journal, now = self._backends.edits.all(), datetime.now(UTC)
        found = [each for each in journal if name in (each.id, short_id(each.id)) and not each.undoes]
        if len(found) != 1:
            raise Missing(f"there is no edit {name[:40]!r}; `fleetsift edits list` shows them")
        if not any(each.undoes == found[0].id for each in journal):
            self._backends.edits.add(Edit(new_id(now), now, author, note, undoes=found[0].id))
        return found[0]

    def _candidates(self, where: Where, ids: Sequence[str]) -> dict[Cohort, pa.Table]:
        """The verdicts that need testing. A cohort that its task or robot rules out is not loaded."""
        stored = self._backends.episodes.find(ids)
        if absent := [each for each in ids if each not in stored]:
            raise Missing(f"there is no episode {absent[0][:140]}; nothing was changed")
        names = {(each.task, each.robot) for each in stored.values()}
        cohorts = {
            cohort: tasks
            for cohort, tasks in self._verdicts.cohorts().items()
            if (not ids or any((task.task, task.robot) in names for task in tasks))
            and where.on("task", "robot").matches(_task_rows(cohort, tasks)).any()
        }
        return {
            view.cohort: view.table.filter(pc.is_in(view.table["episode_id"], pa.array(ids))) if ids else view.table
            for view in self._verdicts.views(cohorts)
        }

    def _task_table(self) -> pa.Table:
        parts = [_task_rows(cohort, tasks) for cohort, tasks in self._verdicts.cohorts().items()]
        return pa.concat_tables(parts or [_task_rows(Cohort("", ""), [])])


def short_id(edit_id: str) -> str:
    """The random end of an edit's id, by which people name it."""
    return edit_id.rpartition("-")[2]


def _task_rows(cohort: Cohort, tasks: Sequence[TaskRow]) -> pa.Table:
    rows = [{"task": task.task, "robot": task.robot, "cohort_task": cohort.task} for task in tasks]
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("task", "robot", "cohort_task"), pa.string())))
