"""One very large cohort in PostgreSQL: 100 more episodes arrive, and are selected and released.

python -m benchmarks.catalog [EPISODES...]

The goal for a million episodes is 10 s and 1.5 GB. The 100 go through the scorer, a raw pack and a data file.
benchmarks/large_cohort.py makes the earlier ones.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from benchmarks.large_cohort import COHORT, arrivals, fill
from benchmarks.timing import best_in_turns, timed
from fleetsift.releases import curated
from fleetsift_cli.serve import tune_allocator
from fleetsift_common.backends import Backends
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.publisher import Publisher
from fleetsift_curator.verdict_cache import VerdictCache
from fleetsift_curator.worker import Batch
from tests.gateway.samples import SCORER, as_record
from tools.gateways import settings_of
from tools.process import peak_memory_mb
from tools.servers import Minio, Postgres


def take_in(backends, episodes):
    raw = [as_record(backends, each) for each in episodes]
    batches = [Batch(raw[start : start + 250], backends, SCORER) for start in range(0, len(raw), 250)]
    return timed(lambda: [batch.store() for batch in batches])


def cost(work):
    """Its time, and the process's peak memory meanwhile."""
    Path("/proc/self/clear_refs").write_text("5")
    return f"{timed(work):.1f} s, {peak_memory_mb():,.0f} MB"


def settle(backends):
    """Finish the disk work that filling leaves behind. A real catalog grew over months, and has none."""
    with backends.database.reading() as connection:
        for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(statement).close()
            connection.commit()
    os.sync()


def measure(env, size, episodes):
    """In a new process, set up as a curator's is."""
    with Backends(settings_of(env)) as backends:
        verdicts, data = VerdictCache(backends, PolicySource("")), f"{COHORT.prefix}data/"
        select, release = partial(verdicts.view, COHORT), partial(Publisher(backends, verdicts, SCORER).publish, COHORT)
        print(f"{size:,} in a cohort: first load and selection {cost(select)}; first release {cost(release)}")
        before = {entry.key for entry in backends.store.walk(data)}
        settle(backends)
        take_in(backends, episodes)
        print(f"  after {len(episodes)} more: selection {cost(select)}; release {cost(release)}")
        written = (backends.store.get(entry.key) for entry in backends.store.walk(data) if entry.key not in before)
        count = sum(len(curated.decode_parquet(each, ["episode_id"])) for each in written)
        scores_mb = select().scores.nbytes / 1e6
        print(f"  it wrote data for {count} episodes; the scores take {scores_mb:,.0f} MB on disk", flush=True)


def compare_intake(large, small):
    """In turns, into this cohort and into a catalog that is almost empty."""
    large_s, small_s = best_in_turns(3, lambda: take_in(large, arrivals(1000)), lambda: take_in(small, arrivals(1000)))
    print(f"  intake: {small_s / large_s:.2f}x as fast as into an empty catalog")


def main(sizes):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # The default compression takes minutes to fill the catalog. The release reads only the 100 new rows.
        postgres = stack.enter_context(Postgres(folder, options=["default_toast_compression=lz4"]))
        minio = stack.enter_context(Minio(folder))
        envs = [
            postgres.settings(name) | minio.settings(name) | {"FLEETSIFT_DATA_DIR": folder}
            for name in ("large", "small")
        ]
        large, small = (stack.enter_context(Backends(settings_of(env))) for env in envs)
        large.set_up()
        small.set_up()
        for start, stop in zip([0, *sizes], sizes, strict=False):
            fill(large, start, stop)
            with ProcessPoolExecutor(1, get_context("spawn"), tune_allocator) as pool:
                pool.submit(measure, envs[0], stop, list(arrivals(100))).result()
            compare_intake(large, small)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100_000, 1_000_000])
