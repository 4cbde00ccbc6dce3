"""Statistics within groups of rows, for all groups at once, so that many small cohorts cost no more than a large one.

A group is a small non-negative number per row. Arrays that come back are per row, and NaN values take no part.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]


ROUNDING = 1e-9
"""Keeps a product such as 0.29 * 100 on the whole number that it stands for."""
_ROWS_WORTH_A_CALL = 30
"""Groups of about this size or more are quicker to sort one by one."""


def combine(outer: Ints, inner: Ints) -> Ints:
    """A group for each pair that occurs, numbered in the order of `outer`, then `inner`."""
    return renumber(outer * (inner.max(initial=0) + 1) + inner)


def renumber(groups: Ints) -> Ints:
    """The same groups in the same order, numbered from 0 without gaps."""
    if (most := groups.max(initial=0)) > 4 * len(groups):
        return np.unique(groups, return_inverse=True)[1]
    present = np.zeros(most + 1, bool)
    present[groups] = True
    return groups if present.all() else (np.cumsum(present) - 1)[groups]


def subdivide(outer: Ints, inner: Ints, fewest: int) -> Ints:
    """Like `combine`, but the pairs with fewer than `fewest` rows stay together in their outer group."""
    return combine(outer, np.where(count(combine(outer, inner)) >= fewest, inner + 1, 0))


def count(groups: Ints, where: Mask | None = None) -> Ints:
    """The size of each row's group, counting only the rows in `where`."""
    if not (most := groups.max(initial=0)):
        return np.full(len(groups), len(groups) if where is None else np.count_nonzero(where))
    return np.bincount(groups if where is None else groups[where], minlength=most + 1)[groups]


def first(groups: Ints) -> Ints:
    """The index of the first row of each row's group."""
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[inverse]


def places(groups: Ints, order: Ints) -> Ints:
    """How many rows of its own group come before each row in `order`."""
    order = order[by_group(groups[order])]
    result = np.empty_like(order)
    result[order] = np.arange(len(order))
    return result - _starts(groups)[groups]


def by_group(groups: Ints) -> Ints:
    """The indices of the rows, group after group. NumPy's stable sort is quick only for numbers of 16 bits."""
    if (most := groups.max(initial=0)) < 1 << 16:
        return np.argsort(groups.astype(np.min_scalar_type(most)), kind="stable")
    return np.argsort(groups * len(groups) + np.arange(len(groups)))


def members(groups: Ints, where: Mask) -> list[Ints]:
    """For each group, the indices of its rows that are in `where`, in order. Groups with none are left out."""
    rows = np.flatnonzero(where)
    rows = rows[by_group(groups[rows])]
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1) if len(rows) else []


def mean(values: Floats, groups: Ints) -> Floats:
    return means(values, groups)[groups]


def means(values: Floats, groups: Ints) -> Floats:
    """By group, not by row. NaN for a group with no known value."""
    unknown, sizes = np.isnan(values), np.bincount(groups)
    if unknown.any():
        values, sizes = np.where(unknown, 0, values), sizes - np.bincount(groups[unknown], minlength=len(sizes))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.bincount(groups, values) / sizes)


def deviation(values: Floats, groups: Ints) -> Floats:
    """The standard deviation."""
    return np.sqrt(mean((values - mean(values, groups)) ** 2, groups))


def median(values: Floats, groups: Ints) -> Floats:
    ordered, starts, known = _sorted(values, groups)
    medians: Floats = (ordered[starts + np.maximum(known - 1, 0) // 2] + ordered[starts + known // 2]) / 2
    return medians[groups]


def over_median(values: Floats, groups: Ints) -> Floats:
    """Each value as a multiple of its group's median. Zeros stay out of that, so that it can be divided by."""
    return values / np.nan_to_num(median(np.where(values > 0, values, np.nan), groups), nan=1.0)


def quantile(values: Floats, groups: Ints, share: float) -> Floats:
    """The smallest value that at least `share` of the group do not exceed."""
    return quantiles(values, groups, (share,))[0]


def quantiles(values: Floats, groups: Ints, shares: tuple[float, ...]) -> list[Floats]:
    ordered, starts, known = _sorted(values, groups)
    ranks = (np.maximum(np.ceil(known * share - ROUNDING).astype(np.intp) - 1, 0) for share in shares)
    return [ordered[starts + rank][groups] for rank in ranks]


def middle(values: Floats) -> float:
    """The median of one group, or NaN. For a few values np.median takes ten times as long."""
    known = np.sort(values[~np.isnan(values)])
    return float(known[(len(known) - 1) // 2] + known[len(known) // 2]) / 2 if len(known) else np.nan


def _sorted(values: Floats, groups: Ints) -> tuple[Floats, Ints, Ints]:
    """The values by group and then by size; and for each group, where it starts and how many are known."""
    sizes = np.bincount(groups)
    starts, known = np.cumsum(sizes) - sizes, sizes - np.bincount(groups[np.isnan(values)], minlength=len(sizes))
    if len(values) in sizes:
        return np.sort(values), np.zeros_like(starts), known
    if values.dtype == np.float32:
        return _sorted_singles(values, groups), starts, known
    if len(starts) * _ROWS_WORTH_A_CALL > len(values):
        order = np.argsort(values)
        return values[order[by_group(groups[order])]], starts, known
    ordered = values[by_group(groups)]
    for start, stop in zip(starts.tolist(), (starts + sizes).tolist(), strict=True):
        ordered[start:stop].sort()
    return ordered, starts, known


def _sorted_singles(values: Floats, groups: Ints) -> Floats:
    """A float32 and its group fit into one 64-bit key, so one sort orders by both."""

    def in_order(bits: NDArray[np.int32]) -> NDArray[np.int32]:
        """As integers, negative floats sort backwards. This turns them round, and is its own inverse."""
        return bits ^ ((bits >> 31) & 0x7FFFFFFF)

    keys = (groups << 32) + in_order(np.where(np.isnan(values), np.float32(np.nan), values).view(np.int32))
    keys.sort()
    return in_order(keys.astype(np.int32)).view(values.dtype)


def _starts(groups: Ints) -> Ints:
    sizes = np.bincount(groups)
    return np.cumsum(sizes) - sizes
