"""Publishes releases. fleetsift_common.catalog.releases explains why any number of publishers agree."""

from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers import registry
from fleetsift.errors import Missing, Unavailable
from fleetsift.labels.corrections import EDITED
from fleetsift.model import columns
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import Scorer
from fleetsift.releases import curated
from fleetsift.releases.coverage import PLACES
from fleetsift.releases.curated import Damaged, ReleaseInfo
from fleetsift.releases.splits import POSITION, positions_of
from fleetsift.selection.policy import Policy
from fleetsift_client.errors import FleetsiftError
from fleetsift_common import metrics
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.releases import PLANNED, PUBLISHED, SEALED, WITHDRAWN, Release
from fleetsift_common.telemetry import log
from fleetsift_curator.catch_up import CatchUp
from fleetsift_curator.cohort_view import Summary, View
from fleetsift_curator.materialise import materialise
from fleetsift_curator.verdict_cache import VerdictCache

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_AWAITED = "episodes of its latest release are being analysed again; in a cluster, videos need `fleetsift serve video`"
_UNIQUE = ("episode_id", "fingerprint")
_MANIFEST_COLUMNS = (
    *("episode_id", "source", "task", "robot", "operator", "robot_id", "started_at", "variant", "success"),
    *registry.metrics(),
    *("effort_source", "basis", "active_start_s", "active_end_s", "verdict", "reason", "consistent", "standing"),
    *("episode_tags", EDITED, "fingerprint"),
    # A training set's cap spreads its episodes over these.
    *(name for name in PLACES if name in registry.features()),
    # `pull` uses these to leave out stale rows, and to cut pauses without decoding video.
    *(name for name in ("stale_first_rows", "stale_last_rows", "scene_still") if name in registry.features()),
)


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
                self.finish(latest.info)
                continue
            too_soon = latest and unless_since and current_since(latest) > unless_since
            if too_soon or not (tasks := self._verdicts.tasks_of(cohort)):
                return ""
            view = self._verdicts.view(cohort, tasks)
            if (held := self._verdicts.policy.fault or view.summary.held) or not is_out_of_date(latest, view.summary):
                return held
            if latest and self._would_shrink(view, latest.info):
                return _AWAITED
            planned = view.accepted(_MANIFEST_COLUMNS)
            info = self._describe(view, planned["episode_id"], latest.info if latest else None)
            self._check_epoch(epoch)
            if self._releases.plan(info, view.summary.members, _encode(planned)):
                if not self._carry_out(info, planned):
                    self.finish(info)
                return ""

    def _would_shrink(self, view: View, latest: ReleaseInfo) -> bool:
        """Whether a release would lack episodes of the latest only because they wait for a new analyser."""
        self._awaited.discard(view.cohort)
        if view.summary.waiting:
            had = self._read_manifest(latest, ["episode_id"])[0].combine_chunks()
            if pc.any(pc.is_in(view.table["episode_id"].filter(view.waiting), had)).as_py():
                self._awaited.add(view.cohort)
        return view.cohort in self._awaited

    def _check_epoch(self, epoch: str) -> None:
        if self._backends.database.epoch() != epoch:
            raise Unavailable("catalog", "it was restarted or replaced, and must first catch up with the bucket")

    def _behind(self, cohort: Cohort, number: int) -> Unavailable:
        self.catch_up.repeat()
        return Unavailable("catalog", f"it lacks release {number} of {cohort}, and must first catch up with the bucket")

    def _describe(self, view: View, ids: pa.ChunkedArray, previous: ReleaseInfo | None) -> ReleaseInfo:
        summary = view.summary
        had = self._read_manifest(previous, ["episode_id"])[0].combine_chunks()
        stayed = pc.sum(pc.is_in(ids, had)).as_py() or 0
        counts = summary.releasable.totals()
        info = ReleaseInfo(
            task=view.cohort.task,
            robot=view.cohort.robot,
            number=previous.number + 1 if previous else 1,
            created_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
            policy=view.policy.describe(view.cohort.task),
            score_version=view.table["score_version"][0].as_py(),
            fleetsift_version=version("fleetsift"),
            counts=counts | {"added": len(ids) - stayed, "removed": len(had) - stayed},
            reasons=summary.releasable.by_reason(),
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

    def finish(self, info: ReleaseInfo) -> None:
        """Take a release that is in the catalog through its remaining steps."""
        state, document, manifest = self._releases.content(info)
        if state == SEALED:
            self._write(ReleaseInfo.decode(document), document, manifest)
        elif state == PLANNED and not self._carry_out(ReleaseInfo.decode(document), curated.decode_parquet(manifest)):
            self.finish(info)

    def _carry_out(self, info: ReleaseInfo, planned: pa.Table) -> bool:
        """Write a planned release's data, and seal it.

        False if another publisher sealed it first: then its bytes count, not ours.
        """
        try:
            manifest = _encode(self._with_positions(info.cohort, self._place(info.cohort, planned)))
        except Unavailable:
            raise
        except FleetsiftError:
            self._releases.abandon(info)  # so that dropping the episode to blame mends it
            raise
        if sealed := self._releases.seal(info, manifest):
            self._write(sealed, sealed.encode(), manifest)
        return sealed is not None

    def _place(self, cohort: Cohort, planned: pa.Table) -> pa.Table:
        """Write the data of the episodes that have none yet, and add to the manifest where each one lies."""
        ids = planned["episode_id"]
        known = pc.is_in(ids, self._releases.placements(cohort)["episode_id"])
        materialise(self._backends, cohort, ids.filter(pc.invert(known)).to_pylist())
        pa.default_memory_pool().release_unused()
        placed = self._releases.placements(cohort)
        rows = pc.index_in(ids, placed["episode_id"])
        for name in ("data_file", "media"):
            planned = planned.append_column(name, placed[name].take(rows))
        return planned

    def _with_positions(self, cohort: Cohort, planned: pa.Table) -> pa.Table:
        """Add each episode's position in a split: that in the release before, or that of its samples, or a new one."""
        had = self._read_manifest(self._published(cohort), ["episode_id", POSITION])
        rows = pc.index_in(planned["episode_id"], had["episode_id"].combine_chunks())
        positions = np.asarray(positions_of(had).take(rows), np.float64).copy()
        samples = columns.text(planned, "fingerprint")
        # Those of a release by version 0.1 are not in the journal yet.
        asked = np.isnan(positions) | (POSITION not in had.column_names)
        keys = pc.if_else(pc.equal(samples, ""), planned["episode_id"], samples).filter(asked).to_pylist()
        positions[asked] = self._backends.splits.assign(keys, positions[asked], others=positions[~asked])
        return planned.append_column(POSITION, pa.array(positions))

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


def _encode(manifest: pa.Table) -> bytes:
    """Only labels repeat enough to be worth a dictionary."""
    labels = [each.name for each in manifest.schema if each.type == pa.string() and each.name not in _UNIQUE]
    return curated.encode_parquet(manifest, compression="zstd", use_dictionary=labels)
