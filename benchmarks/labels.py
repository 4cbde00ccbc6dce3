"""Relabelling a large cohort in PostgreSQL; and a training set of 200 tasks, against one task of the same size.

python -m benchmarks.labels [EPISODES_TO_RELABEL [EPISODES_PER_TASK]]
"""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.large_cohort import COHORT, fill
from benchmarks.samples import episodes
from benchmarks.timing import FLEETSIFT, best_in_turns, run, timed
from fleetsift.labels.conditions import Where
from fleetsift_common.backends import Backends
from fleetsift_curator.editing import Change, Editor
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.verdict_cache import VerdictCache
from tests.gateway.samples import publisher, store
from tools.gateways import settings_of
from tools.servers import Minio, Postgres

TASKS = 200


def relabel(backends, count):
    """As a running curator does it, with the cohort's verdicts in memory. The rows are simulated scores."""
    fill(backends, 0, count)
    editor = Editor(backends, verdicts := VerdictCache(backends, PolicySource("")))
    load_s = timed(lambda: verdicts.view(COHORT))
    before, made = {entry.key for entry in backends.store.walk("")}, []
    change, where = Change("lead", labels={"task": "corrected"}), Where.parse([f"task={COHORT.task}"])
    edit_s = timed(lambda: made.append(editor.apply(editor.match(where), change)))
    written = [entry for entry in backends.store.walk("") if entry.key not in before]
    undo_s = timed(lambda: editor.undo(made[0].id, "lead"))
    print(
        f"A new task for {made[0].matched:,} episodes: {edit_s:.1f} s, and {load_s:.1f} s more if their verdicts are "
        f"not in memory; undoing it {undo_s:.1f} s. Written to the bucket: "
        + ", ".join(f"{entry.size / 1e6:.1f} MB under {entry.key.rpartition('/')[0]}/" for entry in written),
        flush=True,
    )


def publish(backends, tasks, per_task, folder):
    (folder / "policy.toml").write_text("discard = 0")
    for task in tasks:
        store(backends, episodes(per_task, task))
    publisher(backends, folder / "policy.toml").publish_all()


def pull(bucket, target, *choice):
    """A whole process that fills an empty folder."""
    shutil.rmtree(target, ignore_errors=True)
    return run(FLEETSIFT, "pull", bucket, *choice, "--out", target / "dataset")


def main(relabelled=100_000, per_task=50):
    with tempfile.TemporaryDirectory() as name, Postgres(folder := Path(name)) as postgres, Minio(folder) as minio:

        def gateway(name):
            backends = Backends(settings_of(postgres.settings(name) | minio.settings(name) | {"DATA_DIR": folder}))
            backends.set_up()
            return backends

        with gateway("large") as backends:
            relabel(backends, relabelled)
        with gateway("one") as one, gateway("many") as many:
            publish(one, ["only"] * TASKS, per_task, folder)
            publish(many, [f"task {number}" for number in range(TASKS)], per_task, folder)
        os.environ.update(minio.settings("one"))
        choices = [("s3://one", "--task", "only"), ("s3://many", "--all"), ("s3://many", "--task", "task *")]
        works = (partial(pull, bucket, folder / "pulled", *choice) for bucket, *choice in choices)
        single, *sets = best_in_turns(2, *works)
    print(f"{TASKS * per_task:,} episodes of one task: {single.seconds:.1f} s, {single.cpu_s:.1f} s of CPU")
    for cost, (_, *choice) in zip(sets, choices[1:], strict=True):
        print(
            f"  as {TASKS} tasks, by {' '.join(choice)}: {cost.seconds / single.seconds:.2f}x the time, "
            f"{cost.cpu_s / single.cpu_s:.2f}x the CPU"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
