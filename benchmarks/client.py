"""The robot's side: adding a sample, feedback on an idle gateway, a 2 GB video, and importing. Motion is simulated."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fleetsift_client import Recorder, Recording, Uploader
from tools.gateways import Embedded

JOINTS = [f"panda_joint{number}" for number in range(1, 8)]
VIDEO_BYTES = 2 * 10**9
_SEND_VIDEO = """
import sys
from fleetsift_client import Recorder, Uploader
with Recorder("video-spool").episode() as episode:
    episode.attach("wrist", "video")
with Uploader("video-spool", sys.argv[1]) as uploader:
    assert uploader.wait(600) and not uploader.spool.aside()
print(open("/proc/self/status").read())
"""


def reach(rng: np.random.Generator, samples: int) -> np.ndarray:
    progress = (1 - np.cos(np.linspace(0, np.pi, samples)))[:, None] / 2
    start = np.array([0, -0.6, 0, -2.2, 0, 1.6, 0.8])
    return start + progress * rng.uniform(0.4, 0.5, 7) + rng.normal(0, 1e-4, (samples, 7))


def time_adding(recorder: Recorder, rows: list) -> np.ndarray:
    """Microseconds per call, in a loop that sleeps between calls as a real one does, and so runs with cold caches."""
    took = []
    episode = recorder.episode("pace")
    started = time.monotonic()
    for index, row in enumerate(rows):
        time.sleep(max(0.0, started + index / 1000 - time.monotonic()))
        before = time.perf_counter_ns()
        episode.add(joints=row, effort=row, action=row)
        took.append(time.perf_counter_ns() - before)
    episode.discard()
    return np.array(took) / 1000


def recorded(recorder: Recorder, rng: np.random.Generator) -> Recording:
    episode = recorder.episode("reach")
    for index, row in enumerate(reach(rng, 300)):
        episode.add(time=index / 30, joints=row)
    return episode


def time_feedback(recorder: Recorder, rng: np.random.Generator) -> float:
    """Seconds from calling finish() to holding a verdict with a standing."""
    episode = recorded(recorder, rng)
    time.sleep(rng.uniform(0.1, 0.3))
    started = time.perf_counter()
    episode.finish()
    feedback = episode.feedback(60)
    assert feedback and feedback.standing is not None, feedback
    return time.perf_counter() - started


def peak_mb(status: str) -> float:
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def send_video(folder: Path, address: str) -> float:
    """The peak memory of a process that attaches and uploads the video, in MB."""
    with (folder / "video").open("wb") as file:
        file.write(os.urandom(1 << 20))
        file.truncate(VIDEO_BYTES)
    return peak_mb(subprocess.check_output([sys.executable, "-c", _SEND_VIDEO, address], cwd=folder, text=True))


def time_imports(*statements: str) -> np.ndarray:
    """The best of several whole processes for each, taking turns."""

    def once(statement: str) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", statement], check=True)
        return time.perf_counter() - started

    return np.min([[once(statement) for statement in statements] for _ in range(7)], axis=0)


def report_local(recorder: Recorder, rng: np.random.Generator) -> None:
    rows = reach(rng, 5000)
    for kind, samples in (("arrays", list(rows)), ("lists", rows.tolist())):
        median, p99 = np.percentile(time_adding(recorder, samples), (50, 99))
        print(f"add 3 x 7 values as {kind} at 1 kHz: median {median:.1f} us, 99th percentile {p99:.1f} us (target 50)")
    base, client = time_imports("import grpc, numpy", "from fleetsift_client import Recorder, Uploader")
    print(f"import the client: {client:.3f} s, {client / base:.2f}x importing grpc and numpy (target 2x)")


def report_remote(recorder: Recorder, rng: np.random.Generator, folder: Path, address: str) -> None:
    with Uploader(recorder.spool.root, address):
        for _ in range(200):
            (episode := recorded(recorder, rng)).finish()
        episode.feedback(120)
        time.sleep(2)
        took = [time_feedback(recorder, rng) for _ in range(20)]
    print(f"feedback in a cohort of 200: median {np.median(took):.2f} s, worst of 20 {max(took):.2f} s (target 1)")
    print(f"attach and upload 2 GB of video: client's peak memory {send_video(folder, address):.0f} MB (target 300)")


def main() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recorder = Recorder(folder / "spool", robot="panda", joints=JOINTS, units={"joints": "rad"})
        report_local(recorder, rng)
        with Embedded(folder) as gateway:
            report_remote(recorder, rng, folder, gateway.address)


if __name__ == "__main__":
    main()
