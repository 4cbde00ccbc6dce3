"""Each robot model's baseline of steadiness, against which cohorts that are too small to rank are judged.

A baseline comes from a histogram of all the robot's episodes. It is built when first needed, and then kept up to date
from the rows that change, so that an arrival does not mean reading the other cohorts again. Each task's part is
also stored in the catalog, so that a restart does not either.
"""

import threading
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.selection import shake
from fleetsift.selection.shake import Baseline
from fleetsift.util import groups
from fleetsift.util.groups import Ints
from fleetsift_client.episode import Array
from fleetsift_common.catalog.summaries import StoredSummaries, StoredSummary
from fleetsift_common.catalog.tasks import TaskRow, Tasks


@dataclass
class _Counted:
    """One task's part of its robot's histogram."""

    task: TaskRow
    ids: pa.Array | None
    """None if the part was stored by an earlier curator. Then any change means reading the whole task."""
    cells: Array
    """Where each episode is counted, so that it can be taken out again."""
    is_stored: bool = False

    def can_grow_into(self, task: TaskRow) -> bool:
        return self.ids is not None and task.rewritten <= self.task.revision

    def updated(self, new: "_Counted") -> "_Counted":
        """With the new episodes, in place of any that have the same ids."""
        same = pc.invert(pc.is_in(self.ids, new.ids))
        ids = pa.concat_arrays([pc.filter(self.ids, same), new.ids])
        return _Counted(new.task, ids, np.concatenate([self.cells[np.asarray(same)], new.cells]))

    def to_store(self) -> StoredSummary:
        cells_and_counts = [each.tolist() for each in np.unique(self.cells, return_counts=True)]
        return StoredSummary(self.task.id, self.task.revision, self.task.epoch, cells_and_counts)


class RobotBaselines:
    """Safe to share between threads."""

    def __init__(self, catalog: Tasks, summaries: StoredSummaries) -> None:
        self._catalog, self._summaries, self._lock = catalog, summaries, threading.Lock()
        self._clock = ("", 0)
        self._counted: dict[str, _Counted] = {}
        self._histograms: dict[str, Ints] = {}
        self._baselines: dict[str, Baseline] = {}

    def of(self, robot: str) -> Baseline:
        """The baseline as the catalog stands now."""
        with self._lock:
            self._catch_up()
            if robot not in self._baselines:
                self._histograms.setdefault(robot, shake.histogram(np.empty(0, np.intp)))
                self._count(self._restore(self._catalog.revised_since(robot, 0)[0]))
                self._baselines[robot] = shake.baseline(self._histograms[robot])
            return self._baselines[robot]

    def last_known(self, robot: str) -> Baseline | None:
        """As of the last call of `of` or `refresh`. It does not ask the catalog."""
        return self._baselines.get(robot)

    def refresh(self) -> None:
        with self._lock:
            if self._histograms:
                self._catch_up()

    def store(self) -> None:
        """Write the parts that have changed to the catalog."""
        with self._lock:
            new = [each for each in self._counted.values() if not each.is_stored]
        self._summaries.store(each.to_store() for each in new)
        for each in new:
            each.is_stored = True

    def _restore(self, tasks: list[TaskRow]) -> list[TaskRow]:
        """Count the tasks whose stored parts are up to date, and return the others."""
        stored = self._summaries.find({task.id: task.revision for task in tasks})
        for task in (each for each in tasks if each.id in stored):
            cells, counts = stored[task.id]
            self._replace(_Counted(task, None, np.repeat(np.array(cells, np.int16), counts), is_stored=True))
        return [task for task in tasks if task.id not in stored]

    def _catch_up(self) -> None:
        if (clock := self._catalog.clock()) == self._clock:
            return
        if clock[0] != self._clock[0]:
            self._counted, self._histograms, self._baselines = {}, {}, {}
        for robot in self._histograms:
            changed, count = self._catalog.revised_since(robot, self._clock[1])
            self._count(changed)
            if count != sum(each.task.robot == robot for each in self._counted.values()):
                self._forget_removed(robot)
            if robot in self._baselines:
                self._baselines[robot] = shake.baseline(self._histograms[robot])
        self._clock = clock

    def _count(self, tasks: list[TaskRow]) -> None:
        """Bring some tasks of one robot model up to date. Of one that has only grown, only the new rows are read."""
        grown = {task.id for task in tasks if task.id in self._counted and self._counted[task.id].can_grow_into(task)}
        for whole in self._read([task for task in tasks if task.id not in grown], 0):
            self._replace(whole)
        for new in self._read([task for task in tasks if task.id in grown], self._clock[1]):
            self._replace(self._counted[new.task.id].updated(new))

    def _replace(self, part: _Counted) -> None:
        if before := self._counted.get(part.task.id):
            self._histograms[part.task.robot] -= shake.histogram(before.cells)
        self._histograms[part.task.robot] += shake.histogram(part.cells)
        self._counted[part.task.id] = part

    def _read(self, tasks: list[TaskRow], after: int) -> list[_Counted]:
        if not tasks:
            return []
        texts = pa.array([task.task for task in tasks])
        ids, cells, owners = [pa.array([], pa.string())], [np.empty((0, 3), np.int16)], [np.empty(0, np.intp)]
        for piece in self._catalog.scores([task.id for task in tasks], after):
            ids += piece["episode_id"].chunks
            cells.append(shake.histogram_cells(piece).astype(np.int16))
            owners.append(np.asarray(pc.index_in(piece["task"], texts), np.intp))
        all_ids, all_cells = pa.concat_arrays(ids), np.concatenate(cells)
        owner = np.concatenate(owners)
        ends = np.cumsum(np.bincount(owner, minlength=len(tasks)))
        by_task = zip(tasks, np.split(groups.by_group(owner), ends[:-1]), strict=True)
        return [_Counted(task, all_ids.take(rows), all_cells[rows]) for task, rows in by_task]

    def _forget_removed(self, robot: str) -> None:
        live = {task.id for task in self._catalog.revised_since(robot, 0)[0]}
        for key in [key for key, each in self._counted.items() if each.task.robot == robot and key not in live]:
            self._histograms[robot] -= shake.histogram(self._counted.pop(key).cells)
