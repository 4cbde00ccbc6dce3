"""The analyses of variance in Sakr et al., 6.1 to 6.3. Each gives None where the data cannot support it."""

from collections import Counter
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import helmert
from statsmodels.multivariate.manova import MANOVA

from fleetsift_client.episode import Array

FEWEST_OPERATORS = 3
Test = dict[str, Any]


def consistency_anova(success: Array, consistent: Array) -> Test | None:
    """One-way, of success in consistent against inconsistent sets."""
    groups = success[consistent], success[~consistent]
    if min(map(len, groups)) < 2 or max(map(np.ptp, groups)) == 0:
        return None
    found = stats.f_oneway(*groups)
    means = {"consistent": float(groups[0].mean()), "inconsistent": float(groups[1].mean())}
    return _test(found.statistic, 1, len(success) - 2, found.pvalue) | {"means": means}


def practice_grid(operators: Array, numbers: Array) -> Array | None:
    """Row numbers, shape (operators, trials): the first sets of those who have enough, covering the most sets."""
    counts = Counter(operators.tolist())
    most = sorted(counts.values(), reverse=True)
    choices = [
        (rank * trials, trials) for rank, trials in enumerate(most, 1) if rank >= FEWEST_OPERATORS and trials > 1
    ]
    if not choices:
        return None
    _, trials = max(choices)
    in_order = np.argsort(numbers)
    return np.stack([in_order[operators[in_order] == name][:trials] for name in counts if counts[name] >= trials])


def practice_anova(values: Array) -> Test | None:
    """Repeated measures on shape (operators, trials), with the Greenhouse-Geisser correction."""
    operators, trials = values.shape
    contrasts = values @ helmert(trials).T
    covariance = np.atleast_2d(np.cov(contrasts, rowvar=False))
    error = np.trace(covariance)
    if error <= 1e-18 * np.mean(values**2):
        return None
    f = operators * np.sum(contrasts.mean(axis=0) ** 2) / error
    effect = error**2 / np.sum(covariance**2)  # epsilon times (trials - 1)
    freedom = effect, effect * (operators - 1)
    return _test(f, *freedom, stats.f.sf(f, *freedom)) | {"means": values.mean(axis=0).tolist(), "operators": operators}


def practice_manova(ranges: Array) -> Test | None:
    """Of all ranges at once, shape (operators, trials, metrics), with operators as blocks.

    The paper reports Roy's largest root, whose F is only an upper bound. The test here is Pillai's.
    """
    operators, trials, metrics = ranges.shape
    residuals = ranges - ranges.mean(axis=0) - ranges.mean(axis=1, keepdims=True) + ranges.mean(axis=(0, 1))
    spread = residuals.std(axis=(0, 1))
    if metrics < 2 or (operators - 1) * (trials - 1) < metrics + 2 or not spread.all():
        return None
    if np.linalg.matrix_rank((residuals / spread).reshape(-1, metrics), tol=1e-5) < metrics:
        return None
    design = np.hstack([np.tile(np.eye(trials)[:, 1:], (operators, 1)), np.repeat(np.eye(operators), trials, axis=0)])
    hypothesis = [("practice", np.eye(trials - 1, design.shape[1]))]
    table = MANOVA((ranges / spread).reshape(-1, metrics), design).mv_test(hypothesis).results["practice"]["stat"]
    found = _test(*table.loc["Pillai's trace", ["F Value", "Num DF", "Den DF", "Pr > F"]])
    return found | {"roys_largest_root": float(table.loc["Roy's greatest root", "Value"])}


def _test(f: float, effect: float, error: float, p: float) -> Test:
    share = f * effect / (f * effect + error)
    return {"f": float(f), "df": [float(effect), float(error)], "p": float(p), "partial_eta_squared": float(share)}
