"""The report, from `fleetsift curate` and opened offline."""

import csv
import html
import re
import resource
from dataclasses import replace
from urllib.parse import quote
from urllib.request import urlopen

import numpy as np
import pytest
from playwright.sync_api import expect

from fleetsift.api import ExportError, curate
from fleetsift.curation import Curation
from fleetsift.readers.read import Reader
from fleetsift.readers.video import decode_image
from fleetsift.readers.video_writing import encode_frames
from fleetsift.report import write_report
from fleetsift.simulate import simulate_fleet
from fleetsift_client.episode import Series, Video
from tests.console.fleet import (
    HOSTILE,
    column,
    film,
    fits,
    follow,
    has_no_planted_markup,
    hostile_cohort,
    scores_of,
    without_charts,
)
from tests.gateway.samples import SCORER, reach, store
from tools.browser import settle


def report_of(episodes, out):
    result, by_id = Curation(scores_of(episodes)), {each.id: each for each in episodes}
    write_report(out, result, lambda ids: [by_id[each] for each in ids], SCORER)
    return result.verdicts


def open_offline(page, path):
    page.context.set_offline(True)
    page.goto(path.as_uri())
    settle(page)


@pytest.fixture(scope="module")
def curated(fleetsift, tmp_path_factory):
    """The output folder, with one episode dropped by a file of overrides."""
    folder = tmp_path_factory.mktemp("curated")
    fleetsift("simulate", "--out", folder / "in", "--episodes", 30, "--operators", 2)
    first = next(Reader([folder / "in"]).episodes())
    (folder / "overrides.csv").write_text(f"episode_id,decision,note\n{first.id},drop,knocked the cup\n")
    options = ("--format", "parquet", "--overrides", folder / "overrides.csv", "--evaluate")
    assert (
        str(folder / "out/report.html") in fleetsift("curate", folder / "in", "--out", folder / "out", *options).stdout
    )
    return folder / "out"


def test_every_view_of_the_report_works_offline(page, curated):
    with (curated / "verdicts.csv").open() as file:
        rows = list(csv.DictReader(file))
    page.set_viewport_size({"width": 380, "height": 800})
    open_offline(page, curated / "report.html")
    follow(page, "simulated-reach")
    accepted = sum(row["verdict"] == "accepted" for row in rows)
    expect(page.locator("#preview [data-step]:visible")).to_contain_text(f"Accepts {accepted} episodes:")
    page.locator("#discard").fill("2")
    expect(page.locator("#preview [data-step]:visible")).to_contain_text("--discard 0.1")
    follow(page, "Overruled")
    expect(page.locator("#count")).to_have_text("1 to 1 of 1")
    follow(page, column(page, "Episode")[0])
    expect(page.locator(".sentence")).to_have_text("Dropped by a person: knocked the cup.")
    assert page.locator(".chart .svg-container").count() == 4
    assert fits(page)
    follow(page, "sim-operator-01")
    expect(page.locator("#practice")).to_contain_text("Too early to say")
    follow(page, "Operators")
    expect(page.locator("#operators tbody tr")).to_have_count(2)
    page.get_by_role("link", name="Evaluation").click()
    expect(page.get_by_role("heading", name="Learners by training set")).to_be_visible()
    settle(page)
    assert page.locator(".chart .svg-container").count() == 3
    assert fits(page)


def test_the_report_s_list_sorts_and_filters_as_the_console_s_does(page, stocked, episodes, tmp_path):
    report_of(episodes + hostile_cohort(), tmp_path / "report.html")
    report, path = (tmp_path / "report.html").as_uri(), "/cohorts/simulated-reach/panda/episodes"
    queries = (
        "page=2",
        "sort=standing",
        "q=GOAL-2&sort=-started_at",
        "verdict=rejected&sort=source",
        "reason=gap",
        "q=robot:sim-robot-02",
        "q=operator:+sim-operator-01",
    )
    day = f"{episodes[0].started_at:%Y-%m-%d}"
    moment = quote(sorted(each.started_at for each in episodes)[100].replace(microsecond=0).isoformat())
    across = ("page=4", "robot_id=sim-robot-03&sort=-source", "tag=defect", "tag=defect%3Dgap", f"since={moment}")
    across += (f"operator=sim-operator-01&since={day}&until={day}",)
    queries = (*(f"{path}?{query}" for query in queries), *(f"/episodes?{query}" for query in across))
    shown = {}
    for base in (stocked.url, f"{report}#"):
        for query in queries:
            page.goto(base + query)
            settle(page)
            assert shown.setdefault(query, column(page, "Episode")) == column(page, "Episode") != []
    page.goto(f"{report}#{path}?reason=gap")
    page.get_by_label("Reason").select_option("")
    page.get_by_label("Search").fill("operator-03")
    follow(page, "Next")
    expect(page.locator("#count")).to_have_text("51 to 60 of 60")

    follow(page, "Fleet")
    for link in (HOSTILE, "Operators", HOSTILE, "List them"):
        follow(page, link)
        assert has_no_planted_markup(page)
    assert set(column(page, "Operator")) == {HOSTILE}


def test_the_report_says_what_became_of_the_export_and_what_was_not_ranked(page, tmp_path):
    episodes = list(map(reach, range(5)))
    for number, episode in enumerate(episodes):
        episode.series["force"] = Series(np.ones((len(episode.time), 3 if number else 2)))
    curate(episodes, tmp_path / "some", skip_mismatched=True)
    open_offline(page, tmp_path / "some" / "report.html")
    expect(page.locator("#export summary")).to_have_text("1 accepted episode could not go into the dataset")
    expect(page.locator("#export li")).to_contain_text(["reach-0000: "])
    expect(page.locator("#unranked")).to_contain_text("5 episodes could not be ranked")
    expect(page.locator("main")).not_to_contain_text("go to training")
    with pytest.raises(ExportError) as failure:
        curate(episodes, tmp_path / "none", drop=["no_such_camera"])
    open_offline(page, tmp_path / "none" / "report.html")
    expect(page.locator("#export")).to_have_text(f"No dataset was written: {failure.value}")


def test_a_flagged_episode_has_a_strip_of_frames_and_a_cohort_its_notes(page, gateway, backends, tmp_path):
    episodes = [reach(number, id=f"dark-{number}", task="dark") for number in range(6)]
    for episode in episodes:
        encode_frames([np.zeros((48, 64, 3), np.uint8)] * 33, 10, path := tmp_path / f"{episode.id}.mp4")
        episode.videos = {"side": Video.from_file(path), "top": film(path.with_suffix(".avi"), "mjpeg", episode)}
    curate(episodes, tmp_path / "out", format="parquet")
    store(backends, episodes)
    without_charts(page).goto(f"{gateway.url}/cohorts/dark/sawyer")
    expect(page.locator("main")).to_contain_text(note := "the camera side is black or blank in 6 of 6 episodes")
    open_offline(page, tmp_path / "out" / "report.html")
    expect(page.locator("#notes")).to_contain_text(note)
    page.get_by_role("link", name="Episodes", exact=True).click()
    page.get_by_label("Verdict").select_option("flagged")
    expect(page.locator(".episodes td a")).to_have_count(6)
    follow(page, "dark-0")
    expect(page.locator(".strip figcaption")).to_have_text(["side", "top"])
    expect(page.locator(".strip").last.locator("span")).to_have_text(
        ["0.0 s", "0.1 s", "1.2 s", "1.8 s", "2.4 s", "3.0 s"]
    )
    side, top = (decode_image(urlopen(each.get_attribute("src")).read()) for each in page.locator(".strip img").all())
    bars = [np.argmax(picture[48, :, 1] > 200) / 2 for picture in np.split(top, 6, axis=1)]
    assert (side.max() < 10, bars) == (True, pytest.approx([0, 1, 12, 18, 24, 30], abs=1))


def test_5000_episodes_take_under_10_mb_and_each_has_its_reason(tmp_path):
    fleet = simulate_fleet(5000, robot="pr2", operators=60, frames=200)
    episodes = [
        replace(each, task=f"task-{number % 3}", source=f"{each.id}/{each.id}") for number, each in enumerate(fleet)
    ]
    verdicts = report_of(episodes, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    rows = [line for line in (tmp_path / "report.html").read_text().splitlines() if "data-also=" in line]
    listed = {line.split('data-also="')[1].split()[0]: html.unescape(line.split("<td>")[-1]).lower() for line in rows}
    assert len(listed) == len(verdicts)
    assert all(row["detail"].lower() in listed[row["episode_id"]] for row in verdicts.to_pylist())


def test_episodes_that_a_check_left_out_get_a_page_before_ordinary_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("fleetsift.report.write._FEWEST_DRAWN", 30)
    monkeypatch.setattr("fleetsift.report.write._MOST_DRAWN", 30)
    failed = [reach(number, id=f"failed-{number}", success=False) for number in range(40, 55)]
    plain = [reach(number, id=f"{task}-{number}", task=task) for task in ("reach", "other") for number in range(40)]
    report_of(plain + failed, tmp_path / "report.html")
    drawn = re.findall(r'data-page="/episode\?id=([^"]*)', (tmp_path / "report.html").read_text())
    assert len(drawn) == 30
    assert {each.id for each in failed} <= set(drawn)


def test_cohorts_too_many_to_chart_are_still_listed_and_no_link_is_dead(tmp_path):
    episodes = [reach(number, task=f"task-{number % 30}") for number in range(60)]
    report_of([*episodes, replace(reach(99), series={}, task="", robot="")], tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text().split("<script>")[0]
    assert text.count("data-also=") == 61
    pages = {part.split('"')[0] for part in text.split('data-page="')[1:]}
    links = {part.split('"')[0] for part in text.split('href="#')[1:]}
    assert {link for link in links if link not in pages and link.split("?")[0] not in pages} == set()
    assert 'href=""' not in text


def test_an_operator_without_a_page_does_not_link_to_the_unnamed_one_s(tmp_path):
    episodes = [reach(number, operator=f"op{number}" if number > 1 else "") for number in range(50)]
    report_of(episodes, tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    pages, links = (set(re.findall(rf'{mark}(/[^"]*/operator\b[^"]*)', text)) for mark in ('data-page="', 'href="#'))
    assert links == pages and len(pages) == 40


def test_a_report_that_cannot_be_written_is_named_and_leaves_the_one_before(tmp_path):
    (out := tmp_path / "report.html").write_text("the one before")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"cannot write {out}, which is unchanged: File too large"):
            report_of([reach(0)], out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {out: "the one before"}
