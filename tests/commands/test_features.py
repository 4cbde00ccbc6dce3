from dataclasses import replace

import numpy as np
import pytest

from fleetsift.analysers.commands.analyser import Commands, Layout
from fleetsift.analysers.commands.measure import action_kind
from fleetsift.analysers.scoring import LocalScorer
from fleetsift.robots.profiles import Profiles
from fleetsift_client.episode import Series
from tests.commands.teleop import NAMES, episode, many

table = LocalScorer(Profiles(), analysers=[Commands]).table


def with_action(own, values, names=NAMES, **fields):
    return replace(own, series=own.series | {"action": Series(values, names, **fields)})


@pytest.mark.parametrize("rate", [10, 30, 500])
@pytest.mark.parametrize("kind", ["target", "copy", "speed", "step", "scaled"])
def test_targets_speeds_and_steps_are_told_apart_from_their_values_alone(kind, rate):
    own = episode(1, kind, rate=rate)
    assert action_kind(own) == (kind if (kind, rate) != ("scaled", 500) else "step")
    assert action_kind(with_action(own, own.series["action"].values[:, [2, 0, 1]], ())) == action_kind(own)


def test_an_action_that_nothing_explains_has_no_kind():
    own = episode(1)
    assert action_kind(with_action(own, np.random.default_rng(0).random((len(own.time), 5)))) == ""


@pytest.mark.parametrize("kind", ["target", "speed", "step"])
@pytest.mark.parametrize("lag_s", [-0.2, 0.0, 0.043, 0.31, 0.9])
def test_the_lag_is_found_to_a_fraction_of_a_frame(kind, lag_s):
    (row,) = table([episode(2, kind, lag_s)]).to_pylist()
    assert (row["action_kind"], row["action_lag_s"]) == (kind, pytest.approx(lag_s, abs=0.005))
    assert row["action_gain"] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("kind", ["target", "speed", "step"])
@pytest.mark.parametrize("gap_s", [3, 3600])
def test_a_gap_in_the_clock_changes_neither_kind_nor_lag(kind, gap_s):
    own = episode(2, kind, 0.2)
    (row,) = table([replace(own, time=own.time + gap_s * (own.time > 0.3))]).to_pylist()
    assert (row["action_kind"], row["action_lag_s"]) == (kind, pytest.approx(0.2, abs=0.005))


@pytest.mark.parametrize("names", [(), ("dx", "dy", "dz")])
@pytest.mark.parametrize("rate", [15, 30, 50, 100])
def test_steps_along_a_straight_line_are_paired_with_their_own_axes(names, rate):
    time = np.arange(4 * rate + 1) / rate
    path = np.outer(1 - np.cos(time), [0.03, 0.3, -0.1])
    series = {"position": Series(path[:-1], ("x", "y", "z"), "m"), "action": Series(np.diff(path, axis=0), names)}
    (row,) = table([replace(episode(0), time=time[:-1], series=series)]).to_pylist()
    assert (row["action_kind"], row["action_gain"]) == ("step", pytest.approx(1, abs=0.02))


def test_a_tremor_does_not_hide_the_lag():
    own = episode(2, lag_s=0.4)
    for name, time in (("action", own.time), ("joints", own.time - 0.4)):
        own.series[name].values[:, :4] += 2 * np.sin(8 * np.pi * time)[:, None]
    assert table([own])["action_lag_s"][0].as_py() == pytest.approx(0.4, abs=0.005)


def test_ranges_and_offsets_are_those_that_numpy_gives():
    own = episode(3)
    values = own.series["action"].values + np.array([0, 7, 0, -2, 0])
    low, high, gain, offset, _ = np.reshape(table([with_action(own, values)])["action_channels"][0].as_py(), (5, 5)).T
    np.testing.assert_allclose([low, high], [values.min(axis=0), values.max(axis=0)], atol=1e-4)
    np.testing.assert_allclose([gain[:4], offset[:4]], [[1] * 4, [0, 7, 0, -2]], atol=0.01)


def test_an_action_on_its_own_clock_is_measured_like_any_other():
    own, fast = episode(4), episode(4, rate=300)
    (row,) = table([with_action(own, fast.series["action"].values, time=fast.time)]).to_pylist()
    assert (row["action_kind"], row["action_lag_s"]) == ("target", pytest.approx(0.1, abs=0.02))


def test_results_do_not_depend_on_the_batch():
    episodes = [*many(3), *many(3, kind="step", rate=100), *many(2, kind="speed")]
    assert table(episodes).to_pylist() == [table([each]).to_pylist()[0] for each in episodes]


def test_no_values_or_clock_make_it_fail():
    random, odd, episodes = np.random.default_rng(0), [np.nan, np.inf, -np.inf, 1e308, 0, 1e-320], []
    for rows in [*range(2, 40), *[120] * 60]:
        time = np.arange(rows) * random.choice([0.03, 0.03, 0, -1, 1e-300, 1e300, np.nan])
        state, action = random.normal(size=(2, rows, 5)).cumsum(axis=1)
        for values in (state, action):
            values[random.random(values.shape) < random.choice([0, 0.02, 1])] = random.choice(odd)
        series = {"joints": Series(state, NAMES), "action": Series(action, NAMES if rows % 2 else ())}
        episodes.append(replace(episode(0, rate=1), time=time, series=series))
    assert not any(table(episodes)["problems"].to_pylist())


@pytest.mark.parametrize("action", [(), ("a", "b"), ("x",)])
def test_a_layout_is_read_as_it_was_written(action):
    layout = Layout("deg", "", ("a", "b"), action)
    assert Layout.parse(str(layout)) == layout
