"""The benchmarks' inputs: the folder of real recordings, and simulated Panda reaches that are quick to make in bulk."""

import os
import uuid
from pathlib import Path

import numpy as np

from fleetsift_client.episode import Episode, Series

DATA = Path(os.environ.get("FLEETSIFT_TEST_DATA", "../shared/data")).resolve()  # MuJoCo drops a leading ".."
JOINTS = tuple(f"panda_joint{number}" for number in range(1, 8))
RATE = 30
_HOME = np.array([0, -0.4, 0, -2.2, 0, 1.8, 0.8])


def motion(seed, samples=300):
    random, phase = np.random.default_rng(seed), np.linspace(0, 1, samples)
    reach = np.outer(10 * phase**3 - 15 * phase**4 + 6 * phase**5, random.normal(0.6, 0.1, 7))
    return _HOME + reach + random.normal(0, 1e-4, reach.shape)


def episodes(number, task, frames=330):
    """New ones at each call, of 11 s, with joints, effort and actions. 330 frames make about 30 KB."""
    made = []
    for index in range(number):
        name = uuid.uuid4()
        joints = motion(name.int, frames).astype(np.float32)
        series = {"joints": Series(joints, JOINTS, "rad"), "effort": Series(9 * np.sin(joints), JOINTS)}
        series["action"] = Series(np.roll(joints, -1, 0), JOINTS, "rad")
        labels = {"task": task, "robot": "panda", "operator": f"sim-{index % 50}"}
        made.append(Episode(name.hex, np.linspace(0, 11, frames, endpoint=False), series, **labels))
    return made
