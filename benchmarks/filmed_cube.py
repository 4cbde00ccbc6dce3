"""Human demonstrations of the cube task, rendered in MuJoCo by a fixed camera and by one that looks past the gripper.

It needs MuJoCo, OSMesa (Debian's libosmesa6) and the real recordings in FLEETSIFT_TEST_DATA.
"""

import os
import zlib
from functools import cache

os.environ.setdefault("MUJOCO_GL", "osmesa")

import mujoco
import numpy as np

from benchmarks.policy import cube

FPS = cube.RATE_HZ
_HEIGHT, _WIDTH = 96, 128
_LINKS = ("Base", "Rotation_Pitch", "Upper_Arm", "Lower_Arm", "Wrist_Pitch_Roll")
_ORANGE = (0.9, 0.5, 0.1, 1)


def demonstrations(count, seed):
    """Of under 40 s, and of the odd-numbered half."""
    short = [each for each in cube.demonstrations()[1::2] if len(each.time) < 40 * FPS]
    return [short[at] for at in np.random.default_rng(seed).permutation(len(short))[:count]]


@cache
def _model():
    """The scene with clutter on its table. Capsules replace the arm's meshes, which are slow to draw."""
    spec, random, shapes = mujoco.MjSpec.from_file(str(cube.SCENE)), np.random.default_rng(0), mujoco.mjtGeom
    for geom in list(spec.geoms):
        if "Jaw_Collision" in geom.meshname:
            geom.group, geom.rgba = 1, _ORANGE
        elif geom.type == shapes.mjGEOM_MESH:
            spec.delete(geom)
    for link in map(spec.body, _LINKS):
        ends = [0, 0, 0, *link.bodies[0].pos]
        link.add_geom(type=shapes.mjGEOM_CAPSULE, fromto=ends, size=[0.018, 0, 0], rgba=_ORANGE)
    add = spec.worldbody.add_geom
    add(type=shapes.mjGEOM_BOX, size=[0.7, 0.5, 0.001], pos=[0, 0.6, -0.002], rgba=[0.5, 0.45, 0.4, 1])
    for layer in range(40):
        size, place = [*random.uniform(0.01, 0.05, 2), 5e-4], [*random.uniform((-0.6, 0.2), (0.2, 1)), layer * 2e-5]
        colour = [*(random.uniform(0.2, 0.7) + random.uniform(-0.1, 0.1, 3)), 1]
        add(type=shapes.mjGEOM_BOX, size=size, pos=place, euler=[0, 0, random.uniform(0, 3)], rgba=colour)
    spec.body("Fixed_Jaw").add_camera(name="wrist", pos=[0, -0.01, 0.06], xyaxes=[-1, 0, 0, 0, -0.4, 0.9], fovy=65)
    model = spec.compile()
    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    model.vis.map.znear = 0.005
    return model


def render(episode):
    """Each camera's frames, with sensor noise. They are drawn at twice the size, for smooth edges."""
    model, top, clips = _model(), mujoco.MjvCamera(), {"top": [], "wrist": []}
    top.lookat, top.distance, top.azimuth, top.elevation = (-0.25, 0.55, 0.05), 0.8, 200, -40
    data, states = mujoco.MjData(model), episode.series[cube.SCENE_SERIES].values
    model.body("obstacle").pos[0] = model.body("upper_obstacle").pos[0] = states[0, 6]
    with mujoco.Renderer(model, 2 * _HEIGHT, 2 * _WIDTH) as renderer:
        for joints, state in zip(episode.series["joints"].values, states, strict=True):
            data.qpos[:9] = *joints, *state[3:6]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            for name, camera in (("top", top), ("wrist", "wrist")):
                renderer.update_scene(data, camera)
                large = renderer.render().astype(np.int16)
                clips[name].append((large[::2, ::2] + large[::2, 1::2] + large[1::2, ::2] + large[1::2, 1::2]) // 4)
    noise = np.random.default_rng(zlib.crc32(episode.id.encode())).integers(-3, 4, np.shape(clips["top"]), np.int16)
    return {name: (np.array(frames) + noise).clip(0, 255).astype(np.uint8) for name, frames in clips.items()}
