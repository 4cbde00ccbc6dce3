"""`fleetsift curate`, as someone with a folder of recordings runs it."""

import csv
import json
from dataclasses import replace

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from fleetsift.formats.episode_table import write_episode
from fleetsift.formats.read import Reader
from tests.datasets.samples import JOINT_NAMES, Written, contents, export, filmed, reach, read_picture


def save(episodes, folder):
    for episode in episodes:
        write_episode(episode, folder / f"{episode.id}.parquet")
    return folder


def accepted(out):
    with (out / "verdicts.csv").open(encoding="utf-8-sig") as file:
        return [row["episode_id"] for row in csv.DictReader(file) if row["verdict"] == "accepted"]


def test_tasks_share_a_dataset_and_a_second_run_replaces_it_without_touching_the_input(fleetsift, tmp_path, out):
    source = save([reach(number, task=("pour", "wipe")[number % 2]) for number in range(20)], tmp_path / "in")
    before = contents(source)
    fleetsift("curate", source, "--out", out, "--discard", "0")
    assert Written(out / "dataset").info["total_episodes"] == 20
    (out / "overrides.csv").write_text("episode_id,decision\nreach-019,keep\n")
    fleetsift("curate", source, "--out", out, "--overrides", out / "overrides.csv")
    written = Written(out / "dataset")
    assert written.labels("episode_id") == accepted(out)
    assert (written.info["total_episodes"], written.info["total_tasks"]) == (13, 2)
    assert contents(source) == before


def test_each_robot_model_gets_a_dataset_of_its_own(fleetsift, tmp_path, out):
    done = fleetsift("curate", save([reach(0), reach(1, robot="homemade")], tmp_path / "in"), "--out", out)
    assert "2 robot models cannot share a dataset" in done.stderr
    assert Written(out / "dataset/so101").labels("episode_id") == ["reach-000"]
    assert Written(out / "dataset/homemade").labels("episode_id") == ["reach-001"]


def test_the_verdicts_survive_an_export_that_fails(fleetsift, tmp_path, out):
    source = save([reach(0), reach(1), filmed(reach(2), tmp_path)], tmp_path / "in")
    assert "run 2: has the cameras top" in fleetsift("curate", source, "--out", out, ok=False).stderr
    assert len(accepted(out)) == 3
    assert not (out / "dataset").exists()
    assert "run 2: has the cameras top" in fleetsift("curate", source, "--out", out, "--skip-mismatched").stderr


@pytest.mark.parametrize(
    ("where", "message"), [("in/out", "is inside the input"), (".", "holds the input"), ("other", "holds other data")]
)
def test_an_output_that_could_harm_data_is_refused(fleetsift, tmp_path, where, message):
    save([reach(0)], tmp_path / "in")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/verdicts.csv").write_text("mine")
    before = contents(tmp_path)
    assert message in fleetsift("curate", tmp_path / "in", "--out", tmp_path / where, ok=False).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("format", ["lerobot-v3", "lerobot-v2.1", "robomimic"])
def test_an_export_reads_back_with_its_values_and_labels(tmp_path, out, format):
    episodes = [filmed(reach(n, operator="Ana María", robot_id="arm-1", success=True), tmp_path) for n in range(2)]
    export(episodes, out, format=format)
    for found, episode in zip(Reader([out]).episodes(videos=tmp_path / "scratch"), episodes, strict=True):
        for label in ("id", "task", "robot", "operator", "robot_id", "success"):
            assert getattr(found, label) == getattr(episode, label)
        assert all(np.array_equal(found.series[name].values, each.values) for name, each in episode.series.items())
        assert len(found.videos) == 1


def test_robomimic_has_its_groups_masks_and_pictures(tmp_path, out):
    episodes = [filmed(reach(n, operator=name), tmp_path, mark=n) for n, name in enumerate(["ana", "ben"])]
    export([replace(each, tags={"robomimic.masks": "train"}) for each in episodes], out, format="robomimic")
    with h5py.File(out / "dataset.hdf5") as file:
        assert file["data"].attrs["total"] == sum(len(each.time) for each in episodes)
        assert json.loads(file["data"].attrs["env_args"])["env_kwargs"]["control_freq"] == 30
        assert {name: list(mask) for name, mask in file["mask"].items()} == {
            "train": [b"demo_0", b"demo_1"],
            "operator_ana": [b"demo_0"],
            "operator_ben": [b"demo_1"],
        }
        demo = file["data/demo_1"]
        assert [read_picture(image) for image in demo["obs/top"]] == [(k, 1) for k in range(demo.attrs["num_samples"])]
        assert tuple(demo["obs/robot0_joint_pos"].attrs["names"]) == JOINT_NAMES
        assert np.flatnonzero(demo["dones"]).tolist() == [len(demo["actions"]) - 1]


def test_a_real_lerobot_dataset_keeps_its_states_and_actions(fleetsift, data, out):
    source = data / "lerobot-v3-so101"
    fleetsift("curate", source, "--out", out, "--joint-unit", "percent")
    rows = pq.read_table(source / "data")
    for key in ("observation.state", "action"):
        assert np.array_equal(Written(out / "dataset").column(key), rows[key].to_pylist())
