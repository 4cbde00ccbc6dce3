import json
import math
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from fleetsift.selection.legibility import with_legibility
from fleetsift.selection.policy import Policy, Rules, load_policy
from fleetsift.selection.select import select
from fleetsift_client.errors import FleetsiftError
from tests.scores import score_table

POLICY = """
discard = 0.3
limits.effort.above = 0.95

[tasks.pour]
match = ["Pour *", "fill the cup"]
scope = "variant"
rank = { psd = 1, sparc = 2 }
goals = [[0.5, 0.2, 0], [0.5, -0.2, 0], [0, 0.6, 0.1]]

[tasks."pour sand"]
discard = 0
"""


@pytest.fixture
def load(tmp_path):
    def run(text, discard=None):
        (tmp_path / "policy.toml").write_text(text)
        return load_policy(tmp_path / "policy.toml", discard)

    return run


def test_sections_inherit_and_group_task_texts(load):
    policy = load(POLICY)
    texts = ["pour the TEA", "Fill the cup", "pour sand", "pour", "fold"]
    assert [policy.group(text) for text in texts] == ["pour", "pour", "pour sand", "pour", "fold"]
    assert [policy.for_task(text).discard for text in texts] == [0.3, 0.3, 0, 0.3, 0.3]
    assert (policy.for_task("pour").scope, policy.for_task("fold").scope) == ("variant", "cohort")
    assert {load(POLICY, 0.5).for_task(text).discard for text in texts} == {0.5}


def test_policies_compare_by_value_and_describe_themselves(load):
    assert load("rank = { psd = 1, jerk_cartesian = 0.25 }") == load("") == load_policy(None) != load_policy("paper")
    described = json.loads(json.dumps(load(POLICY).describe("pour")))
    assert Rules().updated(described) == load(POLICY).for_task("pour")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("discrad = 0.4", "discrad is not known; choose from tasks, discard, "),
        ("discard = 40", "discard must be a fraction .*, not 40"),
        ("discard = nan", "discard must be .*, not nan"),
        ("[tasks.a]\nscope = 3", "tasks.a.scope must be a label or tag.*, not 3"),
        ("rank = { psd = 0 }", "rank must be .* exponent is not 0"),
        ("limits = { effort = 0.9 }", "limits.effort must be a table such as .*, not 0.9"),
        ("limits.effort.above = 95", "limits.effort.above must be a quantile .*, not 95"),
        ("set_size = 3", "set_size must be .*, not 3"),
        ("goals = [[0, 0, 0], [1, 1]]", r"goals\[1\] must be a list of 3 numbers, not \[1, 1\]"),
        ("goals = [[0, 0, 0]]", "goals must be .* 2 to 100 positions"),
        pytest.param(f"goals = [[0, 0, 0], [1, 1, {10**400}]]", r"goals\[1\] must be a list of 3 numbers", id="huge"),
        pytest.param("goals = " + "[" * 5000, "nested too deeply", id="deep"),
        ("[tasks.a]\nmatch = 'a*'", "tasks.a.match"),
        ("discard =", "line 1|end of document"),
    ],
)
def test_a_bad_policy_is_refused_with_the_key(load, text, message):
    with pytest.raises(FleetsiftError, match=f"policy.toml: .*({message})"):
        load(text)


def entropy_by_the_appendix(path, goals):
    weights = []
    for goal in goals:
        early = np.mean([math.dist(point, other) for point in path for other in goals if other is not goal])
        steps = [np.dot(b - a, goal - a) / math.dist(goal, a) for a, b in pairwise(path)]
        progress = sum(max(step, 0) for step in steps) / math.dist(goal, path[0])
        weights.append(math.exp(-1 / early - 1 / progress) if progress else 0)
    return -sum(p * math.log(p) for p in np.array(weights) / sum(weights) if p)


def test_legibility_follows_the_policys_goals(rows, load):
    policy = load(POLICY)
    paths = [np.linspace([0, 0, 0], end, 8).round(4) for end in ([0.2, 0, 0], [0.1, -0.2, 0], [0.1, 0.2, 0.05])]
    made = [row | {"early_path": " ".join(map(str, path.ravel()))} for row, path in zip(rows(3), paths, strict=True)]
    table = with_legibility(score_table([*made, made[0] | {"task": "fold"}, *rows(1, legibility=0.3)]), policy)
    goals = list(np.array(policy.for_task("pour").goals))
    *computed, no_goals, given = table["legibility"].to_pylist()
    assert computed == pytest.approx([entropy_by_the_appendix(path, goals) for path in paths])
    assert computed[1] < computed[0] and (no_goals, given) == (None, 0.3)
    assert with_legibility(table, Policy())["legibility"].to_pylist() == [None] * 4 + [0.3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "rank = { jerk_cartesain = 1 }",
            "rank: there is no numeric column jerk_cartesain; did you mean jerk_cartesian",
        ),
        ("rank = { operator = 1 }", "no numeric column operator"),
        ("[tasks.a]\nlimits.froce.above = 0.9", "tasks.a.limits: .* froce; did you mean force"),
        ("scope = 'varient'", "scope: there is no label or tag varient; did you mean variant"),
    ],
)
def test_a_misspelt_column_is_named(rows, load, text, message):
    with pytest.raises(FleetsiftError, match=message):
        select(score_table(rows(12)).append_column("force", [[1.0] * 12]), load(text))


@pytest.mark.parametrize(
    "values", [np.arange(1, 21), np.linspace(-3, 2, 20), np.arange(20) * 0.1, -np.arange(20, 0, -1)]
)
def test_a_users_own_column_ranks_and_limits_whatever_its_sign(load, values):
    scores = pa.table({"episode_id": [f"e{99 - index}" for index in range(20)], "Grip {} force": values})

    def kept(text):
        return [each == "accepted" for each in select(scores, load(text))["verdict"].to_pylist()]

    assert kept("discard = 0.25\nrank = { 'Grip {} force' = 1 }") == [True] * 15 + [False] * 5
    assert kept("discard = 0.25\nrank = { 'Grip {} force' = -1 }") == [False] * 5 + [True] * 15
    limited = "discard = 0\nrank = { 'Grip {} force' = 1 }\nlimits.'Grip {} force'.above = 0.9"
    assert kept(limited) == [True] * 18 + [False] * 2
