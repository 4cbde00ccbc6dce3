"""A worker. Per batch: score, write one raw pack, commit catalog rows, commit offsets, in that order."""

import threading
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

from fleetsift_common import metrics, packs
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.episodes import Quarantined, Scored
from fleetsift_common.log import Consumer
from fleetsift_common.runtime import persist
from fleetsift_common.scores import Scorer
from fleetsift_common.telemetry import log
from fleetsift_curator.processing import process

_POLL_S = 0.5


class Worker:
    def __init__(self, backends: Backends, scorer: Scorer) -> None:
        self._backends, self._scorer = backends, scorer

    def run(self, stop: threading.Event) -> None:
        with closing(self._backends.log.consumer()) as consumer:
            while not stop.is_set():
                persist(partial(self._step, consumer, stop), stop)

    def _step(self, consumer: Consumer, stop: threading.Event) -> None:
        """Only polling and committing can fail out of this step: records in hand are retried, never passed over."""
        records = consumer.poll(_POLL_S)
        if not records or persist(_Batch(records, self._backends, self._scorer).store, stop):
            consumer.commit()


class _Batch:
    """Remembers how far it got, so that a retry does not score or write again."""

    def __init__(self, records: list[bytes], backends: Backends, scorer: Scorer) -> None:
        self._records, self._backends, self._scorer = records, backends, scorer
        self._pack: packs.Pack | None = None
        self._outcomes: tuple[list[Scored], list[Quarantined]] | None = None
        self._written = False

    def store(self) -> None:
        pack = self._pack = self._pack or packs.build(self._records)
        if self._outcomes is None:
            self._outcomes = process(zip(pack.places, self._records, strict=True), self._backends.store, self._scorer)
        if not self._written:
            self._backends.store.put(pack.key, pack.data)
            self._written = True
        self._count(*self._backends.episodes.add(*self._outcomes))

    def _count(self, new: list[Scored], quarantined: list[Quarantined]) -> None:
        now = datetime.now(UTC)
        for each in new:
            metrics.TIME_TO_VERDICT.observe((now - each.received_at).total_seconds())
            problems = [problem.code for problem in each.problems]
            log.info("stored", extra={"episode_id": each.row["episode_id"], "problems": problems})
        for bad in quarantined:
            log.warning("quarantined", extra={"episode_id": bad.episode_id[:128], "cause": bad.cause})
        metrics.RECORDS.labels("new").inc(len(new))
        metrics.RECORDS.labels("quarantined").inc(len(quarantined))
        metrics.RECORDS.labels("repeat").inc(len(self._records) - len(new) - len(quarantined))
