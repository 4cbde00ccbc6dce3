"""A cohort's episodes as a list. The console sends one page; a report has all, for report.js to arrange."""

import functools
from dataclasses import asdict, dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from fleetsift_curator.views.links import Links
from fleetsift_curator.views.render import render
from fleetsift_curator.views.roster import Listed

PAGE_ROWS = 50
SORTS = ("source", "operator", "started_at", "duration_s", "standing", "verdict")
_SEARCHED = ("episode_id", "source", "operator", "robot_id", "variant")
_EXACT = {"operator": "operator", "robot": "robot_id"}
SHOWN = (*_SEARCHED, "duration_s", "standing", "verdict", "reason", "detail")


@dataclass(frozen=True)
class Query:
    q: str = ""
    """Text to find in any label; or "operator:" or "robot:" and a whole name."""
    verdict: str = ""
    reason: str = ""
    sort: str = "-standing"
    """One of SORTS, with a "-" before it to descend."""
    page: int = 1

    def changed(self, **changes: str | int) -> dict[str, object]:
        return asdict(self) | {"page": 0} | changes


def matching(table: pa.Table, query: Query) -> pa.Array:
    """The rows that the query asks for, in its order. Those without a value to sort by come last."""
    wanted = [pc.equal(table[name], value) for name in ("verdict", "reason") if (value := getattr(query, name))]
    field, colon, name = query.q.partition(":")
    if colon and field in _EXACT:
        wanted.append(pc.equal(table[_EXACT[field]], name))
    elif text := query.q.strip():
        found = (pc.match_substring(table[each], text, ignore_case=True) for each in _SEARCHED)
        wanted.append(functools.reduce(pc.or_kleene, found))
    rows = pc.indices_nonzero(functools.reduce(pc.and_, wanted)) if wanted else pa.array(np.arange(len(table)))
    column = query.sort.removeprefix("-")
    keys = table[column if column in SORTS else "standing"].take(rows).combine_chunks()
    return rows.take(pc.array_sort_indices(keys, "descending" if query.sort.startswith("-") else "ascending"))


def list_page(links: Links, roster: Listed, query: Query) -> Markup:
    rows = matching(roster.table, query)
    query = replace(query, page=max(1, min(query.page, -(-len(rows) // PAGE_ROWS))))
    first = (query.page - 1) * PAGE_ROWS
    table = roster.table.select([*SHOWN, "started_at"]).take(rows.slice(first, PAGE_ROWS) if links.live else rows)
    started = pc.utf8_slice_codeunits(table["started_at"].cast(pa.timestamp("us")).cast(pa.string()), 0, 19)
    return render(
        "episodes",
        links,
        roster=roster,
        query=query,
        rows=zip(*(table[name].to_pylist() for name in SHOWN), started.fill_null("").to_pylist(), strict=True),
        reasons=sorted({reason for _, reason in roster.tally.counts if reason}),
        found=len(rows),
        first=first,
        page_rows=PAGE_ROWS,
    )
