"""What the benchmarks with video share: real recordings, and the work that fleetsift is compared with."""

import os
import sys

from benchmarks.samples import DATA
from benchmarks.timing import run
from fleetsift_client.episode import Video
from tools import peers

CR5 = DATA / "cr5"
"""Twenty real episodes with one camera, in 640x480 AV1."""

_DECODING = """
import os, sys, av
from concurrent.futures import ThreadPoolExecutor
def decode(path):
    with av.open(path) as container:
        container.streams.video[0].thread_count = 1
        return sum(1 for _ in container.decode(video=0))
with ThreadPoolExecutor(os.cpu_count()) as pool:
    assert all(pool.map(decode, sys.argv[1:]))
"""
_WHATEVER_IT_FINDS = "import subprocess, sys; assert subprocess.run(sys.argv[1:]).returncode in (0, 1)"


def bare_decoding(videos):
    """The cost of a process that decodes these files on all cores, and does nothing else."""
    return run(sys.executable, "-c", _DECODING, *videos)


def rdq_check(dataset):
    os.environ["HF_HUB_OFFLINE"] = "1"
    return run(sys.executable, "-c", _WHATEVER_IT_FINDS, peers.program("rdq"), "check", dataset, "--video-full")


def distinct_copy(source, path, padding=24, time=None):
    """The same pictures with a hash of their own. The padding is a box of random bytes, which players skip."""
    path.write_bytes(source.read_bytes() + padding.to_bytes(4) + b"free" + os.urandom(padding - 8))
    return Video.from_file(path, time)
