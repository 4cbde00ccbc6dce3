import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fleetsift_client.episode import JOINT_UNITS, Calibration, Series
from fleetsift_client.validation import validate
from fleetsift_scorer.kernel import runtime
from fleetsift_scorer.score import LocalScorer
from tests.scorer.motions import PROFILES, codes, episode, reach

EXTREMES = [0, 1e-320, 1e-9, 3e7, 1e18, 1e300, -1.7e308, 1.7e308, np.nan, np.inf]


def mangled(seed):
    """An episode that passes validation, and is otherwise as strange as chance makes it."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def mangle(values, *dtypes):
        values, place = values.copy(), pick(np.s_[:], np.s_[:1], np.s_[-1:], np.s_[2:], np.s_[::3])
        values[place] = pick(*[values[place]] * 6, pick(*EXTREMES), values[place] * pick(*EXTREMES), values[place] * 57)
        values = np.asarray(values.astype(pick(*["f8"] * 6, *dtypes)), order=pick("C", "F"))
        values.flags.writeable = False
        return values

    def series(values, names=(), unit=""):
        return Series(mangle(values, "f2", ">f4", "g", "i1", "u8"), tuple(names), unit)

    robot = pick("panda", "gen3", "so100", "pr2")
    count, names = pick(0, 1, 3, 4, 5, 17, 60, 60, 60), PROFILES.find(robot).joints
    time, joints = (array[:count] for array in reach(robot, rate=15, seed=seed))
    parts = {
        "joints": series(np.c_[joints, time], (*names, "gripper"), pick("", "", "rad", *JOINT_UNITS)),
        "position": series(joints[:, :3], unit=pick("", "m", "mm")),
        "orientation": series(joints[:, :4]),
        "effort": series(joints, names),
        "action": pick(series(joints, names, "m/s"), series(joints, names), Series(joints[:9], time=time[:9])),
    }
    kept = {key: each for key, each in parts.items() if random.random() < (0.8 if key == "joints" else 0.4)}
    result = episode(mangle(time, "f4", ">f8", "g"), robot=pick(robot, robot, "", "lite6"), **kept)
    result.calibration = pick({}, {}, {names[0]: Calibration(5, pick(5, -9, 6, 2**31 - 1))})
    return result


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("raw", [False, True])
def test_any_valid_episode_gets_finite_values_or_a_problem(raw):
    with np.errstate(all="ignore"):
        episodes = [mangled(seed) for seed in range(700)]
    scorer = LocalScorer(PROFILES, raw=raw)
    for each, score in zip(episodes, scorer.score(episodes), strict=True):
        validate(each)
        assert score.problems or {"psd", "duration_s"} <= set(score.values)
        assert all(map(math.isfinite, [*score.values.values(), *score.early_path]))
        assert all(problem.time_s is None or math.isfinite(problem.time_s) for problem in score.problems)
        assert (scorer.trace(each) is None) == (score.basis == "")


def test_a_score_is_the_same_to_the_bit_in_any_batch_and_thread(score):
    robots = ["panda", "so101", "pr2"]
    episodes = [episode(*reach(robots[n % 3], 30 + n, 2 + n / 7, seed=n), robots[n % 3]) for n in range(150)]
    alone, scorer = [score(each) for each in episodes], LocalScorer(PROFILES)
    orders = [np.random.default_rng(seed).permutation(150)[: 30 * seed] for seed in range(6)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(scorer.score, [[episodes[n] for n in order] for order in orders]))
    assert results == [[alone[n] for n in order] for order in orders]


def test_years_of_stillness_before_the_motion_are_cut(score):
    time, joints = reach(idle=(1, 0))
    early = score(episode(np.r_[-1e8, time[1:]], joints))
    assert early.values["psd"] == pytest.approx(score(episode(time, joints)).values["psd"], rel=1e-4)


def test_an_oversized_episode_is_refused_before_it_is_copied(score):
    names = [f"j{number}" for number in range(512)]
    huge = episode(np.broadcast_to(0.0, 2_000_000), np.broadcast_to(np.int8(0), (2_000_000, 512)), "", "rad", names)
    assert codes(score(huge)) == ["too_long"]


def run_scoring(**environment):
    program = """
import sys
from tests.scorer.motions import PROFILES, episode, reach
from fleetsift_scorer.score import LocalScorer
print(LocalScorer(PROFILES).score([episode(*reach())])[0].values, {"numba", "scipy"} & set(sys.modules))"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    return subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_scoring_imports_neither_numba_nor_scipy(score):
    assert run_scoring() == f"{score(episode(*reach())).values} set()\n"


def test_the_cache_goes_where_it_can_be_written_and_a_damaged_one_is_rebuilt(tmp_path, monkeypatch):
    (tmp_path / "read-only").write_text("")
    builds = iter([b"first", b"second"])
    monkeypatch.setattr(runtime, "_cache_folders", lambda: [tmp_path / "read-only" / "cache", tmp_path / "cache"])
    monkeypatch.setattr(runtime, "_compile", lambda: next(builds))
    assert [runtime._machine_code(), runtime._machine_code()] == [b"first", b"first"]
    (cached,) = (tmp_path / "cache").iterdir()
    cached.write_bytes(cached.read_bytes()[:-1])
    assert runtime._machine_code() == b"second"


def test_code_built_for_a_generic_processor_gives_the_same_bits(tmp_path):
    assert run_scoring(NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path)) == run_scoring()
    assert len(list(tmp_path.glob("kernel-*"))) == 1
