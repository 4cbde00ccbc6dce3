"""Video through the real stack, against plain PUT and GET of the same bytes; and memory for a 2 GB file."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np

from benchmarks.gateway import episodes, plain_client, push, real_stack
from benchmarks.timing import in_threads, timed
from fleetsift_client.episode import Video
from fleetsift_client.gateway import Gateway, Remote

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
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def make_file(path, size):
    """Random bytes, which no stage decodes and which compress no more than video does."""
    rng = np.random.default_rng(list(path.name.encode()))
    with path.open("wb") as file:
        file.writelines(rng.bytes(SIZE) for _ in range(size // SIZE))
    return path


def main():
    with real_stack() as (folder, (_, _, minio), cluster), Gateway(Remote(cluster.address)) as gateway:
        client = plain_client(minio)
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

        robot = [
            sys.executable,
            "-c",
            _ROBOT,
            folder / "spool",
            cluster.address,
            make_file(folder / "long.mp4", 100 * SIZE),
        ]
        robot_mb = int(subprocess.run(robot, check=True, stdout=subprocess.PIPE).stdout) * 1024 / 1e6
        print(f"A 2 GB video, peak memory: robot {robot_mb:.0f} MB, ingest {cluster.ingest.peak_memory_mb():.0f} MB")


if __name__ == "__main__":
    main()
