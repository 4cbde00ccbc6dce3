"""The default rule, on made-up score tables. tests/simulate/test_fleet.py has the same through the real scorer."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetsift.model.verdicts import VERDICT_SCHEMA
from fleetsift.selection.advice import advice, advice_for_row, focus
from fleetsift.selection.overrides import Override
from fleetsift.selection.policy import Policy, Rules, TaskSection
from fleetsift.selection.select import select, select_cohort
from fleetsift.util import groups
from tests.scores import score_table


def slower(rows, factor, **same):
    """The same moves, taking longer."""
    powers = {"duration_s": 1, "frames": 1, "psd": 2, "psd_ac": 2, "jerk_cartesian": 1}
    return [row | {name: row[name] * factor**power for name, power in powers.items()} | same for row in rows]


def lost(verdicts):
    return Counter(key[0] for key, row in verdicts.items() if row["verdict"] != "accepted")


def test_only_what_is_clearly_worse_goes_and_never_more_than_the_ceiling(rows, verdicts):
    good, poor = rows(30), slower(rows(30, seed=1, prefix="p"), 3, operator="poor")
    assert not lost(verdicts(good, discard="auto"))
    assert lost(verdicts(good + poor[:5], discard="auto")) == {"p": 5}
    assert lost(verdicts(good + poor, discard="auto", ceiling=0.25)) == {"p": 15}
    result = verdicts(good + poor, discard="auto")
    assert lost(result) == {"p": 24}
    assert {row["detail"].split(" Ranked")[0] for key, row in result.items() if key[0] == "p"} == {
        "It takes clearly longer, or goes clearly farther, than good episodes like it.",
        "It is clearly worse than the cohort's good work, but is kept because the policy discards no more.",
    }


def test_a_middling_episode_of_a_clearly_worse_operator_is_rejected_and_told_so(rows, verdicts):
    made = rows(80, (0.05, 0.05)) + slower(rows(30, (0.05,), 1, "p"), 1.7, operator="poor")
    result = verdicts(made, discard="auto")
    causes = Counter(row["detail"].split(" as a whole")[0] for row in result.values() if row["verdict"] == "rejected")
    assert causes["Its operator's episodes"] >= 20
    assert lost(verdicts(made, discard="auto", weigh_operators=False))["p"] <= 3


def test_pauses_are_not_held_against_an_episode_unless_the_policy_counts_them(rows, verdicts):
    made = [row | {f"moving_{name}": row[name] for name in ("psd", "psd_ac", "frames")} for row in rows(30)]
    made[:3] = slower(made[:3], 3, jerk_cartesian=50.0)
    assert not lost(verdicts(made, discard="auto"))
    assert lost(verdicts(made, discard="auto", count_pauses=True)) == {"e": 3}


@pytest.mark.parametrize(
    ("usual", "rare"),
    [
        ({"variant": "a"}, {"variant": "b"}),
        ({"goal_y": 0.1}, {"goal_y": 0.4}),
        ({"grasp_place": [0.3, 0.0, 0.0]}, {"grasp_place": [0.3, 0.0, 0.25]}),
        ({"object_start": [1.0, 0.0, 0.0, 0.0]}, {"object_start": [1.0, 0.0, 0.0, 0.7]}),
        ({"grasps": 1.0}, {"grasps": 2.0}),
    ],
)
def test_harder_work_keeps_its_share_however_it_shows(rows, verdicts, usual, rare):
    made = rows(60, (0.1, 0.1), **usual) + slower(rows(10, (0.1, 0.1), 1, "h", **rare), 2.5)
    assert not lost(verdicts(made, discard="auto", cohort_checks=False))
    assert 3 <= lost(verdicts(made, discard=0.4, cohort_checks=False))["h"] <= 5
    assert lost(verdicts(made, discard="auto", cohort_checks=False, like_with_like=False))["h"] == 10


def test_a_poor_operators_recoveries_are_kept_but_excuse_nothing_else_and_rank_last(rows, verdicts):
    good, poor = (
        rows(60, (0.1, 0.1), grasps=1.0),
        slower(rows(30, seed=1, prefix="p", grasps=1.0), 2.5, operator="poor"),
    )
    good[:2], poor[:24] = slower(good[:2], 1.5, grasps=2.0), slower(poor[:24], 1.5, grasps=2.0)
    result = verdicts(good + poor, discard="auto", cohort_checks=False)
    assert {key for key, row in result.items() if row["verdict"] != "accepted"} == {f"p{n}" for n in range(24, 30)}
    assert lost(verdicts(good + poor, discard=0.34, cohort_checks=False)) == {"p": 30}


def test_the_brisk_moves_of_a_recovery_are_not_shaking(rows, verdicts):
    made = rows(40, grasps=1.0) + rows(8, prefix="r", grasps=2.0)
    made[0]["jerk_cartesian"] = made[-1]["jerk_cartesian"] = 2000.0
    result = verdicts(made, discard="auto", cohort_checks=False)
    assert lost(result) == {"e": 1} and result["e0"]["reason"] == "shaky"


def test_a_small_cohort_of_vigorous_work_is_not_shaky(rows, verdicts):
    made = rows(30) + rows(4, prefix="w", task="wipe", jerk_cartesian=5e4) + rows(3, prefix="s", task="stack")
    made[-1]["jerk_cartesian"] = 5e4
    result = verdicts(made, discard="auto")
    assert lost(result) == {"s": 1} and result["s2"]["detail"].startswith("It is shaky: its jerk is")


def test_wordings_of_one_task_are_one_cohort_named_by_the_earliest(rows):
    same = ["Pick up the café cup.", "pick-up the  CAFE\u0301 cup", "\uff50ickup the café cup!"]
    others = ["move 1.5 cm", "move 15 cm", "move -15 cm", "???", "!!!"]
    made = [row | {"task": task} for row, task in zip(rows(8), same + others, strict=True)][::-1]
    assert select(score_table(made), Policy())["cohort_task"].to_pylist()[::-1] == [same[0]] * 3 + others
    policy = Policy(tasks=(TaskSection("pick up the café cup", Rules()), TaskSection("move", Rules(), ("move 15 cm",))))
    assert [policy.group(text) for text in (*same, "Move 15 cm.")] == ["pick up the café cup"] * 3 + ["move"]


def test_advice_follows_the_verdict_and_never_hurries_anyone(rows):
    made = rows(60) + rows(5, seed=1, prefix="shaky", operator="op1", jerk_cartesian=5000.0)
    made += slower(rows(10, seed=2, prefix="careful"), 3, operator="careful")
    made += [row | {"length_m": row["length_m"] * 1.4} for row in slower(rows(5, (0.1,), 3, "r", grasps=2.0), 1.5)]
    made[1]["problems"], made[2]["success"] = "frozen: stuck", False
    made = [{"grasps": 1.0} | row for row in made]
    selection = select_cohort(score_table(made), Policy(Rules(cohort_checks=False)), {"e3": Override("drop")})
    assert "driver" in advice(selection, "e1") and advice(selection, "shaky3").startswith("Move more smoothly")
    assert "no fault" in advice(selection, "careful0")
    for cut in (selection, selection.with_discard(0.9)):
        tips = np.array([advice_for_row(cut, row) for row in range(len(made))])
        assert not any("keep doing" in tip or "good" in tip for tip in tips[~cut.accepted])
        assert any("keep doing" in tip for tip in tips[cut.accepted])
        assert not any(word in tip for tip in tips for word in ("less time", "quick", "faster", "direct"))
    operator = np.array([row["operator"] for row in made])
    assert focus(selection, operator == "op1")[0].name == "jerk"
    assert focus(selection, operator == "careful") == focus(selection, operator == "nobody") == []


@given(st.integers(0, 10**6), st.integers(0, 90))
def test_odd_and_missing_features_give_the_same_explained_verdicts_in_any_order(rows, seed, count):
    random, made = np.random.default_rng(seed), rows(count, (0.05, 0.6, 0.05), seed)
    choices = {
        "length_m": [1.0, 1.0, 1.5, 0.0, None],
        "tremor": [1e-4, 1e-4, 1e-4, 0.0, 0.02, None],
        "grasps": [1.0, 1.0, 3.0, None],
        "route": [[0.1] * 15, [0.4] * 15, [0.2] * 6, None],
        "grasp_place": [[0.3, 0.1, 0.0], [1e30] * 3, [0.5] * 9, None],
        "release_place": [[0.3, 0.4, 0.0], None],
        "task": ["pour", "pour", "Pour.", "fold"],
        "episode_tags": [[], [], [], [("kind", "policy")]],
    }
    for row in made:
        row |= {f"{end}_{axis}": random.normal(0, 0.01) for end in ("start", "goal") for axis in "xyz"}
        row |= {name: each[random.integers(len(each))] for name, each in choices.items()}
    scores, order, policy = score_table(made), random.permutation(count), Policy(Rules(cohort_checks=False))
    verdicts = select(scores, policy).select(VERDICT_SCHEMA.names)
    with patch("fleetsift.model.columns.PIECE_ROWS", 7):
        shuffled = select(scores.take(order), policy).select(VERDICT_SCHEMA.names)
    assert shuffled.to_pylist() == verdicts.take(order).to_pylist()
    assert all(text.endswith(".") and "nan" not in text for text in verdicts["detail"].to_pylist())


@given(st.integers(0, 10**6), st.integers(1, 400), st.integers(1, 20))
def test_group_statistics_agree_with_numpy(seed, rows, count):
    random = np.random.default_rng(seed)
    group, values = groups.renumber(random.integers(count, size=rows) * 1000), random.standard_normal(rows)
    values[groups.places(group, np.arange(rows)) % 3 == 1] = np.nan
    for number in range(group.max() + 1):
        own = group == number
        assert groups.median(values, group)[own] == pytest.approx(np.nanmedian(values[own]))
        assert groups.mean(values, group)[own] == pytest.approx(np.nanmean(values[own]))
        assert groups.quantile(values, group, 0.25)[own][0] == np.nanquantile(values[own], 0.25, method="inverted_cdf")
