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
    "quarantined" or "erased" by the gateway; or "set aside" in the spool."""
    detail: str = ""
    """Why, with the value and the limit."""
    problems: tuple[str, ...] = ()
    standing: float | None = None
    """The share of the ranked episodes that this one beats, 0 to 1."""
    advice: str = ""
    waiting_for: tuple[str, ...] = ()
    """The analysers that have yet to answer, such as "cameras". A later Feedback will hold what they find."""

    def __str__(self) -> str:
        standing = "" if self.standing is None else f", better than {self.standing:.0%} of its cohort"
        waiting = f"Still to be checked: {', '.join(self.waiting_for)}" if self.waiting_for else ""
        sentences = (self.verdict.capitalize() + standing, self.detail, *self.problems, self.advice, waiting)
        return " ".join(dict.fromkeys(f"{text.rstrip('.')}." for text in sentences if text))


def post(spool: Spool, feedback: Feedback) -> None:
    disk.leave_note(spool.feedback_note(feedback.episode_id), json.dumps(asdict(feedback)))


def prune(spool: Spool) -> None:
    with suppress(FileNotFoundError):
        for path in sorted(spool.notes.glob("*.json"), key=lambda path: path.stat().st_mtime_ns)[:-KEPT]:
            path.unlink()


def wait_for(spool: Spool, episode_id: str, timeout_s: float, complete: bool = False) -> Feedback | None:
    """The latest answer. With `complete` it first waits, until the time is up, for one that lacks no analyser."""
    deadline = time.monotonic() + timeout_s
    while True:
        found = _read(spool, episode_id)
        if (found and not (complete and found.waiting_for)) or time.monotonic() >= deadline:
            return found
        time.sleep(_POLL_S)


def _read(spool: Spool, episode_id: str) -> Feedback | None:
    if not (text := disk.read_note(spool.feedback_note(episode_id))):
        return None
    fields = json.loads(text)
    return Feedback(**fields | {name: tuple(fields.get(name, ())) for name in ("problems", "waiting_for")})
