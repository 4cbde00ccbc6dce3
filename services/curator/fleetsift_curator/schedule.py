"""What the curator does by itself: releases that are due, and the gauges that describe the whole gateway."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from fleetsift_common import metrics
from fleetsift_common.backends import Backends
from fleetsift_common.keys import Cohort
from fleetsift_curator.board import Board
from fleetsift_curator.publisher import LONG_AGO, Publisher, current_since, is_out_of_date


class Schedule:
    def __init__(self, backends: Backends, board: Board, publisher: Publisher) -> None:
        self._backends, self._board, self._publisher = backends, board, publisher
        self._interval = timedelta(seconds=backends.settings.release_interval_s)
        self._reported: set[tuple[str, str]] = set()

    def survey(self) -> None:
        """The interval runs from a cohort's last release, so more replicas do not make more releases."""
        for release in self._backends.releases.unfinished():
            self._publisher.publish(release.info.cohort, unless_since=LONG_AGO)
        counts, oldest, held = Counter[tuple[str, str]](), timedelta(), 0
        for cohort, tasks in self._board.cohorts().items():
            summary, latest = self._board.summary(cohort, tasks, recent=True), self._backends.releases.latest(cohort)
            if is_out_of_date(latest, summary):
                first_seen = min(task.created_at for task in tasks)
                if not self._publish_if_due(cohort, current_since(latest) if latest else first_seen):
                    made = datetime.fromisoformat(latest.info.created_at) if latest else first_seen
                    oldest = max(oldest, datetime.now(UTC) - made)
            counts += summary.counts
            held += bool(self._publisher.held(cohort, summary))
        self._reported |= counts.keys()
        for labels in self._reported:
            metrics.VERDICTS.labels(*labels).set(counts[labels])
        metrics.RELEASE_AGE.set(oldest.total_seconds())
        metrics.HELD_COHORTS.set(held)
        metrics.QUARANTINED.set(self._backends.episodes.count_quarantined())

    def tend_log(self) -> None:
        metrics.LAG.set(self._backends.log.lag())
        self._backends.log.trim()

    def _publish_if_due(self, cohort: Cohort, since: datetime) -> bool:
        due = datetime.now(UTC) - self._interval if self._interval else LONG_AGO
        return since <= due and not self._publisher.publish(cohort, unless_since=due).held
