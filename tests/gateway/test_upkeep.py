"""Rescoring, replaying, rebuilding, tagging and collecting."""

import os
import shutil
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from importlib.resources import files

import numpy as np
import pytest

from fleetsift.errors import Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift.releases import curated
from fleetsift.releases.lookup import add_tag
from fleetsift_client import codec
from fleetsift_client.episode import Series
from fleetsift_common import claims, keys, records
from fleetsift_common.backends import Backends
from fleetsift_common.settings import Settings
from fleetsift_curator.catch_up import catch_up
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.review import decide
from fleetsift_curator.upkeep import gc
from fleetsift_curator.verdict_cache import VerdictCache
from fleetsift_curator.worker import Batch
from tests.gateway.samples import SCORER, analyse_videos, as_record, publisher, reach, released, store, video
from tools.gateways import settings_of

COHORT = Cohort("reach", "sawyer")
NOW = timedelta()


@pytest.fixture
def real(kafka, postgres, minio):
    name = f"b{uuid.uuid4().hex}"
    with Backends(settings_of(kafka.settings(name) | postgres.settings(name) | minio.settings(name))) as opened:
        opened.set_up()
        yield opened


@pytest.fixture
def run(fleetsift, backends):
    return lambda *args, **options: fleetsift(*args, "--data-dir", backends.settings.data_dir, **options)


def verdicts(backends):
    verdict_cache = VerdictCache(backends, PolicySource(""))
    return {cohort: verdict_cache.view(cohort).table.sort_by("episode_id") for cohort in verdict_cache.cohorts()}


def age(backends, key, days=8):
    os.utime(f"{backends.store.location}/{key}", (time.time() - days * 86400,) * 2)


def filmed(folder, number, **labels):
    return reach(number, videos={"top": video(folder / f"{number}.mp4", 100, seed=number)}, **labels)


def assert_whole(backends):
    for info in curated.releases(backends.store, COHORT):
        for episode in released(backends.store, COHORT, info.number).values():
            assert all(backends.store.stat(COHORT.media(each.sha256)) for each in episode.videos.values())


def test_episodes_that_arrived_before_their_profile_are_picked_up_by_rescore(backends, run, tmp_path):
    names = tuple(f"joint{n}" for n in range(1, 7))
    episodes = [reach(n, robot="own-arm") for n in range(3)]
    for episode in episodes:
        episode.series = {"joints": Series(np.tile(episode.series["position"].values, 2), names, "rad")}
    store(backends, episodes)
    verdict_cache = VerdictCache(backends, PolicySource(""))
    assert verdict_cache.view(Cohort("reach", "own-arm")).table["basis"].to_pylist() == ["joints"] * 3
    assert "current" in run("rescore").stdout

    shutil.copytree(files("fleetsift_robots") / "lite6", folder := tmp_path / "robots" / "own-arm")
    profile = (folder / "robot.toml").read_text().splitlines()
    start = next(n for n, line in enumerate(profile) if line.startswith("["))
    (folder / "robot.toml").write_text("\n".join(profile[start:]))
    assert "Scored 3 again" in run("rescore", "--robots", tmp_path / "robots").stdout
    assert verdict_cache.view(Cohort("reach", "own-arm")).table["basis"].to_pylist() == ["kinematics"] * 3
    assert "current" in run("rescore", "--robots", tmp_path / "robots").stdout


def test_quarantined_records_are_listed_saved_and_replayed(backends, run, tmp_path):
    early = filmed(tmp_path, 3)
    Batch([b"garbage", records.encode("local", codec.to_message(early))], backends, SCORER).store()
    store(backends, [reach(1), reach(2, id="reach-0001")])
    listed = run("quarantine", "list").stdout.splitlines()[1:]
    assert len(listed) == 3
    run("quarantine", "save", next(line for line in listed if "serialized" in line)[:12], "--out", tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes() == b"garbage"

    as_record(backends, early)  # the video arrives
    assert "2 of 3 records stay" in run("quarantine", "replay", ok=False).stderr
    run("quarantine", "replay", "reach-0001", "--rename")
    assert [each.episode_id for each in backends.episodes.quarantined()] == [""]
    first, renamed, third = verdicts(backends)[COHORT]["episode_id"].to_pylist()
    assert (first, renamed[:11], third) == ("reach-0001", "reach-0001.", "reach-0003")


def test_a_lost_catalog_is_rebuilt_with_its_verdicts_overrides_and_release_numbers(real, postgres, tmp_path):
    # The earlier pack loses the race for the id, so the order of the packs alone would give the wrong winner.
    loser = Batch([as_record(real, reach(30, id="contested")), b"garbage"], real, SCORER)
    store(real, [reach(0, id="contested"), *(filmed(tmp_path, n) for n in range(1, 20))])
    loser.store()
    publisher(real).publish(COHORT)
    decide(real, "reach-0019", "drop", "the wrong object", "lead")
    decide(real, "reach-0002", "drop", "", "lead")
    decide(real, "reach-0002", "undo", "", "lead")
    publisher(real).publish(COHORT)
    data_files = {entry.key for entry in real.store.walk(f"{COHORT.prefix}data/")}

    catalog = postgres.settings(uuid.uuid4().hex)["FLEETSIFT_CATALOG"]
    with Backends(Settings(**real.settings.model_dump() | {"catalog": catalog})) as new:
        new.set_up()
        store(new, [reach(5, id="arrived-meanwhile", task="reach")])
        store(real, [reach(5, id="arrived-meanwhile", task="reach")])
        for _ in range(2):
            catch_up(new, SCORER, everything=True)
            analyse_videos(new)
            assert verdicts(new) == verdicts(real)
        assert {each.id for each in new.episodes.quarantined()} == {each.id for each in real.episodes.quarantined()}
        assert new.overrides.of_episode("reach-0002") == real.overrides.of_episode("reach-0002")
        decide(new, "reach-0019", "undo", "", "lead")
        assert publisher(new).publish(COHORT).latest.number == 3
        assert len({entry.key for entry in new.store.walk(f"{COHORT.prefix}data/")} - data_files) <= 1


def test_the_rebuild_command_restores_an_embedded_gateway(backends, run):
    store(backends, map(reach, range(12)))
    publisher(backends).publish(COHORT)
    backends.database.close()
    for path in backends.settings.data_dir.glob("catalog.sqlite*"):
        path.unlink()
    assert "12 episodes and 1 releases" in run("rebuild").stdout


def test_a_rebuild_on_an_old_back_up_does_not_bring_back_what_was_collected(backends, tmp_path):
    three_releases(backends, tmp_path)
    backends.database.close()
    (tmp_path / "restored").mkdir()
    shutil.copy(backends.settings.data_dir / "catalog.sqlite", tmp_path / "restored")
    gc.collect(backends, gc.find_garbage(backends, 1, NOW))
    with Backends(Settings(data_dir=tmp_path / "restored", bucket=backends.store.location)) as restored:
        catch_up(restored, SCORER, everything=True)
        decide(restored, "reach-0000", "keep", "", "lead")
        assert publisher(restored).publish(COHORT).latest.number == 4
        assert_whole(restored)


def test_an_episode_that_cannot_be_rescored_moves_to_quarantine_and_frees_its_cohort(backends, run, tmp_path):
    store(backends, [filmed(tmp_path, 1), reach(2)])
    backends.store.delete(next(backends.store.walk(keys.MEDIA)).key)
    assert "1 episodes could not" in run("rescore", "--all", ok=False).stderr
    assert publisher(backends).publish(COHORT).latest.counts["accepted"] == 1
    store(backends, [filmed(tmp_path, 1)])
    assert (backends.episodes.count(), backends.episodes.quarantined()) == (2, [])


def three_releases(backends, folder):
    """Each holds one episode of its own."""
    store(backends, [filmed(folder, n) for n in range(3)])
    for number in range(3):
        for other in range(3):
            decide(backends, f"reach-{other:04}", "keep" if other == number else "drop", "", "lead")
        publisher(backends).publish(COHORT)


def test_releases_are_listed_tagged_and_compared(backends, fleetsift, tmp_path):
    three_releases(backends, tmp_path)
    bucket = backends.store.location
    fleetsift("releases", "tag", bucket, "paper/v1", "--release", 1)
    assert "already names release 1" in fleetsift("releases", "tag", bucket, "paper/v1", ok=False).stderr
    assert "paper/v1" in fleetsift("releases", "list", bucket).stdout.splitlines()[3]
    changes = [
        line.split()[:2] for line in fleetsift("releases", "diff", bucket, "paper/v1", 3).stdout.splitlines()[2:]
    ]
    assert changes == [["added", "reach-0002"], ["removed", "reach-0000"]]
    fleetsift("releases", "untag", bucket, "paper/v1")
    assert "paper/v1" not in fleetsift("releases", "list", bucket).stdout


def test_gc_asks_first_keeps_the_tagged_and_an_episode_can_return_afterwards(backends, run, tmp_path):
    three_releases(backends, tmp_path)
    add_tag(backends.store, curated.read_release(backends.store, COHORT, 1), "pinned")
    before = {entry.key for entry in backends.store.walk("")}
    assert "nothing" in run("gc", "--keep", 1, "--yes").stdout
    assert "releases 2 of reach" in run("gc", "--keep", 1, "--older-than", 0, ok=False, input="").stdout
    assert {entry.key for entry in backends.store.walk("")} == before
    run("gc", "--keep", 1, "--older-than", 0, "--yes")
    gone = before - {entry.key for entry in backends.store.walk("")}
    assert sorted(key.split("/")[3] for key in gone) == ["data", "media", "releases", "releases"]
    decide(backends, "reach-0001", "keep", "", "lead")
    publisher(backends).publish(COHORT)
    assert [info.number for info in curated.releases(backends.store, COHORT)] == [4, 3, 1]
    assert_whole(backends)


def test_gc_spares_what_came_into_use_while_the_person_was_deciding(backends, tmp_path):
    three_releases(backends, tmp_path)
    garbage = gc.find_garbage(backends, 1, NOW)
    add_tag(backends.store, curated.read_release(backends.store, COHORT, 1), "pinned")
    decide(backends, "reach-0001", "keep", "", "lead")
    publisher(backends).publish(COHORT)
    removed = gc.collect(backends, garbage)
    assert ([info.number for info in removed.releases[COHORT]], removed.curated[COHORT]) == ([2], [])
    assert_whole(backends)


def test_gc_racing_releases_never_removes_a_live_object(real, tmp_path):
    three_releases(real, tmp_path)
    done, removed = threading.Event(), []

    def collect():
        while not done.is_set():
            removed.extend(gc.collect(real, gc.find_garbage(real, 1, NOW)).curated.get(COHORT, []))

    with ThreadPoolExecutor(1) as pool:
        collecting = pool.submit(collect)
        try:
            for turn in range(24):
                decide(real, f"reach-{turn % 2:04}", "keep" if turn % 4 < 2 else "drop", "", "lead")
                latest = publisher(real).publish(COHORT).latest
                for episode in released(real.store, COHORT, latest.number).values():
                    assert real.store.stat(COHORT.media(episode.videos["top"].sha256))
        finally:
            done.set()
        collecting.result()
    assert removed
    assert_whole(real)


def test_gc_leaves_a_release_that_was_cut_off(backends, tmp_path):
    three_releases(backends, tmp_path)
    store(backends, [filmed(tmp_path, 7)])

    def fail(*_):
        raise Unavailable("catalog", "planted")

    backends.releases.seal = fail
    with pytest.raises(Unavailable):
        publisher(backends).publish(COHORT)
    del backends.releases.seal
    assert "being published" in gc.find_garbage(backends, 1, NOW).skipped[0]


def test_gc_spares_the_video_of_an_episode_that_waits_in_kafka(real, tmp_path, monkeypatch):
    for module in (gc, claims):
        monkeypatch.setattr(module, "GRACE", timedelta(seconds=-5))
    waiting, orphan = filmed(tmp_path, 1), filmed(tmp_path, 2)
    real.log.append([as_record(real, waiting)])
    as_record(real, orphan)
    garbage = gc.find_garbage(real, 1, NOW, log_wait_s=0)
    assert (garbage.media, "1 records in the log" in garbage.skipped[0]) == ([], True)

    consumer, polled = real.log.consumer(), []
    while not polled:
        polled = consumer.poll(1)
    Batch(polled, real, SCORER).store()
    consumer.commit()
    consumer.close()
    gc.collect(real, gc.find_garbage(real, 1, NOW))
    assert [entry.key for entry in real.store.walk(keys.MEDIA)] == [
        keys.raw_media("local", waiting.videos["top"].sha256)
    ]


def test_gc_takes_only_old_raw_media_that_no_pack_names_and_ingest_has_not_claimed(backends, tmp_path):
    quarantined, recent, orphan, claimed = episodes = [filmed(tmp_path, n) for n in range(4)]
    quarantined.id = "taken"
    store(backends, [reach(9, id="taken"), quarantined])
    key = {episode: keys.raw_media("local", episode.videos["top"].sha256) for episode in episodes}
    for episode in episodes:
        as_record(backends, episode)
        age(backends, key[episode], 6 if episode is recent else 8)
    garbage = gc.find_garbage(backends, 1, NOW)
    assert {entry.key for entry in garbage.media} == {key[orphan], key[claimed]}
    assert claims.claim(backends.store, key[claimed])
    assert [entry.key for entry in gc.collect(backends, garbage).media] == [key[orphan]]
    assert len(list(backends.store.walk(keys.MEDIA))) == 3


def test_ingest_gives_way_while_an_old_video_is_being_collected(backends, tmp_path):
    as_record(backends, filmed(tmp_path, 1))
    (entry,) = backends.store.walk(keys.MEDIA)
    age(backends, entry.key)
    delete = backends.store.delete

    def claim_then_delete(key):
        del backends.store.delete
        with pytest.raises(Unavailable):
            claims.claim(backends.store, entry.key)
        delete(key)

    backends.store.delete = claim_then_delete
    assert claims.delete_unless_claimed(backends.store, entry.key)
    assert claims.claim(backends.store, entry.key) is None
