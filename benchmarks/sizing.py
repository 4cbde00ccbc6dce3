"""The peak memory and CPU time of each role, from intake to a release, for short and for long episodes."""

from benchmarks.samples import episodes
from benchmarks.stack import connected_stack, push, release, roles
from benchmarks.timing import cpu_s

LOADS = ((5000, 300), (100, 30_000))
"""Episodes, and samples in each."""


def measure(cluster, gateway, count, frames):
    before = {name: cpu_s(role.pid) for name, role in roles(cluster).items()}
    push(gateway, episodes(count, f"of-{frames}", frames))
    release(gateway)
    for name, role in roles(cluster).items():
        each_ms = 1000 * (cpu_s(role.pid) - before[name]) / count
        print(f"{count} x {frames}, {name}: peak {role.peak_memory_mb():.0f} MB, {each_ms:.2f} ms of CPU each")


def main():
    with connected_stack() as (_, cluster, gateway):
        for load in LOADS:
            measure(cluster, gateway, *load)


if __name__ == "__main__":
    main()
