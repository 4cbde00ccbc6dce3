"""Very many small cohorts in PostgreSQL and S3: what a release costs when nothing has changed.

python -m benchmarks.cohorts [COHORTS...]

Each cohort is one simulated episode with a task text of its own. The goal is under 5 s for 10,000 cohorts, whose first
releases take many minutes.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.samples import episodes
from benchmarks.timing import timed
from fleetsift.analysers.scoring import LocalScorer
from fleetsift.robots.profiles import Profiles
from fleetsift_client import codec
from fleetsift_common import records
from fleetsift_common.backends import Backends
from fleetsift_curator.catch_up import catch_up
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.publisher import Publisher
from fleetsift_curator.verdict_cache import VerdictCache
from fleetsift_curator.worker import Batch
from tools.gateways import settings_of
from tools.process import peak_memory_mb
from tools.servers import Minio, Postgres

SCORER = LocalScorer(Profiles())


def add_cohorts(backends, start, stop):
    (model,) = episodes(1, "any")
    for first in range(start, stop, 250):
        some = (
            replace(model, id=f"e{n}", task=f"put object {n} in the bin") for n in range(first, min(first + 250, stop))
        )
        Batch([records.encode("local", codec.to_message(each)) for each in some], backends, SCORER).store()


def new_publisher(backends, policy=""):
    return Publisher(backends, VerdictCache(backends, PolicySource(policy)), SCORER)


def measure(backends, publisher, size, added):
    first_s, unchanged_s = timed(publisher.publish_all), timed(publisher.publish_all)
    assert len(backends.releases.latest_of_all()) == size
    catch_up_s, restarted_s = timed(lambda: catch_up(backends, SCORER)), timed(new_publisher(backends).publish_all)
    new_policy_s = timed(new_publisher(backends, "paper").publish_all)
    print(
        f"{size:,} cohorts: a first release {1000 * first_s / added:.0f} ms each; unchanged {unchanged_s:.2f} s, "
        f"and {restarted_s:.1f} s just after a restart (comparing the bucket alone: {catch_up_s:.1f} s); "
        f"{new_policy_s:.1f} s after a restart with another policy; {peak_memory_mb():,.0f} MB",
        flush=True,
    )


def main(sizes):
    with tempfile.TemporaryDirectory() as name, Postgres(Path(name)) as postgres, Minio(Path(name)) as minio:
        env = postgres.settings("many") | minio.settings("many") | {"FLEETSIFT_DATA_DIR": name}
        with Backends(settings_of(env)) as backends:
            backends.set_up()
            publisher = new_publisher(backends)
            for start, stop in zip([0, *sizes], sizes, strict=False):
                add_cohorts(backends, start, stop)
                measure(backends, publisher, stop, stop - start)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [500, 1000])
