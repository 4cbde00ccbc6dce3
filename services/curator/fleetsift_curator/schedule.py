"""What the curator does by itself: releases that are due, and the gauges that describe the whole gateway."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from fleetsift.errors import Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift_common import metrics
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.releases import Release
from fleetsift_common.telemetry import report
from fleetsift_curator.cohort_view import Summary
from fleetsift_curator.publisher import LONG_AGO, Publisher, current_since, is_out_of_date
from fleetsift_curator.verdict_cache import VerdictCache


class Schedule:
    def __init__(self, backends: Backends, verdicts: VerdictCache, publisher: Publisher) -> None:
        self._backends, self._verdicts, self._publisher = backends, verdicts, publisher
        self._interval = timedelta(seconds=backends.settings.release_interval_s)
        self._reported: set[tuple[str, str]] = set()

    def survey(self) -> None:
        """Publish what is due and set the gauges.

        The interval runs from a cohort's last release, so more replicas do not make more releases.
        """
        self._publisher.catch_up.ensure()
        for release in self._backends.releases.unfinished():
            with _logging_faults():
                self._publisher.publish(release.info.cohort, unless_since=LONG_AGO)
        counts, ages, held = Counter[tuple[str, str]](), [timedelta()], 0
        latest, live = self._backends.releases.latest_of_all(), self._verdicts.cohorts()
        with _logging_faults():
            self._verdicts.prepare(live)
        for cohort, tasks in live.items():
            with _logging_faults():
                summary = self._verdicts.summary(cohort, tasks, recent=True)
                counts += summary.tally.counts
                ages.append(
                    self._publish_if_due(cohort, summary, latest.get(cohort), min(task.created_at for task in tasks))
                )
                held += bool(self._publisher.held(cohort, summary))
        with _logging_faults():
            self._publisher.update_retired(live.keys(), latest)
        self._verdicts.store_summaries()
        self._reported |= counts.keys()
        for labels in self._reported:
            metrics.VERDICTS.labels(*labels).set(counts[labels])
        metrics.RELEASE_AGE.set(max(ages).total_seconds())
        metrics.HELD_COHORTS.set(held)
        metrics.QUARANTINED.set(self._backends.episodes.count_quarantined())

    def tend_log(self) -> None:
        metrics.LAG.set(self._backends.log.lag())
        self._backends.log.trim()

    def _publish_if_due(
        self, cohort: Cohort, summary: Summary, latest: Release | None, first_seen: datetime
    ) -> timedelta:
        """Publish if a release is due. Returns the age of the release if it is still out of date, else 0."""
        now = datetime.now(UTC)
        if not is_out_of_date(latest, summary):
            return timedelta()
        due = now - self._interval if self._interval else LONG_AGO
        if (current_since(latest) if latest else first_seen) <= due and not self._publisher.publish(cohort, due).held:
            return timedelta()
        return now - (datetime.fromisoformat(latest.info.created_at) if latest else first_seen)


@contextmanager
def _logging_faults() -> Iterator[None]:
    """One cohort's fault must not hold up the others. An outage concerns them all."""
    try:
        yield
    except Unavailable:
        raise
    except Exception as error:
        report(error)
