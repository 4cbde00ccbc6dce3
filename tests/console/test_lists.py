"""The list of episodes across cohorts, in a real browser."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.console.fleet import column, follow, without_charts
from tests.gateway.samples import reach, store

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


def week(robot_id):
    """120 episodes of one robot: two tasks, two operators and two shifts, in every mix, on three days."""
    return [
        reach(
            number,
            id=f"{robot_id}-{number}",
            task=f"{robot_id} {('pour', 'stack')[number % 2]}",
            operator=("ana", "ben")[number // 2 % 2],
            tags={"shift": ("day", "night")[number // 4 % 2]},
            robot_id=robot_id,
            started_at=MONDAY + timedelta(days=number // 40, minutes=number),
        )
        for number in range(120)
    ]


def overruled(client, robot_id):
    lines = client.get("/verdicts.csv", params={"robot_id": robot_id, "reason": "override"}).text.splitlines()
    return {line.split(",")[0].strip('"') for line in lines[1:]}


def test_the_list_spans_cohorts_in_natural_order_and_keeps_its_place(page, gateway, backends):
    store(backends, week("rig1"))
    without_charts(page).goto(f"{gateway.url}/episodes")
    page.get_by_label("Rig", exact=True).select_option("rig1")
    expect(page.locator("#count")).to_have_text("1 to 50 of 120")
    assert column(page, "Episode") == [f"rig1-{number}" for number in range(0, 100, 2)]
    follow(page, "Next")
    (link := page.get_by_role("link", name="rig1-61")).scroll_into_view_if_needed()
    place = link.bounding_box()
    link.click()
    page.get_by_role("button", name="Drop").click()
    expect(page.locator("#last")).to_be_visible()
    page.go_back()
    expect(page.locator("#count")).to_have_text("51 to 100 of 120")
    assert page.evaluate("scrollY") > 500
    assert abs(link.bounding_box()["y"] - place["y"]) < 40
    page.get_by_label("Tag").fill("shift=night")
    expect(page.locator("#count")).to_have_text("1 to 50 of 60")
    page.get_by_label("Reason").select_option("override")
    expect(page.locator(".episodes td a")).to_have_text(["rig1-61"])


def test_an_operator_s_day_is_dropped_restored_and_relabelled_in_one_step_each(page, gateway, backends, client):
    episodes = week("rig2")
    late = episodes.pop(42)
    store(backends, episodes)
    day = {each.id for each in episodes if (each.operator, each.started_at.day) == ("ben", 3)}
    page.goto(f"{gateway.url}/episodes?robot_id=rig2")
    expect(page.locator("#count")).to_have_text("1 to 50 of 119")
    page.get_by_label("Operator").select_option("ben")
    page.get_by_label("From").fill("2026-03-03")
    page.get_by_label("To", exact=True).fill("2026-03-03")
    expect(page.locator("#count")).to_have_text("1 to 19 of 19")
    expect(page.locator("[data-stale]")).to_have_count(0)
    page.get_by_text("Keep, drop or relabel all 19").click()
    store(backends, [late])  # It matches, but the person has not seen it.
    page.get_by_role("button", name="Drop 19").click()
    expect(page.locator("#last")).to_contain_text("Dropped 19 episodes.")
    assert overruled(client, "rig2") == day
    page.keyboard.press("z")
    expect(page.locator("#last")).to_have_count(0)
    assert overruled(client, "rig2") == set()

    page.get_by_text("Keep, drop or relabel all 20").click()
    page.get_by_label("New label").fill("task=rig2 wipe")
    page.get_by_role("button", name="Relabel 20").click()
    expect(page.locator("#last")).to_contain_text("Relabelled 20 episodes: task=rig2 wipe.")
    expect(page.locator(".episodes td:nth-child(2)")).to_have_text(["rig2 wipe"] * 20)


def test_a_count_on_the_fleet_page_opens_a_list_of_that_many_from_every_cohort(page, gateway, backends):
    sizes = {"broken-pour": 3, "broken-stack": 2}
    episodes = [reach(n, id=f"{task}-{n}", task=task) for task, size in sizes.items() for n in range(size)]
    store(backends, [replace(each, time=each.time[::-1].copy()) for each in episodes])
    without_charts(page).goto(gateway.url)
    expect(page.locator(".bars tr", has_text="Clock ran backwards").locator(".num")).to_have_text("5")
    page.locator(".bars").get_by_role("link", name="Clock ran backwards").click()
    expect(page.locator(".episodes td a")).to_have_text([each.id for each in episodes])


def test_a_list_that_is_no_longer_the_one_shown_is_not_changed(client, backends):
    store(backends, [reach(number, id=f"gone-{number}", task="gone", robot_id="rig3") for number in range(3)])
    answer = client.post("/cohorts/gone/sawyer/episodes", data={"decision": "drop", "shown": "another list"})
    assert "Nothing was changed" in client.get(answer.headers["location"]).text
    assert overruled(client, "rig3") == set()
