"""Video into the real stack, against plain PUT of the same bytes; and memory for a 2 GB file."""

import os
import sys
from dataclasses import replace

import numpy as np

from benchmarks.samples import episodes
from benchmarks.stack import connected_stack, plain_client, push
from benchmarks.timing import in_threads, run, timed
from fleetsift_client.episode import Video

COUNT, SIZE = 60, 20_000_000
_ROBOT = """
import sys
from fleetsift_client import Recorder, Uploader
spool, address, video = sys.argv[1:]
with Recorder(spool, robot="panda", joints=["a"]).episode("long") as episode:
    episode.add(joints=[0.0])
    episode.attach("top", video)
with Uploader(spool, address) as uploader:
    assert uploader.wait(600) and not uploader.spool.aside()
"""


def make_file(path, size):
    """Random bytes, which no stage decodes and which compress no more than video does."""
    rng = np.random.default_rng(list(path.name.encode()))
    with path.open("wb") as file:
        file.writelines(rng.bytes(SIZE) for _ in range(size // SIZE))
    return path


def main():
    with connected_stack() as (folder, cluster, gateway):
        client = plain_client(cluster.minio)
        paths = [make_file(folder / f"{number}.mp4", SIZE) for number in range(COUNT)]
        batch = [
            replace(each, videos={"top": Video.from_file(path)})
            for each, path in zip(episodes(COUNT, "video"), paths, strict=True)
        ]
        push(gateway, episodes(20, "warm-up"))
        os.sync()
        plain_s = timed(lambda: in_threads(lambda path: client.fput_object("plain", path.name, str(path)), paths))
        os.sync()
        gateway_s = timed(lambda: push(gateway, batch))
        ours, plain = (COUNT * SIZE / 1e6 / seconds for seconds in (gateway_s, plain_s))
        print(f"20 MB videos in: {ours:.0f} MB/s; plain PUT {plain:.0f} MB/s; {ours / plain:.2f}x")

        long = make_file(folder / "long.mp4", 100 * SIZE)
        robot_mb = run(sys.executable, "-c", _ROBOT, folder / "spool", cluster.address, long).megabytes
        print(f"A 2 GB video, peak memory: robot {robot_mb:.0f} MB, ingest {cluster.ingest.peak_memory_mb():.0f} MB")


if __name__ == "__main__":
    main()
