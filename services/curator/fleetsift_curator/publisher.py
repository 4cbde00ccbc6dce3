"""Publishes releases. fleetsift_common.catalog.releases explains why any number of publishers agree."""

from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version

import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.errors import Missing, Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import Scorer
from fleetsift.releases import curated
from fleetsift.releases.curated import Damaged, ReleaseInfo
from fleetsift.releases.splits import POSITION
from fleetsift.selection.policy import Policy
from fleetsift_client.errors import FleetsiftError
from fleetsift_common import metrics
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.releases import PLANNED, PUBLISHED, SEALED, WITHDRAWN, Release
from fleetsift_common.telemetry import log
from fleetsift_curator.catch_up import CatchUp
from fleetsift_curator.cohort_view import Summary, View
from fleetsift_curator.manifest import Manifest
from fleetsift_curator.verdict_cache import VerdictCache

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_AWAITED = "episodes of its latest release are being analysed again; in a cluster, videos need `fleetsift serve video`"


@dataclass(frozen=True, slots=True)
class Publication:
    latest: ReleaseInfo | None
    created: bool = False
    held: str = ""
    waiting: int = 0
    """Episodes that are left for a later release, since some analyser has not seen them yet."""


def is_out_of_date(latest: Release | None, summary: Summary) -> bool:
    if latest is None:
        return summary.releasable.total("accepted") > 0
    return latest.state != PUBLISHED or latest.members != summary.members


def current_since(release: Release) -> datetime:
    """The time from which the interval to the next release counts. A withdrawn release is superseded at once."""
    return LONG_AGO if release.members == WITHDRAWN else datetime.fromisoformat(release.info.created_at)


class Publisher:
    """Safe to share between threads, and to run in any number of curators."""

    def __init__(self, backends: Backends, verdicts: VerdictCache, scorer: Scorer) -> None:
        self._backends, self._verdicts, self.catch_up = backends, verdicts, CatchUp(backends, scorer)
        self._releases, self._store = backends.releases, backends.store
        self._faults: dict[Cohort, str] = {}
        self._awaited: set[Cohort] = set()
        """Cohorts that were last held for episodes of their latest release, which wait for an analyser."""
        self._retired_under: dict[Cohort, Policy] = {}
        """The policy under which each retired cohort's successors were last worked out."""

    def held(self, cohort: Cohort, summary: Summary) -> str:
        """Why a cohort cannot be released, or ""."""
        if self.catch_up.busy:
            return "the catalog is catching up with the bucket"
        if cohort in self._faults and not is_out_of_date(self._releases.latest(cohort), summary):
            self._faults.pop(cohort, None)  # another curator has got past it
        awaited = _AWAITED if summary.waiting and cohort in self._awaited else ""
        return self._verdicts.policy.fault or summary.held or awaited or self._faults.get(cohort, "")

    def publish_all(self) -> dict[Cohort, Publication]:
        """Release every cohort that has changed. One that has not costs no query."""
        self.catch_up.ensure()
        latest, done = self._releases.latest_of_all(), {}
        for cohort, summary in self._verdicts.summaries(self._verdicts.cohorts()).items():
            if is_out_of_date(release := latest.get(cohort), summary):
                done[cohort] = replace(self.publish(cohort), waiting=summary.waiting)
            else:
                info = release.info if release else None
                done[cohort] = Publication(info, False, self.held(cohort, summary), summary.waiting)
        self.update_retired(done.keys(), latest)
        self._verdicts.store_summaries()
        return done

    def publish(self, cohort: Cohort, unless_since: datetime | None = None) -> Publication:
        """Finish any interrupted release.

        Then make a new one if the accepted episodes have changed, unless the latest is newer than the given time.
        """
        epoch = self.catch_up.ensure()
        # The lock only saves work. If it is lost with its connection, the catalog still decides.
        with self._backends.database.lock(cohort.prefix):
            before = self._published(cohort)
            try:
                held = self._bring_up_to_date(cohort, unless_since, epoch)
                self._faults.pop(cohort, None)
            except Unavailable:
                raise
            except FleetsiftError as error:
                held = self._faults[cohort] = str(error)
                log.error("cannot release", extra={"cohort": str(cohort), "cause": held})
            after = self._published(cohort)
        return Publication(after, after != before, held)

    def update_retired(self, live: Set[Cohort], latest: Mapping[Cohort, Release]) -> None:
        """Mark in the bucket which cohorts have releases but no episodes any more, and where those have gone.

        A mark changes only once the release that readers will get instead is up to date.
        """
        policy, retired = self._verdicts.policy.current(), self._releases.retired()
        if self._verdicts.policy.fault:
            return
        for cohort in (each for each in live if retired and each.prefix in retired):
            if self._verdicts.tasks_of(cohort) and not self.publish(cohort).held:
                self._store.delete(cohort.retirement)
                self._releases.set_retired(cohort, False)
        for cohort in latest.keys() - live:
            if cohort.prefix not in retired or self._retired_under.get(cohort) is not policy:
                self._retire(latest[cohort].info, policy)

    def _retire(self, last: ReleaseInfo, policy: Policy) -> None:
        cohort, successors = last.cohort, self._successors(last)
        if self._verdicts.tasks_of(cohort):
            return
        names = [{"task": each.task, "robot": each.robot} for each in successors]
        mark = curated.encode_document({"successors": names})
        if not self._holds(cohort.retirement, mark):
            if any(self.publish(each).held for each in successors):
                return
            self._store.put(cohort.retirement, mark)
            log.info("retired", extra={"cohort": str(cohort), "successors": list(map(str, successors))})
        self._releases.set_retired(cohort, True)
        self._retired_under[cohort] = policy

    def _successors(self, last: ReleaseInfo) -> list[Cohort]:
        """Where a release's episodes are now."""
        names = self._backends.episodes.task_names(self._read_manifest(last, ["episode_id"])[0].to_pylist())
        found = {self._verdicts.cohort_of(task, robot) for task, robot in names or [(last.task, last.robot)]}
        return sorted(each for each in found if self._verdicts.tasks_of(each))

    def _holds(self, key: str, data: bytes) -> bool | None:
        """Whether an object has this content. None if it does not exist."""
        try:
            return self._store.get(key) == data
        except Missing:
            return None

    def _published(self, cohort: Cohort) -> ReleaseInfo | None:
        """The latest release that readers can see."""
        latest = self._releases.latest(cohort)
        if latest is None or latest.state == PUBLISHED:
            return latest.info if latest else None
        return next((each.info for each in self._releases.of(cohort) if each.state == PUBLISHED), None)

    def _bring_up_to_date(self, cohort: Cohort, unless_since: datetime | None, epoch: str) -> str:
        """Release a cohort if it has changed. Returns why it is held, or ""."""
        while True:
            latest = self._releases.latest(cohort)
            if latest and latest.state != PUBLISHED:
                self._check_epoch(epoch)
                self._resume(latest.info)
                unless_since = None if latest.state == PLANNED else unless_since
                continue
            too_soon = latest and unless_since and current_since(latest) > unless_since
            if too_soon or not (tasks := self._verdicts.tasks_of(cohort)):
                return ""
            view = self._verdicts.view(cohort, tasks)
            if (held := self._verdicts.policy.fault or view.summary.held) or not is_out_of_date(latest, view.summary):
                return held
            if (manifest := self._next_manifest(view, latest)) is None:
                return _AWAITED
            info = self._describe(view, manifest, latest.info.number + 1 if latest else 1)
            self._check_epoch(epoch)
            if self._releases.plan(info, view.summary.members):
                self._carry_out(info, manifest)
                return ""

    def _next_manifest(self, view: View, latest: Release | None) -> Manifest | None:
        """None if it would lack episodes of the latest release only because they wait for a new analyser."""
        previous = self._read_manifest(latest.info if latest else None, ["episode_id", POSITION])
        waiting = view.unworded["episode_id"].filter(view.waiting)
        if len(waiting) and pc.any(pc.is_in(previous["episode_id"], waiting)).as_py():
            self._awaited.add(view.cohort)
            return None
        self._awaited.discard(view.cohort)
        return Manifest(self._backends, view, previous)

    def _check_epoch(self, epoch: str) -> None:
        if self._backends.database.epoch() != epoch:
            raise Unavailable("catalog", "it was restarted or replaced, and must first catch up with the bucket")

    def _behind(self, cohort: Cohort, number: int) -> Unavailable:
        self.catch_up.repeat()
        return Unavailable("catalog", f"it lacks release {number} of {cohort}, and must first catch up with the bucket")

    def _describe(self, view: View, manifest: Manifest, number: int) -> ReleaseInfo:
        tally = view.summary.releasable
        info = ReleaseInfo(
            task=view.cohort.task,
            robot=view.cohort.robot,
            number=number,
            created_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
            policy=view.policy.describe(view.cohort.task),
            score_version=view.unworded["score_version"][0].as_py(),
            fleetsift_version=version("fleetsift"),
            counts=tally.totals() | {"added": manifest.added, "removed": manifest.removed},
            reasons=tally.by_reason(),
        )
        if (newest := next(curated.releases(self._store, view.cohort), None)) and newest.number >= info.number:
            raise self._behind(view.cohort, newest.number)
        return info

    def _read_manifest(self, release: ReleaseInfo | None, names: list[str]) -> pa.Table:
        """Read some columns of a release's manifest.

        They are empty if there is no release, or it is withdrawn or damaged.
        """
        with suppress(Missing, Damaged):
            if release:
                return curated.read_manifest(self._store, release, names)
        return pa.schema([(name, pa.string()) for name in names]).empty_table()

    def _resume(self, info: ReleaseInfo) -> None:
        """Finish an interrupted release if it was sealed. Else give it up, so that it is planned again."""
        state, document, manifest = self._releases.content(info)
        if state == SEALED:
            self._write(ReleaseInfo.decode(document), document, manifest)
        elif state == PLANNED:
            self._releases.abandon(info)

    def _carry_out(self, info: ReleaseInfo, manifest: Manifest) -> None:
        """Write a planned release's data, seal it and publish it, unless another publisher has given up the plan."""
        try:
            data = manifest.write()
        except Unavailable:
            raise
        except FleetsiftError:
            self._releases.abandon(info)  # so that dropping the episode to blame mends it
            raise
        pa.default_memory_pool().release_unused()
        if sealed := self._releases.seal(info, data):
            self._write(sealed, sealed.encode(), data)

    def _write(self, info: ReleaseInfo, document: bytes, manifest: bytes) -> None:
        cohort = info.cohort
        if self._holds(cohort.release(info.number), document) is False:  # sealed twice, on either side of a failover
            raise self._behind(cohort, info.number)
        self._store.put(cohort.manifest(info.number), manifest)
        self._store.put(cohort.release(info.number), document)
        self._store.put(cohort.latest, curated.encode_document({"release": info.number}))
        if self._releases.mark_published(info):
            metrics.RELEASES.inc()
            log.info("released", extra={"cohort": str(cohort), "release": info.number, **info.counts})
