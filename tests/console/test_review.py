"""Reviewing in a real browser: decisions that can be trusted, and the timeline."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from fleetsift_client.episode import Series, Video
from tests.analysers import plugins
from tests.console.fleet import charts_in, film, visitor, without_charts
from tests.gateway.samples import connect, deliver, reach, store
from tests.gateways import backends_of
from tests.outcome import picking
from tools.browser import settle
from tools.firefox import find_firefox, firefox
from tools.gateways import Cluster

BAR_COLUMN = """video => {
    const canvas = new OffscreenCanvas(64, 48).getContext("2d");
    canvas.drawImage(video, 0, 0, 64, 48);
    return [...canvas.getImageData(0, 24, 64, 1).data].filter((_, at) => at % 4 == 1).findIndex(green => green > 200);
}"""
"""The number of the frame that a video made by `film` shows."""


def reaches(task, count=12):
    return [reach(number, id=f"{task}-{number:02}", task=task) for number in range(count)]


def shown(page):
    """The episode on the page, once it can be decided."""
    expect(page.locator("main:not([aria-busy]) #choices [value=keep]")).to_be_enabled()
    return page.locator("[data-title]").inner_text()


def press(page, key):
    """Returns the episode that the key leads to."""
    shown(page)
    page.keyboard.press(key)
    return shown(page)


def journal(backends, episode_id):
    return [(each.decision, each.note) for each in backends.overrides.of_episode(episode_id)]


def decided(backends, episodes):
    return {each.id for each in episodes if journal(backends, each.id)}


def frames_at(page, seconds):
    page.locator("#seek").fill(str(seconds))
    page.wait_for_function("() => [...document.querySelectorAll('video')].every(v => v.readyState > 1 && !v.seeking)")
    return [video.evaluate(BAR_COLUMN) for video in page.locator("video").all()]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, kafka, postgres, minio):
    """Two curator replicas on PostgreSQL, with the example analyser installed."""
    folder = tmp_path_factory.mktemp("replicas")
    with Cluster(folder, kafka, postgres, minio, env=plugins.install(folder)) as running:
        yield running


def test_two_reviewers_on_two_replicas_never_undo_each_other_unawares(new_page, cluster):
    with connect(cluster) as connection:
        deliver(connection, reaches("pair", 16))
    ana, ben = pages = [without_charts(new_page()) for _ in cluster.curators]
    for page, curator, name in zip(pages, cluster.curators, ("ana", "ben"), strict=True):
        page.goto(f"{curator.url}/cohorts/pair/sawyer/review")
        page.get_by_label("Your name").fill(name)
        page.keyboard.press("Escape")
    seen = [shown(ana), shown(ben), press(ana, "d"), press(ben, "k"), press(ben, "k"), press(ana, "d")]
    assert len(set(seen)) == len(seen)

    ben.goto(f"{cluster.curators[1].url}/cohorts/pair/sawyer/review?id={seen[-1]}")
    expect(ben.locator("#shared")).to_have_text("Someone else has this episode open in Review.")
    contested = shown(ben)
    press(ana, "d")
    ben.get_by_label("Note").fill("a rare start")
    ben.keyboard.press("Enter")
    assert press(ben, "k") == contested
    expect(ben.locator("#conflict")).to_contain_text("it was dropped by ana")
    expect(ben.get_by_label("Note")).to_have_value("a rare start")
    with backends_of(cluster) as backends:
        assert journal(backends, contested) == [("drop", "")]
        press(ben, "k")
        assert press(ana, "z") == contested
        expect(ana.locator("#conflict")).to_contain_text("it was kept by ben, with the note “a rare start”")
        assert journal(backends, contested) == [("drop", ""), ("keep", "a rare start")]


def test_each_curator_shows_motion_video_and_a_user_s_metric(page, cluster, episodes):
    force = Series(np.full((len(episodes[0].time), 1), 12.5))
    filmed = replace(episodes[0], series=episodes[0].series | {"force": force})
    with connect(cluster) as connection:
        deliver(connection, [filmed])
    without_charts(page).goto(f"{cluster.curators[0].url}/episode?id={filmed.id}")
    expect(page.locator("#standings tr", has_text="Peak force")).to_contain_text("12.5")
    with visitor(cluster.curators[1]) as second:
        assert len(charts_in(second.get(f"/episode?id={filmed.id}").text)) == 4
        part = second.get(f"/video?id={filmed.id}&camera=wrist", headers={"range": "bytes=10-19"})
        assert part.content == filmed.videos["wrist"].path.read_bytes()[10:20]


def test_nobody_decides_an_episode_that_they_have_not_seen(page, gateway, backends):
    store(backends, episodes := reaches("hasty"))
    page.clock.install()
    without_charts(page).goto(f"{gateway.url}/cohorts/hasty/sawyer/review")
    first, held = shown(page), []
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)  # so that no wait ends before the test says
    page.route("**/decide", lambda route: held.append(route), times=1)
    page.keyboard.type("knkicked ")
    held[0].continue_()
    expect(page.locator("#last")).to_contain_text(f"Kept {first}")
    page.keyboard.type("a duck")
    expect(page.get_by_label("Note")).to_have_value("kicked a duck")

    page.keyboard.press("Escape")
    page.clock.run_for(1000)
    second = shown(page)
    for letter in "a dark desk":  # typed with no field in focus
        page.keyboard.press(letter)
        page.clock.run_for(300)
    assert decided(backends, episodes) == {first}

    page.clock.run_for(1000)
    keep = page.get_by_role("button", name="Keep")
    keep.click()
    expect(page.locator("#last")).to_contain_text(f"Kept {second}")
    keep.click(force=True)
    page.clock.run_for(1000)
    keep.dispatch_event("click", {"detail": 2})  # the second half of a slow double click
    shown(page)
    assert decided(backends, episodes) == {first, second}


def test_undo_brings_back_the_decision_before_and_a_dropped_episode_is_not_praised(page, gateway, backends, client):
    store(backends, reaches("slip"))
    client.post("/decide", data={"id": "slip-00", "decision": "keep", "note": "rare", "author": "ana"})
    without_charts(page).goto(f"{gateway.url}/episode?id=slip-00")
    page.get_by_label("Note").fill("spilt")
    page.keyboard.press("Enter")
    press(page, "d")
    expect(page.locator("#last")).to_contain_text("Dropped slip-00")
    expect(page.locator("#verdict-card")).not_to_contain_text("good work")
    press(page, "z")
    assert journal(backends, "slip-00")[-1] == ("keep", "rare (restoring the decision of ana)")
    assert "Kept by local" in client.get("/cohorts/slip/sawyer/verdicts.csv?reason=override").text


def test_a_decision_outlasts_the_sign_in_and_the_keys_outlast_a_click_on_the_video(page, gateway, backends, tmp_path):
    episode = reach(0, id="late", task="late")
    store(backends, [replace(episode, videos={"top": film(tmp_path / "top.webm", "libvpx", episode)})])
    token = backends.tokens.create("night shift", admin=True)
    page.context.set_extra_http_headers({"via": "proxy"})  # which needs a sign-in on loopback too

    def sign_in(tab):
        tab.get_by_label("Your admin token").fill(token)
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("button", name="Sign out")).to_be_visible()

    without_charts(page).goto(f"{gateway.url}/episode?id=late")
    sign_in(page)
    page.get_by_label("Note").fill("a long thought")
    backends.sessions.end_all()
    page.locator("video").click()
    press(page, "d")
    expect(page.locator("#trouble")).to_contain_text("That was not saved, because your sign-in has ended.")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in again").click()
    sign_in(without_charts(opened.value))
    page.bring_to_front()
    page.locator("#seek").click()
    press(page, "d")
    assert journal(backends, "late") == [("drop", "a long thought")]


def test_whatever_can_be_decoded_plays_in_step_on_one_timeline(page, gateway, backends, tmp_path):
    plan = [(1, picking.HOME, 1, False), *picking.steps("recovery")]
    episode = replace(picking.episode(0, plan=plan), id="filmed-pick", task="filmed-pick")
    slow, uneven = np.arange(0, episode.time[-1], 0.2), np.r_[0:1:0.1, 2 : episode.time[-1] : 0.1]
    cameras = {"a.mp4": ("mpeg4", None), "b.avi": ("mjpeg", None), "c.mp4": ("hevc", None)}
    cameras |= {"slow.mp4": ("libx264", slow), "uneven.webm": ("libvpx", uneven)}
    episode.videos = {name: film(tmp_path / name, codec, episode, time) for name, (codec, time) in cameras.items()}
    store(backends, [episode])
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(f"{gateway.url}/cohorts/filmed-pick/unknown/review?id=filmed-pick")
    settle(page)
    page.wait_for_function("() => document.querySelector('#seek').value > 0.2")
    assert frames_at(page, 3.05) == pytest.approx([30, 30, 30, 15, 20], abs=1)
    assert page.evaluate("document.documentElement.scrollHeight") <= 800

    expect(page.locator("#grasps button")).to_have_count(2)
    page.locator("#defects button").first.click()
    assert float(page.locator("#now").inner_text()) == pytest.approx(1, abs=0.15)
    cursor, line = (page.locator(each).first.bounding_box() for each in (".cursor", ".tracks .shapelayer path"))
    assert cursor["x"] == pytest.approx(line["x"], abs=3)


def test_a_pause_is_marked_and_an_unreadable_video_is_named(page, gateway, backends, tmp_path):
    waiting = picking.episode(0, plan=[*picking.steps()[:1], (2, picking.SOURCE, 1, False), *picking.steps()[1:]])
    (tmp_path / "noise").write_bytes(b"no video")
    broken = reach(0, id="noise", task="noise", videos={"top": Video.from_file(tmp_path / "noise")})
    store(backends, [replace(waiting, id="waiting", task="waiting"), broken])
    without_charts(page).goto(f"{gateway.url}/episode?id=waiting")
    lane, marks = page.locator("#pauses > div").bounding_box(), page.locator("#pauses button").all()
    longest = max(mark.bounding_box()["width"] for mark in marks)
    assert longest / lane["width"] * waiting.time[-1] == pytest.approx(2, abs=0.4)
    page.goto(f"{gateway.url}/episode?id=noise")
    expect(page.get_by_text("This video cannot be decoded.")).to_be_visible()
    assert "404" in page.errors.pop()


def test_review_opens_with_the_flagged_and_their_sentence(page, gateway, backends, tmp_path):
    episodes = reaches("flags")
    episodes[3].videos = {"top": film(tmp_path / "top.webm", "libvpx", reach(60))}
    store(backends, episodes)
    without_charts(page).goto(f"{gateway.url}/?q=flags")
    page.locator("#cohorts tr", has_text="flags").get_by_role("link", name="1 flagged").click()
    expect(page.locator("#queue")).to_be_visible()
    assert shown(page) == "flags-03"
    expect(page.locator("#queue")).to_contain_text("1 of 12 · 1 flagged first")
    expect(page.locator("#flags")).to_contain_text("Flagged. The camera top")
    assert press(page, "ArrowRight") != "flags-03"
    page.keyboard.press("ArrowLeft")
    expect(page.locator("[data-title]")).to_have_text("flags-03")


@pytest.mark.skipif(not find_firefox(), reason="there is no Firefox on PATH")
def test_the_main_path_works_in_firefox(gateway, backends, tmp_path):
    episodes = reaches("fox")
    episodes[3].videos = {"top": film(tmp_path / "top.mp4", "mpeg4", reach(60))}
    store(backends, episodes)

    def then(selector, text=""):
        found = f"[...document.querySelectorAll('main:not([aria-busy]) {selector}')]"
        browser.wait_for(f"{found}.some(each => each.textContent.includes('{text}'))")

    with firefox(tmp_path) as browser:
        browser.goto(f"{gateway.url}/episodes")
        browser.click("#task [value=fox]")
        then("#count", "1 to 12 of 12")
        browser.click(".episodes td a")
        browser.click(".tabs a[href$=review]")
        then("#queue", "1 flagged first")
        then(".tracks .chart[data-drawn]")
        browser.wait_for(f"({BAR_COLUMN})(document.querySelector('video')) > 5")
        browser.type("nblurred\ue007")  # which ends with Enter
        for key in "dd":
            then("#choices:enabled")
            second = browser.evaluate("document.querySelector('[data-title]').textContent")
            browser.type(key)
            then("#last", f"Dropped {second}")
        browser.type("z")
        then("#decision", "Cleared by")
        browser.click(".tabs a[href$=releases]")
        browser.click("#publish button")
        then("#release", "11 episodes, published")
    assert journal(backends, "fox-03") == [("drop", "blurred")]
