"""How often each planted camera fault is named, and how often sound episodes are flagged.

    python -m benchmarks.camera_faults [--seed 1] [--each 20] [--first 10] [--real DATASET | --cube]

By default it films a simulated fleet. --cube renders human demonstrations in MuJoCo: see benchmarks/filmed_cube.py.
Each faulty episode is judged in a cohort of sound ones.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pyarrow as pa

from fleetsift.analysers.cameras.analyser import Cameras
from fleetsift.analysers.motion.analyser import Motion
from fleetsift.analysers.scoring import LocalScorer
from fleetsift.readers.read import Reader
from fleetsift.readers.video import intact_frames, probe
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.checks import screen
from fleetsift.selection.index import make_index
from fleetsift.selection.policy import Rules
from fleetsift.simulate import simulate_fleet
from fleetsift.simulate.camera_faults import CAMERA_FAULTS, record
from fleetsift.simulate.cameras import FPS, draw

SCORER = LocalScorer(Profiles(), analysers=[Motion, Cameras])
SAME_SIZE = "turned, in a picture of the usual size"
ANEW = "other_footage, encoded anew at the right length"
NO_OWNER = "other_footage, the same with its owner not in the cohort"


class Source(NamedTuple):
    episodes: list
    clips: Callable
    """Gives each camera's frames for the episode in a row."""
    fps: float
    rigs: int = 1
    """An episode borrows the footage of the one so many rows before it, which is from the same rig."""


def simulated(seed):
    episodes = list(simulate_fleet(60, defects=0, seed=seed))
    return Source(episodes, lambda row: draw(episodes[row], ("top", "wrist")), FPS, 6)


def real(dataset, folder):
    """The pictures are halved, so that planting and encoding take minutes and not an hour."""
    episodes = [each for each in Reader([dataset]).episodes(videos=folder) if each.videos]
    scaler = av.video.reformatter.VideoReformatter()

    def halved(frame):
        return scaler.reformat(frame, frame.width // 4 * 2, frame.height // 4 * 2, "rgb24").to_ndarray()

    @lru_cache(2)
    def clips(row):
        return {name: np.array(list(map(halved, intact_frames(v.path)))) for name, v in episodes[row].videos.items()}

    return Source(episodes, clips, float(probe(next(iter(episodes[0].videos.values())).path).fps))


def cube(seed):
    from benchmarks import filmed_cube

    episodes = filmed_cube.demonstrations(40, seed)
    return Source(episodes, lru_cache(2)(lambda row: filmed_cube.render(episodes[row])), filmed_cube.FPS)


def stretched(frames, shape):
    """The frames at another length or size, by repeating or leaving out some."""
    for axis, size in enumerate(shape):
        frames = frames.take(np.linspace(0, frames.shape[axis] - 1, size).round().astype(int), axis)
    return frames


def spoilt_videos(source, row, clips, fault, camera, stem, random):
    """The videos that the fault changes."""
    if fault == "swapped":
        return record(clips, source.fps, stem, fault, camera, random)
    frames = clips[camera]
    if fault == SAME_SIZE:
        frames = stretched(np.rot90(frames, random.integers(1, 4), (1, 2)), frames.shape[:3])
    elif fault.startswith("other_footage"):
        other = source.clips(row - source.rigs)[camera]
        frames = stretched(other, frames.shape[:1]) if fault == ANEW else other
    return record({camera: frames}, source.fps, stem, "" if frames is not clips[camera] else fault, camera, random)


def score(episode, videos):
    for name, video in videos.items():  # As a dataset's reader does, where the counts agree.
        if (source := episode.videos.get(name)) and source.time is not None:
            video.time = source.time if probe(video.path).frames == len(source.time) else None
    return SCORER.table([replace(episode, videos=videos)])


def planted(source, chosen, folder, random):
    """The sound episodes' scores, and (fault, camera, row, its score) for each fault in each chosen episode."""
    sound, faulty = [], []
    for row, episode in enumerate(source.episodes):
        videos = record(clips := source.clips(row), source.fps, folder / "sound", "", "", random)
        sound.append(score(episode, videos))
        for number, fault in enumerate([*CAMERA_FAULTS, SAME_SIZE, ANEW] if row in chosen else ()):
            if fault != "swapped" or len(clips) > 1:
                camera = sorted(clips)[(row + number) % len(clips)]
                others = {name: video for name, video in videos.items() if name != camera}
                changed = spoilt_videos(source, row, clips, fault, camera, folder / "spoilt", random)
                faulty.append((fault, camera, row, score(episode, others | changed)))
    return sound, faulty + [(NO_OWNER, *rest) for fault, *rest in faulty if fault == ANEW]


def camera_codes(scores):
    """For each row, the codes under which a camera check set it aside or flagged it."""
    found = screen(make_index(scores, scores["task"].combine_chunks()), Rules(), np.zeros(len(scores), bool))
    codes = [set() for _ in range(len(scores))]
    for finding in found.findings + found.flags:
        for row in finding.rows if finding.reason.startswith("camera_") else ():
            codes[row].add(finding.reason)
    return codes


def report(sound, faulty, rigs):
    alarms = Counter(code for codes in camera_codes(pa.concat_tables(sound)) for code in codes)
    print(f"Of {len(sound)} sound episodes, flagged or set aside: {dict(alarms) or 'none'}")
    tried, noticed, missed = Counter(), Counter(), {fault: Counter() for fault, *_ in faulty}
    for fault, camera, row, spoilt in faulty:
        left_out = {row, (row - rigs) % len(sound)} if fault == NO_OWNER else {row}
        peers = (each for at, each in enumerate(sound) if at not in left_out)
        codes = camera_codes(pa.concat_tables([spoilt, *peers]))[0]
        tried[fault] += 1
        noticed[fault] += bool(codes)
        missed[fault][camera] += CAMERA_FAULTS[fault.partition(",")[0]] not in codes
    for fault, count in tried.items():
        named, where = count - missed[fault].total(), dict(+missed[fault]) or "none"
        print(f"{fault}: named in {named} of {count}, under any code in {noticed[fault]}; missed: {where}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=20, help="in how many episodes each fault is planted")
    parser.add_argument("--first", type=int, default=10, help="the first of those episodes")
    parser.add_argument("--real", type=Path)
    parser.add_argument("--cube", action="store_true")
    options, _ = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder, chosen = Path(name), range(options.first, options.first + options.each)
        source = real(options.real, folder) if options.real else (cube if options.cube else simulated)(options.seed)
        report(*planted(source, chosen, folder, np.random.default_rng(options.seed)), source.rigs)
    SCORER.close()


if __name__ == "__main__":
    main()
