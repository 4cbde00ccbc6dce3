"""Selects many small cohorts in one pass. One by one, each would cost as much as a thousand episodes do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.model.cohort import Cohort
from fleetsift.selection.overrides import Override
from fleetsift.selection.policy import Policy
from fleetsift.selection.select import select_named
from fleetsift.selection.shake import Baselines
from fleetsift.util import groups
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.tasks import TaskRow, Tasks
from fleetsift_curator.review import overrides_in_force

Cohorts = Mapping[Cohort, Sequence[TaskRow]]
"""Some cohorts, each with its task texts."""

_SMALL_EPISODES, _BATCH_EPISODES = 1000, 20_000


class Selected(NamedTuple):
    cohort: Cohort
    verdicts: pa.Table
    overrides: dict[str, Override]
    uses_baseline: bool


def batches(catalog: Tasks, cohorts: Cohorts) -> Iterator[Cohorts]:
    """The small ones of these cohorts, in batches that each have several cohorts of one robot model."""
    sizes = catalog.sizes([task.id for tasks in cohorts.values() for task in tasks], _SMALL_EPISODES + 1)
    filled, found = defaultdict[str, int](int), defaultdict[tuple[str, int], dict[Cohort, Sequence[TaskRow]]](dict)
    for cohort, tasks in cohorts.items():
        if (size := sum(sizes.get(task.id, 0) for task in tasks)) <= _SMALL_EPISODES:
            found[cohort.robot, filled[cohort.robot] // _BATCH_EPISODES][cohort] = tasks
            filled[cohort.robot] += size
    return (batch for batch in found.values() if len(batch) > 1)


def select_batch(backends: Backends, batch: Cohorts, policy: Policy, baselines: Baselines) -> Iterator[Selected]:
    """Leaves out a cohort that lost episodes while it was read, and all of a batch that mixes score versions."""
    tasks = [task for own in batch.values() for task in own]
    ids = [task.id for task in tasks]
    if not (pieces := list(backends.tasks.scores(ids, 0))):
        return
    scores = pa.concat_tables(pieces).combine_chunks()
    if len(scores["score_version"].unique()) > 1:
        return
    intact = {(task.id, task.epoch, task.rewritten) for task in backends.tasks.find(ids)}
    task_of_row = np.asarray(pc.index_in(scores["task"], pa.array([task.task for task in tasks])), np.intp)
    cohort_of_row = np.repeat(np.arange(len(batch)), list(map(len, batch.values())))[task_of_row]
    names = pa.array([cohort.task for cohort in batch]).take(cohort_of_row)
    overrides = overrides_in_force(backends, ids, scores, names)
    selection = select_named(scores, names, policy, overrides, baselines)
    verdicts, uses_baseline = selection.table.combine_chunks().to_batches()[0], selection.uses_baseline
    cohorts = list(batch)
    for rows in groups.members(cohort_of_row, np.ones(len(scores), bool)):
        cohort = cohorts[cohort_of_row[rows[0]]]
        if intact.issuperset((task.id, task.epoch, task.rewritten) for task in batch[cohort]):
            table = pa.table(verdicts.take(rows))  # A copy, since a slice would keep the whole batch in memory.
            decided = {key: overrides[key] for key in table["episode_id"].to_pylist() if key in overrides}
            yield Selected(cohort, table, decided, bool(uses_baseline[rows].any()))
