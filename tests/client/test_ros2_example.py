"""rclpy is not run here: the node's logic gets JointState messages that have been through ROS 2's wire format."""

from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from examples.ros2_node import Rig
from fleetsift_client import Recording, limits
from fleetsift_client.episode import UNFINISHED_TAG
from tests.client.helpers import spooled

ROS = get_typestore(Stores.ROS2_JAZZY)


def joint_state(nanosec, effort=(), **position):
    stamp = ROS.types["builtin_interfaces/msg/Time"](1_700_000_000, nanosec)
    header = ROS.types["std_msgs/msg/Header"](stamp, "")
    kind = "sensor_msgs/msg/JointState"
    values = (np.array(numbers, float) for numbers in (list(position.values()), (), effort))
    return ROS.deserialize_cdr(ROS.serialize_cdr(ROS.types[kind](header, list(position), *values), kind), kind)


def call(rig, service):
    response = rig.on_trigger(service, None, SimpleNamespace())
    return response.success, response.message


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(Recording, "feedback", lambda *_, **__: None)
    return Rig(tmp_path, "arm", ["a", "b", "grip"], "pour")


def test_joints_are_matched_by_name_across_messages(rig, tmp_path):
    rig.on_joint_state(joint_state(0, a=0, b=0, effort=[np.nan, np.nan]))
    assert call(rig, "start") == (False, "no joint state has named grip yet")
    rig.on_joint_state(joint_state(0, grip=7))
    assert call(rig, "start")[0]
    rig.on_joint_state(joint_state(250_000_000, b=2, wheel=9, a=1))
    rig.on_joint_state(joint_state(300_000_000, grip=8))
    rig.on_joint_state(joint_state(500_000_000, a=3, b=4))
    assert call(rig, "finish") == (True, "Saved; no feedback yet.")
    (episode,) = spooled(tmp_path)
    assert {name: series.values.tolist() for name, series in episode.series.items()} == {
        "joints": [[1, 2, 7], [3, 4, 8]]
    }
    assert (episode.time.tolist(), episode.success) == ([1_700_000_000.25, 1_700_000_000.5], True)


def test_an_episode_can_be_discarded_or_failed(rig, tmp_path):
    message = joint_state(0, grip=3, b=2, a=1, effort=[30, 20, 10])
    rig.on_joint_state(message)
    assert call(rig, "finish") == (False, "no episode is open")
    for ending in ("discard", "fail"):
        assert call(rig, "start")[0]
        assert call(rig, "start") == (False, "an episode is already open")
        rig.on_joint_state(message)
        assert call(rig, ending)[0]
    (episode,) = spooled(tmp_path)
    assert (episode.series["effort"].values.tolist(), episode.success) == ([[10, 20, 30]], False)


def test_an_episode_left_running_is_saved_at_the_limit(rig, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLES", 3)
    rig.on_joint_state(joint_state(0, a=1, b=2, grip=3))
    call(rig, "start")
    for nanosec in range(5):
        rig.on_joint_state(joint_state(nanosec, a=1, b=2, grip=3))
    (episode,) = spooled(tmp_path)
    assert len(episode.time) == 3
    assert "limit of 3 samples" in episode.tags[UNFINISHED_TAG]
