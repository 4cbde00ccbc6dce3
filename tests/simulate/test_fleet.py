"""The simulator, and selection on its episodes through the real scorer."""

from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow.parquet as pq
import pytest

from fleetsift.analysers.scoring import LocalScorer
from fleetsift.model.scores import score_row
from fleetsift.model.verdicts import VERDICT_SCHEMA
from fleetsift.readers.episode_table import from_table
from fleetsift.readers.read import Reader
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.advice import advice_for_row
from fleetsift.selection.policy import PAPER, Policy, Rules
from fleetsift.selection.select import select, select_cohort
from fleetsift.simulate import DEFECTS, simulate_fleet
from fleetsift_client.episode import JOINTS, POSITION, Series
from fleetsift_client.errors import FleetsiftError
from fleetsift_client.validation import validate
from tests.scorer.motions import tool_positions
from tests.scores import score_table

PROFILES = Profiles()
SCORER = LocalScorer(PROFILES)


def selected(episodes, policy=None):
    episodes = list(episodes)
    return select_cohort(score_table(list(map(score_row, episodes, SCORER.score(episodes)))), policy or Policy())


def test_the_same_arguments_give_the_same_episodes_and_others_give_others():
    def made(**options):
        return {e.id: e.series[JOINTS].values.tobytes() for e in simulate_fleet(8, defects=0, **options)}

    assert made() == made()
    for other in (made(seed=1), made(operators=2), made(skill="even"), made(task="other")):
        assert not other.keys() & made().keys() and not set(other.values()) & set(made().values())


@pytest.mark.parametrize("robot", PROFILES.names())
def test_each_planted_defect_is_named_and_nothing_else_is(robot):
    episodes = list(simulate_fleet(120, robot=robot, defects=0.2))
    for episode in episodes:
        validate(episode)
    reasons = selected(episodes).table["reason"].to_pylist()
    planted = [episode.tags["defect"] for episode in episodes]
    assert [reason if reason not in ("ranked_low", "inconsistent", "shaky") else "" for reason in reasons] == planted
    assert set(planted) == {"", *DEFECTS}
    assert {episode.tags["simulated"] for episode in episodes} == {"true"}


@pytest.mark.parametrize("robot", ["panda", "no-such-arm"])
def test_among_episodes_of_equal_duration_those_with_a_tremor_are_dropped(robot):
    fleet = simulate_fleet(100, skill="even", tremor=0.25, frames=150, defects=0)
    episodes = [replace(episode, robot=robot) for episode in fleet]
    for episode in episodes:
        episode.series = {JOINTS: episode.series[JOINTS]}
    trembling = np.array([episode.tags["tremor"] == "true" for episode in episodes])
    selection = selected(episodes)
    assert set(selection.table["basis"].to_pylist()) == {"kinematics" if robot == "panda" else "joints"}
    assert trembling.sum() > 10 and not selection.accepted[trembling].any()


def test_a_mixed_fleet_loses_its_unskilled_operators_work():
    episodes = list(simulate_fleet(defects=0))
    selection = selected(episodes)
    kept = Counter(episode.tags["skill"] for episode, keep in zip(episodes, selection.accepted, strict=True) if keep)
    assert selection.permutation_test.labelled
    assert min(kept["0.95"], kept["0.9"], kept["0.85"]) >= 34 and max(kept["0.15"], kept["0.05"]) <= 8


def tagged(episodes, key, value="true"):
    return np.array([episode.tags.get(key) == value for episode in episodes])


@pytest.mark.parametrize("seed", range(4))
def test_one_evenly_skilled_operator_loses_almost_nothing(seed):
    assert (
        selected(simulate_fleet(80, operators=1, skill="even", tremor=0, defects=0, seed=seed)).accepted.mean() >= 0.95
    )


@pytest.mark.parametrize(("robot", "skill"), [("panda", 0.7), ("ur5e", 0.95), ("so101", 0.85)])
def test_far_set_ups_second_routes_and_recoveries_keep_their_share_without_labels(robot, skill):
    variety = {"far": 0.2, "second_route": 0.2, "recoveries": 0.15}
    fleet = simulate_fleet(240, robot=robot, skill=skill, tremor=0, defects=0, variants=1, **variety)
    episodes = [replace(episode, variant="") for episode in fleet]
    selection = selected(episodes)
    fixed, by_psd = selection.with_discard(0.4).accepted, selected(episodes, PAPER).accepted
    assert fixed.sum() == 144 and not selection.permutation_test.labelled
    for key, least in (("far", 0.9), ("second_route", 0.9), ("recovery", 0.85)):
        assert selection.accepted[tagged(episodes, key)].mean() >= least
        assert fixed[tagged(episodes, key)].mean() >= 0.45
    assert by_psd[tagged(episodes, "recovery")].mean() < 0.1
    tips = {advice_for_row(selection.with_discard(0.4), row) for row in np.flatnonzero(tagged(episodes, "recovery"))}
    assert not any("direct" in tip for tip in tips)


def test_an_operator_who_was_given_all_the_varied_work_is_not_held_to_be_worse():
    same = {"skill": 0.9, "tremor": 0, "defects": 0, "variants": 1}
    varied = simulate_fleet(60, operators=1, far=0.5, second_route=0.4, **same)
    episodes = [*(replace(each, operator="varied") for each in varied), *simulate_fleet(120, operators=2, **same)]
    selection = selected(episodes)
    assert not selection.permutation_test.labelled and selection.accepted[:60].mean() >= 0.95
    assert selected(episodes, Policy(Rules(like_with_like=False))).permutation_test.labelled


@pytest.mark.parametrize(("hertz", "rate"), [(4, 30), (7, 100), (9, 30), (12, 30), (12, 500)])
def test_a_tremor_is_dropped_up_to_the_loggers_limit_also_in_cohorts_too_small_to_rank(hertz, rate):
    episodes = list(simulate_fleet(40, skill="even", tremor=0.25, tremor_hz=hertz, rate_hz=rate, defects=0))
    expected = np.where(tagged(episodes, "tremor"), "shaky", "").tolist()
    scores = SCORER.table(episodes)
    assert select(scores, Policy())["reason"].to_pylist() == expected
    worded = scores.set_column(scores.column_names.index("task"), "task", [[f"job {n // 2}" for n in range(40)]])
    assert select(worded, Policy())["reason"].to_pylist() == [each or "too_few_to_rank" for each in expected]
    assert set(select(worded, Policy().with_discard(0))["verdict"].to_pylist()) == {"accepted"}


def test_roll_outs_and_interventions_change_no_verdict_on_peoples_own_work():
    episodes = list(simulate_fleet(150, skill="even", tremor=0, defects=0, rollouts=0.5, interventions=0.1))
    human, selection = tagged(episodes, "kind", None), selected(episodes)
    alone = selected(compress(episodes, human)).table.select(VERDICT_SCHEMA.names)
    assert selection.table.select(VERDICT_SCHEMA.names).filter(human).to_pylist() == alone.to_pylist()
    assert selection.accepted[tagged(episodes, "kind", "intervention")].mean() >= 0.9


def test_an_evenly_skilled_fleet_is_labelled_in_under_one_run_in_twenty():
    fleets = (simulate_fleet(60 + seed % 3 * 30, skill="even", defects=0, seed=seed) for seed in range(120))
    assert sum(selected(fleet).permutation_test.labelled for fleet in fleets) < 6


def test_where_in_the_workspace_a_move_is_made_does_not_change_its_verdict():
    episodes = list(simulate_fleet(120, defects=0))
    paths = [tool_positions(PROFILES.find("panda"), episode.series[JOINTS].values)[0] for episode in episodes]

    def kept(distances, policy=None):
        moved = (path - path.mean(axis=0) + [distance, 0, 0.2] for path, distance in zip(paths, distances, strict=True))
        series = ({POSITION: Series(path, ("x", "y", "z"), "m")} for path in moved)
        return selected([replace(e, series=s) for e, s in zip(episodes, series, strict=True)], policy).accepted

    near_to_far = np.linspace(0.25, 0.75, 120)
    assert kept(near_to_far).tolist() == kept(near_to_far[::-1]).tolist() == kept([0.5] * 120).tolist()
    assert (kept(near_to_far, PAPER) != kept(near_to_far[::-1], PAPER)).sum() > 30


@pytest.mark.parametrize("options", [{"robot": "r2d2"}, {"skill": "good"}, {"defects": 2}, {"operators": 0}])
def test_a_bad_argument_is_named(options):
    with pytest.raises(FleetsiftError, match=f"^{next(iter(options))}: "):
        simulate_fleet(**options)


def test_a_task_too_long_for_a_folders_name_stays_in_the_files(fleetsift, tmp_path):
    fleetsift("simulate", "--out", tmp_path, "--episodes", 1, "--task", "é" * 100)
    assert [each.task for each in Reader([tmp_path]).episodes()] == ["é" * 100]


def test_the_command_writes_labelled_folders(fleetsift, tmp_path):
    fleetsift("simulate", "--out", tmp_path, "--episodes", 14, "--defects", 0.9, "--task", "../up")
    files = sorted(tmp_path.glob("task=*/robot=panda/operator=sim-operator-0?/*.parquet"), key=lambda path: path.name)
    expected = simulate_fleet(14, defects=0.9, task="../up")
    found = [from_table(pq.ParquetFile(path).read(), path.parent) for path in files]
    assert [(e.id, e.task, e.tags) for e in found] == [(e.id, e.task, e.tags) for e in expected]
    assert "--out DIR or --to" in fleetsift("simulate", ok=False).stderr


def test_missed_grasps_and_no_others_are_rejected_as_such():
    episodes = list(simulate_fleet(60, skill="even", missed_grasps=0.1))
    reasons = {row["episode_id"]: row["reason"] for row in select(SCORER.table(episodes), Policy()).to_pylist()}
    missed = {episode.id for episode in episodes if episode.tags["defect"] == "missed_grasp"}
    assert missed and missed == {name for name, reason in reasons.items() if reason == "missed_grasp"}


def test_a_filmed_run_that_fails_leaves_no_temporary_videos(fleetsift, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (file := tmp_path / "file").touch()
    fleetsift("simulate", "--cameras", 2, "--out", file / "recordings", ok=False, env={"TMPDIR": str(scratch)})
    assert not list(scratch.iterdir())
