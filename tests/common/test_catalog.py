"""One contract, on SQLite and on real PostgreSQL."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from fleetsift.errors import Unavailable
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import Problem, Score, score_row
from fleetsift.releases.curated import ReleaseInfo
from fleetsift_client.errors import FleetsiftError
from fleetsift_common.backends import Backends
from fleetsift_common.catalog import schema
from fleetsift_common.catalog.edits import Edit
from fleetsift_common.catalog.episodes import Quarantined, Scored
from fleetsift_common.packs import PackLocation
from tests.gateway.samples import reach
from tests.gateways import migrate_to_version_0_1
from tests.scores import score_table
from tools.gateways import settings_of

PLACE = PackLocation("raw/packs/p", 2**33, 5)


@pytest.fixture(params=["sqlite", "postgresql"])
def empty(request, tmp_path):
    env = {"FLEETSIFT_DATA_DIR": tmp_path}
    if request.param == "postgresql":
        env |= request.getfixturevalue("postgres").settings(uuid.uuid4().hex)
    with Backends(settings_of(env)) as backends:
        yield backends


@pytest.fixture
def catalog(empty):
    empty.database.migrate()
    empty.store.create()
    return empty


def scored(number, digest="d", **labels):
    score = Score(
        "sawyer", {"motion": "1"}, values={"psd": 0.1 + 0.2, "effort": 5e-324}, problems=[Problem("gap", "at 1 s", 1.0)]
    )
    return Scored(score_row(reach(number, **labels), score), digest, "r1", datetime.now(UTC), PLACE, [])


def test_migrations_make_exactly_the_declared_tables(empty):
    with pytest.raises(Unavailable):
        empty.database.check()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: empty.database.migrate(), range(3)))
    empty.database.check()
    with empty.database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_a_catalog_of_version_0_1_migrates_and_its_episodes_can_be_relabelled(empty):
    """Its tables are those of the first migration, and its rows are written here as that version wrote them."""
    now, place = datetime.now(UTC), {"pack": "p", "pack_offset": 0, "pack_length": 1}
    row = {"episode_id": "old", "task": "pur", "robot": "sawyer", "psd": 0.5, "problems": "", "early_path": "1 2 3"}
    texts = {"digest": "d", "uploader": "r1", "robot_id": "", "operator": "ana", "media": "", "score_version": "1"}
    rows = {
        schema.tasks: {"id": "t", "task": "pur", "robot": "sawyer", "created_at": now, "revision": 1, "rewritten": 1},
        schema.episodes: {"id": "old", "task_id": "t", "revision": 1, "received_at": now, **texts, **place}
        | {"scores": json.dumps(row, separators=(",", ":")), "problems": "[]"},
        schema.quarantine: {"id": "q", "episode_id": "old", "uploader": "r1", "cause": "taken", "at": now, **place},
        schema.overrides: {"id": "1", "episode_id": "old", "decision": "keep", "note": "", "author": "lead", "at": now},
    }
    empty.store.create()
    with empty.database.writing() as connection:
        migrate_to_version_0_1(connection)
        connection.execute(sa.update(schema.clock).values(revision=1))
        for table, values in rows.items():
            connection.execute(table.insert().values(values))

    empty.database.migrate()
    empty.edits.add(Edit("1", now, "lead", labels={"task": "pour"}), ["old"])
    (task,) = empty.tasks.all()
    (scores,) = pa.concat_tables(empty.tasks.scores([task.id], 0)).to_pylist()
    assert (task.task, scores["task"], scores["psd"], scores["early_path"]) == ("pour", "pour", 0.5, [1, 2, 3])
    assert [each.decision for each in empty.overrides.of_tasks([task.id])] == ["keep"]
    assert empty.episodes.count_quarantined() == 1
    empty.edits.add(Edit("2", now, "lead", undoes="1"))
    assert empty.episodes.find(["old"])["old"].task == "pur"


def test_once_migrated_the_catalog_stops_curators_of_version_0_1_but_not_its_ingest(empty):
    old = sa.MetaData()
    with empty.database.writing() as connection:
        migrate_to_version_0_1(connection)
        old.reflect(connection)
    empty.database.migrate()
    for name in ("tombstones", "releases"):  # what a worker and a publisher read first
        with pytest.raises(Unavailable), empty.database.reading() as connection:
            connection.execute(old.tables[name].select())
    with empty.database.reading() as connection:
        assert not connection.execute(old.tables["tokens"].select()).all()


def test_an_older_fleetsift_will_not_migrate_a_newer_catalog(catalog):
    with catalog.database.writing() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(FleetsiftError, match="newer"):
        catalog.database.migrate()


def test_scores_come_back_exactly(catalog):
    task = "".join(chr(0x4E00 + 7 * n) for n in range(2000)) + "'; --\t\\\n"
    rows = [
        scored(1, task=task, started_at=datetime(2026, 1, 2, 3, 4, 5, 678, UTC), success=False),
        scored(2, task=task),
    ]
    catalog.episodes.add(rows, [], {})
    (found,) = catalog.tasks.all()
    table = pa.concat_tables(catalog.tasks.scores([found.id], 0)).sort_by("episode_id")
    assert found.task == task
    unknown = {field.name: "" for field in table.schema if field.type == pa.string()}
    assert table.drop_columns("edited_labels").equals(score_table([unknown | each.row for each in rows]))
    stored = catalog.episodes.find(["reach-0001", "absent"])
    assert [(each.place, each.problems) for each in stored.values()] == [(PLACE, [Problem("gap", "at 1 s", 1.0)])]


def test_racing_workers_store_each_episode_once(catalog):
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: catalog.episodes.add([scored(n % 40) for n in range(50)], [], {}), range(4)))
    assert sorted(len(new) for new, _ in outcomes) == [0, 0, 0, 40]
    assert catalog.episodes.count_quarantined() == 0


def test_other_content_under_a_taken_id_is_quarantined_once(catalog):
    catalog.episodes.add([scored(1, "first"), scored(1, "second")], [Quarantined("x", "a\0", "", "bad\0", PLACE)], {})
    catalog.episodes.add([scored(1, "second")], [], {})
    assert catalog.episodes.find(["reach-0001"])["reach-0001"].digest == "first"
    assert sorted(each.id for each in catalog.episodes.quarantined()) == ["second", "x"]


def test_each_step_of_a_release_is_taken_once(catalog):
    info = ReleaseInfo("t", "r", 1, "2026-01-01T00:00:00+00:00", {}, "1", "0", {}, {})
    assert catalog.releases.plan(info, "a")
    assert not catalog.releases.plan(info, "b")
    catalog.releases.seal(info, b"first manifest")
    catalog.releases.seal(info, b"second manifest")
    assert catalog.releases.content(info)[2] == b"first manifest"
    assert [catalog.releases.mark_published(info) for _ in range(2)] == [True, False]
    assert catalog.releases.unfinished() == []


def test_placements_come_back_with_their_files_and_videos(catalog):
    cohort = Cohort("t", "r")
    assert len(catalog.releases.placements(cohort)) == 0
    catalog.releases.place(cohort, "first", {"a": [], "b": ["1", "2"], "c": []})
    catalog.releases.place(cohort, "second", {"b": [], "d": ["3"]})
    catalog.releases.place(Cohort("t", "another"), "third", {"e": []})
    rows = sorted(tuple(row.values()) for row in catalog.releases.placements(cohort).to_pylist())
    assert rows == [("a", "first", []), ("b", "first", ["1", "2"]), ("c", "first", []), ("d", "second", ["3"])]


def test_a_lock_has_one_holder(catalog):
    entered = threading.Event()

    def enter():
        with catalog.database.lock("name"):
            entered.set()

    with catalog.database.lock("name"):
        threading.Thread(target=enter).start()
        with catalog.database.lock("another name"):
            assert not entered.wait(0.3)
    assert entered.wait(30)


def test_tokens_are_stored_hashed_and_can_expire_or_be_revoked(catalog):
    secret = catalog.tokens.create("arm-1")
    catalog.tokens.create("arm-2", expires_at=datetime.now(UTC) - timedelta(seconds=1))
    catalog.tokens.create("arm-3")
    assert catalog.tokens.revoke("arm-3") == 1
    assert [each.state() for each in catalog.tokens.all()] == ["active", "expired", "revoked"]
    assert secret not in repr(catalog.tokens.all())


@pytest.mark.parametrize("url", ["postgresql://user:pa@secret@127.0.0.1/db", "mysql://user:secret@127.0.0.1", "secret"])
def test_a_url_that_cannot_be_right_is_refused_without_being_shown(url):
    with pytest.raises(FleetsiftError, match="must look like") as raised:
        Backends(settings_of({"FLEETSIFT_CATALOG": url}))
    assert "secret" not in str(raised.value)
