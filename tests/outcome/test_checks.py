from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from fleetsift.analysers.outcome import scene
from fleetsift.analysers.score_tables import read_table, write_table
from fleetsift.analysers.scoring import score_episodes
from fleetsift.curation import Curation
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.policy import Policy, Rules
from fleetsift_client.episode import Series
from fleetsift_client.errors import FleetsiftError
from tests.outcome.picking import BIN, HOME, SOURCE, episode, steps

UNRANKED = Policy(Rules().updated({"discard": 0}))
OTHER_BIN = (0.15, 0.35, 0.05)
RED = (200, 30, 30)


def many(count, kind="done", first=0, **options):
    return [episode(first + seed, kind, **options) for seed in range(count)]


def scores(episodes, **columns):
    table = score_episodes(episodes, Profiles())
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def outcomes(table):
    """By id, for episodes that are not plainly accepted: the reason, or "flagged"."""
    rows = Curation(scores(table) if isinstance(table, list) else table, UNRANKED).verdicts.to_pylist()
    found = {
        row["episode_id"]: row["reason"] if row["verdict"] != "accepted" else row["review_flags"] and "flagged"
        for row in rows
    }
    return {name: outcome for name, outcome in found.items() if outcome}


def all_of(episodes, outcome):
    return dict.fromkeys((each.id for each in episodes), outcome)


@pytest.mark.parametrize(
    ("gripper", "outcome"),
    [("stalls", "missed_grasp"), ("inverted", "missed_grasp"), ("switch", "missed_grasp"), ("reading", "flagged")],
)
def test_misses_and_slips_are_caught_and_recoveries_and_gentle_holds_are_not(gripper, outcome):
    good = many(16, gripper=gripper) + many(3, "recovery", 20, gripper=gripper)
    good += many(2, "gentle", 30, gripper=gripper) if gripper != "switch" else []
    bad = many(4, "miss", 40, gripper=gripper) + many(2, "slip", 50, gripper=gripper)
    assert outcomes(good + bad) == all_of(bad, outcome)


def test_a_rejection_says_when_the_gripper_closed():
    miss = episode(99, "miss")
    closed_s = miss.time[np.argmax(miss.series["gripper_command"].values[:, 0] <= 0.5)]
    detail = Curation(scores([miss, *many(10)]), UNRANKED).verdicts["detail"][0].as_py()
    assert float(detail.removeprefix("The gripper closed on nothing at ").split()[0]) == pytest.approx(
        closed_s, abs=0.11
    )


def test_where_half_close_on_nothing_they_are_only_flagged():
    missed = many(10, "miss", 20)
    assert outcomes(many(10) + missed) == all_of(missed, "flagged")


def test_a_rig_whose_gripper_has_another_zero_is_not_doubted():
    shifted = many(5, first=30)
    for series in (each.series[name] for each in shifted for name in ("gripper_state", "gripper_command")):
        series.values -= 0.3
    assert outcomes(many(20) + shifted) == {}


def test_a_gripper_that_echoes_its_command_or_too_few_peers_condemn_nobody():
    assert outcomes(many(16, gripper="echo") + many(4, "miss", 40, gripper="echo")) == {}
    assert outcomes([*many(5), episode(9, "miss")]) == {}


@pytest.mark.parametrize(("peers", "unit"), [("stalls", 1), ("switch", 0.04)])
def test_an_echo_among_real_readings_is_only_flagged_and_a_miss_beside_it_is_rejected(peers, unit):
    echoes, missed = many(2, first=30, gripper="echo"), many(2, "miss", 40, gripper=peers)
    for each in echoes:
        each.series["gripper_state"].values *= unit
    assert outcomes(many(16, gripper=peers) + echoes + missed) == all_of(echoes, "flagged") | all_of(
        missed, "missed_grasp"
    )


def test_a_reading_with_no_command_among_peers_that_have_one_is_not_rejected():
    assert outcomes([*many(16), episode(40, "miss", gripper="reading")]) == {"miss-40": "flagged"}


@pytest.mark.parametrize(("label", "count"), [("robot_id", 1), ("variant", 2), ("operator", 3), ("source", 3)])
def test_a_set_up_whose_grasps_all_look_empty_is_only_flagged(label, count):
    """A thin object reads just as a miss does."""
    usual, missed, thin = many(20), many(3, "miss", 30), many(count, "miss", 40)
    for name, episodes in (("usual", usual + missed), ("thin", thin)):
        for each in episodes:
            setattr(each, label, f"{name}#{each.id}" if label == "source" else name)
    if label == "variant":  # Only small variants are compared with each other.
        for number, each in enumerate(usual + missed):
            each.variant = f"block-{number % 4}"
    assert outcomes(usual + missed + thin) == all_of(missed, "missed_grasp") | all_of(thin, "flagged")


def stopped_at(width, own):
    """The episode with an object of another width, where 1 is the open gripper's."""
    reading = own.series["gripper_state"].values
    reading[:] = np.maximum(reading, width)
    return own


def test_a_slight_stall_may_be_a_thin_object():
    thin, missed = stopped_at(0.022, episode(30, "miss")), episode(31, "miss")
    assert outcomes([*many(16), thin, missed]) == {thin.id: "flagged", missed.id: "missed_grasp"}


def test_where_objects_range_from_thick_to_thin_an_empty_grasp_is_only_flagged():
    held = [stopped_at(width, episode(seed, "miss")) for seed, width in enumerate(np.linspace(0.08, 0.6, 16))]
    assert outcomes([*held, episode(30, "miss")]) == {"miss-30": "flagged"}


def test_a_session_whose_grasps_all_look_empty_is_only_flagged():
    usual, missed, thin = many(20), many(2, "miss", 30), many(5, "miss", 40)
    for number, each in enumerate(usual + missed + thin):
        each.started_at = datetime(2026, 1, 1 + (number >= 22), 9, number, tzinfo=UTC)
    assert outcomes(usual + missed + thin) == all_of(missed, "missed_grasp") | all_of(thin, "flagged")


def test_empty_grasps_in_a_place_of_their_own_are_only_flagged_and_those_beside_the_object_are_rejected():
    thin, missed = many(4, "miss", 30, source=(0.1, -0.4, 0.02)), many(4, "miss", 40, source=(0.45, -0.24, 0.02))
    assert outcomes(many(24) + thin + missed) == all_of(thin, "flagged") | all_of(missed, "missed_grasp")


def test_a_release_that_opens_only_a_little_is_no_miss():
    own = episode(30, plan=[*steps()[:3], (0.6, BIN, 0.1, False), (4, BIN, 0.1, False)])
    assert outcomes([*many(16), own]).get(own.id) != "missed_grasp"


def test_a_recording_that_runs_on_past_a_reset_of_the_scene_is_only_flagged():
    reset = episode(30, objects=True)
    states = reset.series["object_position"].values
    states[-3:] = states[0]
    assert outcomes([*many(16, objects=True), reset]) == {reset.id: "flagged"}


def test_an_echo_does_not_confirm_another_doubt():
    echo = episode(50, goal=(0.6, -0.05, 0.05), gripper="echo", objects=True)
    assert outcomes([*many(24, objects=True), echo]) == {echo.id: "flagged"}


def test_an_episode_that_never_grasps_is_rejected_unless_it_moved_the_object_or_has_company():
    assert outcomes([*many(11), episode(20, "open")]) == {"open-20": "no_grasp"}
    opens = episode(21, "open")
    for name in ("gripper_state", "gripper_command"):
        opens.series[name].values[:10] = 0
    assert outcomes([*many(11), opens]) == {"open-21": "no_grasp"}
    assert outcomes([*many(11, objects=True), episode(20, "push", objects=True)]) == {}
    assert outcomes(many(12) + many(6, "push", 20)) == {}


def test_an_object_that_stays_is_clear_one_dropped_is_doubtful_and_a_second_bin_is_neither():
    options = {"gripper": "absent", "objects": True}
    good, missed = many(24, **options) + many(6, first=30, goal=OTHER_BIN, **options), many(4, "miss", 40, **options)
    dropped = episode(50, goal=(0.6, -0.05, 0.05), **options)
    assert outcomes([*good, *missed, dropped]) == all_of(missed, "object_unmoved") | {dropped.id: "flagged"}


def test_far_set_ups_and_a_second_bin_pass_but_a_lone_odd_place_is_flagged():
    good = many(24) + many(5, first=30, source=(0.7, -0.5, 0.02)) + many(5, first=40, goal=OTHER_BIN)
    assert outcomes([*good, episode(50, goal=(0.7, 0.0, 0.3))]) == {"done-50": "flagged"}


@pytest.mark.parametrize(("gripper", "outcome"), [("stalls", "no_grasp"), ("absent", "flagged")])
def test_a_shorter_task_mixed_in_is_caught_unless_it_is_a_variant(gripper, outcome):
    press = [(2.5, (0.05, 0.2, 0.1), 1, False), (2.5, HOME, 1, False)]
    usual, other = many(32, gripper=gripper), many(8, "press", 40, gripper=gripper, plan=press)
    assert outcomes(usual + other) == all_of(other, outcome)
    assert outcomes(usual + many(8, "press", 40, gripper=gripper, plan=press, variant="button")) == {}


def test_a_persons_success_mark_turns_a_rejection_into_a_flag_and_a_recorders_does_not():
    assert outcomes([*many(11), episode(20, "miss", success=True)]) == {"miss-20": "flagged"}
    assert outcomes([*many(11, success=True), episode(20, "miss", success=True)]) == {"miss-20": "missed_grasp"}


def filmed(ends, starts=None, colours=()):
    """The scene columns of a noisy camera that sees a block go to each of these pixels. `colours` is by episode."""
    random, starts = np.random.default_rng(0), starts or [(30, 10)] * len(ends)

    def picture(place, colour):
        made = random.normal(random.uniform(90, 110), 3, (48, 64, 3))
        row, column = place + random.integers(0, 2, 2)
        made[row : row + 4, column : column + 4] = colour
        return made.astype(np.uint8)

    changes = [
        scene.encode([[picture(place, dict(colours).get(number, RED)) for place in places]])
        for number, places in enumerate(zip(starts, ends, strict=True))
    ]
    return {"scene_cameras": ["top"] * len(ends), "scene_change": changes}


def test_an_unchanged_scene_is_rejected_and_one_changed_another_way_is_only_flagged(tmp_path):
    episodes = many(26, gripper="absent")
    table = scores(episodes, **filmed([(10, 50)] * 20 + [(30, 10)] * 4 + [(38, 50)] * 2))
    expected = all_of(episodes[20:24], "scene_unchanged") | all_of(episodes[24:], "flagged")
    assert outcomes(table) == expected
    write_table(table, tmp_path / "scores.csv")
    assert outcomes(read_table(tmp_path / "scores.csv")) == expected


@pytest.mark.parametrize("colour", [RED, (30, 30, 200)])
def test_a_camera_that_sees_the_object_arrive_saves_an_empty_grasp_but_not_an_open_gripper(colour):
    thin, missed, left_open = episode(30, "miss"), episode(31, "miss"), episode(32, "open")
    seen = filmed([(10, 50)] * 22 + [(30, 10)], colours={21: colour})
    expected = {thin.id: "flagged", missed.id: "missed_grasp", left_open.id: "no_grasp"}
    assert outcomes(scores([*many(20), left_open, thin, missed], **seen)) == expected


def test_a_coloured_arm_that_ends_elsewhere_does_not_save_a_miss():
    held, missed = steps()[:-1], steps("miss")[:-1]
    episodes = [*many(20, plan=held), episode(30, "miss", plan=missed)]
    assert outcomes(scores(episodes, **filmed([(10, 50)] * 21))) == {"miss-30": "missed_grasp"}


def test_an_unchanged_scene_is_only_flagged_if_the_gripper_held_something():
    assert outcomes(scores(many(21), **filmed([(10, 50)] * 20 + [(30, 10)]))) == {"done-20": "flagged"}


def test_where_objects_lie_anywhere_a_picture_that_does_not_change_is_flagged():
    episodes, random = many(24, gripper="absent"), np.random.default_rng(1)
    starts, ends = ([(4 * random.integers(10), left + random.integers(16)) for _ in episodes] for left in (0, 40))
    table = scores(episodes, **filmed(ends[:20] + starts[20:], starts))
    assert len(found := outcomes(table)) >= 3 and found.items() <= all_of(episodes[20:], "flagged").items()


def test_a_lamp_that_stays_off_is_no_failure_where_the_object_moved():
    first, last, lit = np.full((3, 48, 64, 3), 100, np.uint8)
    first[30:34, 10:14] = last[10:14, 50:54] = lit[10:14, 50:54] = (200, 30, 30)
    lit[40:, 40:] = 250
    changes = [scene.encode([(first, each)]) for each in [lit] * 17 + [last] * 3]
    assert outcomes(scores(many(20), scene_cameras=["top"] * 20, scene_change=changes)) == {}


def test_a_damaged_scene_column_is_named():
    with pytest.raises(FleetsiftError, match="column scene_change"):
        outcomes(scores(many(8), scene_cameras=["top"] * 8, scene_change=["abc"] * 8))


def lidded(seed, on, success=None):
    """A failure that no check knows: a recorded value is a little off."""
    made = episode(seed, success=success)
    lid = np.random.default_rng(seed).normal(0.5 if on else 0.8, 0.03)
    made.series["object_lid"] = Series(np.full((len(made.time), 1), lid))
    return made


@pytest.mark.parametrize(("marks", "outcome"), [(4, "flagged"), (8, "like_failures")])
@pytest.mark.parametrize("success", [True, None])
def test_a_few_marks_teach_it_to_find_the_other_failures(marks, outcome, success):
    failed, unmarked = [lidded(seed, False, False) for seed in range(marks)], [lidded(seed, False) for seed in (10, 11)]
    good = [lidded(seed, True, success if seed < 30 else None) for seed in range(20, 70)]
    table = scores(failed + unmarked + good)
    assert outcomes(table) == all_of(failed, "failed") | all_of(unmarked, outcome)
    (note,) = Curation(table, UNRANKED).notes
    assert f"{marks} marked failures" in note and ("100% accuracy" if success else "98% accuracy") in note


def test_marks_that_nothing_explains_teach_nothing():
    episodes = [episode(seed, success=seed % 2 == 0 if seed < 24 else None) for seed in range(60)]
    table = scores(episodes)
    assert set(outcomes(table).values()) == {"failed"}
    assert "too low" in Curation(table, UNRANKED).notes[0]


def test_outcomes_do_not_depend_on_order_or_on_other_cohorts():
    episodes = many(20, objects=True) + many(5, "miss", 30, objects=True) + many(2, "open", 40, objects=True)
    others = many(12, "miss", 50, source=BIN, goal=SOURCE)
    for each in others:
        each.task = "wave"
    mixed = scores(episodes + others).take(np.random.default_rng(0).permutation(39))
    assert (
        outcomes(mixed)
        == outcomes(episodes)
        == all_of(episodes[20:25], "missed_grasp") | all_of(episodes[25:], "no_grasp")
    )
