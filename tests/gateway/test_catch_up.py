"""The bucket is the truth: a catalog that lacks something catches up, and damage in the bucket costs only itself."""

import sqlite3
import uuid
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

from fleetsift.errors import Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift.releases import curated
from fleetsift_client import codec
from fleetsift_client.episode import Series
from fleetsift_common import keys, packs, records
from fleetsift_common.backends import Backends
from fleetsift_common.settings import Settings
from fleetsift_curator.archive import read_episodes
from fleetsift_curator.catch_up import catch_up
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.publisher import Publisher
from fleetsift_curator.review import decide
from fleetsift_curator.upkeep import gc
from fleetsift_curator.upkeep.forget import forget
from fleetsift_curator.upkeep.replay import replay
from fleetsift_curator.verdict_cache import VerdictCache
from fleetsift_curator.worker import Batch
from tests.gateway.samples import SCORER, analyse_videos, as_record, publisher, reach, released, store, video
from tools.gateways import settings_of
from tools.servers import Postgres, Standby

COHORT = Cohort("reach", "sawyer")


@pytest.fixture
def on_s3(tmp_path, minio):
    with Backends(settings_of(minio.settings(f"b{uuid.uuid4().hex}") | {"FLEETSIFT_DATA_DIR": tmp_path})) as opened:
        opened.set_up()
        yield opened


@pytest.fixture(params=["standby", "sqlite"])
def time_machine(request, tmp_path):
    """Backends, a function that marks the present, and one that takes their catalog back to it while they are open."""
    env = {"FLEETSIFT_DATA_DIR": tmp_path}
    if request.param == "sqlite":
        catalog, copy = tmp_path / "catalog.sqlite", tmp_path / "copy.sqlite"
        with Backends(settings_of(env)) as backends:
            yield backends, lambda: copy_database(catalog, copy), lambda: copy_database(copy, catalog)
        return
    env |= request.getfixturevalue("minio").settings(f"b{uuid.uuid4().hex}")
    with (
        Postgres(tmp_path) as primary,
        Standby(tmp_path, primary) as standby,
        Backends(settings_of(env | primary.settings("catalog"))) as backends,
    ):
        yield backends, standby.fall_behind, standby.take_over


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
        one.backup(other)


def ids(verdicts):
    return set(verdicts.view(COHORT).table["episode_id"].to_pylist())


def test_a_running_curator_loses_nothing_when_its_catalog_goes_back_in_time(time_machine):
    backends, mark, go_back = time_machine
    backends.set_up()
    verdicts = VerdictCache(backends, PolicySource(""))
    curator = Publisher(backends, verdicts, SCORER)
    store(backends, [reach(n, operator="ann" if n < 3 else "bob") for n in range(8)])
    store(backends, [reach(9, id="reach-0004", operator="ann")])
    backends.tokens.create("stolen", admin=True)
    curator.publish(COHORT)
    session = backends.sessions.start("of a token")
    mark()

    store(backends, map(reach, range(10, 20)))
    decide(backends, "reach-0005", "drop", "unsafe", "lead")
    backends.tokens.revoke("stolen")
    forget(backends, "ann")
    assert curator.publish(COHORT).latest.number == 2
    before, second = ids(verdicts), backends.store.get(COHORT.release(2))
    go_back()

    # Before any curator has noticed, and until the revision numbers have passed those in its cache.
    assert [each.state() for each in backends.tokens.all()] == ["revoked"]
    assert store(backends, [reach(30, operator="ann")]) == ([], [])
    later = {store(backends, [reach(n, id=f"later-{n}")])[0][0].row["episode_id"] for n in range(12)}
    assert later <= ids(verdicts)
    assert len(ids(verdicts)) == backends.episodes.count()

    assert curator.publish(COHORT).latest.number == 3
    assert ids(verdicts) == before | later
    assert released(backends.store, COHORT, 3).keys() <= (before | later) - {"reach-0005"}
    assert backends.store.get(COHORT.release(2)) == second
    assert (backends.episodes.quarantined(), backends.sessions.token_of(session)) == ([], None)


def test_a_catalog_that_is_level_with_the_bucket_reads_no_pack_twice(backends):
    for _ in range(2):
        store(backends, map(reach, range(3)))
    publisher(backends).publish(COHORT)
    found = catch_up(backends, SCORER)
    assert (found.packs, found.episodes, found.cohorts) == (0, 0, 0)


def test_a_restored_back_up_learns_of_replays_and_of_what_gc_took(backends, tmp_path):
    early = reach(1, videos={"top": video(tmp_path / "v", 10)})
    Batch([records.encode("local", codec.to_message(early))], backends, SCORER).store()
    store(backends, [reach(2)])
    publisher(backends).publish(COHORT)
    (tmp_path / "restored").mkdir()
    copy_database(tmp_path / "data/catalog.sqlite", tmp_path / "restored/catalog.sqlite")
    as_record(backends, early)
    list(replay(backends, SCORER, backends.episodes.quarantined(), rename=False))
    analyse_videos(backends)
    decide(backends, "reach-0002", "drop", "", "lead")
    publisher(backends).publish(COHORT)
    gc.collect(backends, gc.find_garbage(backends, 1, timedelta()))

    with Backends(Settings(data_dir=tmp_path / "restored", bucket=backends.store.location)) as restored:
        assert not publisher(restored).publish(COHORT).created
        analyse_videos(restored)
        decide(restored, "reach-0002", "keep", "", "lead")
        publisher(restored).publish(COHORT)
        assert sorted(released(restored.store, COHORT, 3)) == ["reach-0001", "reach-0002"]
        assert ([each.info.number for each in restored.releases.of(COHORT)], restored.episodes.quarantined()) == (
            [3, 2],
            [],
        )


def test_a_release_that_the_catalog_lacks_is_never_overwritten(backends, tmp_path):
    store(backends, [reach(1)])
    curator = publisher(backends)
    curator.catch_up.ensure()
    with Backends(Settings(data_dir=tmp_path / "other", bucket=backends.store.location)) as other:
        other.set_up()
        store(other, [reach(2)])
        first = publisher(other).publish(COHORT).latest
    with pytest.raises(Unavailable, match="lacks release 1"):
        curator.publish(COHORT)
    assert curator.publish(COHORT).latest == first


def litter(store):
    """A stray file in every folder. Returns their keys."""
    folders = {entry.key.rpartition("/")[0] for entry in store.walk("")} | {"raw/tombstones", f"{COHORT.prefix}tags"}
    strays = {f"{folder}/{name}" for folder in folders for name in (".DS_Store", "._a.json", "._1-a.pack")}
    for key in strays:
        store.put(key, b"\0\0\0\1Bud1")
    return strays


def test_every_job_gets_past_stray_files_and_leaves_them_alone(on_s3, tmp_path):
    store(on_s3, [reach(0, operator="op-0", videos={"top": video(tmp_path / "v", 10)})])
    store(on_s3, [reach(n, operator=f"op-{n % 2}") for n in range(1, 6)])
    decide(on_s3, "reach-0001", "keep", "", "lead")
    publisher(on_s3).publish(COHORT)
    strays = litter(on_s3.store)
    erasure = forget(on_s3, "op-0")
    assert (erasure.episodes, erasure.left, erasure.skipped.damaged) == (3, [], {})
    assert publisher(on_s3).publish(COHORT).latest.counts["accepted"] == 3
    gc.collect(on_s3, gc.find_garbage(on_s3, 1, timedelta()))
    found = catch_up(on_s3, SCORER, everything=True)
    assert {key for key in strays if key.startswith(keys.PACKS)} <= found.skipped.strays <= strays
    assert found.skipped.damaged == {}
    assert strays <= {entry.key for entry in on_s3.store.walk("")}


def test_a_pack_cut_anywhere_gives_up_its_whole_records():
    whole = packs.build([b"first", b"", b"the third"])
    for size in range(len(whole.data)):
        expected = [place for place in whole.places if place.offset + place.length <= size]
        assert packs.parse(whole.key, whole.data[:size]).places == expected


def test_rebuild_recovers_all_but_a_cut_off_record_and_names_the_damage(backends, fleetsift):
    store(backends, [reach(n, task="other") for n in range(4)])
    store(backends, map(reach, range(4, 8)))
    decide(backends, "reach-0004", "drop", "", "lead")
    decide(backends, "reach-0003", "drop", "so that no release has a copy of it", "lead")
    publisher(backends).publish_all()
    pack, manifest = packs.listing(backends.store)[0], COHORT.manifest(1)
    for key in (pack, manifest):
        backends.store.put(key, backends.store.get(key)[:-10])
    backends.store.put(note := f"{keys.OVERRIDES}1.json", b'{"form')
    backends.database.close()
    for path in backends.settings.data_dir.glob("catalog.sqlite*"):
        path.unlink()

    done = fleetsift("rebuild", "--data-dir", backends.settings.data_dir, ok=False)
    assert "7 episodes and 2 releases" in done.stdout
    assert all(key in done.stderr for key in (pack, manifest, note))
    assert publisher(backends).publish(COHORT).latest.number == 2
    assert sorted(released(backends.store, COHORT, 2)) == ["reach-0005", "reach-0006", "reach-0007"]


def test_a_released_episode_is_recovered_from_its_data_file(backends, tmp_path):
    episodes = [reach(1), reach(2, videos={"top": video(tmp_path / "v", 10)}), reach(3)]
    episodes[2].series["touch"] = Series(np.zeros((len(episodes[2].time), 1500)))
    store(backends, episodes)
    publisher(backends).publish(COHORT)
    (key,) = packs.listing(backends.store)
    backends.store.put(key, backends.store.get(key)[:6000])
    with Backends(Settings(data_dir=tmp_path / "new", bucket=backends.store.location)) as new:
        new.set_up()
        assert not publisher(new).publish(COHORT).created
        stored = new.episodes.find([each.id for each in episodes]).values()
        assert sorted(codec.encode(each.episode) for each in read_episodes(new.store, stored)) == sorted(
            map(codec.encode, episodes)
        )


@pytest.mark.parametrize("damage", ["cut", "flipped", "deleted"])
def test_rebuild_quarantines_an_episode_whose_record_is_lost_until_its_pack_is_restored(backends, damage):
    store(backends, [reach(1)])
    store(backends, [reach(2)])
    whole = backends.store.get(key := packs.listing(backends.store)[0])
    backends.store.put(key, whole[:-10] if damage == "cut" else whole[:-200] + b"\xff" + whole[-199:])
    if damage == "deleted":
        backends.store.delete(key)
    assert key in catch_up(backends, SCORER, everything=True).skipped.damaged
    assert publisher(backends).publish(COHORT).latest.counts["accepted"] == 1
    if damage != "flipped":
        (lost,) = backends.episodes.quarantined()
        assert [(each.episode_id, key in why) for each, why in replay(backends, SCORER, [lost], False)] == [
            ("reach-0001", True)
        ]
    backends.store.put(key, whole)
    catch_up(backends, SCORER, everything=True)
    assert publisher(backends).publish(COHORT).latest.counts["accepted"] == 2


def test_a_revocation_that_only_the_catalog_has_is_put_in_the_bucket(backends, tmp_path):
    backends.tokens.create("stolen")
    copy_database(catalog := tmp_path / "data/catalog.sqlite", tmp_path / "copy")
    backends.tokens.revoke("stolen")
    backends.store.delete(next(backends.store.walk(keys.REVOCATIONS)).key)  # version 0.1 wrote none
    catch_up(backends, SCORER)
    copy_database(tmp_path / "copy", catalog)
    assert [each.state() for each in backends.tokens.all()] == ["revoked"]


def test_an_episode_past_the_end_of_its_pack_holds_only_its_own_cohort(on_s3):
    store(on_s3, [reach(1), reach(2, task="other")])
    (key,) = packs.listing(on_s3.store)
    first = packs.parse(key, data := on_s3.store.get(key)).places[0]
    on_s3.store.put(key, data[: first.offset + first.length])
    done = publisher(on_s3).publish_all()
    assert done[COHORT].created
    assert key in done[Cohort("other", "sawyer")].held


def test_forget_erases_from_damaged_files_or_names_them(backends):
    store(backends, [reach(1, operator="bob"), reach(2, operator="the-leaver"), reach(3, operator="the-leaver")])
    publisher(backends).publish(COHORT)
    (pack,), (data_file,) = packs.listing(backends.store), backends.store.walk(f"{COHORT.prefix}data/")
    for key in (pack, data_file.key):
        backends.store.put(key, backends.store.get(key)[:-10])
    backends.store.put(notes := f"{keys.PACKS}notes.txt", b"ask the-leaver")

    erasure = forget(backends, "the-leaver")
    assert (erasure.left, erasure.skipped.damaged.keys()) == ([notes], {pack, data_file.key})
    assert [each.key for each in backends.store.walk("") if b"the-leaver" in backends.store.get(each.key)] == [notes]
    assert curated.withdrawal(backends.store, COHORT, 1)
    publisher(backends).publish(COHORT)
    assert list(released(backends.store, COHORT, 2)) == ["reach-0001"]
