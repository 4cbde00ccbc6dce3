"""An export has one schema. It converts only what differs, and names what it cannot convert."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest

from fleetsift.datasets.plan import Mismatch
from fleetsift_client.episode import Series
from fleetsift_client.errors import FleetsiftError
from tests.datasets.samples import JOINT_NAMES, JOINTS, Written, export, filmed, reach

STATE = "observation.state"


def changed(episode, **series):
    return replace(episode, series={name: each for name, each in (episode.series | series).items() if each})


def in_degrees(episode):
    """As LeRobot writes them: the gripper's travel is 0 to 100."""

    def convert(series):
        values = np.degrees(series.values)
        values[:, -1] = (series.values[:, -1] + 0.174533) / (1.74533 + 0.174533) * 100
        return Series(values, series.names, "deg")

    return changed(episode, **{name: convert(series) for name, series in episode.series.items()})


def reversed_columns(episode):
    flipped = {name: Series(each.values[:, ::-1], JOINTS[::-1], each.unit) for name, each in episode.series.items()}
    return changed(episode, **flipped)


def pose_only(episode, unit="m"):
    position = episode.series["joints"].values[:, :3] * {"m": 1, "mm": 1000}[unit]
    return replace(episode, series={"position": Series(position, ("x", "y", "z"), unit)})


def test_episodes_that_agree_keep_every_value_even_in_degrees_and_with_jitter(out):
    episodes = [in_degrees(reach(number)) for number in range(3)]
    for number, episode in enumerate(episodes):
        episode.time = 1.8e9 + episode.time + np.random.default_rng(number).uniform(-0.003, 0.003, len(episode.time))
    assert export(episodes, out).notes == []
    written = Written(out)
    assert (written.info["fps"], written.info["features"][STATE]["unit"]) == (30, "deg")
    for number, episode in enumerate(episodes):
        assert np.array_equal(written.column(STATE, number), episode.series["joints"].values)
        assert np.array_equal(written.column("action", number), episode.series["action"].values)


def test_units_joint_order_and_rates_go_the_way_of_most_episodes(out):
    episodes = [in_degrees(reach(0)), reversed_columns(reach(1)), reach(2, fps=100), reach(3), reach(4)]
    report = export(episodes, out)
    written = Written(out)
    assert written.info["features"][STATE]["names"] == list(JOINT_NAMES)
    for number, (key, name) in itertools.product(range(5), ((STATE, "joints"), ("action", "action"))):
        np.testing.assert_allclose(written.column(key, number), reach(number).series[name].values, atol=1e-4)
    assert written.record["notes"] == report.notes
    for said in ("joints converted from deg to rad (1 of 5", "resampled to 30 frames a second (1 of 5", "by name"):
        assert said in " ".join(report.notes)


def test_a_tie_is_settled_the_same_way_in_any_order(out):
    episodes = [in_degrees(reach(0, fps=50)), reversed_columns(reach(1))]
    schemas = []
    for order in (episodes, episodes[::-1]):
        export(order, out)
        schemas.append({key: Written(out).info[key] for key in ("fps", "features")})
    assert schemas[0] == schemas[1]
    assert schemas[0]["features"][STATE]["unit"] == "rad"


def test_the_next_joint_state_stands_in_for_a_missing_action_and_the_dataset_says_so(out):
    episode = changed(reach(0), action=None)
    export([episode], out)
    written, joints = Written(out), episode.series["joints"].values
    assert np.array_equal(written.column("action"), [*joints[1:], joints[-1]])
    assert written.record["notes"] == ["no action was recorded, so the next joint state stands in (1 of 1 episodes)"]


def test_the_tool_position_is_the_state_of_a_recording_with_no_joints(out):
    episodes = [pose_only(reach(0)), pose_only(reach(1), "mm")]
    export(episodes, out)
    metres = reach(1).series["joints"].values[:, :3]
    np.testing.assert_allclose(Written(out).column(STATE, 1), metres, atol=1e-6)
    np.testing.assert_allclose(Written(out).column("action", 1)[:-1], metres[1:], atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (pose_only, "only a tool position where most have the joints"),
        (lambda episode: changed(episode, action=Series(np.ones((len(episode.time), 7)))), "7 unnamed values"),
        (lambda episode: changed(episode, joints=replace(episode.series["joints"], unit="")), "undeclared unit"),
    ],
)
def test_an_episode_that_cannot_be_converted_is_named_and_the_others_are_written(out, spoil, cause):
    episodes = [reach(0), spoil(reach(1)), reach(2)]
    assert re.search(cause, export(episodes, out).left_out[0]["cause"])
    assert Written(out).labels("episode_id") == ["reach-000", "reach-002"]
    assert [each["episode_id"] for each in Written(out).record["left_out"]] == ["reach-001"]


def test_an_unnamed_action_is_not_mixed_across_joint_orders(out):
    episodes = [reach(0), reach(1), reversed_columns(reach(2))]
    [odd] = export([changed(each, action=Series(each.series["action"].values)) for each in episodes], out).left_out
    assert f"{odd['source']}: {odd['cause']}".startswith("run 2: has an action of 6 unnamed values")


def test_an_extra_camera_is_left_out_and_a_missing_one_is_named(tmp_path, out):
    cameras = [["top"], ["top"], ["top", "wrist"], []]
    report = export([filmed(reach(number), tmp_path, each) for number, each in enumerate(cameras)], out)
    assert report.notes == ["the camera wrist left out, since many episodes lack it (1 of 3 episodes: run 2)"]
    assert [each["cause"] for each in report.left_out] == ["has no camera where most have the cameras top (64x48)"]


@pytest.mark.parametrize("lacking", [2, 1])
def test_no_episode_is_lost_where_half_of_a_cohort_has_a_camera_even_if_selection_tips_the_share(
    tmp_path, out, lacking
):
    cameras = [["top", "wrist"]] * 2 + [["top"]] * lacking
    report = export([filmed(reach(number), tmp_path, each) for number, each in enumerate(cameras)], out)
    assert (report.episodes, report.left_out) == (len(cameras), [])
    assert "the camera wrist left out" in report.notes[0]


def test_a_camera_that_was_renamed_halfway_does_not_give_a_dataset_without_video(tmp_path, out):
    cameras = [["top"]] * 2 + [["overhead"]] * 2
    report = export([filmed(reach(number), tmp_path, each) for number, each in enumerate(cameras)], out)
    assert (report.episodes, len(report.left_out)) == (2, 2)
    assert list(out.rglob("*.mp4"))


def test_dropping_a_camera_lets_the_episodes_share_a_dataset(tmp_path, out):
    episodes = [filmed(reach(0), tmp_path, ["top", "wrist"]), filmed(reach(1), tmp_path, ["top"])]
    assert export(episodes, out, drop=frozenset({"wrist"})).episodes == 2
    with pytest.raises(FleetsiftError, match=r"--drop writs: choose from action, joints\.elbow_flex, .*, top, wrist"):
        export(episodes, out, drop=frozenset({"writs"}))


def test_dropping_a_camera_leaves_the_joint_of_the_same_name(tmp_path, out):
    export([filmed(reach(0), tmp_path, ["gripper"])], out, drop=frozenset({"gripper"}))
    assert Written(out).info["features"][STATE]["names"] == list(JOINT_NAMES)
    with pytest.raises(Mismatch, match="--drop leaves it no joint"):
        export([reach(0)], out, drop=frozenset(f"joints.{joint}" for joint in JOINTS))


@pytest.mark.parametrize(
    ("name", "holders", "said"),
    [
        ("force", (0, 1), "run 2: lacks force, which most have"),
        ("force", (0,), "force left out, since most episodes lack it (1 of 3 episodes: run 0)"),
        ("base_action", (0,), "run 0: has base_action, which most lack"),
    ],
)
def test_an_episode_with_other_series_than_most_is_named_and_changes_no_other(out, name, holders, said):
    episodes = [reach(number) for number in range(3)]
    for number in holders:
        episodes[number].series[name] = Series(np.ones((len(episodes[number].time), 2)))
    report = export(episodes, out)
    assert [*report.notes, *(f"{each['source']}: {each['cause']}" for each in report.left_out)] == [said]
    assert (name in Written(out).info["features"]) == (len(holders) > 1)


def test_no_task_text_is_made_up(out):
    [odd] = export([reach(0), reach(1), reach(2, task=" ")], out).left_out
    assert (odd["source"], odd["cause"]) == ("run 2", "has no task text")
    assert "--task gives one" in export([reach(0, task=""), reach(1, task="")], out).notes[0]
    assert Written(out).labels("tasks") == [[""], [""]]


def test_names_from_users_neither_leave_the_folder_nor_pose_as_other_keys(tmp_path, out):
    episode = filmed(reach(0), tmp_path, ["../../escape"])
    ones = Series(np.ones(len(episode.time)))
    export([changed(episode, index=ones, action_delay=ones, **{"/imu/x": ones})], out)
    features = Written(out).info["features"]
    assert {"recorded.index", "recorded.action_delay", "imu.x"} < features.keys()
    assert [path.parent.parent.parent for path in out.rglob("*.mp4")] == [out / "videos"]


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ({"acton": "x"}, "no key 'acton'; it has action, observation.state"),
        ({"action": "../x"}, "reserved, or holds more"),
        ({"action": "index"}, "reserved"),
        ({"action": STATE}, "two series or cameras would have the key"),
    ],
)
def test_a_renaming_that_cannot_work_is_refused(out, rename, message):
    with pytest.raises(FleetsiftError, match=message):
        export([reach(0)], out, rename=rename)
