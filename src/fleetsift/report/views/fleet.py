"""The first page: which rigs need a look, whom to coach, good hours, what to collect next, and every cohort."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from fleetsift.fleet.answers import FleetAnswers
from fleetsift.fleet.summary import sum_by
from fleetsift.model.cohort import Cohort
from fleetsift.model.verdicts import Tally
from fleetsift.report.views.charts import Json, axis, chart
from fleetsift.report.views.cohort import Row
from fleetsift.report.views.render import Links, render

QUIET = timedelta(hours=24)
_HOUR_MS = 3_600_000
_BARS = ((1, "hour"), (24, "day"), (24 * 7, "week"), (24 * 365, "year"))
_MOST_BARS = 100
_MOST_TASKS, _MOST_WEEKS, _MOST_REGIONS, _MOST_COHORTS = 10, 5, 8, 25


class Arrivals(NamedTuple):
    """Some of one robot's episodes in one hour."""

    robot_id: str
    last: datetime
    episodes: int


def _last_heard(arrivals: Sequence[Arrivals]) -> dict[str, datetime]:
    """When each named robot last sent an episode, from the longest silent."""
    latest = {each.robot_id: each.last for each in sorted(arrivals, key=lambda each: each.last) if each.robot_id}
    return dict(sorted(latest.items(), key=lambda item: item[1]))


@dataclass(frozen=True)
class HoursGrid:
    """Good hours with a row for each of the largest tasks, and a column for each of the latest weeks."""

    weeks: list[date | None]
    """None stands for the episodes with no start time, if others have one."""
    tasks: list[Row]
    """Each has its totals, and its good hours `by_week`."""
    total: Row
    other_tasks: int

    @classmethod
    def of(cls, hours: pa.Table) -> "HoursGrid":
        by_week = {row["week"]: row["good_hours"] for row in sum_by(hours, ["week"], "good_hours").to_pylist()}
        totals = sum_by(hours, ["task"], "hours", "good_hours").sort_by([("good_hours", "descending")])
        tasks = {row["task"]: row | {"by_week": {}} for row in totals[:_MOST_TASKS].to_pylist()}
        shown = hours.filter(pc.is_in(hours["task"], pa.array(tasks, pa.string())))
        for row in sum_by(shown, ["task", "week"], "good_hours").to_pylist():
            tasks[row["task"]]["by_week"][row["week"]] = row["good_hours"]
        total = {name: pc.sum(hours[name]).as_py() or 0 for name in ("hours", "good_hours")} | {"by_week": by_week}
        weeks = sorted(filter(None, by_week))[-_MOST_WEEKS:]
        undated = [None] if weeks and None in by_week else []
        return cls([*undated, *weeks], list(tasks.values()), total, len(totals) - len(tasks))


def _costs(losses: pa.Table) -> list[Row]:
    """What each cause cost, the dearest first."""
    return list(sum_by(losses, ["cause"], "episodes", "hours").sort_by([("hours", "descending")]).to_pylist())


def intake_chart(arrivals: Sequence[Arrivals], live: bool) -> Json | None:
    """A live chart runs up to now, so that a silence shows."""
    if not arrivals:
        return None
    hours = [_hour(each.last) for each in arrivals]
    end = _hour(datetime.now(UTC)) if live else max(hours)
    start = min(*hours, end - (23 if live else 5))
    size, unit = next((bar for bar in _BARS if end - start < bar[0] * _MOST_BARS), _BARS[-1])
    counts, width = Counter[int](), size * _HOUR_MS
    for hour, each in zip(hours, arrivals, strict=True):
        counts[hour // size] += each.episodes
    bars: Json = {"type": "bar", "name": "", "x": [bar * width for bar in counts], "y": list(counts.values())}
    bars |= {"width": 0.84 * width, "offset": 0.08 * width}
    times = axis("Time (UTC)", type="date", range=[start // size * width, (end // size + 1) * width], showgrid=False)
    return chart([bars], 250, xaxis=times, yaxis=axis(f"Episodes per {unit}"))


def _hour(at: datetime) -> int:
    return int(at.timestamp() // 3600)


@dataclass(frozen=True)
class CohortLine:
    cohort: Cohort
    tally: Tally
    release: int = 0
    released_at: str = ""
    held: str = ""
    """Why it cannot be released."""


def fleet_page(
    links: Links,
    lines: Sequence[CohortLine],
    answers: FleetAnswers,
    arrivals: Sequence[Arrivals],
    quarantined: int = 0,
    search: str = "",
) -> Markup:
    """A report lists every cohort, and the console the largest whose names hold `search`."""
    heard, now = _last_heard(arrivals) if links.live else {}, datetime.now(UTC)
    counts, held = Counter[tuple[str, str]](), defaultdict[str, list[Cohort]](list)
    for line in lines:
        counts.update(line.tally.counts)
        if line.held:
            held[line.held].append(line.cohort)
    found = [line for line in lines if search.strip().casefold() in str(line.cohort).casefold()]
    return render(
        "fleet",
        links,
        lines=lines,
        found=sorted(found, key=lambda line: (-line.tally.total(), line.cohort)),
        most_cohorts=_MOST_COHORTS if links.live else len(lines),
        search=search,
        held=held,
        to_review={Cohort(row["task"], row["robot"]): row["episodes"] for row in answers.to_review.to_pylist()},
        tally=Tally(counts),
        latest=max((line for line in lines if line.release), key=lambda line: line.released_at, default=None),
        intake=intake_chart(arrivals, links.live),
        answers=answers,
        heard=heard,
        quiet=[name for name, last in heard.items() if now - last > QUIET],
        grid=HoursGrid.of(answers.hours),
        costs=_costs(answers.losses),
        regions=[(Cohort(row["task"], row["robot"]), row) for row in answers.collect[:_MOST_REGIONS].to_pylist()],
        coached=[(Cohort(row["task"], row["robot"]), row) for row in answers.operators.to_pylist()],
        quarantined=quarantined,
    )
