"""What version 1 of every stored format holds must open in each later fleetsift. Never remake the archive.

It is an embedded gateway's data folder, with simulated episodes: reaches 0 to 11 in release 1 (reach 0 has a video, and
reach 11 was kept by an override), a tag, a conflict, a malformed record, an erased operator, a token, and reach 12
waiting in the log.
"""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

from fleetsift.datasets import open_release
from fleetsift.model.cohort import Cohort
from fleetsift.releases.definition import Narrowing
from fleetsift.releases.opening import Choice, Opener
from fleetsift_api.v1 import curator_pb2
from fleetsift_common.catalog import schema
from tests.gateway.samples import connect, deliver, publish, reach, released, settled, status
from tests.gateways import backends_of, migrate_to_version_0_1
from tools.gateways import Cluster, Embedded
from tools.process import wait_until

COHORT = Cohort("reach", "sawyer")


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("stored-v1.tar.gz")) as archive:
        archive.extractall(tmp_path / "gateway", filter="data")
    return tmp_path


def sides(gateway, release):
    opener = Opener(gateway.bucket, gateway.data_dir / "cache")
    manifest = opener.training_set(Choice(release=release), Narrowing(validation=0.5)).manifest
    return {row["episode_id"]: row["split"] for row in manifest.to_pylist()}


def test_its_release_opens(folder):
    release = open_release(str(folder / "gateway" / "bucket"), release="pinned", cache=folder / "cache")
    episodes = {episode.id: episode for episode in release.episodes()}
    assert len(episodes) == release.info.counts["accepted"]
    assert episodes["reach-0000"].videos["top"].path.read_bytes() == b"stands in for a video"
    np.testing.assert_allclose(episodes["reach-0011"].series["position"].values, reach(11).series["position"].values)


def test_the_steps_that_its_manual_gave_for_an_upgrade_still_succeed(folder, fleetsift):
    for step in ("setup", "rescore"):
        fleetsift(step, env=Embedded(folder).env)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_its_gateway_goes_on(folder, fleetsift, rebuilt):
    gateway = Embedded(folder)
    if rebuilt:
        (gateway.data_dir / "catalog.sqlite").unlink()
        fleetsift("rebuild", env=gateway.env)
    with gateway, connect(gateway) as connection, backends_of(gateway) as backends:
        assert settled(connection, [("reach-0012", "")])[0].state == curator_pb2.STATE_SCORED
        assert deliver(connection, [reach(20, operator="erased")])[0].state == curator_pb2.STATE_ERASED
        deliver(connection, [reach(n, id=f"later-{n}") for n in range(30, 36)])
        wait_until(lambda: not status(connection).cohorts[0].waiting, "the old episodes to be analysed")
        now = status(connection)
        assert (now.cohorts[0].accepted + now.cohorts[0].rejected, now.quarantined) == (18, 2)
        # What stands in for its video cannot be decoded, so reach 0 stays only in the release that was published.
        assert connection.lookup([("reach-0000", "")], standing=True)[0].reason == "camera_undecodable"
        assert "reach-0000" in released(backends.store, COHORT, 1)
        number = publish(connection)[0].release
        assert number > 1
        assert {"reach-0011", "later-30"} <= released(backends.store, COHORT, number).keys()
        first, second = sides(gateway, 1), sides(gateway, number)
        assert {(side, second[each]) for each, side in first.items() if each in second} == {
            ("train", "train"),
            ("validation", "validation"),
        }
        assert connection.lookup([("reach-0011", "")], standing=True)[0].reason == "override"
        assert [token.name for token in backends.tokens.all()] == ([] if rebuilt else ["arm-1"])


def move_to_servers(data_dir, backends):
    """Put the archive's data in S3, Kafka and PostgreSQL, with the catalog's tables as version 1 had them."""
    backends.store.create()
    for file in filter(Path.is_file, (data_dir / "bucket").rglob("*")):
        backends.store.put(file.relative_to(data_dir / "bucket").as_posix(), file.read_bytes())
    backends.log.create()
    with closing(sqlite3.connect(data_dir / "log.sqlite")) as log:
        backends.log.append([value for (value,) in log.execute("SELECT value FROM records")])

    old, tables = sa.create_engine(f"sqlite:///{data_dir}/catalog.sqlite", poolclass=sa.NullPool), sa.MetaData()
    with old.connect() as source, backends.database.writing() as target:
        migrate_to_version_0_1(target)
        target.execute(schema.clock.delete())
        tables.reflect(source, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            if rows := source.execute(table.select()).mappings().all():
                target.execute(table.insert(), rows)


def test_on_real_servers_it_upgrades_and_releases_with_only_the_set_up_job(folder, kafka, postgres, minio):
    cluster = Cluster(folder, kafka, postgres, minio, curators=1, video=True)
    with backends_of(cluster) as backends:
        move_to_servers(folder / "gateway", backends)
    with cluster, connect(cluster) as connection, backends_of(cluster) as backends:
        assert settled(connection, [("reach-0012", "")])[0].state == curator_pb2.STATE_SCORED
        wait_until(lambda: not status(connection).cohorts[0].waiting, "the old episodes to be analysed")
        assert (number := publish(connection)[0].release) > 1
        assert {"reach-0011", "reach-0012"} <= released(backends.store, COHORT, number).keys()
        assert "reach-0000" in released(backends.store, COHORT, 1)
        assert [token.name for token in backends.tokens.all()] == ["arm-1"]
