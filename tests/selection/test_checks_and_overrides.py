from datetime import UTC, datetime

import pytest

from fleetsift.selection.overrides import Override, read_overrides, unmatched
from fleetsift.selection.policy import Policy
from fleetsift.selection.select import select
from fleetsift_client.errors import FleetsiftError
from tests.scores import score_table


def test_each_flaw_is_named_and_takes_no_part_in_the_ranking(rows, verdicts):
    made = rows(20)
    made[1]["problems"] = "gap: no samples for 2 s | jump: wrist leapt"
    made[2]["fingerprint"] = made[3]["fingerprint"] = "same"
    made[4]["success"] = False
    made[5] |= {"length_m": 0.2, "duration_s": 1.0}
    made[6]["psd"] = float("inf")
    result = verdicts(made)
    assert [(result[f"e{index}"]["verdict"], result[f"e{index}"]["reason"]) for index in (1, 3, 4, 5, 6)] == [
        ("invalid", "gap"),
        ("invalid", "duplicate"),
        ("rejected", "failed"),
        ("invalid", "cut_short"),
        ("invalid", "bad_score"),
    ]
    assert result["e1"]["detail"] == "no samples for 2 s | jump: wrist leapt"
    assert "e2.csv" in result["e3"]["detail"] and "0.2 m in 1 s" in result["e5"]["detail"]
    assert sum(row["standing"] is not None for row in result.values()) == 15


def test_a_problems_severity_decides_between_invalid_rejected_and_flagged(rows, verdicts):
    made = rows(3)
    stated = [("review", "dim", "the picture is dim"), ("reject", "missed", "It missed."), ("invalid", "gap", "long")]
    for count, row in enumerate(made, 1):
        row["problems"] = [
            dict(zip(("severity", "code", "detail"), each, strict=True)) for each in stated[:count][::-1]
        ]
    assert [(row["verdict"], row["reason"], row["review_flags"]) for row in verdicts(made).values()] == [
        ("accepted", "too_few_to_rank", "The picture is dim."),
        ("rejected", "missed", "The picture is dim."),
        ("invalid", "gap", ""),
    ]


def test_sentences_written_in_pieces_reach_the_right_rows(rows, verdicts, monkeypatch):
    made = rows(60, spreads=(0.05, 0.6))[::-1]
    for index in range(0, 60, 9):
        made[index]["problems"] = f"not_finite: at {index} s"
    overrides = {row["episode_id"]: Override("keep", row["source"]) for row in made[::6]}
    whole = verdicts(made, overrides)
    monkeypatch.setattr("fleetsift.model.columns.PIECE_ROWS", 7)
    assert verdicts(made, overrides) == whole
    assert whole[made[18]["episode_id"]]["detail"] == "at 18 s (An override cannot keep it.)"


def test_quick_or_direct_or_a_shorter_variant_is_not_cut_short(rows, verdicts):
    made = rows(30) + rows(5, prefix="near", variant="near", length_m=0.1, duration_s=1.0)
    made[0]["duration_s"], made[1]["length_m"] = 1.0, 0.1
    assert "cut_short" not in {row["reason"] for row in verdicts(made).values()}


def test_a_repeated_id_is_a_duplicate_within_its_cohort_only(rows):
    table = select(score_table(rows(2) + rows(1) + rows(1, task="fold")), Policy())
    assert table["reason"].to_pylist() == ["too_few_to_rank", "too_few_to_rank", "duplicate", "too_few_to_rank"]


def test_a_keep_moves_no_other_verdict(rows, verdicts):
    made = rows(20)
    before = verdicts(made)
    worst = max(before, key=lambda key: before[key]["cost"])
    keep = Override("keep", "rare grasp", "op1", datetime(2026, 3, 1, tzinfo=UTC))
    after = verdicts(made, {worst: keep, f"{worst}.csv": Override("drop")})
    assert after.pop(worst)["detail"] == "Kept by op1 on 2026-03-01: rare grasp"
    assert after == {key: before[key] for key in after}


def test_episodes_that_were_dropped_or_failed_are_nobodys_peers(rows, verdicts):
    made, quick = rows(20), rows(10, seed=1, prefix="q", psd=100.0, psd_ac=10.0)
    dropped = verdicts(made + quick, {f"{row['source']}": Override("drop") for row in quick})
    failed = verdicts(made + [row | {"success": False} for row in quick])
    assert dropped["q0"]["detail"] == "Dropped by a person."
    assert all(dropped[key] == failed[key] == row for key, row in verdicts(made).items())


@pytest.mark.parametrize(
    ("problems", "verdict"),
    [("gap: long", "accepted"), ("gap: long | not_finite: NaN", "invalid"), ("time_backwards: by 1 s", "invalid")],
)
def test_an_override_keeps_an_invalid_episode_only_if_it_can_be_trained_on(rows, verdicts, problems, verdict):
    row = verdicts(rows(1, problems=problems), {"e0": Override("keep")})["e0"]
    assert row["verdict"] == verdict
    assert ("cannot keep" in row["detail"]) == (verdict == "invalid")


@pytest.mark.parametrize(
    "content",
    [
        "episode_id,source,decision,note\n007,,keep,'=fine\n,b.csv,drop,\nc,,,\n",
        "\ufeffMy review\r\n\r\nEpisode ID;Source;Decision;Note\r\n007;;KEEP;=fine\r\n;;;\r\n; b.csv ;Drop\r\n",
    ],
)
def test_overrides_are_read_as_people_save_them(tmp_path, content):
    (tmp_path / "o.csv").write_text(content)
    assert read_overrides(tmp_path / "o.csv") == {"007": Override("keep", "=fine"), "b.csv": Override("drop")}


def test_a_decisions_date_may_be_as_a_spreadsheet_saved_it(tmp_path):
    (tmp_path / "o.csv").write_text("episode_id,decision,at\na,keep,3/31/2026\nb,keep,4/1/2026 14:00\n")
    instants = [each.at for each in read_overrides(tmp_path / "o.csv").values()]
    assert instants == [datetime(2026, 3, 31, tzinfo=UTC), datetime(2026, 4, 1, 14, tzinfo=UTC)]


def test_decisions_added_to_a_verdict_table_are_never_overwritten(fleetsift, tmp_path):
    fleetsift("simulate", "--episodes", 2, "--defects", 0, "--out", tmp_path / "in")
    fleetsift("curate", "in", "--out", "out", cwd=tmp_path)
    header, *lines = (file := tmp_path / "out/verdicts.csv").read_text().splitlines()
    file.write_text(edited := "\n".join([f"{header},decision", *(f"{line},keep" for line in lines)]))
    for command in (("curate", "in", "--out", "out"), ("select", file, "--out", "out/verdicts.csv")):
        assert "would replace your decisions" in fleetsift(*command, "--overrides", file, cwd=tmp_path, ok=False).stderr
    assert file.read_text() == edited
    assert fleetsift("select", file, "--overrides", file).stdout.count("Kept by a person") == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("episode_id,decision\na,maybe", "line 2: decision: 'maybe' is not one of keep, drop"),
        ("episode_id,decision\na,keep\na,drop", "line 3: a is both kept and dropped"),
        ("episode_id,decision\n,keep", "no episode_id or source"),
        ("episode_id,decision,at\na,keep,soon", "at: 'soon'"),
        ("episode_id,verdict\na,keep", "needs a header"),
        ("episode_id,decision,note\na,keep,slow, but fine\nb,drop,spilt", "line 2 has 4 values"),
    ],
)
def test_a_bad_overrides_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "o.csv").write_text(content)
    with pytest.raises(FleetsiftError, match=message):
        read_overrides(tmp_path / "o.csv")


def day(number):
    return datetime(2026, 2, number, tzinfo=UTC)


@pytest.mark.parametrize(
    ("decisions", "expected"),
    [
        ({"e2": Override("drop")}, "rejected"),
        ({"e2.csv": Override("keep")}, "accepted"),
        ({"e0": Override("keep", at=day(1)), "e2": Override("drop", at=day(2))}, "rejected"),
        ({"e1": Override("drop", at=day(1)), "e2": Override("keep", at=day(2))}, "accepted"),
        ({"e1": Override("keep"), "e2": Override("drop")}, "rejected"),
        ({"e0": Override("keep"), "e2": Override("drop")}, "accepted"),
        ({"renamed": Override("drop", fingerprint="same")}, "rejected"),
    ],
)
def test_a_decision_belongs_to_the_samples_whichever_copy_came_first(rows, verdicts, decisions, expected):
    made = rows(3, fingerprint="same")
    for order in (made, made[::-1]):
        result = verdicts(order, decisions)
        assert (result["e0"]["verdict"], result["e0"]["reason"]) == (expected, "override")
        assert [result[copy]["reason"] for copy in ("e1", "e2")] == ["duplicate"] * 2


def test_a_decision_reaches_no_other_cohort_and_keeps_no_samples_twice(rows, verdicts):
    made = [*rows(2, fingerprint="same", problems="gap: long"), *rows(2, prefix="x", fingerprint="other")]
    made[3]["task"] = "stack"
    result = verdicts(made, {"e1": Override("keep"), "x0": Override("drop")})
    assert [row["verdict"] for row in result.values()] == ["invalid", "accepted", "rejected", "accepted"]


def test_a_verdict_table_with_decisions_finds_a_renamed_recording(rows, verdicts, tmp_path):
    (tmp_path / "decided.csv").write_text("episode_id,fingerprint,decision\nold-name,same,drop\ngone,,drop\n")
    made, overrides = rows(2), read_overrides(tmp_path / "decided.csv")
    made[1]["fingerprint"] = "same"
    assert [row["verdict"] for row in verdicts(made, overrides).values()] == ["accepted", "rejected"]
    assert unmatched(score_table(made), overrides) == ["gone"]
