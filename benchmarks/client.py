"""The robot's side: adding a sample, and feedback on an idle gateway. Motion is simulated."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.samples import JOINTS, motion
from fleetsift_client import Recorder, Recording, Uploader
from tools.gateways import Embedded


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
    for index, row in enumerate(motion(rng)):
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


def report_local(recorder: Recorder, rng: np.random.Generator) -> None:
    rows = motion(rng, 5000)
    for kind, samples in (("arrays", list(rows)), ("lists", rows.tolist())):
        median, p99 = np.percentile(time_adding(recorder, samples), (50, 99))
        print(f"add 3 x 7 values as {kind} at 1 kHz: median {median:.1f} us, 99th percentile {p99:.1f} us (target 50)")


def report_remote(recorder: Recorder, rng: np.random.Generator, address: str) -> None:
    with Uploader(recorder.spool.root, address):
        for _ in range(200):
            (episode := recorded(recorder, rng)).finish()
        episode.feedback(120)
        time.sleep(2)
        took = [time_feedback(recorder, rng) for _ in range(20)]
    print(f"feedback in a cohort of 200: median {np.median(took):.2f} s, worst of 20 {max(took):.2f} s (target 1)")


def main() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recorder = Recorder(folder / "spool", robot="panda", joints=JOINTS, units={"joints": "rad"})
        report_local(recorder, rng)
        with Embedded(folder) as gateway:
            report_remote(recorder, rng, gateway.address)


if __name__ == "__main__":
    main()
