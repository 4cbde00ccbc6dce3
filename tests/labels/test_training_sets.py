"""Splits, caps and pinned sets; and labels and the short list on files."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleetsift
from fleetsift.datasets.options import ExportOptions
from fleetsift.datasets.pull import pull
from fleetsift.releases.coverage import best_with_coverage
from fleetsift.releases.definition import Narrowing, pin, unpin
from fleetsift.releases.opening import Choice, Opener
from fleetsift.releases.splits import fill_gaps
from fleetsift.robots.profiles import Profiles
from fleetsift.util.streams import silently
from fleetsift_cli.summary import print_shortlist
from fleetsift_client.errors import FleetsiftError
from fleetsift_curator.upkeep.forget import forget
from fleetsift_curator.upkeep.gc import collect, find_garbage
from tests.datasets import samples
from tests.datasets.samples import contents, filmed
from tests.gateway.samples import reach, store
from tests.labels.desk import rebuilt

ALL = Choice(everything=True)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=40))
def test_any_share_of_the_positions_is_held_out_within_three_episodes_however_they_arrive(arrivals):
    positions = np.empty(0)
    for count in arrivals:
        positions = np.sort([*positions, *fill_gaps(positions, count)])
        assert np.abs(positions * len(positions) - (np.arange(len(positions)) + 0.5)).max() <= 2.5


def test_a_cap_takes_the_best_and_keeps_a_rare_place_and_a_rare_variant_that_rank_low():
    rng = np.random.default_rng(0)
    places, standing = rng.normal(0, 0.02, (200, 3)), rng.uniform(0.2, 1, 200)
    places[:10] += 0.5
    standing[:14] = rng.uniform(0, 0.1, 14)
    variants = ["rare" if 10 <= row < 14 else "usual" for row in range(200)]
    columns = {"standing": standing, "variant": variants, "grasp_place": places.tolist()}
    rows = best_with_coverage(pa.table(columns | {"episode_id": list(map(str, range(200)))}), np.ones(200), 40)
    assert len(rows) == 40
    assert {standing[:10].argmax(), 10 + standing[10:14].argmax()} <= set(rows)
    assert standing[rows[rows >= 14]].mean() > standing[14:].mean() + 0.15


@pytest.fixture
def opener(tmp_path):
    return Opener(str(tmp_path / "bucket"), tmp_path / "cache")


def deliver(desk, task, numbers, **labels):
    store(desk.backends, [reach(n, id=f"{task}-{n:04}".replace(" ", "-"), task=task, **labels) for n in numbers])
    desk.publisher.publish_all()


def sides(chosen):
    return dict(zip(*(chosen.manifest[name].to_pylist() for name in ("episode_id", "split")), strict=True))


def test_an_episode_and_its_copies_stay_on_one_side_through_intake_relabelling_gc_and_a_rebuild(new_desk, opener):
    deliver(desk := new_desk(), "pour", range(20))
    first = sides(opener.training_set(ALL, split := Narrowing(validation=0.2)))
    assert list(first.values()).count("validation") == 4
    dropped = desk.edit("task=pour and id~*1?", decision="drop")
    desk.edit("id~*[0-4]", "task=stir")
    deliver(desk, "pour", range(20, 30))
    collect(desk.backends, find_garbage(desk.backends, 1, timedelta(), 0))
    (desk := rebuilt(new_desk)).editor.undo(dropped.id, "lead")
    deliver(desk, "copied", range(20))
    later = sides(opener.training_set(ALL, split))
    assert first.items() <= later.items()
    assert all(later[key.replace("pour", "copied")] == side for key, side in first.items())


def test_tasks_are_chosen_by_name_or_pattern_and_a_moved_episode_comes_once(new_desk, opener):
    desk = new_desk()
    for number, task in enumerate(("pour tea", "Pour water", "stir")):
        deliver(desk, task, range(10 * number, 10 * number + 10), operator=f"op-{number}")

    def tasks(choice, **narrowing):
        return opener.training_set(choice, Narrowing(**narrowing)).manifest["cohort_task"].to_pylist()

    assert set(tasks(Choice(["pour*"]))) == {"pour tea", "Pour water"}
    assert set(tasks(Choice(["stir", "pour water", "pour w*"]))) == {"stir", "Pour water"}
    assert tasks(ALL, where=["operator=op-2"], max_episodes=4) == ["stir"] * 4
    assert sum(opener.training_set(ALL, Narrowing(max_hours=20 / 3600)).manifest["duration_s"].to_pylist()) <= 60
    capped = opener.training_set(Choice(["stir"]), Narrowing(validation=0.2, max_episodes=5))
    assert (len(capped.side("train")), len(list(capped.side("validation").episodes()))) == (4, 1)
    with pytest.raises(FleetsiftError, match="no release for the task 'wipe'; choose --task from"):
        tasks(Choice(["stir", "wipe"]))
    with pytest.raises(FleetsiftError, match="no episode matches operator=op-9; there is 'op-"):
        tasks(ALL, where=["operator=op-9"])

    desk.edit("id=pour-tea-0000", "task=stir")
    desk.publisher.publish(desk.verdicts.cohort_of("stir", "sawyer"))
    assert (len(moved := tasks(ALL)), moved.count("stir")) == (30, 11)


def test_a_pinned_set_keeps_its_releases_until_it_is_unpinned_or_erased(new_desk, opener):
    deliver(desk := new_desk(), "pour", range(3), operator="Zebedee")
    chosen = opener.training_set(ALL, Narrowing(["operator=Zebedee"]))
    for name in ("a/../b", "a/../b", "other"):
        pin(opener.store, replace(chosen.definition, name=name))
    deliver(desk, "pour", [3])
    with pytest.raises(FleetsiftError, match="already names another"):
        pin(opener.store, replace(opener.training_set(ALL, Narrowing()).definition, name="other"))

    garbage = find_garbage(desk.backends, 1, timedelta(), 0)
    assert not any(garbage.releases.values())
    unpin(opener.store, "other")
    assert len(fleetsift.open_release(opener.bucket, training_set="a/../b", cache=opener.cache)) == 3
    forget(desk.backends, "Zebedee")
    with pytest.raises(
        FleetsiftError, match=r"set 'a/\.\./b' cannot be opened: release 1 of pour on sawyer was withdr"
    ):
        opener.pinned("a/../b")
    assert not any(b"Zebedee" in data for data in desk.objects("curated/").values())


def test_video_that_is_encoded_anew_gives_the_same_bytes_again(new_desk, opener, tmp_path):
    store((desk := new_desk()).backends, [filmed(samples.reach(n), tmp_path, mark=n) for n in range(2)])
    desk.publisher.publish_all()
    for out in "ab":
        (report,) = pull(
            opener.training_set(ALL, Narrowing()), tmp_path / out, Profiles(), ExportOptions(fps=20), silently
        ).values()
        assert any("encoded anew" in each for each in report.notes)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("format", ["lerobot-v2.1", "robomimic", "parquet"])
def test_every_format_is_split(new_desk, opener, tmp_path, format):
    deliver(new_desk(), "pour", range(5))
    chosen, options = opener.training_set(ALL, Narrowing(validation=0.4)), ExportOptions(format)
    pull(chosen, tmp_path / "out", Profiles(), options, silently)
    datasets = json.loads((tmp_path / "out/mixture.json").read_text())["datasets"]
    assert [(each["path"], each["episodes"], each["share"]) for each in datasets] == [
        ("train", 3, 1),
        ("validation", 2, 1),
    ]


def test_the_short_list_goes_by_episode_number(capsys):
    outcomes = {10: ("accepted", ""), 2: ("accepted", ""), 3: ("invalid", "cut_short"), 7: ("rejected", "shaky")}
    rows = [
        {"source": f"cubes#episode_{n:06}", "verdict": verdict, "reason": reason, "review_flags": "Odd." * (n == 10)}
        for n, (verdict, reason) in outcomes.items()
    ]
    print_shortlist(pa.Table.from_pylist([*rows, rows[0] | {"source": "loose.csv"}]))
    _, delete, again, look, train = (line.strip() for line in capsys.readouterr().out.splitlines())
    assert (delete, again) == ("Delete: 3 (cut short)", "Record again: 7 (shaky)")
    assert look == "Look at: 10 (flagged for review)"
    assert train.endswith("--dataset.episodes='[2,10]'")


def test_a_file_of_overrides_relabels_the_verdicts_and_the_dataset(tmp_path):
    rows = ["Episode ID;Task;success;New Operator;tag.Site", "reach-0000;pour;;bo;Oslo", "reach-0001;;No;;", "x;a;;;"]
    (overrides := tmp_path / "labels.csv").write_text("\n".join(rows))
    notes = []
    result = fleetsift.curate(map(reach, range(3)), tmp_path / "out", overrides=overrides, note=notes.append)
    assert result.verdicts["cohort_task"].to_pylist() == ["pour", "reach", "reach"]
    assert (result.verdicts["reason"][1].as_py(), sum(": x" in each for each in notes)) == ("failed", 1)
    first, _ = pq.read_table(tmp_path / "out/dataset/meta/episodes").to_pylist()
    assert (first["tasks"], first["operator"], first["episode_tags"]) == (["pour"], "bo", '{"Site": "Oslo"}')

    overrides.write_text("episode_id,task,verdict,decision\nreach-0000,as it was then,accepted,drop")
    assert fleetsift.select(fleetsift.score([reach(0)]), overrides=overrides)["task"].to_pylist() == ["reach"]
