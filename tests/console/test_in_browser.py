"""The console, as a person uses it."""

import csv
import io
import re
import shlex

import pyarrow.parquet as pq
from playwright.sync_api import expect

from fleetsift.model.cohort import Cohort
from fleetsift.report.views.render import cohort_path
from fleetsift.selection.policy import load_policy
from tests.console.fleet import (
    COHORT,
    HOSTILE,
    column,
    fits,
    follow,
    has_no_planted_markup,
    with_defect,
    without_charts,
)
from tests.gateway.samples import reach, store
from tests.gateways import backends_of
from tools.browser import settle


def test_every_view_is_reached_by_links_and_fits_a_phone(page, stocked, episodes):
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(stocked.url)
    settle(page)
    for link, charts, words in (
        ("simulated-reach", 4, "Inconsistent ("),
        ("Operators", 0, "3 operators"),
        ("sim-operator-02", 2, "Move more smoothly"),
        ("List them", 0, "1 to 50 of 60"),
        ("Releases", 0, "No releases yet"),
        ("Fleet", 1, "sim-robot-03"),
    ):
        follow(page, link)
        expect(page.locator("main")).to_contain_text(words)
        assert page.locator(".chart .svg-container").count() == charts
        assert fits(page), link
    page.go_back()
    expect(page.locator("main")).to_contain_text("No releases yet")


def test_an_episode_shows_its_path_its_video_and_its_defect(page, stocked, episodes):
    page.goto(f"{stocked.url}/episode?id={episodes[0].id}")
    settle(page)
    expect(page.locator(".sentence")).to_contain_text("Ranked")
    expect(page.locator(".chart canvas").first).to_be_visible()
    expect(page.locator("#spectrum .scatterlayer .trace")).to_have_count(2)
    expect(page.locator("video")).to_have_js_property("videoWidth", 64)
    page.evaluate("address => visit(address)", f"/episode?id={with_defect(episodes, 'not_finite').id}")
    settle(page)
    expect(page.locator("#over-time .annotation")).to_have_text("Missing readings")
    expect(page.get_by_role("button", name="Keep")).to_have_count(0)


def test_the_list_sorts_filters_and_turns_pages(page, stocked):
    page.goto(f"{stocked.url}{COHORT}/episodes")
    follow(page, "Next")
    expect(page.locator("#count")).to_have_text("51 to 100 of 180")
    follow(page, "Motion")
    seconds = [float(cell.split()[0]) for cell in column(page, "Motion")]
    assert seconds == sorted(seconds)
    page.get_by_label("Search").press_sequentially("OPERATOR-0")
    page.wait_for_url("**q=OPERATOR-0&*")
    page.keyboard.type("2")
    expect(page.locator("#count")).to_have_text("1 to 50 of 60")
    page.get_by_label("Verdict").select_option("rejected")
    page.wait_for_url("**verdict=rejected*")
    assert set(zip(column(page, "Operator"), column(page, "Verdict"), strict=True)) == {("sim-operator-02", "rejected")}
    page.get_by_label("Search").fill("nobody")
    expect(page.get_by_text("No episode matches")).to_be_visible()


def test_the_slider_previews_and_changes_nothing(page, gateway, backends, client, tmp_path):
    store(backends, [reach(number, id=f"slide-{number}", task="slide") for number in range(20)])
    page.goto(f"{gateway.url}/cohorts/slide/sawyer")
    settle(page)
    kept = "document.querySelector('.chart').data[0].y.reduce((a, b) => a + b)"
    assert page.evaluate(kept) == 20
    expect(page.locator("#preview [data-step]:visible")).to_contain_text("Auto In force")
    page.locator("#discard").focus()
    for _ in range(15):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#preview [data-step]:visible")).to_contain_text("Accepts 5 episodes, 15 fewer than now")
    assert page.evaluate(kept) == 5
    blue = page.locator("#coverage .chart").first.locator(".point[style*='fill: rgb(47, 122, 209)']")
    expect(blue).to_have_count(5)
    assert client.get("/cohorts/slide/sawyer/verdicts.csv").text.count('"accepted"') == 20
    (policy := tmp_path / "policy.toml").write_text(page.locator("#preview [data-step]:visible pre").text_content())
    assert [(task.name, task.rules.discard) for task in load_policy(policy).tasks] == [("slide", 0.75)]


def test_a_reason_and_the_table_under_it_give_one_figure_under_one_name(page, stocked, onlooker):
    rows = list(csv.DictReader(io.StringIO(onlooker.get(f"{COHORT}/verdicts.csv").text)))
    said = {row["episode_id"]: re.findall(r"Its ([a-z ]+) is ([\d.]+) times the median", row["detail"]) for row in rows}
    assert not any(re.search(r"Cost|limit -?\d|psd|_", row["detail"]) for row in rows if row["standing"])
    with_figure = [each for each in said if said[each]]
    assert len(with_figure) >= 3
    without_charts(page)
    for episode_id in with_figure[:3]:
        ((name, ratio),) = said[episode_id]
        page.goto(f"{stocked.url}/episode?id={episode_id}")
        cells = page.locator("#standings tr", has_text=f"{name} Ranks it").locator("td")
        assert float(cells.nth(1).inner_text()) == float(ratio)
        assert (int(cells.nth(2).inner_text()) >= 50, "times" in page.locator("#advice").inner_text()) == (True, False)


def test_the_pull_commands_of_cohorts_with_like_names_write_to_different_folders(page, gateway, backends, client):
    cohorts, folders = [Cohort("Wipe!", "sawyer"), Cohort("Wipe!", "other"), Cohort("\u62ed", "other")], set()
    for number, cohort in enumerate(cohorts):
        store(backends, [reach(0, id=f"wipe-{number}", task=cohort.task, robot=cohort.robot)])
        client.post(f"{cohort_path(cohort)}/publish")
        page.goto(f"{gateway.url}{cohort_path(cohort)}/releases")
        folders.add(shlex.split(page.locator("#release pre").inner_text())[-1])
    assert len(folders) == len(cohorts)


def test_decisions_by_keyboard_reach_a_pulled_release(page, gateway, backends, fleetsift, tmp_path):
    store(
        backends, [reach(number, id=f"keys-{number:02}", task="by keys") for number in (*range(20), *range(400, 404))]
    )
    without_charts(page).goto(gateway.url + cohort_path(Cohort("by keys", "sawyer")))
    follow(page, "Releases")
    page.get_by_role("button", name="Publish now").click()
    expect(page.locator("#release h2")).to_have_text("Release 1")
    before = set(
        pq.read_table(next(gateway.data_dir.glob("bucket/curated/by-keys*/*/releases/1/*.parquet")))[
            "episode_id"
        ].to_pylist()
    )

    def press(key, then):
        expect(page.get_by_role("button", name="Keep")).to_be_enabled()
        page.keyboard.press(key)
        expect(page.locator("main")).to_contain_text(then)
        return page.locator("[data-title]").inner_text()

    follow(page, "Review")
    last_kept = page.locator("[data-title]").inner_text()
    expect(page.locator(".sentence")).to_contain_text("Ranked 20 of 24")
    page.get_by_label("Your name").fill("tester")
    page.keyboard.press("Escape")
    page.keyboard.press("n")
    page.keyboard.type("knocked the cup")
    page.keyboard.press("Enter")
    first_dropped = press("d", "Ranked 20 of 23")
    slip = press("k", "3 of 24 ·")
    press("d", "4 of 24 ·")
    assert press("z", "Cleared by tester") == slip

    follow(page, "Releases")
    page.get_by_role("button", name="Publish now").click()
    expect(page.locator("#added a")).to_have_text([first_dropped])
    expect(page.locator("#removed a")).to_have_text([last_kept])
    _, *words = shlex.split(page.locator("#release pre").inner_text())
    (elsewhere := tmp_path / "some" / "other" / "folder").mkdir(parents=True)
    fleetsift(*words, "--format", "parquet", cwd=elsewhere)
    pulled = set(pq.read_table(elsewhere / words[-1] / "manifest.parquet")["episode_id"].to_pylist())
    assert (pulled - before, before - pulled) == ({first_dropped}, {last_kept})
    (entry,) = backends.overrides.of_episode(last_kept)
    assert (entry.decision, entry.note, entry.author) == ("drop", "knocked the cup", "tester")


def test_names_stay_text_in_every_view(page, stocked):
    page.goto(stocked.url)
    for link in (HOSTILE, "Operators", HOSTILE, "List them", "Releases", "Review"):
        settle(page)
        assert has_no_planted_markup(page)
        follow(page, link)
        expect(page.locator("h1")).to_have_text(f"{HOSTILE} on {HOSTILE}")
    assert has_no_planted_markup(page)
    page.locator("#over-time .chart").last.hover()
    expect(page.locator("#over-time .hoverlayer").last).to_contain_text(HOSTILE)
    assert has_no_planted_markup(page)


def test_a_note_is_not_lost_when_the_gateway_is_away(page, stocked, episodes):
    page.goto(f"{stocked.url}/episode?id={with_defect(episodes, 'no_motion').id}")
    settle(page)
    page.get_by_label("Note").fill("a long thought")
    page.context.set_offline(True)
    page.get_by_role("button", name="Keep").click()
    expect(page.locator("#trouble")).to_contain_text("That may not have been saved. The gateway cannot be reached.")
    expect(page.get_by_label("Note")).to_have_value("a long thought")
    assert "ERR_INTERNET_DISCONNECTED" in page.errors.pop()


def test_signing_in_and_out_of_an_empty_gateway(page, locked):
    with backends_of(locked[0]) as backends:
        token = backends.tokens.create("browser", admin=True)
    page.goto(locked[0].url)
    page.get_by_label("Your admin token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No episodes yet")).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    assert page.context.cookies() == []
