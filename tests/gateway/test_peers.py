"""The gateway selects cohort by cohort, yet compares each episode with the same peers as selection on files does."""

from dataclasses import replace

from fleetsift.model.cohort import Cohort
from fleetsift.selection.policy import Policy
from fleetsift.selection.select import select
from fleetsift.simulate import simulate_fleet
from fleetsift_common.catalog import tasks
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.verdict_cache import VerdictCache
from tests.gateway.samples import SCORER, reach, store

SHOWN = ["episode_id", "verdict", "reason", "detail", "cohort_task"]


def in_gateway(cache):
    listed = cache.cohorts().items()
    rejected = sum(cache.summary(cohort, own).tally.total("rejected") for cohort, own in listed)
    rows = [row for cohort, _ in listed for row in cache.view(cohort).table.select(SHOWN).to_pylist()]
    assert rejected == sum(row["verdict"] == "rejected" for row in rows)
    return sorted(rows, key=lambda row: row["episode_id"])


def on_files(episodes):
    return select(SCORER.table(episodes), Policy()).select(SHOWN).sort_by("episode_id").to_pylist()


def test_a_small_cohort_is_judged_against_the_robots_other_work_as_that_comes_and_goes(backends):
    shaky = [replace(each, task="odd job") for each in simulate_fleet(1, tremor=1, defects=0)]
    steady = list(simulate_fleet(40, skill=1, defects=0))
    cache, stored = VerdictCache(backends, PolicySource("")), []
    for batch, reasons in (
        (shaky, {"too_few_to_rank"}),
        (steady[:5], {"too_few_to_rank"}),
        (steady[5:], {"", "shaky"}),
    ):
        store(backends, batch)
        stored += batch
        assert in_gateway(cache) == on_files(stored)
        assert {row["reason"] for row in in_gateway(cache)} == reasons

    with backends.database.writing() as connection:
        tasks.drop_if_empty(connection, tasks.remove(connection, [e.id for e in steady], tasks.advance(connection)))
    assert in_gateway(cache) == on_files(shaky)


def test_an_arrival_does_not_make_the_gateway_read_every_small_cohort_again(backends):
    store(backends, [reach(number, task=f"job {number}") for number in range(15)])
    cache, read, scores = VerdictCache(backends, PolicySource("")), [], backends.tasks.scores
    in_gateway(cache)
    store(backends, [reach(7, id="late", samples=200, task="job 3")])
    backends.tasks.scores = lambda ids, after: read.extend(ids) or scores(ids, after)
    cache.view(Cohort("job 9", "sawyer"))
    assert len(set(read)) == 1


def test_a_later_wording_joins_the_cohort_and_does_not_rename_it(backends):
    cache = VerdictCache(backends, PolicySource(""))
    store(backends, [reach(number, task="pick up the cup.") for number in range(6)])
    store(backends, [reach(number, task="Pick-up the  CUP") for number in range(6, 12)])
    cohort = Cohort("pick up the cup.", "sawyer")
    assert list(cache.cohorts()) == [cohort] and cache.cohort_of("Pick-up the  CUP", "sawyer") == cohort
    assert not cache.tasks_of(Cohort("Pick-up the  CUP", "sawyer"))
    table = cache.view(cohort).table
    assert table["cohort_task"].to_pylist() == [cohort.task] * 12 and table["cost"].null_count == 0
