"""Writes report.html. It lists every episode with its reason, but draws only as many as keep the file small."""

import base64
import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import chain, islice, starmap, zip_longest
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from fleetsift.curation import Curation
from fleetsift.datasets.waits import Waits
from fleetsift.fleet.answers import FleetAnswers
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import Scorer
from fleetsift.readers.recording import Camera
from fleetsift.report.strips import needs_a_look, strips
from fleetsift.report.views.cohort import ChartData, CohortTable, CohortView, Peers
from fleetsift.report.views.episode import Motion, episode_values
from fleetsift.report.views.fleet import Arrivals, CohortLine, fleet_page
from fleetsift.report.views.listing import Listing, Query, list_values
from fleetsift.report.views.operators import operator_page, operators_page
from fleetsift.report.views.overview import overview_page
from fleetsift.report.views.render import Links, assets, render
from fleetsift.report.views.timeline import Timeline, pauses_of
from fleetsift.util.disk import replacing
from fleetsift_client.episode import Episode

T = TypeVar("T")

_COHORTS_WITH_CHARTS = 12
_OPERATORS = 40
_FEWEST_DRAWN, _MOST_DRAWN = 48, 160
_FEW_RANKED = 6
_ROWS_PER_DRAWING = 30
"""An episode's page takes about as much room as this many rows of the list."""
_ROOM_BYTES, _LEAST_ROOM_BYTES = 4_400_000, 500_000
"""What remains of 10 MB beside plotly's script and the operators' pages; and what episodes' pages get in any case."""
_ROW_BYTES, _COHORT_BYTES = 160, 110_000
"""The markup of a row, and the charts of a large cohort."""


class Contents:
    """Which cohorts, operators and episodes get a page."""

    def __init__(self, result: Curation) -> None:
        verdicts = result.verdicts
        self.answers = FleetAnswers.of(verdicts)
        self.listed = sorted(starmap(CohortTable, result.cohorts.items()), key=lambda each: -len(each.table))
        self.with_charts = [_chart_data(result, each.cohort) for each in self.listed[:_COHORTS_WITH_CHARTS]]
        self.operators = _interleave([[(each, who) for who in each.operators] for each in self.with_charts], _OPERATORS)
        most = max(_FEWEST_DRAWN, _MOST_DRAWN - len(verdicts) // _ROWS_PER_DRAWING)
        cited = pa.chunked_array(
            [*self.answers.rigs["example"].chunks, *self.answers.operators["example"].chunks], pa.string()
        )
        examples = {each.peers: _examples(each.view, cited, most) for each in self.with_charts}
        chosen: dict[tuple[Peers, int], None] = {}
        for group in zip(*examples.values(), strict=True):  # Within each group, the cohorts take turns.
            queues = [[(peers, row) for row in rows] for peers, rows in zip(examples, group, strict=True)]
            chosen |= dict.fromkeys(_interleave(queues, 3 * most))
        self.episodes = {
            peers.view.table["episode_id"][row].as_py(): (peers, row) for peers, row in islice(chosen, most)
        }
        """By id, in the order in which to draw them while there is room."""
        self.listing = Listing(verdicts)
        rows_bytes = self.listing.table.nbytes + _ROW_BYTES * len(verdicts)
        self.room_bytes = max(_LEAST_ROOM_BYTES, _ROOM_BYTES - rows_bytes - _COHORT_BYTES * len(self.with_charts))

    def links(self) -> "ReportLinks":
        plain = Links()
        lists = {plain.cohort(each.cohort, "episodes") for each in self.listed}
        tabs = {plain.cohort(each.view.cohort, tab) for each in self.with_charts for tab in ("", "operators")}
        operators = {plain.operator(each.view.cohort, who.name, who.robot_id) for each, who in self.operators}
        return ReportLinks({plain.fleet(), *tabs, *operators}, {"/episode", plain.episodes(), *lists})


class ReportLinks(Links):
    """Addresses within the file. A page that the report leaves out has an empty one."""

    live = False

    def __init__(self, addresses: set[str], with_any_query: set[str]) -> None:
        self._addresses, self._with_any_query = addresses, with_any_query
        self.drawn: set[str] = set()
        """The ids of the episodes that have a page."""

    def episode(self, episode_id: str) -> str:
        return super().episode(episode_id) if episode_id in self.drawn else ""

    def to(self, path: str, **query: object) -> str:
        address = super().to(path, **query)
        return f"#{address}" if address in self._addresses or path in self._with_any_query else ""


def _chart_data(result: Curation, cohort: Cohort) -> ChartData:
    selection = result.selection(cohort)
    return ChartData(CohortView(cohort, selection.table, selection))


def _examples(view: CohortView, cited: pa.ChunkedArray, most: int) -> list[list[int]]:
    """The rows to draw, in four groups from the most wanted to the least. A row may be in several.

    They are: those that the Fleet page cites and the flagged; a few of the best, the worst and the borderline; those
    that a check left out, with each reason in turn; and more of the second kind.
    """
    first = pc.indices_nonzero(pc.is_in(view.table["episode_id"], cited)).to_pylist()
    first += np.flatnonzero(view.selection.flagged)[:most].tolist()
    ranked = _interleave(
        [rows[:most].tolist() for rows in (view.ranked, view.ranked[::-1], view.by_nearness)], 3 * most
    )
    reasons = sorted({reason for _, reason in view.tally.counts} - {"", "ranked_low", "inconsistent"})
    by_reason = [pc.indices_nonzero(pc.equal(view.table["reason"], each))[:most].to_pylist() for each in reasons]
    return [first, ranked[:_FEW_RANKED], _interleave(by_reason, most), ranked]


def _interleave(queues: list[list[T]], most: int) -> list[T]:
    """The first of each queue, then the second, and so on."""
    return list(islice((each for each in chain(*zip_longest(*queues)) if each is not None), most))


Load = Callable[[Collection[str]], Iterable[Episode]]
"""Gives the episodes with these ids."""
Cameras = Mapping[str, Mapping[str, Camera]]
"""By episode id and name, what cuts each video out of its dataset."""
Page = tuple[str, Markup]

_UNFILMED: Cameras = MappingProxyType({})
_POINTS = 160
_SCRIPTS = ("plotly.min.js", "charts.js", "timeline.js", "page.js", "report.js")


def write_report(out: Path, result: Curation, load: Load, scorer: Scorer, cameras: Cameras = _UNFILMED) -> None:
    """Write the file. The scorer gives the prepared motion of the episodes that are drawn."""
    contents = Contents(result)
    links = contents.links()
    # Episodes come first, since the others link only to those that there was room for.
    found = (*_episode_pages(contents, links, load, scorer, cameras), *_summary_pages(contents, links))
    pages = {address.removeprefix("#"): page for address, page in found}
    pages["/"] += render("notes", links, notes=result.notes)
    if result.evaluation:
        pages["/evaluation"] = _evaluation_page(links, result.evaluation)
    files = assets()
    style, *scripts = (Markup(files[name].read_text("utf-8")) for name in ("style.css", *_SCRIPTS))
    values = {"style": style, "scripts": scripts, "policy": _security_policy(scripts), "written": datetime.now(UTC)}
    datasets = result.datasets.values()
    left_out = [f"{each['source'] or each['episode_id']}: {each['cause']}" for one in datasets for each in one.left_out]
    values |= {"export_error": result.export_error, "left_out": left_out, "unread": result.errors}
    with replacing(out) as file:
        file.write(render("report", links, pages=pages, **values).encode())


def _summary_pages(contents: Contents, links: Links) -> Iterator[Page]:
    lines = [CohortLine(each.cohort, each.tally) for each in contents.listed]
    arrivals = [hour for each in contents.listed for hour in _arrivals(each)]
    yield links.fleet(), fleet_page(links, lines, contents.answers, arrivals)
    rows = contents.listing.natural_order
    values = list_values(contents.listing, Query(), rows, len(rows))
    yield links.episodes(), render("episodes", links, view=None, **values)
    for listed in contents.listed:  # report.js fills these with rows of the list above.
        values = list_values(Listing(listed.table), Query(), rows[:0])
        yield links.episodes(listed.cohort), render("episodes", links, view=listed, **values)
    for each in contents.with_charts:
        yield links.cohort(each.view.cohort), overview_page(links, each.view)
        yield (
            links.cohort(each.view.cohort, "operators"),
            operators_page(links, each.view, each.operators, contents.answers),
        )
    for each, who in contents.operators:
        yield (
            links.operator(each.view.cohort, who.name, who.robot_id),
            operator_page(links, each.peers, who, contents.answers),
        )


def _episode_pages(
    contents: Contents, links: ReportLinks, load: Load, scorer: Scorer, cameras: Cameras
) -> Iterator[Page]:
    traced = {*contents.episodes, *(name for each in contents.with_charts for name in each.peers.best)}
    sampled = {name for each in contents.with_charts for name in each.peers.sample}
    episodes = {episode.id: episode for episode in load(traced | sampled)}
    traces = {name: scorer.trace(episodes[name]) for name in traced & episodes.keys()}
    waits = {each.peers: _waits(each.peers, episodes) for each in contents.with_charts}
    room = contents.room_bytes
    for episode_id, (peers, index) in contents.episodes.items():
        motion, row = None, peers.view.row(index)
        if episode := episodes.get(episode_id):
            frames = list(strips(episode, row, cameras.get(episode_id, {}))) if needs_a_look(row) else []
            motion = Motion(episode, traces[episode_id], Timeline.of(episode, row, waits[peers]), strips=frames)
        best = [trace for name in peers.best if (trace := traces.get(name))]
        page = render("episode", links, **episode_values(peers, index, motion, best, _POINTS))
        if (room := room - len(page)) < 0:
            return
        links.drawn.add(episode_id)
        yield links.episode(episode_id), page


def _waits(peers: Peers, episodes: Mapping[str, Episode]) -> Waits:
    return Waits([pauses_of(episodes[name], row) for name, row in peers.sample.items() if name in episodes])


def _arrivals(listed: CohortTable) -> Iterator[Arrivals]:
    """Files have no time of arrival, so the time of recording serves."""
    table = listed.table.select(["robot_id", "started_at"]).drop_null()
    seconds = pc.divide(table["started_at"].cast(pa.int64()), 10**6)
    facts = {"robot": table["robot_id"], "hour": pc.divide(seconds, 3600), "at": seconds}
    hours = pa.table(facts).group_by(["robot", "hour"], use_threads=False)
    for row in hours.aggregate([("at", "max"), ("at", "count")]).to_pylist():
        yield Arrivals(row["robot"], datetime.fromtimestamp(row["at_max"], UTC), row["at_count"])


def _evaluation_page(links: Links, result: dict[str, Any]) -> Markup:
    from fleetsift.evaluate.plots import figures

    plots = [(title, caption, json.loads(figure.to_json())) for title, caption, figure in figures(result)]
    for _, _, figure in plots:
        del figure["layout"]["template"]  # The report has its own theme.
    return render("evaluation", links, cohorts=result["cohorts"], plots=plots)


def _security_policy(scripts: Iterable[str]) -> str:
    """Only these scripts run, and nothing is fetched."""
    hashes = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{each}'" for each in hashes)
    return f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
