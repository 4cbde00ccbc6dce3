"""The provisional verdicts of every cohort: derived from the catalog when asked for, and kept until it changes."""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

import pyarrow as pa

from fleetsift.errors import Missing, Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift.model.columns import PIECE_ROWS
from fleetsift.model.verdicts import VERDICT_SCHEMA
from fleetsift.selection.policy import Policy
from fleetsift.selection.shake import Baseline
from fleetsift_client.errors import FleetsiftError
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.database import chunks
from fleetsift_common.catalog.summaries import StoredSummary
from fleetsift_common.catalog.tasks import TaskRow, Tasks
from fleetsift_curator import small_cohorts
from fleetsift_curator.baselines import RobotBaselines
from fleetsift_curator.cohort_view import Summary, View
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.review import overrides_in_force
from fleetsift_curator.score_cache import ScoreCache, revision_of
from fleetsift_curator.small_cohorts import Cohorts

_CACHED_EPISODES = 1_000_000
"""Past this many, the cohorts that were used longest ago are dropped from memory."""
_ON_DISK_WEIGHT = 0.3
"""What an episode counts as if its scores are on disk, and only its verdict is in memory."""
_COHORT_OVERHEAD = 200
"""The memory that even the smallest cohort's tables take, counted in episodes."""
_COHORTS_AHEAD = 500
"""`views` selects this many at a time, so that they all fit in memory until they are asked for."""
_LARGE_EPISODES = 10_000
_QUICK_S = 0.25
_BUSY_SHARE = 0.1
"""For callers who accept slightly old verdicts, a slow selection takes at most this share of the time."""


class _Basis(NamedTuple):
    """What a cohort's verdicts are derived from."""

    epoch: str
    revision: int
    task_ids: frozenset[str]
    policy: Policy

    @classmethod
    def of(cls, tasks: Sequence[TaskRow], policy: Policy) -> "_Basis":
        return cls(tasks[0].epoch, revision_of(tasks), frozenset(task.id for task in tasks), policy)

    def as_stored(self, cohort: Cohort) -> object:
        """The same in every process that would give the same verdicts, whatever the policy says of other tasks."""
        return self.revision, sorted(self.task_ids), self.policy.for_task(cohort.task)


@dataclass
class _Derived:
    """The result of a cohort's last selection."""

    basis: _Basis
    baseline: Baseline | None
    """The robot model's baseline of steadiness, if the verdicts also depend on it."""
    summary: Summary
    view: View | None = None
    """None if it is not in memory."""
    is_stored: bool = False

    def to_store(self, cohort: Cohort) -> StoredSummary:
        content = self.baseline, self.summary.to_json()
        return StoredSummary(cohort.prefix, self.basis.as_stored(cohort), self.basis.epoch, content)


@dataclass
class _CachedCohort:
    scores: ScoreCache
    lock: threading.Lock = field(default_factory=threading.Lock)
    derived: _Derived | None = None
    recent_until: float = 0.0

    def keep(self, derived: _Derived) -> None:
        """The summary stays the same object until the verdicts change, so that callers can tell when they have."""
        if self.derived and (self.derived.basis, self.derived.baseline) == (derived.basis, derived.baseline):
            self.derived.view = derived.view or self.derived.view
        else:
            self.derived = derived


class _TaskIndex:
    """The ids of each cohort's task texts, so that one cohort can be looked up without listing them all."""

    def __init__(self, catalog: Tasks) -> None:
        self._catalog, self._lock = catalog, threading.Lock()
        self._ids = defaultdict[tuple[str, str], set[str]](set)
        self._basis: object = None
        self._revision = 0

    def ids(self, text: str, robot: str, policy: Policy, epoch: str) -> list[str]:
        """The ids of the task texts that are grouped with this one. Some may have been removed since."""
        with self._lock:
            if self._basis != (policy, epoch):
                self._basis, self._revision = (policy, epoch), 0
                self._ids.clear()
            for task in self._catalog.changed_since(self._revision):
                self._ids[policy.key(task.task), task.robot].add(task.id)
                self._revision = max(self._revision, task.rewritten)
            return sorted(self._ids.get((policy.key(text), robot), ()))


class VerdictCache:
    """Safe to share between threads. Callers who ask for one cohort together share one selection."""

    def __init__(self, backends: Backends, policy: PolicySource) -> None:
        self._backends, self.policy = backends, policy
        self._cached: dict[Cohort, _CachedCohort] = {}
        self._index = _TaskIndex(backends.tasks)
        self._baselines = RobotBaselines(backends.tasks, backends.summaries)
        self._list_cohorts = lru_cache(1)(self._read_cohorts)
        self._batch_lock = threading.Lock()
        """Held while small cohorts are selected together, so that callers share that work."""
        self._sizes = OrderedDict[Cohort, int]()
        """Episodes in memory by cohort, the least recently used first."""
        self._total_size, self._sizes_lock = 0, threading.Lock()

    def cohorts(self) -> dict[Cohort, list[TaskRow]]:
        """Each cohort, sorted, with the task texts that the policy groups into it."""
        listed = self._list_cohorts(self._backends.tasks.clock(), self.policy.current())
        self._baselines.refresh()
        return dict(listed)

    def names(self) -> list[Cohort]:
        """The cohorts alone. Unlike `cohorts`, it never waits for a robot model's baseline to be worked out."""
        return list(self._list_cohorts(self._backends.tasks.clock(), self.policy.current()))

    def _read_cohorts(self, _clock: object, policy: Policy) -> dict[Cohort, list[TaskRow]]:
        grouped = defaultdict[tuple[str, str], list[TaskRow]](list)
        for task in self._backends.tasks.all():
            grouped[policy.key(task.task), task.robot].append(task)
        return dict(sorted((_cohort(tasks, policy), tasks) for tasks in grouped.values()))

    def tasks_of(self, cohort: Cohort) -> list[TaskRow]:
        """One cohort's task texts. Empty if it has no episodes."""
        found, tasks = self._find(cohort.task, cohort.robot)
        return tasks if found == cohort else []

    def cohort_of(self, task: str, robot: str) -> Cohort:
        return self._find(task, robot)[0]

    def _find(self, text: str, robot: str) -> tuple[Cohort, list[TaskRow]]:
        policy = self.policy.current()
        tasks = self._backends.tasks.find(self._index.ids(text, robot, policy, self._backends.database.epoch()))
        return _cohort(tasks, policy) if tasks else Cohort(policy.group(text), robot), tasks

    def view(self, cohort: Cohort, tasks: Sequence[TaskRow] | None = None, recent: bool = False) -> View:
        """The verdicts now. With `recent`, a very large cohort may lack its latest changes. Raises Missing."""
        cached = self._cached.get(cohort)
        if recent and cached and time.monotonic() < cached.recent_until and (view := self._last_view(cohort)):
            return view
        tasks = tasks or self._tasks(cohort)
        with (cached := self._entry(cohort)).lock:
            if cached.derived and cached.derived.baseline:
                self._baselines.refresh()
            policy = self.policy.current()
            view = self._current_view(cohort, tasks, policy) or self._derive(cached, cohort, tasks, policy)
        self._note_use(cohort, len(view.scores))
        return view

    def views(self, cohorts: Cohorts) -> Iterator[View]:
        """The verdicts of many cohorts, in order. Those that have lost all their episodes meanwhile are left out."""
        for some in chunks(list(cohorts.items()), _COHORTS_AHEAD):
            policy = self.policy.current()
            with self._batch_lock:
                self._select_small({key: tasks for key, tasks in some if not self._current_view(key, tasks, policy)})
            for cohort, tasks in some:
                with suppress(Missing):
                    yield self._current_view(cohort, tasks, policy) or self.view(cohort, tasks)

    def summary(self, cohort: Cohort, tasks: Sequence[TaskRow], recent: bool = False) -> Summary:
        """A cohort's summary. `tasks` is from a call of `cohorts`, and the summary is at least as new as that call."""
        return (self._current(cohort, tasks, self.policy.current()) or self.view(cohort, tasks, recent)).summary

    def summaries(self, cohorts: Cohorts) -> dict[Cohort, Summary]:
        """Like `summary` for many cohorts. Those that have lost all their episodes meanwhile are left out."""
        self.prepare(cohorts)
        found = {}
        for cohort, tasks in cohorts.items():
            with suppress(Missing):
                found[cohort] = self.summary(cohort, tasks)
        return found

    def prepare(self, cohorts: Cohorts) -> None:
        """Make `summary` quick for most of these cohorts: read their stored summaries, or select them together."""
        policy = self.policy.current()

        def out_of_date(some: Cohorts) -> Cohorts:
            return {cohort: tasks for cohort, tasks in some.items() if not self._current(cohort, tasks, policy)}

        if stale := out_of_date(cohorts):
            with self._batch_lock:
                self._restore(out_of_date(stale), policy)
                self._select_small(out_of_date(stale))

    def store_summaries(self) -> None:
        """Write the new summaries to the catalog, where other curators and this one's successor find them."""
        known = {cohort: cached.derived for cohort, cached in self._cached.copy().items() if cached.derived}
        new = {cohort: derived for cohort, derived in known.items() if not derived.is_stored}
        self._backends.summaries.store(derived.to_store(cohort) for cohort, derived in new.items())
        for derived in new.values():
            derived.is_stored = True
        self._baselines.store()

    def _restore(self, cohorts: Cohorts, policy: Policy) -> None:
        bases = {cohort: _Basis.of(tasks, policy) for cohort, tasks in cohorts.items()}
        stored = self._backends.summaries.find({each.prefix: basis.as_stored(each) for each, basis in bases.items()})
        baselines = cache(self._baselines.of)
        for cohort in (each for each in cohorts if each.prefix in stored):
            numbers, summary = stored[cohort.prefix]
            baseline = numbers and tuple(map(tuple, numbers))
            if not baseline or baseline == baselines(cohort.robot):
                self._offer(cohort, _Derived(bases[cohort], baseline, Summary.from_json(summary), is_stored=True))

    def _select_small(self, cohorts: Cohorts) -> None:
        """A batch that has a fault is left for `view`, so that the fault stops only the cohort that it is in."""
        policy = self.policy.current()
        for batch in small_cohorts.batches(self._backends.tasks, cohorts) if len(cohorts) > 1 else ():
            baselines = cache(self._baselines.of)
            try:
                selected = list(small_cohorts.select_batch(self._backends, batch, policy, baselines))
            except Unavailable:
                raise
            except FleetsiftError:
                continue
            for cohort, verdicts, overrides, uses_baseline in selected:
                scores = verdicts.drop_columns(VERDICT_SCHEMA.names)
                view = View(cohort, policy, overrides, scores, baselines, verdicts)
                baseline = baselines(cohort.robot) if uses_baseline else None
                self._offer(cohort, _Derived(_Basis.of(batch[cohort], policy), baseline, view.summary, view))
                self._note_use(cohort, len(scores))

    def _offer(self, cohort: Cohort, derived: _Derived) -> None:
        """Keep a result, unless another thread is busy with the cohort."""
        if (cached := self._entry(cohort)).lock.acquire(blocking=False):
            cached.keep(derived)
            cached.lock.release()

    def _entry(self, cohort: Cohort) -> _CachedCohort:
        return self._cached.get(cohort) or self._cached.setdefault(
            cohort, _CachedCohort(ScoreCache(self._backends.tasks))
        )

    def _current(self, cohort: Cohort, tasks: Sequence[TaskRow], policy: Policy) -> _Derived | None:
        """The cohort's last result, if it still holds."""
        if not (cached := self._cached.get(cohort)) or not (derived := cached.derived):
            return None
        same_baseline = derived.baseline in (None, self._baselines.last_known(cohort.robot))
        return derived if same_baseline and derived.basis == _Basis.of(tasks, policy) else None

    def _current_view(self, cohort: Cohort, tasks: Sequence[TaskRow], policy: Policy) -> View | None:
        return derived.view if (derived := self._current(cohort, tasks, policy)) else None

    def _last_view(self, cohort: Cohort) -> View | None:
        return derived.view if (derived := self._cached[cohort].derived) else None

    def _tasks(self, cohort: Cohort) -> list[TaskRow]:
        if not (tasks := self.tasks_of(cohort)):
            raise Missing(f"there is no cohort {cohort}")
        return tasks

    def _derive(self, cached: _CachedCohort, cohort: Cohort, tasks: Sequence[TaskRow], policy: Policy) -> View:
        if cached.scores.is_newer_than(tasks):
            tasks = self._tasks(cohort)  # the caller's list is older than what another has loaded
        if cached.derived:
            cached.derived.view = None  # a million verdicts take hundreds of megabytes
        cached.scores.give_back_memory()
        while not cached.scores.load(tasks):
            tasks = self._tasks(cohort)
        started, scores, baselines = time.monotonic(), cached.scores.table, cache(self._baselines.of)
        ids, names = [task.id for task in tasks], pa.repeat(cohort.task, len(scores))
        view = View(cohort, policy, overrides_in_force(self._backends, ids, scores, names), scores, baselines)
        uses_baseline = any(len(selection.ranking.against_baseline) for selection in view.selections)
        baseline = baselines(cohort.robot) if uses_baseline else None
        cached.keep(_Derived(_Basis.of(tasks, policy), baseline, view.summary, view))
        cached.scores.give_back_memory()
        took_s, large = time.monotonic() - started, len(scores) > _LARGE_EPISODES
        cached.recent_until = started + took_s / _BUSY_SHARE if large and took_s > _QUICK_S else 0.0
        return view

    def _note_use(self, cohort: Cohort, episodes: int) -> None:
        """Count a cohort as just used, and drop the least recently used ones while too much is in memory."""
        weight = _COHORT_OVERHEAD + episodes - int((1 - _ON_DISK_WEIGHT) * max(episodes - PIECE_ROWS, 0))
        with self._sizes_lock:
            self._total_size += weight - self._sizes.pop(cohort, 0)
            self._sizes[cohort] = weight
            while self._total_size > _CACHED_EPISODES and len(self._sizes) > 1:
                oldest, size = self._sizes.popitem(last=False)
                self._total_size -= size
                if (cached := self._cached[oldest]).lock.acquire(blocking=False):  # else its user counts it again
                    cached.scores.clear()
                    if cached.derived:
                        cached.derived.view = None
                    cached.lock.release()


def _cohort(tasks: Sequence[TaskRow], policy: Policy) -> Cohort:
    """The wording that came first names the cohort, so that a later one does not move its releases."""
    first = min(tasks, key=lambda task: (task.created_at, task.task))
    return Cohort(policy.group(first.task), first.robot)
