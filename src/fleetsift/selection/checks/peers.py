"""What is usual among an episode's peers, for all groups of peers at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fleetsift.selection.index import ScoreIndex
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

FEWEST_PEERS = 8
"""With fewer episodes than this, nothing can be said of how much they vary."""
ROWS_AT_ONCE = 8192
_SAMPLE = 400
"""About this many of a group's episodes define what is usual, so that the work grows only with the episodes."""
_GOLDEN = (5**0.5 - 1) / 2
_MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True, eq=False)
class Peers:
    """Episodes in groups that should all do the same. Arrays have an entry per episode, and NaN takes no part."""

    episodes: ScoreIndex
    group: Ints
    given_sample: Mask | None = None
    """The sample, if these episodes are only a part of their groups."""

    @classmethod
    def of(cls, episodes: ScoreIndex, *same: str) -> "Peers":
        """Groups with one cohort, variant and text in the `same` columns. Variants with few episodes count as one."""
        group = episodes.comparison
        for name in same:
            group = groups.combine(group, episodes.codes(name))
        own_variant = groups.count(groups.combine(group, episodes.variant)) >= FEWEST_PEERS
        group = groups.combine(group, np.where(own_variant, episodes.variant + 1, 0))
        enough = (groups.count(group) >= FEWEST_PEERS) & ~episodes.equals(same[0], "")
        return cls(episodes[enough], group[enough])

    @cached_property
    def sampled(self) -> Mask:
        """Spread over each group's whole history, at uneven steps so that operators who take turns all count."""
        if self.given_sample is not None:
            return self.given_sample
        place = groups.places(self.group, np.arange(len(self.group)))
        return np.asarray(place * _GOLDEN % 1 < _SAMPLE / groups.count(self.group))

    def part(self, rows: Ints) -> "Peers":
        """Some of the episodes. A group whose sample is among them has the same medians and quantiles as before."""
        return Peers(self.episodes[rows], groups.renumber(self.group[rows]), self.sampled[rows])

    def median(self, values: Floats) -> Floats:
        """Of each column, if `values` has several."""
        return self._statistic(values, groups.median)

    def quantile(self, values: Floats, share: float, fewest: int = 1) -> Floats:
        """Of each column, if `values` has several. NaN where under `fewest` of the group have a value."""

        def of_groups(own: Floats, group: Ints) -> Floats:
            return np.where(groups.count(group, ~np.isnan(own)) >= fewest, groups.quantile(own, group, share), np.nan)

        return self._statistic(values, of_groups)

    def deviation(self, values: Floats) -> Floats:
        """A standard deviation that outliers do not sway."""
        return _MAD_TO_DEVIATION * self.median(np.abs(values - self.median(values)))

    def share(self, which: Mask, among: Mask) -> Floats:
        """NaN where `among` holds too few of the group."""
        counted = groups.count(self.group, among)
        return groups.count(self.group, which & among) / np.where(counted >= FEWEST_PEERS, counted, np.nan)

    def support(self, points: Floats, radius: Floats, which: Mask, among: Mask | bool = True) -> Floats:
        """For those in `which`, the share of their peers that are `among` and lie within the radius. Else NaN."""
        found, eligible = np.full(len(points), np.nan), np.broadcast_to(among, len(points))
        for members in self.members(which):
            known = np.isfinite(points[members[which[members]][0]])
            sample = members[self.sampled[members]]
            others = sample[eligible[sample]]
            for part in in_parts(members[which[members]]):
                near = _squared_distances(points[part][:, known], points[others][:, known]) < radius[part, None] ** 2
                found[part] = (near & (part[:, None] != others)).sum(axis=1) / len(sample)
        return found

    def members(self, wanted: Mask) -> list[Ints]:
        """Each group that has a wanted episode, as the positions of all its episodes."""
        return groups.members(self.group, groups.count(self.group, wanted) > 0)

    def _statistic(self, values: Floats, of_groups: Callable[[Floats, Ints], Floats]) -> Floats:
        """Works out a statistic of each column on the sample, and gives every episode that of its group."""
        sample, group = values[self._sample], self.group[self._sample]
        by_group = np.full((*values.shape[1:], self._groups), np.nan, values.dtype)
        for column in np.ndindex(values.shape[1:]):
            by_group[*column, group] = of_groups(sample[:, *column], group)
        return by_group.take(self.group, axis=-1).T if self._groups > 1 else np.broadcast_to(by_group.T, values.shape)

    @cached_property
    def _sample(self) -> Ints:
        """The positions of the sample, group after group."""
        rows = np.flatnonzero(self.sampled)
        return rows[groups.by_group(self.group[rows])]

    @cached_property
    def _groups(self) -> int:
        return int(self.group.max(initial=0)) + 1


@dataclass(frozen=True, eq=False)
class Sign:
    """One piece of evidence against episodes, with its wording as for `findings.rejected`."""

    seen: Mask
    clear: Mask | bool
    """Where it is enough by itself to set aside an episode that shows it."""
    reason: str
    template: str
    values: tuple[Any, ...] = ()
    advice: str = ""
    confirms: bool = True
    """Whether it can reject an episode together with a sign of another kind."""

    def __post_init__(self) -> None:
        """Keeps only the values of the episodes that show it, since a check holds many signs. They may be given so."""
        shown = (np.asarray(each)[self.seen] if len(each) == len(self.seen) else each for each in self.values)
        object.__setattr__(self, "values", tuple(shown))

    def among(self, rows: Ints, episodes: int) -> "Sign":
        """A sign that was worked out for only some rows, in rising order, as a sign for all the episodes."""
        seen, clear = np.zeros((2, episodes), bool)
        seen[rows], clear[rows] = self.seen, self.clear
        return replace(self, seen=seen, clear=clear)

    def values_of(self, which: Mask) -> list[Any]:
        """The values for some of the episodes that show it."""
        return [each[which[self.seen]] for each in self.values]


def in_parts(rows: Ints) -> list[Ints]:
    return [rows[start : start + ROWS_AT_ONCE] for start in range(0, len(rows), ROWS_AT_ONCE)]


def distance(first: Floats, second: Floats) -> Floats:
    """Between the rows of two arrays, over the columns that both know. NaN if there are none."""
    if first.shape != second.shape:
        return np.full(len(first), np.nan)
    difference = first - second
    known = ~np.isnan(difference)
    return np.where(known.any(axis=1), np.sqrt((difference**2).sum(axis=1, where=known)), np.nan)


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squares: Floats = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return squares
