"""Exports: time and peak memory of `curate`, memory with ten times the video, and `pull` against plain GETs."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.gateway import plain_client
from benchmarks.readers import JOINTS, RATE, motion, write_lerobot
from benchmarks.timing import in_threads, timed
from fleetsift.datasets import open_release
from fleetsift.formats.video import encode_frames
from fleetsift_client.episode import Episode, Series, Video
from fleetsift_common.backends import Backends
from fleetsift_common.keys import Cohort
from tests.gateway.samples import publisher, store
from tests.gateways import settings_of
from tools.servers import Minio

EPISODES, VIDEOS, FRAMES, VIDEO_BYTES = 5000, 60, 300, 20_000_000
# A child's rusage starts from its parent's size, so the command reports its own.
_MEASURED = """
import atexit, os
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], sum(os.times()[:2])))
from fleetsift.cli.main import main
main()
"""


def run(*arguments):
    """Seconds, CPU seconds and peak megabytes of the whole process."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _MEASURED, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kilobytes, cpu_s = map(float, done.stdout.split()[-2:])
    return time.perf_counter() - started, cpu_s, kilobytes * 1024 / 1e6


def curating(folder):
    write_lerobot(folder / "recorded", EPISODES)
    for label, options in (("keeping 60%", ()), ("keeping all", ("--discard", "0"))):
        seconds, cpu_s, megabytes = min(
            run("curate", folder / "recorded", "--out", folder / "curated", *options) for _ in range(2)
        )
        print(f"curate {EPISODES} episodes, {label}: {seconds:.1f} s, {cpu_s:.1f} s of CPU, peak {megabytes:.0f} MB")


def filmed(folder, task, count):
    """A noisy 640x480 video, made up to 20 MB with a box of random bytes so that each episode's file is its own."""
    source = folder / "source.mp4"
    if not source.exists():
        rng = np.random.default_rng(0)
        scene = rng.integers(0, 225, (60, 80, 3), np.uint8).repeat(8, 0).repeat(8, 1)
        frames = (np.roll(scene, frame, 1) + rng.integers(0, 30, (480, 640, 1), np.uint8) for frame in range(FRAMES))
        encode_frames(frames, RATE, source)
    spare = VIDEO_BYTES - source.stat().st_size
    for number in range(count):
        path = folder / "video.mp4"
        path.write_bytes(source.read_bytes() + spare.to_bytes(4) + b"free" + os.urandom(spare - 8))
        series = {"joints": Series(motion(number, FRAMES), tuple(JOINTS), "rad")}
        videos = {"top": Video.from_file(path)}
        yield Episode(f"{task}-{number}", np.arange(FRAMES) / RATE, series, task=task, robot="panda", videos=videos)


def pulling(folder, minio):
    env = minio.settings("export")
    os.environ.update(env)
    (folder / "policy.toml").write_text("discard = 0")
    with Backends(settings_of(env | {"FLEETSIFT_DATA_DIR": folder / "gateway"})) as backends:
        backends.set_up()
        for task, count in (("few", VIDEOS // 10), ("many", VIDEOS)):
            store(backends, filmed(folder, task, count))
            publisher(backends, folder / "policy.toml").publish(Cohort(task, "panda"))
        keys = [entry.key for entry in backends.store.walk(f"{Cohort('many', 'panda').prefix}media/")]

    def cold(work):
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir()
        os.sync()
        return work()

    def pull(task):
        return run("pull", "s3://export", "--task", task, "--out", target / "dataset")

    def fetch():
        assert len(list(open_release("s3://export", "many", cache=target).episodes())) == len(keys) == VIDEOS

    def get(key):
        client.fget_object("export", key, str(target / Path(key).name))

    target, client = folder / "pulled", plain_client(minio)
    plain_s = min(cold(lambda: timed(lambda: in_threads(get, keys))) for _ in range(2))
    fetch_s = min(cold(lambda: timed(fetch)) for _ in range(2))
    few, many = cold(lambda: pull("few")), min(cold(lambda: pull("many")) for _ in range(2))
    megabytes = VIDEOS * VIDEO_BYTES / 1e6
    print(f"20 MB videos out: plain GET {megabytes / plain_s:.0f} MB/s")
    print(
        f"  SHA-256 alone, one core: {VIDEO_BYTES / 1e6 / timed(lambda: hashlib.sha256(bytes(VIDEO_BYTES))):.0f} MB/s"
    )
    for label, seconds in (("Python API, verified", fetch_s), ("pull to LeRobot, whole process", many[0])):
        print(f"  {label}: {megabytes / seconds:.0f} MB/s; {plain_s / seconds:.2f}x")
    print(f"  pull's CPU time: {few[1]:.1f} s for {VIDEOS // 10} videos, {many[1]:.1f} s for {VIDEOS}")
    print(
        f"pull, peak memory: {few[2]:.0f} MB for {megabytes / 10:.0f} MB of video, {many[2]:.0f} MB for ten times that"
    )


def main():
    with tempfile.TemporaryDirectory() as name, Minio(Path(name)) as minio:
        curating(Path(name))
        pulling(Path(name), minio)


if __name__ == "__main__":
    main()
