"""How often the outcome checks catch a missed grasp, how often they doubt a sound episode, and what they cost.

It needs MuJoCo, OSMesa (Debian's libosmesa6) and the real recordings in FLEETSIFT_TEST_DATA. The checks were developed
on misses like those of `beside_the_cube`, and never on `other_misses` or their views. docs/outcome.md has the results.
"""

import io
import os
import time
from dataclasses import replace
from itertools import cycle

os.environ.setdefault("MUJOCO_GL", "osmesa")

import av
import mujoco
import numpy as np
import pyarrow as pa

import fleetsift
from benchmarks.policy import cube, routes
from fleetsift.analysers.outcome import scene
from fleetsift.analysers.outcome.analyser import Outcome
from fleetsift.analysers.scoring import LocalScorer, score_episodes
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.checks import outcome
from fleetsift.selection.checks.outcome import marks
from fleetsift.selection.findings import Finding
from fleetsift.selection.index import make_index
from fleetsift_client.episode import Series

_VIEWS = ((200, -40), (35, -45), (-120, -35), (75, -55))
_OTHER_VIEWS = ((150, -30), (-20, -60), (-85, -42), (110, -48))
"""Each camera's azimuth and elevation in degrees."""
_ERRORS = ((0, -0.3, -0.15), (1, -0.3, -0.15), (1, 0.15, 0.3), (2, -0.4, -0.2), (2, 0.2, 0.4), (3, -0.7, -0.4))
"""A joint, and the least and most radians that are added to its commands."""
REAL = {
    "ethz-so100/dataset": {},
    "cr5": {},
    "g1-inspire": {},
    "piper": {"joint_unit": "deg"},
    "so101-pick": {},
    "lerobot-v21-bimanual": {},
    "sawyer": {},
    "gen3": {"robot": "gen3"},
    "lite6": {"robot": "lite6"},
    "isaaclab-indy7": {"rate": 30},
}


def judge(table, checks=(outcome.check,)):
    """Which episodes the checks reject, and which they only flag. No other check sets an episode aside first."""
    episodes, found = make_index(table, table["task"].combine_chunks()), np.zeros((2, len(table)), bool)
    failed = np.asarray(episodes.column("success").fill_null(True)) == 0
    for check in checks:
        for each in check(episodes[~failed], episodes[failed]):
            if isinstance(each, Finding):
                found[int(each.verdict == "accepted"), each.rows] = True
    return found[0], found[1] & ~found[0]


def report(name, table, missed, checks=(outcome.check,)):
    rejected, flagged = judge(table, checks)
    unmarked = np.asarray(table["success"].is_null())
    groups = (missed & unmarked, ~missed & unmarked)
    cells = [f"{rejected[own].sum()} + {flagged[own].sum()} of {own.sum()}" if own.any() else "" for own in groups]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def scored(episodes, *series, joints=6):
    """The score table, from only some of the series and joints."""
    kept = [{name: episode.series[name] for name in series} for episode in episodes]
    for each in kept:
        each["joints"] = Series(each["joints"].values[:, :joints], each["joints"].names[:joints], "rad")
    return score_episodes(
        [replace(episode, series=own) for episode, own in zip(episodes, kept, strict=True)], Profiles()
    )


def with_columns(table, **columns):
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def filmed(table, episodes, camera):
    """Adds what the camera saw first and last: rendered at 160 by 120, with noise, and put through H.264."""
    model = mujoco.MjModel.from_xml_path(str(cube.SCENE))
    model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
    data, random = mujoco.MjData(model), np.random.default_rng(0)
    view = mujoco.MjvCamera()
    view.lookat, view.distance, (view.azimuth, view.elevation) = (-0.25, 0.55, 0.05), 0.9, camera

    def picture(episode, row):
        state = episode.series[cube.SCENE_SERIES].values[row]
        data.qpos[:9] = *episode.series["joints"].values[row], *state[3:6]
        model.body("obstacle").pos[0] = model.body("upper_obstacle").pos[0] = state[6]
        mujoco.mj_forward(model, data)
        renderer.update_scene(data, view)
        return (renderer.render() + random.normal(0, 3, (120, 160, 3))).clip(0, 255).astype(np.uint8)

    with mujoco.Renderer(model, 120, 160) as renderer:
        changes = [scene.encode([_compressed([picture(episode, 0), picture(episode, -1)])]) for episode in episodes]
    return with_columns(table, scene_cameras=["camera"] * len(changes), scene_change=changes)


def _compressed(pictures):
    with av.open(file := io.BytesIO(), "w", "mp4") as video:
        stream = video.add_stream("libx264", 10, width=160, height=120)
        for frame in [*(av.VideoFrame.from_ndarray(each, "rgb24") for each in pictures), None]:
            video.mux(stream.encode(frame))
    with av.open(io.BytesIO(file.getvalue())) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode()]


def beside_the_cube():
    """Sound replays, and misses as in the benchmark of trained policies."""
    random = np.random.default_rng(2)
    chosen = [cube.demonstrations()[index] for index in random.permutation(np.arange(1, 645, 2))]
    return _sound(chosen[:240]), cube.missed_grasps(chosen[240:312], random)


def other_misses():
    """Sound replays, and ones in which an error in any of four joints keeps the cube from being lifted."""
    random = np.random.default_rng(7)
    chosen = [cube.demonstrations()[index] for index in random.permutation(645)]
    replays = (cube.replay(_with_error(each, *error, random)) for each, error in zip(chosen[300:390], cycle(_ERRORS)))
    failed = (each for each in replays if each.tags["succeeded"] == "False")
    return _sound(chosen[:300]), [each for each in failed if each.series[cube.SCENE_SERIES].values[:, 5].max() < 0.04]


def _sound(demonstrations):
    """They are replayed too, so that no trace of the replay can give the misses away."""
    return [each for each in map(cube.replay, demonstrations) if each.tags["succeeded"] == "True"]


def _with_error(episode, joint, least, most, random):
    """It builds up over 2 s."""
    commands = episode.series["action"].values.copy()
    commands[:, joint] += random.uniform(least, most) * np.minimum(episode.time / 2, 1)
    return replace(episode, series=episode.series | {"action": replace(episode.series["action"], values=commands)})


def missed_grasps(title, good, bad, views):
    print(f"\n| {title} | Missed grasps: rejected + flagged | Sound episodes: rejected + flagged |\n|---|---|---|")
    episodes = good + bad
    missed, arm = np.arange(len(episodes)) >= len(good), scored(episodes, "joints", joints=5)
    report("Joints and commands", scored(episodes, "joints", "action"), missed)
    report("Joints, with the gripper's reading", scored(episodes, "joints"), missed)
    report("The arm's joints and the cube's position", scored(episodes, "joints", cube.SCENE_SERIES, joints=5), missed)
    for camera in views:
        report(f"The arm's joints and a camera at {camera}", seen := filmed(arm, episodes, camera), missed)
    report("The arm's joints alone", arm, missed)
    for name, table in (("The arm's joints", arm), ("The last camera", seen)):
        marked = [True] * 8 + [None] * (len(episodes) - 16) + [False] * 8
        report(f"{name}, by 8 marks of each kind", with_columns(table, success=marked), missed, [marks.check])
    return episodes


def sound_episodes():
    for name, options in REAL.items():
        table = fleetsift.score(cube.FOLDER.parent / name, **options)
        report(name, with_columns(table, success=pa.nulls(len(table), pa.bool_())), np.zeros(len(table), bool))
    episodes = routes.mixed_skill()
    report("Routes, simulated", score_episodes(episodes, Profiles()), np.zeros(len(episodes), bool))


def costs(episodes):
    scorer = LocalScorer(Profiles(), analysers=[Outcome])
    started = time.process_time()
    scorer.table(episodes)
    print(f"\nThe analyser: {(time.process_time() - started) / len(episodes) * 1e3:.2f} ms of CPU for an episode")
    table = score_episodes(episodes, Profiles()).select(
        ["task", "robot", "success", "length_joint", "basis", *Outcome.features]
    )
    for count, cohorts in ((1_000_000, 1), (100_000, 5_000)):
        rows, names = np.random.default_rng(0).integers(len(table), size=count), pa.array(np.arange(count) % cohorts)
        large = with_columns(table.take(rows), task=names.cast(pa.string()))
        index, started = make_index(large, large["task"].combine_chunks()), time.process_time()
        list(outcome.check(index, index[:0]))
        print(f"The checks, {count:,} episodes in {cohorts:,} cohorts: {time.process_time() - started:.1f} s of CPU")


def main():
    missed_grasps("Other misses", *other_misses(), _OTHER_VIEWS)
    episodes = missed_grasps("Beside the cube", *beside_the_cube(), _VIEWS)
    sound_episodes()
    costs(episodes)


if __name__ == "__main__":
    main()
