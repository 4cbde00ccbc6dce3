"""`python -m tools.sizing`: the peak memory and CPU time of each role under simulated episodes, on real servers."""

import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from fleetsift_scorer.kernel.runtime import entry_points
from tools.gateways import FLEETSIFT, Cluster
from tools.servers import Kafka, Minio, Postgres

LOADS = ((5000, 300), (100, 30_000))
"""Episodes, and samples in each: 10 s at 30 Hz, and 30 s at 1 kHz."""


def cpu_s(service):
    return sum(psutil.Process(service.pid).cpu_times()[:2])


def measure(cluster, episodes, frames):
    roles = {"ingest": cluster.ingest, "scorer": cluster.scorer, "curator": cluster.curators[0]}
    before = {name: cpu_s(service) for name, service in roles.items()}
    load = [
        "--episodes",
        episodes,
        "--frames",
        frames,
        "--rate",
        30 if frames < 1000 else 1000,
        "--task",
        f"of-{frames}",
    ]
    for command in (["simulate", *map(str, load), "--wait"], ["release"]):
        subprocess.run([*FLEETSIFT, *command, "--to", cluster.address], check=True, capture_output=True, timeout=900)
    for name, service in roles.items():
        each_ms = 1000 * (cpu_s(service) - before[name]) / episodes
        print(f"{episodes} x {frames}, {name}: peak {service.peak_memory_mb():.0f} MB, {each_ms:.2f} ms of CPU each")


def main():
    entry_points()  # The image has the kernel compiled too.
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = [stack.enter_context(server(folder)) for server in (Kafka, Postgres, Minio)]
        env = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # as in the image
        cluster = stack.enter_context(Cluster(folder, *servers, curators=1, env=env))
        for load in LOADS:
            measure(cluster, *load)


if __name__ == "__main__":
    main()
