"""An episode's page with its decisions, and the queue that gives each reviewer a different episode."""

import secrets
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from fleetsift.errors import Missing
from fleetsift.model.scores import Trace
from fleetsift.report.views.cohort import Row
from fleetsift.report.views.episode import Motion, episode_values
from fleetsift.report.views.timeline import Timeline
from fleetsift.report.views.words import sentence
from fleetsift.selection.overrides import can_keep, overridden
from fleetsift.util.groups import Ints
from fleetsift_client.errors import FleetsiftError
from fleetsift_common.catalog.episodes import Stored
from fleetsift_common.catalog.overrides import Decision
from fleetsift_common.catalog.review_claims import claim
from fleetsift_common.catalog.tokens import LOCAL
from fleetsift_common.rpc import refusal
from fleetsift_curator.console.browsing import COHORT
from fleetsift_curator.console.deciding import in_force
from fleetsift_curator.console.respond import fill, page
from fleetsift_curator.console.sources import LINKS, Snapshot, Sources
from fleetsift_curator.console.video import players

_POINTS = 1500
_REVIEWER_COOKIE = "fleetsift-reviewer"
"""It tells browsers apart, since people may share a token or need none. It grants nothing."""


@dataclass(frozen=True)
class Outcome:
    """What came of the reviewer's last choice, as the address of the next page tells it."""

    last: str = ""
    """The id of the episode that it was made on."""
    made: str = ""
    """The id of its entry in that episode's journal, to offer an undo."""
    conflict: bool = False
    """It was refused, since someone else had decided first."""


@dataclass(frozen=True)
class QueuePosition:
    number: int
    """From 1, or 0 for an episode that is not in the queue."""
    of: int
    flagged: int
    """How many flagged episodes open the queue."""
    after: str
    """The id of the next episode that nobody has decided on, or ""."""


class Queue:
    """A cohort's episodes in review order, at one moment."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._view, self._rows = snapshot.view, snapshot.view.by_nearness
        self._decided = overridden(self._view.selection.table, snapshot.verdicts.overrides)[0]

    def position(self, episode_id: str) -> QueuePosition:
        at, flagged = self._place(episode_id), int(self._view.selection.flagged[self._rows].sum())
        following = self._undecided(0 if at >= 0 and self._was_dropped(self._rows[at]) else at + 1)
        return QueuePosition(at + 1, len(self._rows), flagged, "".join(self._view.ids(following[:1])))

    def undecided_from(self, episode_id: str) -> Ints:
        """The rows from this episode on, or from the start if it is not in the queue."""
        return self._undecided(max(self._place(episode_id), 0))

    def _was_dropped(self, row: int) -> bool:
        """A dropped episode moves to the end of the queue, so its place does not say how far the review has come."""
        return row in self._decided and not self._view.selection.accepted[row]

    def _place(self, episode_id: str) -> int:
        return int(next(iter(np.flatnonzero(self._rows == self._view.find(episode_id))), -1))

    def _undecided(self, start: int) -> Ints:
        return self._rows[start:][~np.isin(self._rows[start:], self._decided)]


class Reviewing:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._database = sources, sources.backends.database
        self.router = APIRouter()
        self.router.get("/episode")(self._episode)
        self.router.get(f"{COHORT}/review")(self._review)

    def _episode(self, request: Request, outcome: Annotated[Outcome, Depends()], id: str = "") -> Response:
        return page(request, fill("review", **self._values(request, id, outcome), place=None, shared=False))

    def _review(
        self,
        request: Request,
        task: str,
        robot: str,
        outcome: Annotated[Outcome, Depends()],
        id: str = "",
        start: str = "",
        end: bool = False,
    ) -> Response:
        """Shows the episode `id`. Without one, leads to the first that is free, from `start` on."""
        snapshot, _ = self._sources.snapshot(cohort := self._sources.cohort(task, robot))
        reviewer = request.cookies.get(_REVIEWER_COOKIE) or secrets.token_urlsafe(12)
        response: Response
        if id:
            values, place = self._values(request, id, outcome), Queue(snapshot).position(id)
            shared = not claim(self._database, id, reviewer)
            response = page(request, fill("review", **values, place=place, shared=shared))
        elif not end and (free := self._claim_next(snapshot, start, reviewer)):
            address = LINKS.cohort(cohort, "review", id=free, last=outcome.last, made=outcome.made)
            response = RedirectResponse(address, 303)
        else:
            response = page(request, fill("reviewed", view=snapshot.view, last=self._made(outcome)))
        response.set_cookie(_REVIEWER_COOKIE, reviewer, httponly=True, samesite="lax")
        return response

    def _claim_next(self, snapshot: Snapshot, start: str, reviewer: str) -> str:
        """Reserve the first episode from `start` on that is undecided and that nobody else has open. "" if none is.

        The snapshot may lack the latest decisions, so each episode's journal is checked after it has been claimed.
        """
        for row in Queue(snapshot).undecided_from(start):
            episode_id: str = snapshot.view.table["episode_id"][row].as_py()
            if claim(self._database, episode_id, reviewer) and not in_force(self._journal(episode_id)):
                return episode_id
        return ""

    def _values(self, request: Request, episode_id: str, outcome: Outcome) -> dict[str, Any]:
        stored = self._sources.stored(episode_id)
        cohort = self._sources.verdict_cache.cohort_of(stored.task, stored.robot)
        snapshot, stale = self._sources.snapshot(cohort)
        if (index := snapshot.view.find(episode_id)) is None:
            snapshot, stale = self._sources.read_snapshot(cohort), False
            if (index := snapshot.view.find(episode_id)) is None:
                raise Missing(f"there is no episode {episode_id}")
        row, journal = snapshot.view.row(index), self._journal(episode_id)
        decided, applied = in_force(journal), snapshot.verdicts.overrides.get(episode_id)
        lagging = stale and (decided and decided.at) != (applied and applied.at)
        motion, best, fault = self._motion(stored, snapshot, row)
        values = episode_values(snapshot.peers, index, motion, best, _POINTS)
        return values | {
            "advice": "" if lagging else values["advice"],
            "fault": fault,
            "journal": journal[::-1],
            "decided": decided,
            "lagging": lagging,
            "last": self._made(outcome),
            "conflict": outcome.conflict,
            "keepable": row["verdict"] != "invalid" or can_keep(row["reason"], row["problems"]),
            "anonymous": request.state.caller.name == LOCAL,
        }

    def _made(self, outcome: Outcome) -> Decision | None:
        journal = self._journal(self._sources.stored(outcome.last).id) if outcome.last else []
        return next((each for each in journal if each.id == outcome.made), None)

    def _journal(self, episode_id: str) -> list[Decision]:
        return self._sources.backends.overrides.of_episode(episode_id)

    def _motion(self, stored: Stored, snapshot: Snapshot, row: Row) -> tuple[Motion | None, list[Trace], str]:
        """The episode's motion, that of its cohort's best, and an error message if they cannot be read.

        So the verdict can still be shown while the bucket or the scorer is down.
        """
        try:
            episode = self._sources.read(stored).episode
            timeline = Timeline.of(episode, row, self._sources.waits(snapshot))
            motion = Motion(episode, self._sources.scorer.trace(episode), timeline, players(episode))
            return motion, self._sources.traces(snapshot.peers.best, row["score_version"]), ""
        except FleetsiftError as error:
            return None, [], sentence(str(refusal(error)))
