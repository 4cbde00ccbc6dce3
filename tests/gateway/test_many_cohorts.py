"""Many small cohorts are selected together, with the verdicts that each gets alone, and not again after a restart."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from fleetsift.simulate.fleet import simulate_fleet
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.summaries import StoredSummary
from fleetsift_common.settings import Settings
from fleetsift_curator import small_cohorts
from fleetsift_curator.baselines import RobotBaselines
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.review import decide
from fleetsift_curator.verdict_cache import VerdictCache
from tests.gateway.samples import reach, store, survey


@pytest.fixture
def backends(tmp_path):
    with Backends(Settings(data_dir=tmp_path / "data", release_interval_s=0)) as opened:
        opened.set_up()
        yield opened


def restarted(backends, policy=""):
    return VerdictCache(backends, PolicySource(str(policy)))


def watch_reads(backends):
    """A list that gains the task texts of each read of scores."""
    reads, scores = [], backends.tasks.scores

    def watched(ids, after):
        if ids:
            reads.append(sorted(task.task for task in backends.tasks.find(ids)))
        return scores(ids, after)

    backends.tasks.scores = watched
    return reads


def fill(backends, *tasks):
    store(backends, [reach(number, id=f"{task}{number}", task=task) for task in tasks for number in range(12)])


def test_cohorts_that_are_selected_together_get_the_verdicts_that_each_gets_alone(backends, tmp_path):
    wordings = ["Pour.", "pour", "stack", "stack", "wipe"]
    fleet = [replace(each, task=wordings[at % 5]) for at, each in enumerate(simulate_fleet(90, defects=0.15))]
    shaky = [replace(each, task="odd job") for each in simulate_fleet(1, tremor=1, defects=0)]
    store(backends, [*fleet, *shaky, reach(1), reach(2, task="wipe")])
    decide(backends, fleet[2].id, "drop", "unsafe", "lead")
    (policy := tmp_path / "policy.toml").write_text("[tasks.stack]\ndiscard = 0.5")
    together, alone = restarted(backends, policy), restarted(backends, policy)
    views = list(together.views(together.cohorts()))
    assert [view.cohort for view in views] == list(alone.cohorts())
    for view in views:
        own = alone.view(view.cohort)
        assert view.batched and not own.batched
        assert view.table.sort_by("episode_id").to_pylist() == own.table.sort_by("episode_id").to_pylist()
        assert (view.summary, view.overrides) == (own.summary, own.overrides)
        assert view.selections[0].table.to_pylist() == view.table.to_pylist()
    assert {"override", "shaky", "ranked_low"} <= {each for view in views for each in view.summary.tally.by_reason()}


def test_small_cohorts_are_read_in_one_query_and_a_large_one_by_itself(backends, monkeypatch):
    monkeypatch.setattr(small_cohorts, "_SMALL_EPISODES", 12)
    fill(backends, "a", "b", "c", "large")
    store(backends, [reach(20, task="large")])
    cache, reads = restarted(backends), watch_reads(backends)
    assert len(cache.summaries(cache.cohorts())) == 4
    assert reads == [["a", "b", "c"], ["large"]]


def test_a_restarted_curator_selects_only_the_cohorts_whose_episodes_decisions_or_rules_changed(backends, tmp_path):
    fill(backends, "same", "grown", "decided", "ruled")
    survey(backends)
    store(backends, [reach(20, task="grown")])
    decide(backends, "decided3", "drop", "", "lead")
    (policy := tmp_path / "policy.toml").write_text("[tasks.ruled]\ndiscard = 0.5")
    cache, reads = restarted(backends, policy), watch_reads(backends)
    summaries = cache.summaries(cache.cohorts())
    assert reads == [["decided", "grown", "ruled"]]
    assert summaries == {cohort: restarted(backends, policy).view(cohort).summary for cohort in summaries}


def test_a_stored_summary_is_not_used_once_the_robots_baseline_has_moved(backends):
    store(backends, [replace(each, task="odd job") for each in simulate_fleet(1, tremor=1, defects=0)])
    survey(backends)
    store(backends, simulate_fleet(40, skill=1, defects=0))
    cache = restarted(backends)
    by_task = {cohort.task: summary for cohort, summary in cache.summaries(cache.cohorts()).items()}
    assert by_task["odd job"].tally.by_reason() == {"shaky": 1}


def test_a_restarted_curator_knows_the_robots_baseline_without_reading_unchanged_tasks(backends):
    steady = list(simulate_fleet(40, skill=1, defects=0, task="steady"))
    store(backends, [*steady[:30], *simulate_fleet(1, tremor=1, defects=0, task="odd job")])
    survey(backends)
    baselines, reads = RobotBaselines(backends.tasks, backends.summaries), watch_reads(backends)
    restored = baselines.of("panda")
    assert reads == []
    nothing_stored = Mock(find=lambda _: {})
    assert restored == RobotBaselines(backends.tasks, nothing_stored).of("panda")
    store(backends, [*steady[30:], *simulate_fleet(30, skill=0, defects=0, task="steady")])
    assert baselines.of("panda") == RobotBaselines(backends.tasks, nothing_stored).of("panda") != restored


def test_a_summary_from_before_the_catalog_was_restored_is_not_stored(backends):
    epochs = {"lost": "an earlier epoch", "kept": backends.database.epoch()}
    backends.summaries.store(StoredSummary(name, "basis", epoch, [1]) for name, epoch in epochs.items())
    assert backends.summaries.find(dict.fromkeys(epochs, "basis")) == {"kept": [1]}
