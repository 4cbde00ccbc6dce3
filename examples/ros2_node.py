"""A ROS 2 node that records /joint_states between service calls. Run `fleetsift-client upload` beside it.

python3 examples/ros2_node.py SPOOL --robot panda --task pour --joints panda_joint{1..7}
ros2 service call /fleetsift/start std_srvs/srv/Trigger     # then finish, fail or discard
"""

import argparse
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fleetsift_client import EpisodeFull, FleetsiftError, Recorder, Recording


class Rig:
    """All that the node does, without rclpy."""

    def __init__(self, spool: str, robot: str, joints: list[str], task: str, operator: str = "") -> None:
        self._recorder = Recorder(spool, robot=robot, joints=joints, units={"joints": "rad"})
        self._joints, self._task, self._operator = joints, task, operator
        self._position: dict[str, float] = {}
        self._effort: dict[str, float] = {}
        self._episode: Recording | None = None
        self._with_effort = False
        self.services: dict[str, Callable[[], str]] = {
            "start": self._start,
            "finish": partial(self._finish, True),
            "fail": partial(self._finish, False),
            "discard": self._discard,
        }

    def on_joint_state(self, message: Any) -> None:
        """Joints come in any order, and a gripper often has messages of its own. The first joint sets the pace."""
        self._position.update(zip(message.name, message.position, strict=False))
        self._effort.update(zip(message.name, message.effort, strict=False))
        if self._episode is None or self._joints[0] not in message.name:
            return
        sample = {"joints": [self._position[name] for name in self._joints]}
        if self._with_effort:
            sample["effort"] = [self._effort[name] for name in self._joints]
        stamp = message.header.stamp
        try:
            self._episode.add(time=stamp.sec + stamp.nanosec / 1e9 or time.time(), **sample)
        except EpisodeFull as error:
            self._take().abandon(str(error))

    def on_trigger(self, service: str, _request: object, response: Any) -> Any:
        try:
            response.success, response.message = True, self.services[service]()
        except FleetsiftError as error:
            response.success, response.message = False, str(error)
        return response

    def _start(self) -> str:
        if self._episode:
            raise FleetsiftError("an episode is already open")
        if missing := [name for name in self._joints if name not in self._position]:
            raise FleetsiftError(f"no joint state has named {', '.join(missing)} yet")
        # A driver that measures no effort sends none, or NaN.
        self._with_effort = all(math.isfinite(self._effort.get(name, math.nan)) for name in self._joints)
        self._episode = self._recorder.episode(self._task, operator=self._operator)
        return f"Recording {self._episode.id}"

    def _finish(self, success: bool) -> str:
        episode = self._take()
        episode.finish(success)
        return str(episode.feedback(timeout_s=2) or "Saved; no feedback yet.")

    def _discard(self) -> str:
        self._take().discard()
        return "Discarded."

    def _take(self) -> Recording:
        episode, self._episode = self._episode, None
        if episode is None:
            raise FleetsiftError("no episode is open")
        return episode


def main() -> None:
    import rclpy
    from rclpy.executors import ExternalShutdownException
    from rclpy.qos import QoSProfile, ReliabilityPolicy
    from rclpy.utilities import remove_ros_args
    from sensor_msgs.msg import JointState
    from std_srvs.srv import Trigger

    parser = argparse.ArgumentParser(description="Record /joint_states into a fleetsift spool.")
    parser.add_argument("spool")
    parser.add_argument("--robot", required=True)
    parser.add_argument("--joints", required=True, nargs="+")
    parser.add_argument("--task", required=True)
    parser.add_argument("--operator", default="")
    rig = Rig(**vars(parser.parse_args(remove_ros_args()[1:])))

    rclpy.init()
    node = rclpy.create_node("fleetsift")
    # Best effort suits any publisher. The queue must outlast a stall of this process: sensor data's usual 5 would not.
    qos = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(JointState, "joint_states", rig.on_joint_state, qos)
    for service in rig.services:
        node.create_service(Trigger, f"~/{service}", partial(rig.on_trigger, service))
    with suppress(KeyboardInterrupt, ExternalShutdownException):  # An open episode is kept, marked as unfinished.
        rclpy.spin(node)
    rclpy.try_shutdown()


if __name__ == "__main__":
    main()
