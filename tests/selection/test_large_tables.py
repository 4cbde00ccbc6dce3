"""The short cuts that large tables take give the same results as the plain way."""

from dataclasses import replace

import numpy as np
import pytest

from fleetsift.analysers.scoring import LocalScorer
from fleetsift.model import columns
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.checks import peers
from fleetsift.selection.checks.sessions import Sessions
from fleetsift.selection.policy import Policy
from fleetsift.selection.select import select
from fleetsift.simulate.fleet import simulate_fleet
from fleetsift.util import groups


def shifted(episode, radians):
    def moved(series):
        return replace(series, values=series.values + np.eye(1, series.values.shape[1], 2, np.float32) * radians)

    return replace(
        episode, series=episode.series | {name: moved(episode.series[name]) for name in ("joints", "action")}
    )


def test_a_cohort_that_is_checked_in_blocks_gets_the_same_flags_as_when_checked_whole(monkeypatch):
    fleet = enumerate(simulate_fleet(300, variants=1, defects=0))
    episodes = [shifted(each, 0.15 * (at % 6 == 1) + 0.6 * (at % 50 == 3)) for at, each in fleet]
    scores, blocks, counts = LocalScorer(Profiles()).table(episodes), Sessions.blocks, []

    def counted(*args):
        counts.append(len(found := list(blocks(*args))))
        return found

    monkeypatch.setattr(Sessions, "blocks", counted)
    monkeypatch.setattr(peers, "_SAMPLE", 10)
    whole = select(scores, Policy())["review_flags"].to_pylist()
    monkeypatch.setattr(columns, "PIECE_ROWS", 1)
    assert select(scores, Policy())["review_flags"].to_pylist() == whole
    assert counts[0] == 1 and counts[1] > 2
    assert {flag.split()[0] for flag in whole if "its zero may have moved" in flag} == {"Its", "In"}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 3, 200])
def test_the_medians_of_groups_are_numpys(dtype, count):
    random = np.random.default_rng(count)
    values = random.choice([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, *random.normal(0, 1e3, 60)], 3000).astype(dtype)
    group = random.integers(count, size=len(values))
    expected = np.array([np.nanmedian(values[group == each]) for each in range(count)])
    np.testing.assert_array_equal(groups.median(values, group), expected[group])
