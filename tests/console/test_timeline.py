"""What the timeline marks, in the console and in the report."""

import re
from dataclasses import replace

import pytest

from tests.console.test_report import report_of
from tests.gateway.samples import store
from tests.outcome import picking


def marks(page, kind):
    found = re.findall(rf'class="{kind}" value="[^"]*" title="([^,]*),[^>]*--start: ([\d.]+); --end: ([\d.]+)', page)
    return [(label, float(start), float(end)) for label, start, end in found]


@pytest.fixture(params=["console", "report"])
def page_of_last(request, tmp_path):
    """Gives the page of the last of these episodes, which are one cohort."""

    def show(task, episodes):
        episodes = [replace(each, id=f"{task}-{number}", task=task) for number, each in enumerate(episodes)]
        if request.param == "console":
            store(request.getfixturevalue("backends"), episodes)
            return request.getfixturevalue("client").get(f"/episode?id={episodes[-1].id}").text
        report_of(episodes, tmp_path / "report.html")
        pages = (tmp_path / "report.html").read_text().split('<template data-page="')
        return next(each for each in pages if each.startswith(f'/episode?id={episodes[-1].id}"'))

    return show


def test_a_hesitation_is_marked_as_cut_and_a_wait_of_the_task_as_kept(page_of_last):
    reach, grasp, carry, *rest = picking.steps()
    pour, hesitate = (3, picking.BIN, 0, True), (2, picking.SOURCE, 1, False)
    episodes = [picking.episode(seed, plan=[reach, grasp, carry, pour, *rest]) for seed in range(11)]
    page = page_of_last("pouring", [*episodes, picking.episode(11, plan=[reach, hesitate, grasp, carry, pour, *rest])])
    cuts, waits = ([mark[1:] for mark in marks(page, kind) if mark[2] - mark[1] > 1] for kind in ("cuts", "waits"))
    assert cuts == [pytest.approx((2, 4), rel=0.15)]
    assert waits == [pytest.approx((6.6, 9.6), rel=0.15)]


def test_a_cohort_check_s_moment_is_marked(page_of_last):
    page = page_of_last("missing", [*map(picking.episode, range(19)), picking.episode(19, "miss")])
    ((label, start_s, _),) = marks(page, "defects")
    assert label == "Missed grasp"
    assert start_s == pytest.approx(2.2, abs=0.4)
