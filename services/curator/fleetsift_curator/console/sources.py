"""What the console's pages are made from."""

import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from itertools import starmap
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa
from markupsafe import Markup

from fleetsift.analysers.registry import score_schema
from fleetsift.datasets.idle import Pause
from fleetsift.datasets.waits import Waits
from fleetsift.errors import Missing, Unavailable
from fleetsift.fleet.answers import FleetAnswers
from fleetsift.fleet.summary import FleetSummary
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import Scorer, Trace
from fleetsift.model.verdicts import VERDICT_SCHEMA
from fleetsift.releases.curated import ReleaseInfo
from fleetsift.report.views.cohort import ChartData, CohortView, Row
from fleetsift.report.views.fleet import Arrivals, CohortLine
from fleetsift.report.views.listing import LISTED, Listing
from fleetsift.report.views.overview import overview_page
from fleetsift.report.views.render import Links, cohort_path
from fleetsift.report.views.timeline import pauses_of
from fleetsift_client.errors import FleetsiftError
from fleetsift_client.validation import check_text
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.database import chunks
from fleetsift_common.catalog.episodes import Stored
from fleetsift_common.catalog.fleet import hourly_intake
from fleetsift_common.catalog.tasks import TaskRow
from fleetsift_common.records import Received
from fleetsift_curator.archive import read_episodes
from fleetsift_curator.cohort_view import Summary, View
from fleetsift_curator.console.cache import NotReady, RefreshingCache
from fleetsift_curator.publisher import Publisher
from fleetsift_curator.verdict_cache import VerdictCache

T = TypeVar("T")

LINKS = Links()
_NO_VERDICTS = pa.unify_schemas([score_schema(), VERDICT_SCHEMA]).empty_table()
_INTAKE = timedelta(days=14)
_OPEN_COHORTS, _OPEN_EPISODES = 6, 1_000_000
"""An open cohort stays in memory even when the verdict cache has let it go."""
_MANY_COHORTS, _MANY_EPISODES = 100, 10_000
"""A gateway with more of either is large: a page that waited for its verdicts would seem to hang."""
_COHORTS_PER_STEP = 200
"""A waiting page's progress moves on by this many."""
_MOST_KEPT_READY = 300_000
"""Episodes. With more, only a curator whose console is opened spends the memory on the pages of the whole fleet."""


class Snapshot(ChartData):
    """A cohort at one moment."""

    def __init__(self, verdicts: View, at: datetime) -> None:
        """The verdicts cover every episode that had arrived by the time `at`."""
        super().__init__(CohortView(verdicts.cohort, verdicts.table, verdicts.selections[0]))
        self.verdicts, self.at = verdicts, at

    @cached_property
    def listing(self) -> Listing:
        return Listing(self.view.table)

    @cached_property
    def overview(self) -> Markup:
        return overview_page(LINKS, self.view)


@dataclass(frozen=True)
class FleetSnapshot:
    """The episodes of every cohort at one moment, with the few columns that the list needs."""

    listing: Listing
    at: datetime


class FrontPage(NamedTuple):
    """What the Fleet page shows that is slow to work out."""

    summaries: dict[Cohort, Summary]
    answers: FleetAnswers
    arrivals: list[Arrivals]


class _ByCohort(Generic[T]):
    """Something that is made from each cohort's verdicts, and kept until those change."""

    def __init__(self, verdict_cache: VerdictCache, make: Callable[[pa.Table], T]) -> None:
        self._verdict_cache, self._make = verdict_cache, make
        self._made: dict[Cohort, tuple[Summary, T]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        """How many cohorts it has got through so far."""
        return len(self._made)

    def of_all(self) -> dict[Cohort, tuple[Summary, T]]:
        with self._lock:
            cohorts, made = self._verdict_cache.cohorts(), dict[Cohort, tuple[Summary, T]]()
            for some in chunks(list(cohorts.items()), _COHORTS_PER_STEP):
                made |= self._of(dict(some))
                self._made |= made
            self._made = dict(made)
            return made

    def _of(self, cohorts: dict[Cohort, list[TaskRow]]) -> dict[Cohort, tuple[Summary, T]]:
        """A cohort's summary stays the same object until its verdicts change."""
        summaries = self._verdict_cache.summaries(cohorts)
        known = {each: self._made[each] for each in summaries if each in self._made}
        made = {cohort: each for cohort, each in known.items() if each[0] is summaries[cohort]}
        for view in self._verdict_cache.views({each: cohorts[each] for each in summaries if each not in made}):
            made[view.cohort] = summaries[view.cohort], self._make(view.table)
        return made


class Sources:
    """Reads verdicts and recordings for the pages, and caches what is slow.

    Several methods return a pair: a value, and whether it is stale because a newer one is still being worked out. In a
    large gateway they raise NotReady if there is no value yet, unless they are told to `wait`.
    """

    def __init__(self, backends: Backends, verdict_cache: VerdictCache, publisher: Publisher, scorer: Scorer) -> None:
        self.backends, self.verdict_cache, self.publisher, self.scorer = backends, verdict_cache, publisher, scorer
        self._snapshots = RefreshingCache[Snapshot](_OPEN_COHORTS, lambda each: len(each.view.table) / _OPEN_EPISODES)
        self._front, self._fleet = RefreshingCache[FrontPage](1), RefreshingCache[FleetSnapshot](1)
        self._listed = _ByCohort(verdict_cache, lambda verdicts: verdicts.select(LISTED))
        self._fleet_summaries = _ByCohort(verdict_cache, FleetSummary.of)
        self._waits = RefreshingCache[Waits](_OPEN_COHORTS)
        self._trace = lru_cache(64)(self._read_trace)

    def keep_ready(self) -> None:
        """Work out the pages that cover every cohort before anyone asks, if they would be slow to come."""
        if self._is_large() and self.backends.episodes.count() <= _MOST_KEPT_READY:
            self.front_page(wait=True)
            self.fleet(wait=True)

    def cohorts_done(self) -> int:
        """How many cohorts have been selected for the pages that cover them all."""
        return max(len(self._fleet_summaries), len(self._listed))

    def cohort(self, task: str, robot: str) -> Cohort:
        """The cohort with these segments in its address."""
        for cohort in self.verdict_cache.names():
            if cohort_path(cohort) == f"/cohorts/{task}/{robot}":
                return cohort
        raise Missing("there is no such cohort")

    def snapshot(self, cohort: Cohort, wait: bool = False) -> tuple[Snapshot, bool]:
        if not (tasks := self.verdict_cache.tasks_of(cohort)):
            raise Missing(f"there is no cohort {cohort}")
        return self._get(self._snapshots, cohort, tasks, lambda: self.read_snapshot(cohort), wait)

    def read_snapshot(self, cohort: Cohort) -> Snapshot:
        """The cohort as it is now, however long that takes."""
        at = datetime.now(UTC)
        return Snapshot(self.verdict_cache.view(cohort), at)

    def fleet(self, wait: bool = False) -> tuple[FleetSnapshot, bool]:
        return self._get(self._fleet, "", self.backends.tasks.clock(), self.read_fleet, wait)

    def read_fleet(self) -> FleetSnapshot:
        """The episodes as they are now. Only the cohorts whose verdicts have changed since the last call are read."""
        at, listed = datetime.now(UTC), [table for _, table in self._listed.of_all().values()]
        listing = Listing(pa.concat_tables(listed or [_NO_VERDICTS.select(LISTED)]).combine_chunks())
        return FleetSnapshot(listing.prepared(), at)

    def front_page(self, wait: bool = False) -> tuple[FrontPage, bool]:
        since = (datetime.now(UTC) - _INTAKE).replace(minute=0, second=0, microsecond=0)
        return self._get(self._front, "", (self.backends.tasks.clock(), since), lambda: self._read_front(since), wait)

    def answers(self, snapshot: Snapshot) -> tuple[FleetAnswers, bool]:
        """The whole fleet's answers or, until they are ready, those of this cohort alone."""
        try:
            front, stale = self.front_page()
        except NotReady:
            return snapshot.view.answers, True
        return front.answers, stale

    def cohort_lines(self, summaries: dict[Cohort, Summary]) -> list[CohortLine]:
        latest = {cohort: each.info for cohort, each in self.backends.releases.latest_of_all(published=True).items()}
        return [self._line(cohort, each, latest.get(cohort)) for cohort, each in summaries.items()]

    def stored(self, episode_id: str) -> Stored:
        check_text("id", episode_id)
        if not (found := self.backends.episodes.find([episode_id])):
            raise Missing(f"there is no episode {episode_id}")
        return found[episode_id]

    def read(self, stored: Stored) -> Received:
        return next(read_episodes(self.backends.store, [stored]))

    def traces(self, ids: list[str], score_version: str) -> list[Trace]:
        """The motion of a cohort's best episodes, which is cached. One that was erased meanwhile is left out."""
        found = self.backends.episodes.find(ids)
        traces = (self._trace(each, found[each].digest, score_version) for each in ids if each in found)
        return [trace for trace in traces if trace]

    def waits(self, snapshot: Snapshot) -> Waits:
        """The waits that belong to a cohort's task. An export goes by all its episodes, and this by a sample."""
        sample = snapshot.peers.sample
        return self._waits.get(snapshot.view.cohort, sample.keys(), lambda: Waits(list(self._read_pauses(sample))))[0]

    def _read_pauses(self, rows: dict[str, Row]) -> Iterator[list[Pause]]:
        for stored in self.backends.episodes.find(list(rows)).values():
            try:
                yield pauses_of(self.read(stored).episode, rows[stored.id])
            except Unavailable:
                raise
            except FleetsiftError:
                continue  # One that is damaged, or was erased meanwhile, must not spoil the others' pages.

    def _read_trace(self, episode_id: str, *_: str) -> Trace | None:
        """The other arguments only tell cached results apart."""
        return self.scorer.trace(self.read(self.stored(episode_id)).episode)

    def _get(
        self, cache: RefreshingCache[T], key: Hashable, basis: object, derive: Callable[[], T], wait: bool
    ) -> tuple[T, bool]:
        policy = self.verdict_cache.policy.current()
        return cache.get(key, (basis, policy), derive, may_give_up=lambda: not wait and self._is_large())

    def _is_large(self) -> bool:
        return len(self.verdict_cache.names()) > _MANY_COHORTS or self.backends.episodes.count() > _MANY_EPISODES

    def _read_front(self, since: datetime) -> FrontPage:
        made = self._fleet_summaries.of_all()
        answers = FleetAnswers(FleetSummary.total(part for _, part in made.values()))
        arrivals = list(starmap(Arrivals, hourly_intake(self.backends.database, since)))
        return FrontPage({cohort: summary for cohort, (summary, _) in made.items()}, answers, arrivals)

    def _line(self, cohort: Cohort, summary: Summary, latest: ReleaseInfo | None) -> CohortLine:
        number, created_at = (latest.number, latest.created_at) if latest else (0, "")
        return CohortLine(cohort, summary.tally, number, created_at, self.publisher.held(cohort, summary))
