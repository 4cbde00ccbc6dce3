"""What the views claim, against independent sums."""

import re
from dataclasses import replace
from urllib.parse import unquote_plus

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fleetsift.model.cohort import Cohort
from fleetsift.report.views.cohort import CohortView, Peers, operators_of
from fleetsift.report.views.episode import Motion, motion_charts
from fleetsift.report.views.listing import Listing, Query
from fleetsift.report.views.operators import operator_page, trend
from fleetsift.report.views.overview import Preview, overview_page
from fleetsift.report.views.render import Links
from fleetsift.report.views.timeline import Timeline
from fleetsift.selection.overrides import Override
from fleetsift.selection.policy import Policy, Rules
from fleetsift.selection.select import select, select_cohort
from fleetsift.simulate import simulate_fleet
from fleetsift_client.episode import Series
from tests.console.fleet import charts_in, scores_of
from tests.gateway.samples import SCORER, reach


def roster_of(episodes, overrides=(), **rules):
    selection = select_cohort(scores_of(episodes), Policy(Rules(**rules)), dict(overrides))
    return CohortView(Cohort("task", "robot"), selection.table, selection)


def operator_pages(view):
    return {
        (each.name, each.robot_id): operator_page(Links(), Peers(view), each, view.answers)
        for each in operators_of(view)
    }


def moved(episode, offset):
    position = episode.series["position"]
    return replace(episode, series={"position": Series(position.values + offset, position.names, "m")})


def in_force(html, section):
    return next(
        part for part in html.split(f'id="{section}"')[1].split("<div data-step=")[1:] if "hidden>" not in part[:15]
    )


@pytest.mark.parametrize("scope", ["cohort", "operator"])
def test_each_step_of_the_preview_keeps_what_selection_would(episodes, scope):
    overrides = {episodes[0].id: Override("drop"), episodes[1].id: Override("keep")}
    preview, scores = Preview(roster_of(episodes, overrides, scope=scope, discard=0.33)), scores_of(episodes)
    assert preview.fractions[preview.current] == 0.33
    for step in (0, preview.current, preview.auto, 12, 20):
        verdicts = select(scores, Policy(Rules(scope=scope, discard=preview.fractions[step])), overrides)["verdict"]
        kept = np.asarray(verdicts) == "accepted"
        rows = np.arange(len(kept))
        assert np.array_equal(preview.kept(rows, rows, len(rows))[step], kept)
        marker = {"color": preview.survives} | preview.colours(rows, step)
        assert np.array_equal(np.array(marker["color"]) > marker["cmin"], kept)
        assert preview.totals()[step] == pytest.approx((kept.sum(), np.asarray(scores["duration_s"])[kept].sum()))


def test_an_emptied_region_is_named_until_the_policy_spares_it():
    episodes = [reach(number, variant="near") for number in range(20)]
    episodes += [moved(reach(number, variant="far"), [0.3, 0, 0]) for number in range(30, 38)]
    warning = in_force(overview_page(Links(), roster_of(episodes, discard=0.4, like_with_like=False)), "coverage")
    assert "none of the 8 episodes that start near x 0.70" in warning
    assert "none of the 8 episodes of the variant “far”" in warning
    assert "empties no part" in in_force(overview_page(Links(), roster_of(episodes, discard=0.4)), "coverage")


def test_a_policy_that_ranks_by_what_nobody_measured_is_named_as_the_cause():
    page = overview_page(Links(), roster_of(list(map(reach, range(12))), rank=(("legibility", 1.0),)))
    assert "the metrics that the policy ranks by (legibility)" in page


def test_the_clusters_chart_shows_each_cluster_s_standardised_ranges(episodes):
    view = roster_of(episodes)
    boxes = charts_in(overview_page(Links(), view))["The clusters of sets, metric by metric"]["data"]
    sets = view.selection.sets.to_pylist()
    for box, consistent in zip(boxes, (True, False), strict=True):
        own = [each["z_psd"] for each in sets if each["consistent"] is consistent]
        assert box["name"] == f"{'Consistent' if consistent else 'Inconsistent'} ({len(own)} sets)"
        assert box["median"][0] == pytest.approx(np.median(own), abs=1e-3)


def test_a_metric_s_standing_is_its_percentile_among_valid_episodes(episodes):
    view = roster_of(episodes)
    valid = [row["duration_s"] for row in view.table.to_pylist() if row["verdict"] != "invalid"]
    standing = next(each for each in Peers(view).standings(0) if each.metric.label == "Duration")
    assert 100 * standing.below == pytest.approx(stats.percentileofscore(valid, standing.value, "mean"))
    assert standing.ratio == pytest.approx(standing.value / np.median(valid))


def test_review_starts_on_both_sides_of_each_threshold():
    view = roster_of([reach(number, operator="ab"[number % 2]) for number in range(20)], scope="operator", discard=0.4)
    ranks = [view.row(row)["detail"].split("Ranked ")[1].split()[0] for row in view.by_nearness[:8]]
    assert (sorted(ranks[:4]), sorted(ranks[4:])) == (["6", "6", "7", "7"], ["5", "5", "8", "8"])


def test_the_spectrum_shows_a_tremor_at_its_frequency():
    steady = reach(0)
    shaky = moved(steady, np.outer(0.004 * np.sin(2 * np.pi * 4 * steady.time), [1, 0, 0]))
    charts = motion_charts(Motion(shaky, SCORER.trace(shaky), Timeline(3)), [SCORER.trace(steady)], 100)
    best, own = charts["spectrum"]["data"]
    high = [(power, hertz) for hertz, power in zip(own["x"], own["y"], strict=True) if hertz > 2.5]
    power, hertz = max(high)
    assert hertz == pytest.approx(4, abs=0.4)
    assert power > 10 * np.interp(hertz, best["x"], best["y"])


@given(st.lists(st.integers(1, 10**6), min_size=5, max_size=40, unique=True), st.floats(-1e5, 1e5))
def test_a_trend_is_claimed_only_where_kendall_s_test_finds_one(noise, slope):
    values = np.array(noise) + slope * np.arange(len(noise))
    tau, p_value = stats.kendalltau(np.arange(len(values)), values)
    if not 0.03 < p_value < 0.07:
        assert trend(values).direction == (np.sign(tau) if p_value < 0.05 else 0)


def test_unnamed_operators_get_the_advice_for_their_own_robot():
    fleet = [replace(each, operator="") for each in simulate_fleet(60, operators=2, defects=0)]
    pages = operator_pages(roster_of(fleet))
    assert "Nothing stands out" in pages["", "sim-robot-01"]
    assert "Move more smoothly" in pages["", "sim-robot-02"]


def test_an_operator_s_page_and_list_hold_just_their_episodes_however_the_name_is_spaced():
    names = ("op1", " op1 ", "", " ")
    view = roster_of([reach(number, operator=names[number % 4], robot_id="arm") for number in range(40)])
    assert [(each.name, each.robot_id, each.episodes, each.sets) for each in operators_of(view)] == [
        ("", "arm", 20, 2),
        ("op1", "", 20, 2),
    ]
    for (name, _), page in operator_pages(view).items():
        search = unquote_plus(re.search(r'episodes\?q=([^"]*)">List them', page)[1])
        assert {names[row % 4].strip() for row in Listing(view.table).matching(Query(search))} == {name}
        assert len(Listing(view.table).matching(Query(search))) == 20


def test_an_operator_in_joint_space_is_not_compared_with_metres():
    def in_joints(episode):
        joints = Series(20 * episode.series["position"].values, ("a", "b", "c"), "rad")
        return replace(episode, series={"joints": joints}, operator="angles")

    episodes = [reach(number, robot="", operator="metres") for number in range(50)]
    view = roster_of(episodes[:30] + [in_joints(each) for each in episodes[30:]])
    page = operator_pages(view)["angles", ""]
    assert re.findall(r'"num">([^<]*)', page.split("Spectral power")[1])[:2] == ["1\N{MULTIPLICATION SIGN}"] * 2


def test_the_list_sorts_by_what_it_shows_with_empty_cells_last():
    labels = [("b", "", ""), ("z", "c", "op2"), ("a", "", "op1")]
    view = roster_of([reach(0, id=id, source=source, operator=operator) for id, source, operator in labels])
    assert Listing(view.table).matching(Query(sort="source")).tolist() == [2, 0, 1]
    assert Listing(view.table).matching(Query(sort="operator")).tolist() == [2, 1, 0]
