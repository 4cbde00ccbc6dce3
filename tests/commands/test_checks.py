from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from fleetsift.analysers.commands.analyser import Commands
from fleetsift.analysers.score_tables import read_table, write_table
from fleetsift.analysers.scoring import score_episodes
from fleetsift.curation import Curation
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.policy import Policy, Rules
from fleetsift.simulate import simulate_fleet
from fleetsift.simulate.commands import FAULTS, plant
from fleetsift_client.episode import Series
from tests.commands.teleop import NAMES, episode, many

UNRANKED = Policy(Rules().updated({"discard": 0}))


def curate(episodes):
    return Curation(score_episodes(episodes, Profiles()) if isinstance(episodes, list) else episodes, UNRANKED)


def said(episodes):
    """By id: the verdict and the code, for each episode that is taken out or that a check of commands flags."""
    result = curate(episodes)
    (selection,) = map(result.selection, result.cohorts)
    rows = selection.table.to_pylist()
    flags = [flag for flag in selection.ranking.flags if flag.reason in Commands.problems]
    found = {row: ("accepted", flag.reason) for flag in flags for row in flag.rows}
    found |= {at: ("invalid", row["reason"]) for at, row in enumerate(rows) if row["verdict"] == "invalid"}
    return {rows[at]["episode_id"]: found[at] for at in sorted(found)}


def changed(own, change, *names):
    """A copy in which `change` has edited the values of these series."""
    series = {name: replace(each, values=each.values.copy()) for name, each in own.series.items()}
    for name in names or ["action"]:
        change(series[name].values)
    return replace(own, series=series)


def added(own, column, amount, *names):
    return changed(own, lambda values: np.add.at(values, (slice(None), column), amount), *names)


@pytest.mark.parametrize("kind", ["target", "speed"])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named_and_no_sound_episode_is(fault, kind):
    random, episodes = np.random.default_rng(7), many(14, kind=kind)
    if kind == "speed":
        for each in episodes:
            each.series["action"].names = tuple(f"{name}_vel" for name in NAMES)
    episodes[:2] = (plant(each, fault, random) for each in episodes[:2])
    assert {name: codes for name, (_, *codes) in said(episodes).items()} == {each.id: [fault] for each in episodes[:2]}


def test_a_clear_fault_takes_the_episode_out_and_a_doubtful_one_flags_it():
    odd = [added(episode(20), 2, 17), added(episode(21), 2, 7), episode(22, lag_s=0.6), episode(23, lag_s=0.25)]
    odd.append(episode(24, "copy"))
    assert list(said(many(12) + odd).values()) == [
        ("invalid", "action_offset"),
        ("accepted", "action_offset"),
        ("invalid", "action_lag"),
        ("accepted", "action_lag"),
        ("accepted", "action_copy"),
    ]
    details = curate(many(12) + odd).verdicts["detail"].to_pylist()
    assert details[12] == "The command for elbow is offset from the arm's motion by 17 deg."
    assert details[14] == "The arm moves 0.6 s after its commands, where its cohort's lag is 0.1 s."


def test_what_a_whole_cohort_shares_is_no_fault():
    empty = [changed(each, lambda values: values[:, 4].fill(np.nan)) for each in many(8)]
    for episodes in (many(8, lag_s=0.7), [added(each, 0, 30) for each in many(8)], empty):
        assert said(episodes) == {}


def test_an_offset_is_blamed_on_the_rig_that_has_it_even_if_that_made_most_episodes():
    offset = [added(each, 0, 20) for each in many(12, 20, rig="rig-2")]
    assert said(many(8) + offset) == {each.id: ("invalid", "action_offset") for each in offset}


def test_a_small_offset_that_every_episode_has_does_not_hide_a_larger_one():
    sagging, offset = [added(each, 2, -2) for each in many(10)], added(episode(20), 2, 12)
    assert said([*sagging, offset]) == {offset.id: ("invalid", "action_offset")}


def test_a_far_move_that_the_arm_follows_is_not_wild():
    far = changed(episode(20), lambda values: np.multiply(values[:, 3], 8, out=values[:, 3]), "joints", "action")
    assert "action_wild" not in said([*many(8), far]).get(far.id, ())


def test_a_reversed_joint_a_dead_one_and_steps_among_speeds_are_other_motion():
    reverse = changed(episode(20, "speed"), lambda values: np.negative(values[:, 1], out=values[:, 1]))
    dead = changed(episode(21, "speed"), lambda values: values[:, 2].fill(0))
    odd = [reverse, dead, episode(22, "step")]
    assert {name: found[1] for name, found in said(many(12, kind="speed") + odd).items()} == {
        each.id: "action_mismatch" for each in odd
    }


def test_an_action_whose_own_clock_ends_early_is_short():
    own = episode(20)
    action = own.series["action"]
    own.series["action"] = Series(action.values[:-70], action.names, action.unit, own.time[:-70])
    assert said([*many(8), own]) == {own.id: ("invalid", "action_short")}


def test_an_empty_gripper_reading_is_taken_out():
    own = changed(episode(20), lambda values: values[:, 4].fill(np.nan), "joints")
    row = curate([*many(3), own]).verdicts.to_pylist()[-1]
    assert (row["verdict"], row["reason"]) == ("invalid", "empty_channel")
    assert row["detail"].startswith("The gripper reading is NaN throughout")


def test_a_speed_worked_out_from_a_stale_first_row_is_not_wild():
    own = episode(20, "speed")
    own.series["joints"].values[0, 0] += 40
    own.series["action"].values[0, 0] -= 1200
    assert said([*many(8, kind="speed"), own]) == {}


def test_a_session_shows_a_lag_or_a_shift_that_is_too_small_to_see_in_one_episode():
    sound = many(12) + many(12, 20, rig="rig-2")
    late = many(6, 40, rig="rig-2", day=2, lag_s=0.17)
    shifted = [added(each, 2, 8, "joints", "action") for each in many(6, 60, day=3)]
    assert said([*sound, late[0], shifted[0]]) == {}
    expected = {each.id: ("accepted", "action_lag") for each in late}
    assert said(sound + late + shifted) == expected | {e.id: ("accepted", "shifted_calibration") for e in shifted}


def test_a_lagging_session_shows_among_rigs_whose_lags_differ_a_little():
    sound = [each for rig in range(3) for each in many(6, 10 * rig, rig=f"rig-{rig}", lag_s=0.1 + 0.04 * rig)]
    late = many(6, 40, rig="rig-late", lag_s=0.27)
    assert said(sound + late) == {each.id: ("accepted", "action_lag") for each in late}


def test_a_recalibration_part_way_through_an_unlabelled_dataset_is_flagged():
    later = [added(each, 3, 30, "joints", "action") for each in many(9, 20)]
    assert said(many(11) + later) == {each.id: ("accepted", "shifted_calibration") for each in later}


def posed(seed, pose, level=False):
    """An episode around another pose. If `level`, it ends anywhere, and the wrist keeps the tool level."""

    def change(values):
        values[:, :4] += pose
        if level:
            values[:, :4] += np.linspace(0, np.random.default_rng(seed + 100).normal(0, 10, 4), len(values))
            values[:, 3] = -values[:, 1] - values[:, 2]

    return changed(episode(seed), change, "joints", "action")


@pytest.mark.parametrize("level", [True, False])
def test_a_shift_within_the_usual_poses_shows_only_if_it_breaks_a_relation_between_joints(level):
    poses = np.random.default_rng(0).normal(0, 8, (30, 4))
    shifted = added(posed(30, 0, level), 3, 18, "joints", "action")
    found = said([*(posed(seed, pose, level) for seed, pose in enumerate(poses)), shifted])
    assert found == ({shifted.id: ("accepted", "shifted_calibration")} if level else {})


def test_a_grasp_below_the_table_confirms_a_doubtful_shift():
    poses = np.random.default_rng(0).normal(0, 8, (30, 4))
    table = score_episodes([*map(posed, range(30), poses), posed(30, [0, 24, 0, 0])], Profiles())
    table = table.drop_columns(["basis", "grasp_place"]).append_column("basis", [["kinematics"] * 31])
    for height, expected in ((0.02, []), (-0.04, [("accepted", "shifted_calibration")])):
        places = [[0.3, 0.1, 0.02]] * 30 + [[0.3, 0.1, height]]
        assert list(said(table.append_column("grasp_place", [places])).values()) == expected


def test_an_unused_joint_that_someone_turned_and_a_joint_at_half_a_turn_are_not_shifted():
    def parked(seed, start, end):
        own = episode(seed)
        return changed(own, lambda values: np.copyto(values[:, 0], np.linspace(start, end, len(values))), *own.series)

    poses = [0] * 15 + [15] * 5
    assert said([parked(seed, *ends) for seed, ends in enumerate(pairwise(poses))]) == {}
    assert said([parked(seed, at, at) for seed, at in enumerate([179.9, -179.9] * 6)]) == {}


def test_datasets_without_start_times_are_sessions():
    shifted = [added(each, 2, 8, "joints", "action") for each in many(6, 60)]
    parts = {"monday": many(20), "tuesday": shifted}
    episodes = [replace(each, started_at=None, source=f"{name}#{each.id}") for name in parts for each in parts[name]]
    assert said(episodes) == {each.id: ("accepted", "shifted_calibration") for each in shifted}


def test_a_rig_that_answers_sooner_is_not_a_slow_loop():
    for rig in ("", "rig-2"):
        assert said(many(16, rig="") + many(6, 20, lag_s=0.065, rig=rig)) == {}


def test_another_episodes_action_is_other_motion_even_if_it_ends_in_a_pause():
    own, other = episode(20), episode(21).series["action"]
    rows = np.minimum(2 * np.arange(len(own.time)), len(other.values) - 1)
    own.series["action"] = replace(other, values=other.values[rows][:, [1, 2, 0, 3, 4]])
    assert said([*many(8), own]) == {own.id: ("invalid", "action_mismatch")}


def test_a_wild_command_is_quoted():
    wild = changed(episode(20), lambda values: values[100:103, 2].fill(5000))
    assert curate([*many(8), wild]).verdicts["detail"][8].as_py().startswith("The command for elbow reaches 5000,")


def test_a_quick_operator_is_not_a_slow_loop():
    quick = [replace(each, time=each.time / 1.5) for each in many(6, 20, lag_s=0.15, rig="rig-2")]
    assert said(many(12) + quick) == {}


def test_each_note_is_given_once_for_all_tasks():
    def flatten(values):
        values[:, 2:4] = 0
        values[100, 3] = 1

    episodes = [changed(each, flatten, "joints", "action") for each in many(12, kind="copy")]
    copies, flat = curate([replace(each, task=f"task {at % 2}") for at, each in enumerate(episodes)]).notes
    assert "only copies the same row's state" in copies
    assert "(never changing: elbow; q01 equal to q99: wrist)" in flat
    assert curate(many(6)).notes == []


def test_a_joint_that_another_task_uses_is_not_flat():
    still = [changed(each, lambda values: values[:, 2].fill(0), "joints", "action") for each in many(6)]
    assert curate(still + [replace(each, task="other") for each in many(3, 10)]).notes == []


def test_a_dataset_of_zero_actions_is_noted_and_kept():
    result = curate([changed(each, lambda values: values.fill(0)) for each in many(6)])
    assert len(result.accepted) == 6
    assert "all zero" in result.notes[0]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_score_file_in_any_order_gives_the_same_findings(suffix, tmp_path):
    random = np.random.default_rng(1)
    table = score_episodes(
        [*many(20), *(plant(episode(30 + at), f, random) for at, f in enumerate(FAULTS))], Profiles()
    )
    write_table(table.take(random.permutation(len(table))), path := tmp_path / f"scores.{suffix}")
    assert said(read_table(path)) == said(table) != {}


def test_a_simulated_fleets_faulty_rigs_and_episodes_are_named():
    fleet = list(simulate_fleet(200, operators=20, defects=0, faulty_rigs=3, command_faults=0.09, seed=3))
    planted = {each.id: each.tags["defect"] for each in fleet if each.tags["defect"]}
    found = {name: code for name, (_, code) in said(fleet).items()}
    assert set(planted.values()) == set(FAULTS)
    assert found.keys() <= planted.keys()
    assert len(found.items() & planted.items()) >= 0.9 * len(planted)
