"""How soon each page of the console is readable in Chromium with 100,000 episodes in 1,000 cohorts. All are simulated.

The episodes are 1,000 recordings many times over, under other ids and labels and with scattered scores. Every page is
timed just after a restart, at rest, while episodes keep arriving, and just after a decision. Each load of a cohort's
page opens a cohort that was not opened before. The output says how many loads were not ready, and showed the progress
instead, and how many were being updated, and showed the last verdicts.
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from threading import Event

import numpy as np
from playwright.sync_api import Page

from fleetsift.analysers.registry import metrics
from fleetsift.analysers.scoring import score_episodes
from fleetsift.curation import Curation
from fleetsift.model.cohort import Cohort
from fleetsift.report import write_report
from fleetsift.robots.profiles import Profiles
from fleetsift.simulate import simulate_fleet
from fleetsift.util.plural import counted
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.episodes import Scored
from fleetsift_curator.review import decide
from tests.console.fleet import visitor
from tests.gateway.samples import SCORER, connect, publish, store
from tests.gateways import backends_of
from tools.browser import chromium
from tools.gateways import Embedded
from tools.process import wait_until

RECORDINGS, REPORTED, GOAL_MS = 1000, 5000, 500
LOADS = 5
"""Of each page in each phase."""
ARRIVALS_PER_S, MOST_ARRIVALS = 10, 3000
"""Ten a second is what 300 rigs send if each makes an episode every 30 s."""
PAGES = {
    "fleet": "/",
    "all episodes": "/episodes",
    "all episodes, filtered": "/episodes?operator=operator-2&since=2020-01-01&tag=defect&sort=-started_at",
    "all episodes, searched": "/episodes?q=OPERATOR-3&sort=source&page=3",
    "cohort": "{cohort}",
    "list": "{cohort}/episodes",
    "episode": "/episode?id={episode}",
    "operators": "{cohort}/operators",
    "operator": "{cohort}/operator?name={operator}",
    "review": "{cohort}/review",
    "releases": "{cohort}/releases",
}


class Fleet:
    """Makes catalog rows. Each cohort has 3 of 40 rigs and 6 of 60 operators, and they were recorded over a month."""

    def __init__(self, backends: Backends, episodes: int, cohorts: int) -> None:
        self._backends, self._episodes, self._cohorts = backends, episodes, cohorts
        self._recordings: list[Scored] = store(backends, simulate_fleet(RECORDINGS, task="recordings"))[0]
        self._random, self._opened = np.random.default_rng(0), count()

    def fill(self) -> None:
        for start in range(0, self._episodes, RECORDINGS):
            numbers = range(start, min(start + RECORDINGS, self._episodes))
            self._backends.episodes.add([self._copy(f"e{number}", number) for number in numbers], [], {})

    def place(self) -> None:
        """Record their data as being in the bucket, so that a release writes only its manifest."""
        for cohort in range(self._cohorts):
            ids = (f"e{number}" for number in range(self._first(cohort), self._first(cohort + 1)))
            self._backends.releases.place(Cohort(f"task-{cohort}", "panda"), "data/none", dict.fromkeys(ids, ()))

    def add_one(self) -> None:
        late = self._copy(f"late-{time.time_ns()}", int(self._random.integers(self._episodes)))
        self._backends.episodes.add([late], [], {})

    def drop_one(self, names: dict[str, str]) -> None:
        decide(self._backends, names["episode"], "drop", "", "benchmark")

    def next_cohort(self) -> dict[str, str]:
        """What the addresses in PAGES need. It counts down, since a curator that has started counts up."""
        cohort = (-1 - next(self._opened)) % self._cohorts
        row = self._copy(f"e{self._first(cohort)}", self._first(cohort)).row
        return {"cohort": f"/cohorts/{row['task']}/panda", "episode": row["episode_id"], "operator": row["operator"]}

    def _first(self, cohort: int) -> int:
        return -(-cohort * self._episodes // self._cohorts)

    def _copy(self, name: str, number: int) -> Scored:
        original, cohort = self._recordings[number % RECORDINGS], number * self._cohorts // self._episodes
        scale = self._random.lognormal(0, 0.03)
        row = original.row | {metric: original.row[metric] * scale for metric in metrics() if metric in original.row}
        row |= {"episode_id": name, "fingerprint": name, "source": f"episode_{number}", "task": f"task-{cohort}"}
        row |= {"robot_id": f"rig-{(cohort + number % 3) % 40}", "operator": f"operator-{(cohort + number % 6) % 60}"}
        row["started_at"] = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(days=30) * number / self._episodes
        return replace(original, row=row)


@contextmanager
def arriving(fleet: Fleet) -> Iterator[None]:
    def add() -> None:
        for _ in range(MOST_ARRIVALS):
            if stop.wait(1 / ARRIVALS_PER_S):
                return
            fleet.add_one()

    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(add)
        try:
            yield
        finally:
            stop.set()
        adding.result()


def readable_after_ms(page: Page, address: str) -> tuple[float, str]:
    """When its text and tables are laid out, before its charts; and what it lacks, if anything."""
    response = page.goto(address)
    assert response and response.ok, address
    took_ms: float = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
    lack = "not ready" if response.status == 202 else "being updated" if "data-stale" in response.text() else ""
    page.goto("about:blank")
    return took_ms, lack


def phase(title: str, page: Page, url: str, fleet: Fleet, before: Callable[[dict[str, str]], object] = len) -> None:
    """Times every page. `before` is called before each load, with the names in its address."""
    loads = defaultdict[str, list[tuple[float, str]]](list)
    for _ in range(LOADS):
        for name, path in PAGES.items():
            before(names := fleet.next_cohort())
            loads[name].append(readable_after_ms(page, url + path.format(**names)))
    print(f"{title}: the median and the slowest of {LOADS} loads")
    for name, results in loads.items():
        times, lacks = zip(*results, strict=True)
        miss = f"  MISSES the goal of {GOAL_MS} ms" if max(times) > GOAL_MS else ""
        miss += "".join(f"  ({number} {lack})" for lack, number in Counter(filter(None, lacks)).items())
        print(f"  {name:24}{statistics.median(times):5.0f} ms {max(times):5.0f} ms{miss}", flush=True)


def console(folder: Path, episodes: int, cohorts: int) -> None:
    print(f"{episodes:,} episodes in {counted(cohorts, 'cohort')}", flush=True)
    gateway = Embedded(folder, {"FLEETSIFT_RELEASE_INTERVAL_S": "0"})
    with backends_of(gateway) as backends:
        backends.set_up()
        (fleet := Fleet(backends, episodes, cohorts)).fill()
        with chromium() as browser, gateway:
            phases(browser.new_page(), gateway, fleet)


def phases(page: Page, gateway: Embedded, fleet: Fleet) -> None:
    started = time.monotonic()
    page.goto(f"{gateway.url}/no-such-page")  # A browser's first page also starts its renderer and loads its fonts.
    phase("Just after a restart", page, gateway.url, fleet)
    print(f"The Fleet page was whole within {up_to_date_s(gateway, started):.0f} s of the restart")
    fleet.place()
    with connect(gateway) as connection:
        assert all(each.created for each in publish(connection))
    phase("At rest, with every cohort released", page, gateway.url, fleet)
    with arriving(fleet):
        phase(f"While {ARRIVALS_PER_S} episodes arrive each second", page, gateway.url, fleet)
    phase("Just after a decision", page, gateway.url, fleet, fleet.drop_one)
    fleet.drop_one(fleet.next_cohort())
    print(f"The Fleet page showed a decision after {up_to_date_s(gateway, time.monotonic()):.1f} s")


def up_to_date_s(gateway: Embedded, since: float) -> float:
    with visitor(gateway) as client:
        wait_until(lambda: "data-stale" not in client.get("/").text, "the Fleet page", 600)
    return time.monotonic() - since


def report(folder: Path) -> None:
    episodes, out = {each.id: each for each in simulate_fleet(REPORTED)}, folder / "report.html"
    result = Curation(score_episodes(episodes.values(), Profiles()))
    started = time.process_time()
    write_report(out, result, lambda ids: map(episodes.__getitem__, ids), SCORER)
    took_s, size = time.process_time() - started, out.stat().st_size
    print(f"report of {REPORTED:,} episodes: {took_s:.2f} s of CPU, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100_000)
    parser.add_argument("--cohorts", type=int, default=1000)
    parser.add_argument("--report", action="store_true", help=f"time report.html for {REPORTED:,} episodes instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.report:
            report(Path(folder))
        else:
            console(Path(folder), options.episodes, options.cohorts)
