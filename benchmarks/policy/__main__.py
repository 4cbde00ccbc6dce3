"""Success of small policies trained on what `fleetsift curate` exports. docs/trained-policies.md has the method."""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.policy import cube, routes
from benchmarks.policy.datasets import CURATIONS, KEPT_SHARE, export, write_recordings
from benchmarks.policy.learners import LEARNERS
from benchmarks.policy.trials import success_rates

TASKS = {
    "cube": (cube, cube.demonstrations),
    "cube-misses": (cube, cube.with_missed_grasps),
    "routes-mixed": (routes, routes.mixed_skill),
    "routes-even": (routes, routes.even_skill),
}
_FIRST_COLLECTION = 1000
"""The seed of the first simulated collection. No rule was chosen on one from here on."""


def interval(values, sign=""):
    """The mean, and half the width of its 95% confidence interval."""
    return f"{values.mean():{sign}.2f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.2f}"


def compare(pool, task, names, seeds):
    """Print a task's table. Differences are paired by seed, and taken from the last dataset."""
    simulator, record = TASKS[task]
    if simulator is routes:  # Simulated operators record a new collection for each seed.
        runs = [(names, partial(record, seed=_FIRST_COLLECTION + seed), [seed]) for seed in range(seeds)]
        sizes, rates = zip(*pool.map(partial(_measure, simulator.__name__), *zip(*runs, strict=True)), strict=True)
        sizes, rates = np.mean(sizes, axis=0), np.concatenate(rates, axis=2)
    else:
        sizes, rates = _measure(simulator.__name__, names, record, range(seeds), pool.map)
    headings = [heading for learner in LEARNERS for heading in (learner.capitalize(), f"less {names[-1]}")]
    print(f"\n| {task} | Episodes | Frames | {' | '.join(headings)} |\n{'|---' * (len(headings) + 3)}|")
    for name, counts, found in zip(names, sizes, rates, strict=True):
        cells = [name, *(f"{KEPT_SHARE:.0%}" if CURATIONS[name].sampled else f"{each:,.0f}" for each in counts)]
        for own, last in zip(found, rates[-1], strict=True):
            cells += [interval(own), interval(own - last, "+") if name != names[-1] else ""]
        print(f"| {' | '.join(cells)} |", flush=True)


def _measure(simulator, names, record, seeds, each=map):
    """For one collection: each dataset's episodes and frames, and the success rates by dataset, learner and seed."""
    with tempfile.TemporaryDirectory() as folder:
        write_recordings(record(), Path(folder))
        exports = list(each(partial(export, Path(folder)), [CURATIONS[name] for name in names]))
    shares, rates = np.array_split(seeds, min(os.cpu_count(), len(seeds))), []
    for name, episodes in zip(names, exports, strict=True):
        trial = partial(success_rates, simulator, episodes, CURATIONS[name].sampled)
        rates.append([np.concatenate(list(each(partial(trial, learner), shares))) for learner in LEARNERS])
    return [(len(episodes), sum(len(one.joints) for one in episodes)) for episodes in exports], np.array(rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--datasets", nargs="+", choices=CURATIONS, default=list(CURATIONS))
    parser.add_argument("--seeds", type=int, default=24)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.processes) as pool:
        for task in options.tasks:
            compare(pool, task, options.datasets, options.seeds)


if __name__ == "__main__":
    main()
