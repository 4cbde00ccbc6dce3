import shutil
from dataclasses import replace

import numpy as np
import pytest

import fleetsift
from fleetsift.analysers.scoring import LocalScorer
from fleetsift.model.roles import ROLES_TAG, parse_rules
from fleetsift.readers.read import Reader, ReadOptions
from fleetsift.robots.roles import channel_roles
from fleetsift_client.episode import Episode, Series
from fleetsift_client.errors import FleetsiftError
from tests.scorer.motions import PROFILES, codes, episode, reach, smooth, tool_positions


def roles(names, series="joints", robot="", rules="", joints=None):
    columns = {"joints": joints.split()} if joints else {}
    found = {
        key: Series(np.zeros((2, len(each))), tuple(each)) for key, each in (columns | {series: names.split()}).items()
    }
    recorded = Episode("a", np.arange(2.0), found, robot=robot, tags={ROLES_TAG: rules})
    return " ".join(channel_roles(recorded, series))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("kLeftShoulderPitch kLeftWristYaw kLeftHandPinky kRightHandThumbRotation", "arm arm hand hand"),
        ("right.joint_1.pos right_hand.joint_1.pos index_finger_1 left_hand", "arm hand hand gripper"),
        ("base base_yaw waist left_waist shoulder_lift Pitch Jaw", "arm arm arm arm arm arm gripper"),
        ("waist_yaw_joint torso_lift_joint head_pan left_knee_joint", "head head head base"),
        ("arm_wrist_roll.pos arm_gripper.pos x.vel y.vel theta.vel", "arm gripper base base base"),
        ("joint1 front_left_wheel_joint base_x base_y base_yaw", "arm base base base base"),
        ("x y z roll pitch yaw gripper", "pose pose pose pose pose pose gripper"),
        ("left_x left_y left_z left_qw left_thumb_1 eef_pos_0", "pose pose pose pose hand pose"),
        ("x y z rot6d_0 rot6d_1 rot6d_2 is_holding", "pose pose pose pose pose pose other"),
        ("left_waist middle_waist middle_wrist_angle linear_axis", "arm arm arm arm"),
        ("j1.pos j1.vel j1.effort suction", "arm other other gripper"),
        ("joint_0_vel joint_1_vel linear_vel angular_vel", "arm arm base base"),
    ],
)
def test_roles_are_inferred_from_the_names_that_robots_use(names, expected):
    assert roles(names) == expected


def test_another_series_is_the_robots_only_if_it_names_a_part():
    assert roles("cube_x cube_y cube_z", "observation.environment_state") == "other other other"
    assert roles("0 1", "base_action") == "base base"
    assert roles("width", "observation.gripper") == "gripper"


def test_a_profile_knows_its_numbered_gripper_and_numbered_commands_follow_the_joints():
    joints = "q1 q2 q3 q4 q5 q6"
    assert roles(joints, robot="so101") == "arm arm arm arm arm gripper"
    assert roles("a1 a2 a3 a4 a5 a6", "action", rules="q6=gripper", joints=joints) == "arm arm arm arm arm gripper"


def test_rules_set_roles_by_name_or_range_and_the_last_one_holds():
    assert (
        roles("m0 m1 m2 q[3]", rules="M*=hand, joints[:1]=torso, action[:]=base, q[3]=other") == "head hand hand other"
    )
    with pytest.raises(FleetsiftError, match="the roles are arm, gripper"):
        parse_rules("m0=leg")


TIME, ARM = reach(idle=(0, 4))
JOINTS = PROFILES.find("panda").joints
SNAP = 0.8 * (TIME > 2) + 0.01 * TIME * (TIME > 2)
DRIVING = (TIME > 1) & (TIME < 7)


def test_a_hand_may_rest_and_snap_and_is_not_scored(score):
    handed, bare = (
        score(episode(TIME, values, "humanoid", names=names))
        for values, names in ((np.c_[ARM, SNAP], (*JOINTS, "right_thumb")), (ARM, JOINTS))
    )
    assert (handed.problems, handed.values["psd"]) == ([], bare.values["psd"])


@pytest.mark.parametrize(("unit", "factor"), [("m", 1), ("mm", 1000)])
def test_poses_beside_hands_are_scored_as_tool_positions(score, unit, factor):
    position = tool_positions(PROFILES.find("panda"), ARM)[0]
    names = [f"{side}_wrist_{axis}" for side in ("left", "right") for axis in "xyz"] + ["left_hand_joint_1"]
    both = score(episode(TIME, np.c_[position * factor, position * factor, SNAP], "humanoid", "", names))
    one = score(episode(TIME, robot="humanoid", position=position))
    assert (both.problems, both.features["basis"]) == ([], "pose")
    assert both.values["length_m"] == pytest.approx(2 * one.values["length_m"])


@pytest.mark.parametrize("robot", ["panda", "mystery"])
@pytest.mark.parametrize(
    ("column", "series"),
    [
        ({"left_wheel": 30 * (TIME.clip(1, 7) - 1)}, {}),
        ({"x.vel": 0.2 * DRIVING}, {}),
        ({}, {"base_action": Series(np.c_[0.2 * DRIVING, 0 * TIME])}),
        ({}, {"odom": Series(np.c_[0.2 * DRIVING[::2]], ("linear_x",), time=TIME[::2])}),
    ],
)
def test_driving_with_still_arms_is_motion_and_no_pause(score, robot, column, series):
    joints = np.column_stack([np.tile(ARM[0], (len(TIME), 1)), *column.values()])
    result = score(episode(TIME, joints, robot, names=(*JOINTS, *column), **series))
    assert result.problems == []
    spans = [result.values[name] for name in ("active_start_s", "active_end_s", "moving_duration_s")]
    assert spans == pytest.approx([1, 7, 6], abs=0.25)


def test_a_parked_base_whose_speed_reads_noise_is_not_motion(score):
    noise = Series(np.random.default_rng(0).normal(0.005, 0.003, (len(TIME), 2)))
    assert codes(score(episode(TIME, np.tile(ARM[0], (len(TIME), 1)), base_action=noise))) == ["no_motion"]


def test_an_option_sets_a_role_that_travels_with_the_episode(score):
    recorded = episode(TIME, np.c_[SNAP, ARM], "mystery", names=("aux", *JOINTS))
    notes = []
    (read,) = Reader([recorded], ReadOptions(roles=["aux=hand", "typo=base"]), notes.append).episodes()
    assert "frozen" in codes(score(recorded))
    assert (score(read).problems, channel_roles(read)[0]) == ([], "hand")
    assert "hand aux; arm panda_joint1 to panda_joint7" in "".join(notes)
    assert "--role typo=base matches no column" in "".join(notes)


def test_the_roles_of_a_users_profile_hold_both_for_files_and_for_what_a_robot_records(tmp_path):
    folder = shutil.copytree(PROFILES.find("panda").path, tmp_path / "mine")
    toml = (folder / "robot.toml").read_text().replace('"finger_joint1", "gripper"', '"tool"')
    (folder / "robot.toml").write_text(f'roles = ["rail=base"]\n{toml}')
    recorded = episode(TIME, np.c_[ARM, SNAP, smooth(TIME)], "", names=(*JOINTS, "tool", "rail"))
    (read,) = reader = fleetsift.read([recorded], robot=str(folder))
    assert channel_roles(read)[6:] == ("arm", "gripper", "base")
    from_files, from_robot = LocalScorer(reader.profiles).score([read, replace(recorded, robot=read.robot)])
    assert from_robot == from_files
