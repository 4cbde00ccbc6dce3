"""Legibility (Sakr et al.): how hard it is to guess the goal from the start of the motion. Lower is easier."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.model import columns
from fleetsift.selection.policy import Policy, by_rules, cohort_tasks
from fleetsift.util.groups import Floats
from fleetsift_client.errors import FleetsiftError

_POINTS = 8
"""In an early path."""
_PAIRS_AT_ONCE = 40_000
"""How many pairs of an episode and a goal are worked on together."""
_TINY = 1e-9


def with_legibility(scores: pa.Table, policy: Policy) -> pa.Table:
    """Set `legibility` from the policy's goals wherever there is an `early_path`. Other rows keep what they have."""
    if "early_path" not in scores.column_names:
        return scores
    paths, values = (
        columns.typed(scores, "early_path", pa.list_(pa.float64())),
        columns.numbers(scores, "legibility").copy(),
    )
    has_path = columns.mask(pc.greater(pc.list_value_length(paths), 0))
    values[has_path] = np.nan
    any_goals = any(rules.goals for _, rules in policy.sections())
    for rules, own in by_rules(cohort_tasks(scores, policy), policy) if any_goals else ():
        if rules.goals:
            step = _PAIRS_AT_ONCE // len(rules.goals)
            for start in range(0, len(scores), step):
                wanted = (own & has_path)[start : start + step]
                points = _points(paths.slice(start, step).filter(wanted))
                values[start : start + step][wanted] = _goal_entropy(points, np.array(rules.goals))
    if "legibility" not in scores.column_names:
        return scores.append_column("legibility", columns.nullable(values))
    return scores.set_column(scores.column_names.index("legibility"), "legibility", columns.nullable(values))


def _goal_entropy(paths: Floats, goals: Floats) -> Floats:
    """The entropy in nats of the posterior over goals (goals, 3), for early paths (episodes, points, 3).

    A goal's cost is 1 / D + 1 / P. D is the path's mean distance to the other goals, and P its progress towards this
    one as a share of the distance from the start. The posterior is proportional to exp(-cost).
    """
    towards = goals[:, None] - paths[:, None]
    distance = np.maximum(np.sqrt(np.einsum("egpx,egpx->egp", towards, towards)), _TINY)
    mean = distance.mean(axis=2)
    from_others = (mean.sum(axis=1, keepdims=True) - mean) / (len(goals) - 1)
    advance = np.einsum("epx,egpx->egp", np.diff(paths, axis=1), towards[:, :, :-1]) / distance[:, :, :-1]
    progress = np.maximum(advance, 0).sum(axis=2) / distance[:, :, 0]
    cost = 1 / np.maximum(from_others, _TINY) + 1 / np.maximum(progress, _TINY)
    excess = cost - cost.min(axis=1, keepdims=True)
    weight = np.exp(-excess)
    total = weight.sum(axis=1)
    return np.asarray(np.log(total) + (weight * excess).sum(axis=1) / total)


def _points(paths: pa.ChunkedArray) -> Floats:
    if (np.asarray(pc.list_value_length(paths)) != _POINTS * 3).any():
        raise FleetsiftError(f"column early_path: each entry must be {_POINTS * 3} numbers")
    return np.asarray(pc.list_flatten(paths)).reshape(-1, _POINTS, 3)
