"""Releases are whole, immutable and made once, whatever interrupts or races their publisher."""

import hashlib
from contextlib import nullcontext
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa
import pytest

from fleetsift.errors import Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift.releases import curated
from fleetsift.releases.data_files import decode_episodes
from fleetsift_common import packs
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.releases import SEALED
from fleetsift_common.settings import Settings
from fleetsift_curator.cohort_view import members
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.processing import process
from fleetsift_curator.review import decide
from fleetsift_curator.verdict_cache import VerdictCache
from tests.gateway.samples import SCORER, publisher, reach, released, store, survey, video

COHORT = Cohort("reach", "sawyer")


def contents(backends):
    return {entry.key: backends.store.get(entry.key) for entry in backends.store.walk("curated/")}


def ids_with_data(objects):
    files = (data for key, data in objects.items() if "/data/" in key)
    return sorted(episode.id for data in files for episode in decode_episodes(data))


def test_a_release_writes_data_only_for_the_newly_accepted_and_changes_nothing_older(backends):
    store(backends, map(reach, range(10, 30)))
    curator = publisher(backends, "paper")
    first = curator.publish(COHORT)
    assert first.created
    assert not curator.publish(COHORT).created
    before, kept = contents(backends), released(backends.store, COHORT, 1)
    assert ids_with_data(before) == sorted(kept)

    store(backends, map(reach, [0, 1, 2, 3, 4, 40]))
    second = curator.publish(COHORT).latest
    after, now = contents(backends), released(backends.store, COHORT, 2)
    assert {key for key in before if after[key] != before[key]} == {COHORT.latest}
    assert ids_with_data({key: after[key] for key in after.keys() - before.keys()}) == sorted(now.keys() - kept.keys())
    assert (second.counts["added"], second.counts["removed"]) == (len(now.keys() - kept), len(kept.keys() - now))
    assert second.counts["added"] > 0
    assert second.counts["removed"] > 0


@pytest.mark.parametrize("ids", [[], ["a"], ["b", "B", "a.1", "a"]])
def test_a_set_of_ids_has_the_hash_that_catalogs_already_hold(ids):
    pieces = pa.chunked_array([ids[:1], ids[1:]], pa.string())
    assert members(pieces) == hashlib.sha256("\n".join(sorted(ids)).encode()).hexdigest()


def test_a_selection_does_not_list_the_other_cohorts_tasks(backends):
    store(backends, [reach(1), reach(2, task="another")])
    verdict_cache = VerdictCache(backends, PolicySource(""))
    tasks, backends.tasks.all = verdict_cache.cohorts()[COHORT], pytest.fail
    assert verdict_cache.view(COHORT, tasks).table["episode_id"].to_pylist() == ["reach-0001"]


def test_a_reader_sees_a_whole_release_or_none_wherever_the_publisher_fails(tmp_path):
    for allowed in count():
        with Backends(Settings(data_dir=tmp_path / str(allowed))) as backends:
            backends.set_up()
            store(backends, map(reach, range(12)))
            puts, put = count(), backends.store.put

            def failing(key, data, puts=puts, put=put, allowed=allowed):
                if next(puts) >= allowed:
                    raise Unavailable("bucket", "planted")
                put(key, data)

            backends.store.put = failing
            try:
                publisher(backends).publish(COHORT)
                break
            except Unavailable:
                del backends.store.put
            seen = [released(backends.store, COHORT, each.number) for each in curated.releases(backends.store, COHORT)]
            was_sealed = backends.releases.latest(COHORT).state == SEALED
            store(backends, [reach(0, id="later", operator="another")])
            publisher(backends).publish(COHORT)
            first = released(backends.store, COHORT, 1)
            assert ("later" in first) != was_sealed
            assert all(each.keys() == first.keys() for each in seen)
    assert allowed == 5  # a data file, the split positions, the manifest, release.json and latest.json


def test_a_publisher_that_stalls_can_only_write_the_same_bytes(backends):
    store(backends, map(reach, range(12)))
    stalled, put = publisher(backends), backends.store.put
    written = {}
    backends.database.lock = nullcontext  # as if its connection were lost

    def overtaken(key, data):
        del backends.store.put
        assert publisher(backends).publish(COHORT).created
        written.update(contents(backends))
        put(key, data)

    backends.store.put = overtaken
    assert stalled.publish(COHORT).latest.number == 1
    assert written == contents(backends)


def test_a_changed_policy_needs_no_upload_and_a_broken_one_holds_releases(backends, tmp_path):
    store(backends, map(reach, range(20)))
    (policy := tmp_path / "policy.toml").write_text("discard = 0.5")
    curator = publisher(backends, policy)
    assert curator.publish(COHORT).latest.counts["accepted"] == 10
    policy.write_text("discard = lots")
    held = curator.publish(COHORT)
    assert (held.created, held.latest.number) == (False, 1)
    assert "policy.toml" in held.held
    policy.write_text("discard = 0.25")
    assert curator.publish(COHORT).latest.counts["accepted"] == 15


def test_an_override_reaches_the_next_release_and_can_be_undone(backends):
    store(backends, map(reach, range(20)))
    curator = publisher(backends, "paper")
    curator.publish(COHORT)
    first = released(backends.store, COHORT, 1).keys()
    kept, dropped = min(first), max({f"reach-{n:04}" for n in range(20)} - first)
    decide(backends, kept, "drop", "wrong object", "lead")
    decide(backends, dropped, "keep", "a rare start", "lead")
    curator.publish(COHORT)
    # The dropped episode no longer takes one of the places, so the best of the rejected gets it.
    assert released(backends.store, COHORT, 2).keys() == first - {kept} | {dropped, "reach-0012"}
    for episode_id in (kept, dropped):
        decide(backends, episode_id, "undo", "", "lead")
    curator.publish(COHORT)
    assert released(backends.store, COHORT, 3).keys() == first


class Scorer:
    """The real scorer, under another version, and failing on one id."""

    def score(self, episodes):
        if any(episode.id == "poison" for episode in episodes):
            raise ZeroDivisionError("planted")
        return [replace(score, versions=score.versions | {"motion": "other"}) for score in SCORER.score(episodes)]


def test_a_cohort_is_not_released_while_it_mixes_versions(backends):
    store(backends, map(reach, range(12)))
    store(backends, [reach(20)], Scorer())
    outcome = publisher(backends).publish(COHORT)
    assert (outcome.latest, "fleetsift rescore" in outcome.held) == (None, True)


def test_an_episode_that_breaks_the_scorer_is_quarantined_alone(backends):
    new, (bad,) = store(backends, [*map(reach, range(5)), reach(5, id="poison"), reach(6)], Scorer())
    assert len(new) == 6
    assert (bad.episode_id, "planted" in bad.cause) == ("poison", True)


def test_a_broken_installation_is_not_blamed_on_the_episode(backends):
    class Broken:
        def score(self, episodes):
            raise ImportError("libgomp.so.1: cannot open shared object file")

    with pytest.raises(ImportError):
        store(backends, [reach(1)], Broken())
    assert backends.episodes.quarantined() == []


def test_a_damaged_pack_is_named_and_never_published(backends):
    store(backends, [reach(1)])
    (pack,) = backends.store.walk("raw/packs/")
    data = bytearray(backends.store.get(pack.key))
    data[-200] ^= 1
    backends.store.put(pack.key, bytes(data))
    outcome = publisher(backends).publish(COHORT)
    assert outcome.latest is None
    assert pack.key in outcome.held
    assert contents(backends) == {}


def test_dropping_an_episode_whose_video_is_lost_frees_its_cohort(backends, tmp_path):
    store(backends, [reach(1), reach(2, videos={"top": video(tmp_path / "v", 10)})])
    backends.store.delete(next(backends.store.walk("raw/media/")).key)
    first, second = publisher(backends), publisher(backends)
    assert "episode reach-0002" in first.publish(COHORT).held
    decide(backends, "reach-0002", "drop", "", "lead")
    second.publish(COHORT)
    assert list(released(backends.store, COHORT, 1)) == ["reach-0001"]
    assert first.held(COHORT, VerdictCache(backends, PolicySource("")).view(COHORT).summary) == ""


def test_a_rescore_during_selection_cannot_make_a_release_of_half_the_cohort(backends):
    store(backends, map(reach, range(20)))
    scores, ids = backends.tasks.scores, [f"reach-{n:04}" for n in range(15)]

    def rescored_meanwhile(*args):
        del backends.tasks.scores
        raw = packs.read(backends.store, [each.place for each in backends.episodes.find(ids).values()])
        backends.episodes.update(process(raw, backends.store, Scorer())[0])
        return scores(*args)

    backends.tasks.scores = rescored_meanwhile
    assert "fleetsift rescore" in publisher(backends).publish(COHORT).held


def test_batches_for_the_scorer_are_bounded_by_all_that_an_episode_holds(backends):
    sizes = []

    class Counting:
        def score(self, episodes):
            sizes.append(len(episodes))
            return SCORER.score(episodes)

    store(backends, [reach(n, time=np.arange(120_000.0), series={}) for n in range(40)], Counting())
    assert max(sizes) == 18  # of 0.96 MB each


@pytest.mark.parametrize(("interval_s", "expected"), [(0, 0), (3600, 0), (0.001, 1)])
def test_releases_happen_by_themselves_once_the_interval_has_passed(tmp_path, interval_s, expected):
    with Backends(Settings(data_dir=tmp_path, release_interval_s=interval_s)) as backends:
        backends.set_up()
        store(backends, map(reach, range(12)))
        for _ in range(2):
            survey(backends)
        assert len(list(curated.releases(backends.store, COHORT))) == expected


def test_a_copy_of_a_dropped_episode_is_not_released(backends):
    store(backends, [reach(1), reach(2)])
    decide(backends, "reach-0001", "drop", "unsafe", "lead")
    store(backends, [reach(1, id="a-copy")])
    curator = publisher(backends)
    curator.publish(COHORT)
    assert list(released(backends.store, COHORT, 1)) == ["reach-0002"]
    decide(backends, "reach-0001", "undo", "", "lead")
    assert curator.publish(COHORT).latest.counts["accepted"] == 2
