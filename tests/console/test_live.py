"""The console and `fleetsift review` against a catalog that changes."""

import threading
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from fleetsift.analysers.scoring import LocalScorer
from fleetsift.errors import Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift.robots.profiles import Profiles
from fleetsift_common.backends import Backends
from fleetsift_common.catalog import schema
from fleetsift_common.catalog.fleet import hourly_intake
from fleetsift_curator.console.cache import NotReady, RefreshingCache
from tests.console.fleet import visitor, with_defect
from tests.gateway.samples import publisher, reach, store
from tests.gateways import backends_of, settings_of
from tools.process import wait_until


def backdate(backends, episode_id, at):
    with backends.database.writing() as connection:
        connection.execute(sa.update(schema.episodes).where(schema.episodes.c.id == episode_id).values(received_at=at))


def shows(client, path, words):
    return wait_until(lambda: words in (text := client.get(path).text) and text, words, 60)


def test_every_defect_has_a_page_with_its_reason(onlooker, episodes):
    defects = {each.tags["defect"] for each in episodes} - {""}
    assert len(defects) > 8
    for code in defects:
        text = onlooker.get(f"/episode?id={with_defect(episodes, code).id}").raise_for_status().text
        assert f"card verdict {'rejected' if code == 'failed' else 'invalid'}" in text
        assert "cannot be shown" not in text


def test_every_view_works_for_a_cohort_with_one_episode_or_none_valid(client, backends):
    still = replace(reach(0, id="still", task="still"), series={})
    store(backends, [reach(0, id="alone", task="alone"), still])
    for task in ("alone", "still"):
        for tab in ("/episodes", "/operators", "/operator", "/review", "/releases", ""):
            text = client.get(f"/cohorts/{task}/sawyer{tab}", follow_redirects=True).raise_for_status().text
        assert "Nothing is ranked yet" in text
        client.get(f"/episode?id={task}").raise_for_status()


def test_a_cohort_that_awaits_a_rescore_can_still_be_read(client, backends):
    store(backends, [reach(number, id=f"mixed-{number}", task="mixed") for number in range(12)])
    store(backends, [reach(20, id="mixed-odd", task="mixed")], LocalScorer(Profiles(), raw=True))
    shows(client, "/cohorts/mixed/sawyer/releases", "fleetsift rescore")
    assert "The charts leave out 1 episode scored" in client.get("/cohorts/mixed/sawyer").text
    for tab in ("/episodes", "/operators", "/operator", "/review?id=mixed-odd", "/review?id=mixed-3"):
        client.get(f"/cohorts/mixed/sawyer{tab}").raise_for_status()


def test_the_verdict_can_be_read_while_its_recording_cannot(client, backends):
    ((stored,), _) = store(backends, [reach(0, id="unread", task="unread")])
    backends.store.delete(stored.place.pack)
    text = client.get("/episode?id=unread").text
    assert "Its motion cannot be shown" in text
    assert "Ranking needs 10 valid episodes" in text


def test_a_robot_that_goes_quiet_is_named(embedded):
    with backends_of(embedded) as backends, visitor(embedded) as client:
        store(backends, [reach(0, id="old", robot_id="sleeper"), reach(1, robot_id="worker")])
        backdate(backends, "old", datetime.now(UTC) - timedelta(days=3))
        rows = client.get("/").text.split("<tr>")
    assert [">sleeper<" in row and "3 days ago" in row for row in rows if "Gone quiet" in row] == [True]


@pytest.mark.parametrize("catalog", ["sqlite", "postgres"])
def test_the_fleet_s_intake_and_releases_are_counted_on_each_catalog(catalog, request, tmp_path):
    env = request.getfixturevalue("postgres").settings("intake") if catalog == "postgres" else {}
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    with Backends(settings_of(env | {"FLEETSIFT_DATA_DIR": tmp_path})) as backends:
        backends.set_up()
        for number, minutes in enumerate((-600, 1, 59, 61)):
            episode = reach(number, robot_id="arm")
            store(backends, [episode])
            backdate(backends, episode.id, noon + timedelta(minutes=minutes))
            publisher(backends).publish(Cohort("reach", "sawyer"))
        assert [each.info.number for each in backends.releases.latest_of_all(published=True).values()] == [4]
        found = sorted((each.last, each.episodes) for each in hourly_intake(backends.database, noon))
    assert found == [(noon + timedelta(minutes=59), 2), (noon + timedelta(minutes=61), 1)]


def test_a_slow_selection_keeps_no_page_waiting():
    cache, finish = RefreshingCache(1), threading.Event()
    assert cache.get("key", 1, lambda: "old") == ("old", False)
    assert cache.get("key", 2, lambda: finish.wait() and "new") == ("old", True)
    assert cache.get("key", 2, lambda: "never run") == ("old", True)
    finish.set()
    wait_until(lambda: cache.get("key", 2, lambda: "never run") == ("new", False), "the new value", 30)


def test_a_slow_first_value_is_not_waited_for_but_its_failure_is_heard():
    def fail():
        finish.wait()
        raise Unavailable("catalog", "down")

    def ask():
        with suppress(NotReady):
            return cache.get("key", 1, fail, may_give_up=lambda: True)

    cache, finish = RefreshingCache(1), threading.Event()
    assert ask() is None
    finish.set()
    with pytest.raises(Unavailable):
        wait_until(ask, "the failure", 30)


def test_large_cohorts_do_not_pile_up_in_memory():
    cache, derived = RefreshingCache(6, lambda share: share), []
    for key, share in ("a", 0.6), ("b", 0.3), ("a", 0.6), ("c", 1.5), ("c", 1.5), ("c", 1.5), ("a", 0.6):
        cache.get(key, 1, lambda key=key, share=share: derived.append(key) or share)
    assert derived == ["a", "b", "c", "a"]


def test_a_failure_is_not_hidden_behind_an_old_value():
    def fail():
        raise Unavailable("catalog", "down")

    cache = RefreshingCache(1)
    cache.get("key", 1, lambda: "old")
    with pytest.raises(Unavailable):
        wait_until(lambda: not cache.get("key", 2, fail), "the failure", 30)


def test_the_review_command_decides_and_undoes(fleetsift, gateway, client, backends):
    store(backends, [reach(number, id=f"told-{number}", task="told") for number in range(2)])
    fleetsift(
        "review", "drop", "told-0", "told-1", "--note", "wrong cup", "--author", "tester", "--to", gateway.address
    )
    fleetsift("review", "undo", "told-1", "--to", gateway.address)
    store(backends, [reach(number, id=f"told-{number}", task="told") for number in range(2, 20)])
    overruled = client.get("/cohorts/told/sawyer/verdicts.csv?reason=override").text.splitlines()[1:]
    assert [("told-0" in row, "Dropped by tester" in row, "wrong cup" in row) for row in overruled] == [(True,) * 3]


def test_the_review_command_changes_nothing_unless_it_can_do_all(fleetsift, gateway, backends):
    store(backends, [reach(0, id="first", task="copied"), reach(0, id="second", task="copied")])
    for other, cause in (("absent", "no episode absent"), ("second", "defect duplicate")):
        assert cause in fleetsift("review", "keep", "first", other, "--to", gateway.address, ok=False).stderr
    assert backends.overrides.of_episode("first") == []
