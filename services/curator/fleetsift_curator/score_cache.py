"""A cohort's score table, kept up to date from the catalog."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers.registry import score_schema
from fleetsift.labels.corrections import relabel_table
from fleetsift.model import columns
from fleetsift.model.mapped import on_disk, release_pages
from fleetsift.util.groups import Mask
from fleetsift_common.catalog.tasks import TaskRow, Tasks
from fleetsift_common.telemetry import log


class ScoreCache:
    """A cohort's score table. It keeps up by fetching only the rows that were added or updated.

    A row takes about 2 KB, or more with cameras. So all but the newest rows of a large cohort are in temporary files.
    """

    def __init__(self, catalog: Tasks) -> None:
        self._catalog = catalog
        self.clear()

    def clear(self) -> None:
        self._full: list[pa.Table] = []
        """The pieces that are on disk."""
        self._rest = _no_scores()
        """The newest rows, until they fill a piece."""
        self._ids, self._epoch, self._revision = frozenset[str](), "", 0

    @property
    def table(self) -> pa.Table:
        return pa.concat_tables([*self._full, self._rest])

    def is_newer_than(self, tasks: Sequence[TaskRow]) -> bool:
        return self._epoch == tasks[0].epoch and self._revision > revision_of(tasks)

    def load(self, tasks: Sequence[TaskRow]) -> bool:
        """Hold these tasks, at least as new as they were listed. False if they have lost episodes since."""
        ids, revision = frozenset(task.id for task in tasks), revision_of(tasks)
        if not self._only_added(tasks):
            self.clear()
        if (ids, revision) == (self._ids, self._revision):
            return True
        added = chain(
            self._catalog.scores(sorted(self._ids), self._revision), self._catalog.scores(sorted(ids - self._ids), 0)
        )
        self._update(added)
        self._ids, self._epoch, self._revision = ids, tasks[0].epoch, revision
        if not (whole := self._only_added(self._catalog.find(sorted(ids)))):
            self.clear()
        return whole

    def give_back_memory(self) -> None:
        """Return free memory to the system. What a large selection frees is too scattered for the next one to use."""
        if self._full:
            release_pages()
            pa.default_memory_pool().release_unused()

    def _update(self, added: Iterable[pa.Table]) -> None:
        """Add rows, in place of any with the same ids. Only pieces that lose a row are written again."""
        pieces, rest = list[pa.Table](), _no_scores()
        for piece in added:
            rest = _append(pieces, rest, piece)
        if self._full or self._rest:
            ids = pa.concat_tables([*pieces, rest])["episode_id"]
            replaced, start = columns.mask(pc.is_in(self.table["episode_id"], ids)), 0
            for piece in self._full:
                if (gone := replaced[start : (start := start + len(piece))]).any():
                    rest = _append(pieces, rest, piece.filter(~gone))
                else:
                    pieces.append(piece)
            rest = _append(pieces, self._rest.filter(~replaced[start:]), rest)
        self._full, self._rest = pieces, rest

    def _only_added(self, tasks: Sequence[TaskRow]) -> bool:
        """Whether every row in memory still belongs to these tasks."""
        unchanged = {task.id for task in tasks if task.epoch == self._epoch and task.rewritten <= self._revision}
        return self._ids <= unchanged and self._revision <= revision_of(tasks)


@cache
def _no_scores() -> pa.Table:
    return relabel_table(score_schema().empty_table(), [])


def revision_of(tasks: Sequence[TaskRow]) -> int:
    return max(task.revision for task in tasks)


def subset(scores: pa.Table, wanted: Mask) -> pa.Table:
    """The wanted rows of a score table. If they are many, they are on disk too."""
    pieces, rest = list[pa.Table](), _no_scores()
    for some in columns.piece_slices(len(scores)):
        rest = _append(pieces, rest, scores[some].filter(wanted[some]))
    return pa.concat_tables([*pieces, rest])


def _append(pieces: list[pa.Table], rest: pa.Table, more: pa.Table) -> pa.Table:
    """Join `rest` and `more`. If that fills a piece, it is added to `pieces`. Returns the rows that are left."""
    joined = pa.concat_tables([each for each in (rest, more) if len(each)] or [rest]).combine_chunks()
    if len(joined) < columns.PIECE_ROWS:
        return joined
    try:
        pieces.append(on_disk(joined))
    except OSError as error:
        log.warning("scores stay in memory, since a temporary file cannot be written", extra={"cause": str(error)})
        pieces.append(joined)
    release_pages()
    return _no_scores()
