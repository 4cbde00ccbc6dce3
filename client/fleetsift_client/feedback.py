"""What the gateway said of recent episodes. It passes through the spool, so a recorder needs no connection."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

from fleetsift_client import disk
from fleetsift_client.spool import Spool

KEPT = 100
_POLL_S = 0.01


@dataclass(frozen=True)
class Feedback:
    episode_id: str
    verdict: str
    """Provisionally "accepted", "rejected" or "invalid"; "scored" while a very large cohort has not been ranked again;
    "quarantined" by the gateway; or "set aside" in the spool."""
    detail: str = ""
    """Why, with the value and the limit."""
    problems: tuple[str, ...] = ()
    standing: float | None = None
    """The share of the ranked episodes that this one beats, 0 to 1."""
    advice: str = ""

    def __str__(self) -> str:
        standing = "" if self.standing is None else f", better than {self.standing:.0%} of its cohort"
        sentences = (self.verdict.capitalize() + standing, self.detail, *self.problems, self.advice)
        return " ".join(dict.fromkeys(f"{text.rstrip('.')}." for text in sentences if text))


def post(spool: Spool, feedback: Feedback) -> None:
    disk.leave_note(spool.feedback_note(feedback.episode_id), json.dumps(asdict(feedback)))


def prune(spool: Spool) -> None:
    with suppress(FileNotFoundError):
        for path in sorted(spool.notes.glob("*.json"), key=lambda path: path.stat().st_mtime_ns)[:-KEPT]:
            path.unlink()


def wait_for(spool: Spool, episode_id: str, timeout_s: float) -> Feedback | None:
    deadline = time.monotonic() + timeout_s
    while not (text := disk.read_note(spool.feedback_note(episode_id))):
        if time.monotonic() >= deadline:
            return None
        time.sleep(_POLL_S)
    fields = json.loads(text)
    return Feedback(**fields | {"problems": tuple(fields["problems"])})
