"""A cohort's score table, kept up to date from the catalog."""

from collections.abc import Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers.registry import score_schema
from fleetsift.labels.corrections import relabel_table
from fleetsift_common.catalog.tasks import SCORE_PIECE_ROWS, TaskRow, Tasks


class ScoreCache:
    """A cohort's score table in memory. It keeps up by fetching only the rows that were added or updated."""

    def __init__(self, catalog: Tasks) -> None:
        self._catalog = catalog
        self.clear()

    def clear(self) -> None:
        self.table = _no_scores()
        self._ids, self._epoch, self._revision = frozenset[str](), "", 0

    def is_newer_than(self, tasks: Sequence[TaskRow]) -> bool:
        return self._epoch == tasks[0].epoch and self._revision > revision_of(tasks)

    def load(self, tasks: Sequence[TaskRow]) -> bool:
        """Hold these tasks, at least as new as they were listed. False if they have lost episodes since."""
        ids, revision = frozenset(task.id for task in tasks), revision_of(tasks)
        if not self._only_added(tasks):
            self.clear()
        if (ids, revision) == (self._ids, self._revision):
            return True
        added = [
            *self._catalog.scores(sorted(self._ids), self._revision),
            *self._catalog.scores(sorted(ids - self._ids), 0),
        ]
        self.table = _updated(self.table, added)
        self._ids, self._epoch, self._revision = ids, tasks[0].epoch, revision
        if not (whole := self._only_added(self._catalog.find(sorted(ids)))):
            self.clear()
        return whole

    def _only_added(self, tasks: Sequence[TaskRow]) -> bool:
        """Whether every row in memory still belongs to these tasks."""
        unchanged = {task.id for task in tasks if task.epoch == self._epoch and task.rewritten <= self._revision}
        return self._ids <= unchanged and self._revision <= revision_of(tasks)


@cache
def _no_scores() -> pa.Table:
    return relabel_table(score_schema().empty_table(), [])


def revision_of(tasks: Sequence[TaskRow]) -> int:
    return max(task.revision for task in tasks)


def _updated(scores: pa.Table, added: Sequence[pa.Table]) -> pa.Table:
    """The table with the added rows, in place of any with the same ids. Pieces that lose no row are not copied."""
    ids = pa.chunked_array([chunk for each in added for chunk in each["episode_id"].chunks], pa.string())
    replaced, kept, start = pc.is_in(scores["episode_id"], ids), [], 0
    for piece in scores.to_batches():
        gone = replaced.slice(start, len(piece)).combine_chunks()
        kept.append(piece.filter(pc.invert(gone)) if gone.true_count else piece)
        start += len(piece)
    return _rechunked(pa.concat_tables([pa.Table.from_batches(kept, scores.schema), *added]))


def _rechunked(scores: pa.Table) -> pa.Table:
    """Joins the small pieces that additions leave, without copying the bulk."""
    starts = range(0, len(scores) or 1, SCORE_PIECE_ROWS)
    return pa.concat_tables([scores.slice(start, SCORE_PIECE_ROWS).combine_chunks() for start in starts])
