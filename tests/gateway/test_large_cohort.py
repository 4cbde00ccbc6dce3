"""A large cohort's scores are in temporary files, in pieces. That changes no verdict and no release."""

import tempfile
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from fleetsift.model import columns
from fleetsift.model.cohort import Cohort
from fleetsift.model.mapped import on_disk, release_pages
from fleetsift.releases import curated
from fleetsift.selection import index
from fleetsift.simulate.fleet import simulate_fleet
from fleetsift_common import packs
from fleetsift_common.backends import Backends
from fleetsift_common.settings import Settings
from fleetsift_curator import manifest, score_cache
from fleetsift_curator.policy_source import PolicySource
from fleetsift_curator.processing import process
from fleetsift_curator.publisher import Publisher
from fleetsift_curator.verdict_cache import VerdictCache
from tests.gateway.samples import SCORER, reach, released, store

COHORT = Cohort("reach", "panda")


@pytest.fixture
def backends(tmp_path):
    with Backends(Settings(data_dir=tmp_path / "data")) as opened:
        opened.set_up()
        yield opened


@pytest.fixture
def files(monkeypatch):
    """Makes pieces tiny. The list gains the length of each that is written to disk."""
    written = []
    monkeypatch.setattr(columns, "PIECE_ROWS", 16)
    monkeypatch.setattr(index, "_FEWEST_IN_PIECE", 1)
    monkeypatch.setattr(manifest, "_ROW_GROUP", 25)
    monkeypatch.setattr(score_cache, "on_disk", lambda table: written.append(len(table)) or on_disk(table))
    return written


def verdicts(cache, cohort=COHORT):
    return cache.view(cohort).table.sort_by("episode_id").to_pylist()


def score_again(backends, ids, scorer=SCORER):
    raw = packs.read(backends.store, [each.place for each in backends.episodes.find(ids).values()])
    backends.episodes.update(process(raw, backends.store, scorer)[0])


def test_a_cohort_that_grew_and_changed_in_pieces_has_the_verdicts_and_manifest_of_one_read_whole(backends, files):
    fleet = list(simulate_fleet(100, task="reach", defects=0.1, missed_grasps=0.1, command_faults=0.1))
    cache = VerdictCache(backends, PolicySource(""))
    for start in range(0, 100, 20):
        store(backends, fleet[start : start + 20][::-1])
        cache.view(COHORT)
    score_again(backends, [fleet[3].id, fleet[45].id])
    in_pieces = verdicts(cache)
    assert files == [20] * 5 + [21, 19]  # Only the two pieces that lost a row were written again.
    assert in_pieces == verdicts(VerdictCache(backends, PolicySource("")))

    info = Publisher(backends, cache, SCORER).publish(COHORT).latest
    rows = curated.read_manifest(backends.store, info).drop_columns(["data_file", "media", "split_position"])
    accepted = [{name: row[name] for name in rows.column_names} for row in in_pieces if row["verdict"] == "accepted"]
    assert rows.to_pylist() == accepted and len(released(backends.store, COHORT, 1)) == len(accepted) > 50


def test_a_cohort_on_disk_that_mixes_score_versions_is_selected_version_by_version(backends, files):
    class Newer:
        def score(self, episodes):
            return [replace(each, versions=each.versions | {"motion": "newer"}) for each in SCORER.score(episodes)]

    store(backends, map(reach, range(50)))
    score_again(backends, [f"reach-{number:04}" for number in range(0, 40, 2)], Newer())
    view = VerdictCache(backends, PolicySource("")).view(Cohort("reach", "sawyer"))
    assert [len(each.table) for each in view.selections] == [30, 20]
    assert len(view.table["episode_id"].unique()) == 50


def test_selection_goes_on_when_no_temporary_file_can_be_written(backends, files, monkeypatch, tmp_path):
    store(backends, map(reach, range(20)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert len(verdicts(VerdictCache(backends, PolicySource("")), Cohort("reach", "sawyer"))) == 20
    assert files == [20]


@pytest.mark.parametrize("seed", range(10))
def test_any_rows_can_be_taken_from_a_table_in_any_pieces(seed):
    random = np.random.default_rng(seed)
    lists = [None if random.random() < 0.2 else random.random(random.integers(4)).tolist() for _ in range(40)]
    whole = pa.table({"text": list(map(str, range(40))), "lists": lists})
    cuts = [0, *np.sort(random.integers(41, size=seed)), 40]
    pieces = pa.concat_tables(on_disk(whole[start:stop]) for start, stop in pairwise(cuts))
    rows = random.integers(40, size=5 * seed)
    release_pages()
    assert columns.take(pieces, rows).equals(whole.take(rows))
    vectors = index.unsorted_index(pieces)[rows].vectors("lists")
    assert [row[~np.isnan(row)].tolist() for row in vectors] == [lists[row] or [] for row in rows]
