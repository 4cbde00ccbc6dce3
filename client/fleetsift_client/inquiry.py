"""Asks the gateway what became of the episodes just sent, and posts the answers in the spool."""

from __future__ import annotations

import threading
import time
from typing import NamedTuple

from fleetsift_api.v1 import curator_pb2
from fleetsift_client import feedback
from fleetsift_client.feedback import Feedback
from fleetsift_client.gateway import Gateway
from fleetsift_client.link import Link
from fleetsift_client.spool import Entry, Spool

PATIENCE_S = 300.0
"""After this long the operator has moved on. The verdict is still in the console."""


class _Receipt(NamedTuple):
    entry: Entry
    digest: str
    sent_at: float


class Inquiry:
    def __init__(self, spool: Spool, link: Link) -> None:
        self._spool, self._link = spool, link
        self._lock = threading.Lock()
        self._receipts: list[_Receipt] = []
        self._expected = 0

    def expect(self, entry: Entry, digest: str) -> None:
        with self._lock:
            self._receipts = sorted([*self._receipts, _Receipt(entry, digest, time.monotonic())])[-feedback.KEPT :]
            self._expected += 1

    def run(self) -> None:
        self._link.repeat(self._ask_until_answered, lambda: self._expected)

    def _ask_until_answered(self) -> None:
        if receipts := self._outstanding():
            with self._link.connect() as gateway:
                while receipts and not self._link.stopped.is_set():
                    self._ask(gateway, receipts)
                    self._pause()
                    receipts = self._outstanding()

    def _ask(self, gateway: Gateway, receipts: list[_Receipt]) -> None:
        answers = gateway.lookup([(receipt.entry.id, receipt.digest) for receipt in receipts], standing=True)
        for receipt, answer in zip(receipts, answers, strict=True):
            if answer.state in (curator_pb2.STATE_SCORED, curator_pb2.STATE_QUARANTINED):
                feedback.post(self._spool, _read(receipt.entry.id, answer))
                with self._lock:
                    self._receipts = [other for other in self._receipts if other is not receipt]
        feedback.prune(self._spool)

    def _pause(self) -> None:
        """Ask less often the longer the gateway takes, so that a fleet does not add to a curator's backlog."""
        with self._lock:
            expected, now = self._expected, time.monotonic()
            until = now + min(((now - receipt.sent_at) / 4 for receipt in self._receipts), default=0.0)
        while not self._link.stopped.wait(0.02) and time.monotonic() < until and self._expected == expected:
            pass

    def _outstanding(self) -> list[_Receipt]:
        with self._lock:
            self._receipts = [one for one in self._receipts if time.monotonic() - one.sent_at < PATIENCE_S]
            return self._receipts


def _read(episode_id: str, answer: curator_pb2.Feedback) -> Feedback:
    return Feedback(
        episode_id,
        verdict="quarantined" if answer.state == curator_pb2.STATE_QUARANTINED else answer.verdict or "scored",
        detail=answer.detail,
        problems=tuple(problem.detail for problem in answer.problems),
        standing=answer.standing if answer.HasField("standing") else None,
        advice=answer.advice,
    )
