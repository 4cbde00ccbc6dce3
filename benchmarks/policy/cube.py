"""The cube task: an SO-100 carries a cube round an obstacle into a bin, in MuJoCo.

The demonstrations and the scene are in the folder `ethz-so100` of the real recordings (FLEETSIFT_TEST_DATA).
"""

from dataclasses import replace
from functools import cache

import mujoco
import numpy as np
import pyarrow.parquet as pq

from benchmarks.policy.learners import EXECUTED, observe, origins
from benchmarks.samples import DATA
from fleetsift_client.episode import Episode, Series

FOLDER = DATA / "ethz-so100"
SCENE = FOLDER / "scene/so100_transfer_cube_obstacle_ee.xml"
RATE_HZ = 10
ROLLOUTS = 10
_STEPS_PER_ROW = 6
_MOST_ROWS = 800
_BIN = np.array([-0.2, 0.7])
_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
_SCENE_NAMES = ("tool_x", "tool_y", "tool_z", "cube_x", "cube_y", "cube_z", "obstacle_x")
SCENE_SERIES = "observation.environment_state"


@cache
def _model():
    """The scene made about ten times as quick: a longer time step, a flat table, and no meshes but the jaws'."""
    spec = mujoco.MjSpec.from_file(str(SCENE))
    for geom in list(spec.geoms):
        if geom.type == mujoco.mjtGeom.mjGEOM_MESH and "Jaw_Collision" not in geom.meshname:
            spec.delete(geom)
        elif "jaw" in (geom.name + geom.meshname).lower():
            geom.conaffinity = 0  # The jaws touch the scene, and not each other.
    for mesh in list(spec.meshes):
        if "Jaw_Collision" not in mesh.name:
            spec.delete(mesh)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 0.1])
    model = spec.compile()
    model.opt.timestep, model.opt.tolerance = 1 / RATE_HZ / _STEPS_PER_ROW, 1e-4
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_EQUALITY | mujoco.mjtDisableBit.mjDSBL_ISLAND
    return model


class Simulation:
    """One run of the scene. They share a model, so only the newest can be used."""

    def __init__(self, cube_xy, obstacle_x):
        self._model, self._obstacle_x = _model(), obstacle_x
        self.data = mujoco.MjData(self._model)
        mujoco.mj_resetDataKeyframe(self._model, self.data, self._model.key("student_start").id)
        self.data.qpos[6:8] = cube_xy
        for name in ("obstacle", "upper_obstacle"):
            self._model.body(name).pos[0] = obstacle_x
        mujoco.mj_forward(self._model, self.data)
        self._tool = self.data.site("ee_site").xpos

    def step(self, command):
        self.data.ctrl[:] = command
        mujoco.mj_step(self._model, self.data, _STEPS_PER_ROW)

    def joints(self):
        return self.data.qpos[:6].copy()

    def scene(self):
        return np.concatenate([self._tool, self.data.qpos[6:9], [self._obstacle_x]])

    def succeeded(self):
        cube = self.data.qpos[6:9]
        return bool(np.abs(cube[:2] - _BIN).max() < 0.05 and 0 < cube[2] < 0.04)


def success_rate(policy, random):
    starts = zip(random.normal((-0.23, 0.4), 0.006, (ROLLOUTS, 2)), random.normal(-0.22, 0.01, ROLLOUTS), strict=True)
    return np.mean([_roll_out(policy, Simulation(*start)) for start in starts])


def _roll_out(policy, simulation):
    for _ in range(_MOST_ROWS // EXECUTED):
        joints = simulation.joints()[None]
        chunk = policy(observe(joints, simulation.scene()[None], simulation.data.ctrl[-1:]))[0] + origins(joints)
        for command in chunk[:EXECUTED]:
            simulation.step(command)
        if simulation.succeeded():
            return True
    return False


@cache
def demonstrations():
    """The 645 human demonstrations, as recorded."""
    frames = pq.read_table(FOLDER / "dataset/data/chunk-000/file-000.parquet")
    rows = pq.read_table(FOLDER / "dataset/meta/episodes/chunk-000/file-000.parquet").to_pylist()
    keys = ("observation.state", "action", SCENE_SERIES)
    arrays = [np.asarray(frames[key].combine_chunks().flatten()).reshape(len(frames), -1) for key in keys]
    spans = [slice(row["dataset_from_index"], row["dataset_to_index"]) for row in rows]
    return [
        _episode(f"cube-{row['episode_index']:04}", row["operator"], *(array[span] for array in arrays))
        for row, span in zip(rows, spans, strict=True)
    ]


def _episode(name, operator, joints, commands, scene):
    series = {
        "joints": Series(np.float32(joints), _JOINTS, "rad"),
        "action": Series(np.float32(commands), _JOINTS, "rad"),
        SCENE_SERIES: Series(np.float32(scene), _SCENE_NAMES),
    }
    time = np.arange(len(joints)) / RATE_HZ
    return Episode(name, time, series, source=name, task="cube", robot="so100_mujoco", operator=operator)


def replay(episode, offset=0.0):
    """Run a demonstration's commands again, with an offset in radians on the first joint that builds up over 2 s.

    Gives the new episode, tagged with whether it succeeded.
    """
    start = episode.series[SCENE_SERIES].values[0]
    simulation, commands = Simulation(start[3:5], start[6]), episode.series["action"].values.copy()
    commands[:, 0] += offset * np.minimum(episode.time / 2, 1)
    joints, scene = [], []
    for command in commands:
        joints.append(simulation.joints())
        scene.append(simulation.scene())
        simulation.step(command)
    # As in the recordings, the arm's action is the next row's joints.
    commands[:, :-1] = np.array([*joints[1:], simulation.joints()])[:, :-1]
    for _ in range(RATE_HZ):  # Some recordings end while the cube falls.
        simulation.step(simulation.data.ctrl)
    made = _episode(f"{episode.id}-replayed", episode.operator, np.array(joints), commands, np.array(scene))
    return replace(made, tags={"succeeded": str(simulation.succeeded())})


def missed_grasps(episodes, random):
    """Replays that reach 0.15 to 0.25 rad beside the cube. The few that still succeed are left out."""
    replays = (replay(episode, random.uniform(0.15, 0.25)) for episode in episodes)
    return [episode for episode in replays if episode.tags["succeeded"] == "False"]


def with_missed_grasps():
    """The demonstrations, and three unmarked missed grasps for every ten of them."""
    random, good = np.random.default_rng(0), demonstrations()
    missed = missed_grasps([good[i] for i in random.permutation(len(good))[: len(good) * 3 // 10]], random)
    return good + [replace(episode, tags={}) for episode in missed]
