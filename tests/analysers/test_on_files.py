"""A user's analyser works with no other edit, and whatever it does costs no episode."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleetsift
from fleetsift.analysers import Analyser, Metric, registry
from fleetsift.analysers.motion.analyser import Motion
from fleetsift.analysers.score_tables import flattened, read_table, structured, write_table
from fleetsift.analysers.scoring import LocalScorer
from fleetsift.model.scores import Problem, Severity, tag
from fleetsift.readers.video_writing import encode_frames
from fleetsift.robots.profiles import Profiles
from fleetsift_client.episode import Series, Video
from fleetsift_client.errors import FleetsiftError
from tests.analysers.plugins import EXAMPLE, Fragile
from tests.gateway.samples import reach
from tests.manual import follows
from tests.scores import score_table


def pressing(number, newtons, **labels):
    episode = reach(number, **labels)
    force = np.zeros((len(episode.time), 3))
    force[50, 2] = newtons
    episode.series["force"] = Series(force)
    return episode


def by_id(table):
    return {row["episode_id"]: row for row in table.to_pylist()}


@follows("docs/extending.md")
def test_the_example_shows_in_scores_policies_verdicts_and_the_report(doc, install, tmp_path):
    assert doc.take("class Force")[1] in (EXAMPLE / "force_analyser.py").read_text()
    entry_point, policy = doc.files("toml")
    assert entry_point in (EXAMPLE / "pyproject.toml").read_text()
    doc.take("pip install")
    doc.take("def read(path, context)")  # tests/readers/test_reader.py registers and runs it
    episodes = [*(pressing(n, 30 - n) for n in range(12)), pressing(12, 90)]
    fleetsift.curate(episodes, tmp_path / "plain", format="parquet", discard=0)
    (tmp_path / "policy.toml").write_text(policy)
    doc.env |= install()
    doc.execute("fleetsift curate plain/dataset --out out --policy policy.toml --discard 0.25 --format parquet")
    rows = list(by_id(read_table(tmp_path / "out/verdicts.csv")).values())
    assert [row["peak_force"] for row in rows] == [*range(30, 18, -1), 90]
    assert [row["verdict"] for row in rows] == ["rejected"] * 3 + ["accepted"] * 9 + ["rejected"]
    assert (rows[-1]["reason"], "pressed with 90 N" in rows[-1]["detail"]) == ("hard_contact", True)
    report = (tmp_path / "out/report.html").read_text()
    assert ("Peak force" in report, "Hard contact" in report) == (True, True)


def test_an_analyser_that_raises_crashes_or_hangs_costs_no_episode_and_no_other_result(install):
    causes = {
        "raises": "RuntimeError: planted",
        "crashes": "crashed",
        "hangs": "had not finished after 1 s",
        "undeclared": "'no_such_code' is not among its problems",
        "bloated": "ends is longer than",
    }
    episodes = [pressing(n, 5, operator=operator) for n, operator in enumerate(["fine", *causes, "fine"])]
    alone = LocalScorer(Profiles(), analysers=[Motion]).table(episodes)
    install("Fragile")
    verdicts = fleetsift.select(fleetsift.score(episodes))
    assert verdicts["psd"].equals(alone["psd"])
    assert verdicts["peak_force"].to_pylist() == [5] * 7
    assert verdicts["verdict"].to_pylist() == ["accepted"] * 7
    assert verdicts["samples"].to_pylist() == [-100, *[None] * 5, -106]
    for row in verdicts.to_pylist():
        notes = [each["detail"] for each in row["problems"] if each["code"] == "analyser_failed"]
        assert [causes[row["operator"]] in note for note in notes] == [True] * (row["operator"] != "fine")


def test_videos_are_cut_out_of_a_dataset_for_the_analyser_and_a_crash_costs_only_its_episode(install, tmp_path):
    episodes = []
    for number in range(3):
        episode, path = reach(0, 61, id=f"e{number}"), tmp_path / f"{number}.mp4"
        episode.series["position"].values[:] *= 1 + number / 10
        encode_frames(np.full((61, 32, 32, 3), 50 * number, np.uint8), 20, path)
        episodes.append(replace(episode, videos={"top": Video.from_file(path, episode.time)}))
    fleetsift.curate(episodes, tmp_path / "out")
    (crash := tmp_path / "crash").write_bytes(b"crash")
    install("Bytes")
    assert all(size > 500 for size in fleetsift.score(tmp_path / "out/dataset")["video_bytes"].to_pylist())
    unfilmed = reach(6, task="unfilmed")
    mixed = [episodes[0], reach(5, videos={"top": Video.from_file(crash)}), unfilmed, episodes[1]]
    verdicts = fleetsift.select(fleetsift.score(mixed))
    assert verdicts["verdict"].to_pylist() == ["accepted", "invalid", "accepted", "accepted"]
    assert "the bytes analyser failed on it" in verdicts["detail"][1].as_py()
    assert verdicts["video_bytes"].to_pylist() == [
        episodes[0].videos["top"].size,
        None,
        None,
        mixed[3].videos["top"].size,
    ]


def test_a_column_that_is_taken_or_an_analyser_that_cannot_be_loaded_is_named(install):
    class Twin(Analyser):
        name, metrics = "twin", {"psd": Metric("", "", "")}

    with pytest.raises(FleetsiftError, match=r"Twin: the column 'psd' is taken by the analyser .*Motion"):
        registry.check_names((Motion, Fragile, Twin))
    install("Absent")
    with pytest.raises(FleetsiftError, match="plugins:Absent cannot be loaded"):
        fleetsift.score([reach(1)])


def test_declarations_load_without_the_heavy_libraries():
    program = "import sys, fleetsift.analysers.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numba", "av", "pinocchio", "scipy"} & set(loaded)


TEXT = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=6).filter(lambda t: "|" not in t)
TRICKY = st.sampled_from(["007", "1e3", "true", "NA", "=1+1", "2026-01-05", "psd", "a,b", '"'])
PROBLEM = st.builds(
    Problem, st.sampled_from(["gap", "own_code2"]), TEXT, severity=st.sampled_from(list(map(str, Severity)))
)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@given(
    st.lists(
        st.tuples(st.dictionaries(TEXT | TRICKY, TEXT | TRICKY, max_size=3), st.lists(PROBLEM, max_size=3)), max_size=4
    )
)
def test_tags_and_problems_survive_a_file(tmp_path_factory, suffix, episodes):
    order = list(Severity)
    table = score_table(
        {
            "episode_id": f"e{number}",
            "episode_tags": sorted(tags.items()),
            "problems": [each.cell() for each in sorted(problems, key=lambda each: order.index(each.severity))],
        }
        for number, (tags, problems) in enumerate(episodes)
    )
    write_table(table, path := tmp_path_factory.getbasetemp() / f"table.{suffix}")
    read = read_table(path)
    assert read["problems"].to_pylist() == table["problems"].to_pylist()
    for key in {key for tags, _ in episodes for key in tags}:
        assert tag(read, key).to_pylist() == [tags.get(key, "") for tags, _ in episodes]


def test_a_file_has_plain_columns_also_with_thousands_of_kinds_of_tag(tmp_path):
    table = score_table({"episode_tags": [(f"key{n}", "x")], "early_path": [0.5, -1]} for n in range(3000))
    write_table(table, tmp_path / "t.parquet")
    plain = pq.read_table(tmp_path / "t.parquet")
    assert not any(pa.types.is_nested(field.type) for field in plain.schema)
    assert (plain.num_columns < 200, plain["early_path"][0].as_py()) == (True, "0.5 -1")
    assert structured(plain)["episode_tags"].equals(table["episode_tags"])
    assert flattened(table.slice(0, 2)).column_names[-2:] == ["tag.key0", "tag.key1"]


def test_a_spreadsheets_capitals_and_no_break_spaces_change_nothing(tmp_path):
    (path := tmp_path / "t.csv").write_text("PSD,PROBLEMS,TAG.badge\n1,gap: long\xa0|\xa0jump: far,007\n", "utf-8")
    (row,) = read_table(path).to_pylist()
    assert ([each["code"] for each in row["problems"]], row["episode_tags"]) == (["gap", "jump"], [("badge", "007")])
