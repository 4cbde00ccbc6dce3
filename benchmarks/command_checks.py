"""How often the checks of commands name a planted fault, how often they doubt an untouched episode, and their cost.

It needs the real recordings in FLEETSIFT_TEST_DATA. The checks were developed on faults in the even-numbered episodes,
in the first and third session, and from other seeds. This plants them in the rest. docs/commands.md has the results.
"""

import time
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa

import fleetsift
from benchmarks.samples import DATA
from fleetsift.analysers.commands.analyser import Commands
from fleetsift.analysers.motion.analyser import Motion
from fleetsift.analysers.outcome.analyser import Outcome
from fleetsift.analysers.scoring import LocalScorer
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.checks import commands
from fleetsift.selection.findings import Finding
from fleetsift.selection.index import make_index
from fleetsift.simulate import simulate_fleet
from fleetsift.simulate.commands import FAULTS, plant

PLANTED_IN = ("cr5", "so101-pick", "piper", "g1-inspire", "lerobot-v21-bimanual", "ethz-so100/dataset")
UNTOUCHED = {"lerobot-v3-so101": {}, "groot-gr1": {}, "gen3": {}, "lite6": {}, "isaaclab-indy7": {"rate": 30}}
TRIALS, SESSION_TRIALS, SEED = 100, 12, 300
SCORER = LocalScorer(Profiles(), analysers=[Motion, Commands, Outcome])


def reasons(table):
    """What the checks say of each episode, or "". No other check sets an episode aside first."""
    episodes, found = make_index(table, table["task"].combine_chunks()), np.full(len(table), "", object)
    for each in commands.check(episodes, episodes[:0]):
        if isinstance(each, Finding):
            found[each.rows] = each.reason
    return found


def with_another_action(episodes, index, random):
    """Stretched to the episode's length."""
    own, other = episodes[index], episodes[index - random.integers(1, len(episodes))].series["action"]
    rows = np.linspace(0, len(other.values) - 1, len(own.time)).round().astype(int)
    return replace(own, series=own.series | {"action": replace(other, values=other.values[rows])})


def shares(found, fault):
    """Of the faulty episodes: those given this fault as their reason, and those given any, if that is more."""
    named, doubted = (f"{np.mean(which):.0%}" for which in (found == fault, found != ""))
    return named if named == doubted else f"{named} ({doubted})"


def in_episodes(episodes, fault, random):
    """What is said of episodes with a fault that a tenth of their cohort has."""
    sound, found = SCORER.table(episodes), []
    while len(found) < TRIALS:
        chosen = random.choice(np.arange(1, len(episodes), 2), max(1, len(episodes) // 10), replace=False)
        faulty = SCORER.table(
            [
                plant(episodes[at], fault, random) if fault else with_another_action(episodes, at, random)
                for at in chosen
            ]
        )
        others = sound.take(np.setdiff1d(np.arange(len(episodes)), chosen))
        found += list(reasons(pa.concat_tables([faulty, others]))[: len(chosen)])
    return np.array(found)


def in_four_sessions(episodes):
    """The episodes in the order of their recording, as four sessions on four rigs."""
    return [replace(each, robot_id=str(4 * at // len(episodes))) for at, each in enumerate(episodes)]


def in_sessions(episodes, fault):
    """What is said of a session that has one fault throughout. Much depends on the joint that is shifted."""
    episodes, found = in_four_sessions(episodes), []
    sound = SCORER.table(episodes)
    for trial in range(SESSION_TRIALS * (4 if fault == "shifted_calibration" else 1)):
        is_faulty = np.array([each.robot_id == "13"[trial % 2] for each in episodes])
        planted = [plant(each, fault, np.random.default_rng([SEED, trial])) for each in compress(episodes, is_faulty)]
        found += list(reasons(pa.concat_tables([SCORER.table(planted), sound.filter(~is_faulty)]))[: len(planted)])
    return np.array(found)


def read(name, **options):
    return [replace(each, videos={}) for each in fleetsift.read(DATA / name, **options)]


def print_table(title, datasets, faults, measure):
    print(f"| {title} | {' | '.join(datasets)} |\n|{'---|' * (len(datasets) + 1)}")
    for fault in faults:
        cells = (shares(measure(episodes, fault), fault or "action_mismatch") for episodes in datasets.values())
        print(f"| {f'`{fault}`' if fault else 'The action of another episode'} | {' | '.join(cells)} |", flush=True)
    print()


def detection():
    datasets = {name.partition("/")[0]: read(name) for name in PLANTED_IN}
    datasets["simulated"] = list(simulate_fleet(240, defects=0, far=0.1, second_route=0.2, recoveries=0.1, seed=SEED))
    print_table("In an episode", datasets, [*FAULTS, ""], partial(in_episodes, random=np.random.default_rng(SEED)))
    print_table("In a session", datasets, FAULTS, in_sessions)
    for name, episodes in (datasets | {name: read(name, **options) for name, options in UNTOUCHED.items()}).items():
        found = (reasons(SCORER.table(each)) for each in (episodes, in_four_sessions(episodes)))
        as_it_is, as_sessions = (dict(Counter(filter(None, each))) for each in found)
        print(f"Untouched {name}, {len(episodes)} episodes: {as_it_is}; as four sessions: {as_sessions}")


def costs():
    episodes = list(simulate_fleet(1280, operators=40, frames=300, defects=0))
    table, scorer = SCORER.table(episodes), LocalScorer(Profiles(), analysers=[Commands])
    started = time.process_time()
    for first in range(0, len(episodes), 128):
        scorer.table(episodes[first : first + 128])
    print(f"\nThe analyser: {(time.process_time() - started) / len(episodes) * 1e3:.3f} ms of CPU for 300 samples")
    for count, cohorts in ((1_000_000, 1), (100_000, 5_000)):
        rows, names = np.random.default_rng(0).integers(len(table), size=count), pa.array(np.arange(count) % cohorts)
        large = table.take(rows).drop_columns("task").append_column("task", names.cast(pa.string()))
        index, started = make_index(large, large["task"].combine_chunks()), time.process_time()
        list(commands.check(index, index[:0]))
        print(f"The checks, {count:,} episodes in {cohorts:,} cohorts: {time.process_time() - started:.1f} s of CPU")


if __name__ == "__main__":
    detection()
    costs()
