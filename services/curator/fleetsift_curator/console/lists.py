"""The list of episodes, of one cohort or of all: its pages, its CSV, and changing all that it shows in one step."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from fleetsift.analysers.score_tables import flattened
from fleetsift.labels.corrections import parse_labels
from fleetsift.model import columns
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import tag_keys
from fleetsift.report.views.listing import Listing, Query, list_values
from fleetsift.util.groups import Ints
from fleetsift.util.spreadsheet import csv_bytes
from fleetsift_common.catalog.tokens import LOCAL
from fleetsift_curator.cohort_view import members
from fleetsift_curator.console.deciding import Field
from fleetsift_curator.console.respond import fill, page
from fleetsift_curator.console.sources import LINKS, FleetSnapshot, Snapshot, Sources
from fleetsift_curator.editing import Change, Editor
from fleetsift_curator.review import author_of

Filters = Annotated[Query, Depends()]
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class BulkForm:
    """Either a decision, a label to set, or the id of an edit to undo."""

    decision: Field = ""
    label: Field = ""
    undo: Field = ""
    note: Field = ""
    author: Field = ""
    shown: Field = ""
    """A hash of the ids that the list held, on all of its pages."""
    shown_at: Annotated[datetime | None, Form()] = None
    """When that list was read from the catalog."""


class Lists:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._editor = sources, Editor(sources.backends, sources.verdict_cache)
        self.router = APIRouter()
        for base in ("", "/cohorts/{task_key}/{robot_key}"):  # `task` and `robot` are the names of filters.
            self.router.get(f"{base}/episodes")(self._page)
            self.router.post(f"{base}/episodes")(self._change)
            self.router.get(f"{base}/verdicts.csv")(self._csv)

    def _page(self, request: Request, query: Filters, edit: str = "", outdated: bool = False) -> Response:
        """`edit` is the one that was just made, to offer an undo."""
        snapshot, stale = self._snapshot(cohort := self._cohort(request))
        rows = snapshot.listing.matching(query)
        values = list_values(snapshot.listing, query, rows) | {
            "view": snapshot.view if isinstance(snapshot, Snapshot) else None,
            "address": LINKS.episodes(cohort, **query.changed(page=query.page)),
            "shown": members(snapshot.listing.table["episode_id"].take(rows)),
            "shown_at": snapshot.at,
            "edit": edit and next((each for each in self._sources.backends.edits.all() if each.id == edit), None),
            "outdated": outdated,
            "anonymous": request.state.caller.name == LOCAL,
        }
        return page(request, fill("list", **values), stale)

    def _csv(self, request: Request, query: Filters) -> Response:
        """One cohort's file has every column of the verdict table. The whole fleet's has only the list's."""
        if cohort := self._cohort(request):
            table = self._sources.verdict_cache.view(cohort).table
        else:
            table = self._sources.read_fleet().listing.table
        saving = {"content-disposition": 'attachment; filename="verdicts.csv"'}
        return StreamingResponse(csv_pieces(table, Listing(table).matching(query)), 200, saving, "text/csv")

    def _change(self, request: Request, query: Filters, form: Annotated[BulkForm, Depends()]) -> Response:
        cohort, author = self._cohort(request), author_of(request.state.caller.name, form.author)
        address = query.changed(page=query.page)
        if form.undo:
            undone = self._editor.undo(form.undo, author)
            address = {} if "task" in undone.labels else address
        elif ids := self._as_shown(cohort, query, form):
            labels = {} if form.decision else parse_labels([form.label])
            change = Change(author, form.note.strip(), labels, form.decision)
            address["edit"] = self._editor.apply(self._editor.match(query.where(), ids), change).id
            if "task" in labels:  # They have left their cohort, which may be gone.
                cohort, address["task"] = None, labels["task"]
        else:
            address["outdated"] = 1
        return RedirectResponse(LINKS.episodes(cohort, **address), 303)

    def _as_shown(self, cohort: Cohort | None, query: Query, form: BulkForm) -> list[str]:
        """The ids that the person's list held. Empty if it has changed by more than the arrival of new episodes."""
        listing = self._snapshot(cohort, wait=True)[0].listing
        now = listing.table["episode_id"].take(listing.matching(query))
        late = self._sources.backends.episodes.received_after(form.shown_at) if form.shown_at else []
        then = now.filter(pc.invert(pc.is_in(now, pa.array(late, pa.string()))))
        return next((ids.to_pylist() for ids in (now, then) if members(ids) == form.shown), [])

    def _cohort(self, request: Request) -> Cohort | None:
        return self._sources.cohort(*request.path_params.values()) if request.path_params else None

    def _snapshot(self, cohort: Cohort | None, wait: bool = False) -> tuple[Snapshot | FleetSnapshot, bool]:
        return self._sources.snapshot(cohort, wait) if cohort else self._sources.fleet(wait)


def csv_pieces(table: pa.Table, rows: Ints) -> Iterator[bytes]:
    """These rows as CSV, a piece at a time: a million rows would take a gigabyte at once."""
    tags = tag_keys(table)
    yield (header := csv_bytes(flattened(table.slice(0, 0), tags)))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        piece = columns.take(table, rows[start : start + _ROWS_AT_ONCE])
        yield csv_bytes(flattened(piece, tags)).removeprefix(header)
