"""Each operator's episodes in sets, and how far each metric ranges within a set."""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from fleetsift_common.scores import TABLE_1
from fleetsift_curator.selection import groups
from fleetsift_curator.selection.columns import Floats, Ints
from fleetsift_curator.selection.rules import SMALLEST_SET
from fleetsift_curator.selection.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Sets:
    """Sorted by pool, operator and number."""

    members: Ints
    """Positions in the sheet, set after set."""
    sizes: Ints
    numbers: Ints
    """From 1, for each operator."""

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    def per_episode(self, values: Floats | Ints, episodes: int) -> Floats:
        """Each episode's set's value, or NaN where it is in none."""
        result = np.full(episodes, np.nan)
        result[self.members] = np.repeat(values, self.sizes)
        return result


def make_sets(sheet: Sheet, size: int) -> Sets:
    """A remainder joins the operator's last set."""
    operator = groups.combine(sheet.pool, sheet.operator)
    made = groups.count(operator)
    index = np.minimum(groups.places(operator, np.arange(len(sheet))) // size, np.maximum(made // size - 1, 0))
    members = np.argsort(operator, kind="stable")
    members = members[made[members] >= SMALLEST_SET]
    starts = np.flatnonzero(np.diff(operator[members], prepend=-1) | np.diff(index[members], prepend=-1))
    return Sets(members, np.diff(starts, append=len(members)), index[members[starts]] + 1)


def features(sheet: Sheet, psd: Floats) -> tuple[tuple[str, ...], Floats]:
    """The metrics whose ranges are compared, of those that were measured, and their values (metrics, episodes)."""
    names = ("psd", *TABLE_1, "effort_estimated")
    values = np.empty((len(names), len(sheet)))
    measured: list[str] = []
    for name in names:
        values[len(measured)] = psd if name == "psd" else _feature(sheet, name)
        if not np.isnan(values[len(measured)]).all():
            measured.append(name)
    return tuple(measured), values[: len(measured)]


def _feature(sheet: Sheet, name: str) -> Floats:
    if name not in ("effort", "effort_estimated"):
        return sheet.numbers(name)
    wanted = sheet.equals("effort_source", "estimated") == (name == "effort_estimated")
    return np.where(wanted, sheet.numbers("effort"), np.nan)


def ranges(values: Floats, sizes: Ints, set_size: int) -> Floats:
    """Along the last axis, each set's range as if it had `set_size` members. NaN where too few were measured."""
    starts, missing = np.cumsum(sizes) - sizes, np.isnan(values)
    known = sizes - np.add.reduceat(missing, starts, axis=-1, dtype=np.intp) if missing.any() else sizes
    spread: Floats = np.fmax.reduceat(values, starts, axis=-1) - np.fmin.reduceat(values, starts, axis=-1)
    return spread * _corrections(set_size)[known]


@cache
def _corrections(set_size: int) -> Floats:
    """By number of samples, from the expected range of that many normal ones (Blom's approximation)."""
    expected = np.full(2 * set_size, np.nan)
    expected[SMALLEST_SET:] = [
        NormalDist().inv_cdf((n - 0.375) / (n + 0.25)) for n in range(SMALLEST_SET, 2 * set_size)
    ]
    return np.asarray(expected[set_size] / expected)
