"""The Fleet page, an operator's page and the coverage plot, in a real browser."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import uvicorn
from playwright.sync_api import expect

from fleetsift.curation import Curation
from fleetsift.model import columns
from fleetsift.report import write_report
from fleetsift.simulate import simulate_fleet
from fleetsift_client.episode import JOINTS
from fleetsift_common.auth import Credentials
from fleetsift_common.backends import Backends
from fleetsift_curator.console.app import console
from fleetsift_curator.console.sources import Sources
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.publisher import Publisher
from fleetsift_curator.verdict_cache import VerdictCache
from tests.console.fleet import fits, follow, scores_of, without_charts
from tests.console.test_report import open_offline, report_of
from tests.gateway.samples import SCORER, reach, store
from tests.gateways import backends_of, settings_of
from tools.browser import settle


@pytest.fixture(scope="module")
def jumping():
    """One robot's 345 episodes with no start times, of which the last 45 jump."""
    made = simulate_fleet(345, task="bulk", operators=1, skill="even", defects=0, frames=40, rate_hz=10)
    episodes = [replace(each, robot_id="jumper", started_at=None) for each in made]
    for episode in episodes[300:]:
        episode.series[JOINTS].values[20, 0] -= 2.5
    return episodes


def test_a_robot_whose_last_episodes_jump_is_named_first_after_a_bulk_push(page, gateway, fleetsift, jumping):
    with backends_of(gateway) as backends:
        store(backends, jumping[::-1])
    row = page.locator("#robots tr", has_text="jumper")
    while page.goto(gateway.url) and page.locator(".stale").count():
        page.wait_for_timeout(200)
    expect(row).to_contain_text("Impossible jump")
    expect(row).to_contain_text("45 of 50")
    expect(page.locator("main h2").first).to_have_text("Rigs that need a look")
    rigs = json.loads(fleetsift("fleet", "--to", gateway.address, "--format", "json").stdout)["rigs"]
    assert [(each["reason"], each["affected"]) for each in rigs if each["robot_id"] == "jumper"] == [("jump", 45)]


def test_a_report_names_the_robot_without_start_times(page, jumping, tmp_path):
    report_of(jumping[250:], tmp_path / "report.html")
    page.set_viewport_size({"width": 380, "height": 800})
    open_offline(page, tmp_path / "report.html")
    expect(page.locator("#robots tbody tr")).to_contain_text(["45 of 50"])
    expect(page.locator("#losses")).to_contain_text("Faulty readings")
    assert fits(page)
    follow(page, "jumper")
    expect(page.locator("#count")).to_contain_text("of 95")


def aborted(episode):
    series = {name: replace(each, values=each.values[:25]) for name, each in episode.series.items()}
    return replace(episode, time=episode.time[:25], series=series)


def test_an_operator_who_aborts_is_coached_and_the_robot_is_not_blamed(page, tmp_path):
    episodes = [
        reach(n % 9, id=f"e{n}", samples=100 + n, operator=f"op{n % 3}", robot_id=f"arm{n % 3}") for n in range(84)
    ]
    report_of(
        [aborted(each) if n % 3 == 0 and n < 63 else each for n, each in enumerate(episodes)], tmp_path / "r.html"
    )
    open_offline(page, tmp_path / "r.html")
    expect(page.locator("#rigs")).to_contain_text("No rig's latest episodes")
    expect(page.locator("#coaching tbody tr")).to_contain_text(["21 of 28"])
    follow(page, "op0")
    expect(page.locator("#focus")).to_contain_text("Finish the task before stopping")
    expect(page.locator("#focus")).not_to_contain_text("Nothing stands out")


def test_an_operator_s_page_agrees_with_the_fleet_page_on_a_habit_that_no_one_task_shows(page, tmp_path):
    episodes = [reach(n % 9, id=f"e{n}", samples=100 + n, operator=f"op{n % 3}", task=f"t{n // 12}") for n in range(96)]
    report_of([aborted(each) if n % 6 == 0 else each for n, each in enumerate(episodes)], tmp_path / "r.html")
    open_offline(page, tmp_path / "r.html")
    follow(page, "Example")
    expect(page.locator("#verdict-card")).to_contain_text("Cut short")
    follow(page, "op0")
    expect(page.locator("#focus")).to_contain_text("Aborted takes: 16 of their latest 32")
    expect(page.locator("#examples tr")).to_have_count(2)


def test_coverage_is_plotted_at_the_grasps_and_outlines_the_thin_region(page, tmp_path):
    grid = [[x, y, 0.02] for x in np.linspace(0.2, 0.5, 12) for y in np.linspace(0, 0.3, 12) if x < 0.4 or y < 0.2]
    scores = scores_of([reach(0, id=f"e{number}", samples=100 + number) for number in range(len(grid))])
    places = {"grasp_place": pa.array(grid), "release_place": pa.array([[0.3, 0.4, 0.1]] * len(grid))}
    write_report(tmp_path / "r.html", Curation(columns.with_columns(scores, places)), lambda ids: [], SCORER)
    open_offline(page, tmp_path / "r.html")
    expect(page.locator("#collect tbody tr")).to_contain_text(["grasp at x 0.40 to 0.50 m, y 0.20 to 0.30 m"])
    page.locator("#collect a").click()
    settle(page)
    expect(page.locator("#coverage h3")).to_have_text(["Grasp positions", "Release positions"])
    expect(page.locator("#thin")).to_contain_text("Collect 8 more that grasp at x 0.40 to 0.50 m")
    expect(page.locator("#coverage .shapelayer path")).to_have_count(1)


def test_a_large_gateway_says_how_far_it_has_come_and_then_shows_the_fleet(page, tmp_path, monkeypatch):
    """It runs in this process, so that the selection can be held up."""
    go_on, summaries = threading.Event(), VerdictCache.summaries
    monkeypatch.setattr(VerdictCache, "summaries", lambda *args: go_on.wait(60) and summaries(*args))
    with Backends(settings_of({"FLEETSIFT_DATA_DIR": tmp_path})) as backends:
        backends.set_up()
        store(backends, [reach(number, task=f"task {number}") for number in range(101)])
        with console_of(backends) as url:
            without_charts(page).goto(url)
            expect(page.locator("#not-ready")).to_contain_text("0 of 101 cohorts done")
            follow(page, "task 7")
            expect(page.locator("main")).to_contain_text("Nothing is ranked yet")
            page.go_back()
            expect(page.locator("#not-ready")).to_contain_text("0 of 101 cohorts done")
            go_on.set()
            expect(page.locator("#cohorts tbody tr")).to_have_count(25)
            page.get_by_label("Search the cohorts").fill("Task 99")
            expect(page.locator("#cohorts tbody th")).to_have_text(["task 99"])


@contextmanager
def console_of(backends):
    verdicts = VerdictCache(backends, PolicySource(""))
    app = console(
        Sources(backends, verdicts, Publisher(backends, verdicts, SCORER), SCORER),
        Credentials(backends.tokens, backends.settings),
    )
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=1))
        pool.submit(server.run, [listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
