from dataclasses import replace

import numpy as np
import pytest

from fleetsift.analysers.motion.analyser import Motion
from fleetsift.analysers.outcome import scene
from fleetsift.analysers.outcome.analyser import STALL, Outcome
from fleetsift.analysers.scoring import LocalScorer
from fleetsift.robots.profiles import Profiles
from fleetsift_client.episode import Episode, Series
from tests.outcome.picking import BIN, HOME, SOURCE, WIDTH, episode

SO101 = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")


def features(*episodes):
    return LocalScorer(Profiles(), analysers=[Outcome]).table(episodes).to_pylist()


@pytest.mark.parametrize("gripper", ["stalls", "inverted", "switch", "reading", "echo"])
@pytest.mark.parametrize(("kind", "grasps"), [("done", 1), ("recovery", 2)])
def test_the_carrying_grasp_is_found_however_the_gripper_is_recorded(gripper, kind, grasps):
    for found in features(*(episode(seed, kind, gripper=gripper) for seed in range(5))):
        assert (found["grasps"], found["releases"]) == (grasps, grasps)
        assert found["grasp_place"] == pytest.approx(SOURCE, abs=0.03)
        assert found["release_place"] == pytest.approx(BIN, abs=0.03)
        assert found["release_s"] - found["grasp_s"] == pytest.approx(2.6, abs=0.4)
        assert found["start_place"] + found["end_place"] == pytest.approx(HOME * 2, abs=2e-3)
        assert len(found["hold_spans"]) == 2 * grasps and found["grasp_s"] in found["hold_spans"][::2]


def test_only_a_gripper_that_holds_something_stalls():
    held, missed, slipped = (
        each["grips"] for each in features(*(episode(0, kind) for kind in ("done", "miss", "slip")))
    )
    assert held == pytest.approx([1, 1, WIDTH, WIDTH, 0], abs=0.03)
    assert max(missed[3], slipped[3]) < STALL / 5


def test_a_reading_that_lags_a_rising_command_is_no_stall():
    plan = [(2, SOURCE, 0, False), (1, SOURCE, 0.6, False), (0.2, BIN, 0.6, False), (0.4, BIN, 1, False)]
    (found,) = features(episode(0, gripper="echo", plan=[*plan, (1, BIN, 0, False), (1, HOME, 0, False)]))
    assert found["grips"][3] == 0


def test_a_gripper_that_only_jitters_or_is_not_a_number_makes_no_grasp():
    noisy, broken = episode(0, "open", gripper="reading"), episode(1)
    broken.series["gripper_state"].values[30] = np.nan
    noisy, broken = features(noisy, broken)
    assert (noisy["grasps"], noisy["grasp_place"]) == (0, None)
    assert (broken["grasps"], broken["problems"]) == (None, [])


def test_a_stale_first_or_last_row_changes_nothing():
    stale = episode(0)
    stale.series["gripper_state"].values[0], stale.series["position"].values[-1] = 0, np.nan
    assert features(stale) == features(episode(0))


def test_places_are_those_of_the_robots_kinematics_in_any_batch():
    phase = np.linspace(0, 1, 200)
    joints = np.column_stack(
        [np.outer(phase**2 * (3 - 2 * phase), [40, -20, 30, 10, 5]), 45 - 40 * (abs(phase - 0.5) < 0.2)]
    )
    made = Episode("a", phase * 10, {"joints": Series(joints, SO101, "deg")}, robot="so101")
    (found,), trace = features(made), Motion(Profiles(), raw=True).trace(made)
    for event in ("grasp", "release"):
        expected = trace.position[0, np.abs(trace.time - found[f"{event}_s"]).argmin()]
        assert found[f"{event}_place"] == pytest.approx(expected, abs=1e-3)
    assert features(episode(0), replace(made, id="b"), made)[2] == found


def test_the_objects_state_leaves_out_the_robots_own_and_may_have_its_own_clock():
    made = episode(0)
    values = np.array([[1, 2, 3], [4, 5, 6.0]])
    made.series["observation.environment_state"] = Series(
        values, ("tool_x", "cube_x", "cube_y"), time=np.array([0, 5.0])
    )
    (found,) = features(made)
    assert (found["object_start"], found["object_end"]) == ([2, 3], [5, 6])


def test_a_scene_change_holds_what_moved_and_not_the_exposure():
    first = np.full((48, 64, 3), 100, np.uint8)
    last = first + 20
    last[:4, 4:8] = (180, 120, 120)
    change = scene.decode([scene.encode([(first, last)])])[0, 0]
    assert change[:, 0, 1].tolist() == [20, 60, -30]
    assert np.count_nonzero(change) == 3


def test_no_kind_of_series_makes_the_analyser_fail():
    random, made = np.random.default_rng(0), []
    for seed in range(300):
        rows = random.choice([2, 4, 40])
        series = {"joints": Series(random.normal(size=(rows, 6)), SO101, random.choice(["rad", "deg", "ticks"]))}
        for name in random.choice(["action", "gripper", "gripper_cmd", "left_hand", "object", "env_state"], 3):
            own = random.choice([rows, 0, 1, 7])
            shape = (own, 6) if name == "action" else [(own,), (own, 2), (own, 2, 2), (own, 50)][random.integers(4)]
            values = random.choice([0, 1, 1, 5, np.nan, np.inf, 1e308][: random.integers(1, 8)], shape)
            with np.errstate(all="ignore"):
                values = values.astype(random.choice(["f8", "f4", "u1", "?", "S4"]))
            series[name] = Series(values, time=None if own == rows else np.arange(own) / 3)
        made.append(Episode(str(seed), np.arange(rows) / 10, series, robot=random.choice(["so101", ""])))
    found = features(*made)
    assert [each["problems"] for each in found if each["problems"]] == []
    assert sum(bool(each["grasps"]) for each in found) > 10
