"""Context: what each episode had to do, so that it is judged against episodes that had to do the same.

A far object, a second route or a recovery takes longer without showing less skill. Two things allow for that:

- A *situation* is a group of like episodes: the same variant, the same number of attempts at the grasp, and no clear
  gap between their places or routes. Each situation's usual cost is taken out.
- Within a situation, a longer path is allowed what length costs in this cohort. An operator whose paths are always
  longer than their routes need gets no allowance for that part.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetsift.model import columns
from fleetsift.selection.index import ScoreIndex, unsorted_index
from fleetsift.selection.policy import SMALLEST_SET
from fleetsift.selection.shake import LEAST_JERK_RATIO, jerk_logs
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

SMALLEST_SITUATION = 4
SMALLEST_GAP = 0.08
"""The narrowest gap that divides a situation, as a share of the usual path's length. For lengths it is half that."""
_PLACES = {"route": 15, "grasp_place": 7, "release_place": 7, "end_place": 7, "object_start": 7}
"""Columns that hold a list of coordinates, and how many of those are used."""
_FARTHEST = 1e6
"""Coordinates are held to this, so that one wild reading cannot overflow the sums of a whole cohort."""
_STEPS = 16
"""Features are kept as whole numbers, with this many steps to the smallest gap."""
_UNKNOWN = np.iinfo(np.int16).min
_MOST_SPLITS = 8
_SAMPLE = 512
"""Gaps are looked for among about this many episodes of a situation."""

_USUAL_SLOPES, _PRIOR_WEIGHT = np.array([0.0, 2.0, 2.0]), 0.01
"""The fit is a ridge regression towards these slopes, since cost usually grows with the square of the path's length."""
_STEEPEST_SLOPE = 5.0
"""Whatever is fitted, an episode is allowed no more than this power of its length."""
_MOST_MISFIT, _FEWEST_IN_BAND = 0.4, 5
"""Paths of like length are also centred on their own median, by at most this much, since cost is not quite linear."""
_FITTING_ROUNDS = 30

Features = NDArray[np.int16]


@dataclass(frozen=True, eq=False)
class Context:
    """Arrays have an entry per episode of `index`."""

    index: ScoreIndex
    setting: Ints
    """Like episodes, as far as their variants, places and grasps tell."""
    situation: Ints
    """Settings, divided further where their paths' lengths have a gap."""
    recovers: Mask
    """Whether the episode is a recovery: it grasps more often than is usual."""
    length: Floats
    """The logarithm of the path's length over its group's median. 0 where it is not known."""
    route: Floats
    """The same for the straight lines through a few points of the path, which leave out small corrections."""
    distance: Floats
    """The straight way from start to grasp to release to goal, less its median, over the usual path's length."""

    @cached_property
    def operator(self) -> Ints:
        return groups.combine(self.index.comparison, self.index.operator)

    @cached_property
    def detour(self) -> Floats:
        """The logarithm of how much longer than others' the operator's paths are, for the same route."""
        return self._operator_effect(self.length - self.route)

    @property
    def winding(self) -> Floats:
        """The logarithm of how much longer than like episodes' the path is, for its route. NaN without a route.

        It is 0 for a recovery, whose extra moves are part of the work.
        """
        extra = np.where(groups.count(self.situation, self.route != 0) > 0, self.length - self.route, np.nan)
        return np.where(self.recovers, 0, extra - groups.quantile(extra, self.situation, 0.25))

    def centred(self, values: Floats) -> Floats:
        """Each value minus the median of its situation."""
        return values - groups.median(values, self.situation)

    def like_with_like(self, cost: Floats) -> Floats:
        """The cost, less what the episode's situation and the length of its way explain."""
        cost = cost - self._allowance(cost)
        skill = self._operator_effect(cost)
        rest = self.centred(cost - skill)
        return skill + rest - np.clip(groups.median(rest, self._alike_in_length()), -_MOST_MISFIT, _MOST_MISFIT)

    @cached_property
    def _pair(self) -> Ints:
        """A group for each operator in each situation."""
        return groups.combine(self.situation, self.operator)

    def _operator_effect(self, values: Floats) -> Floats:
        """What each operator adds to a value, judged against other operators in the same situations.

        So a situation that fell mostly to the weaker operators is not harder for that. One that a single operator had
        to themselves says nothing about them.
        """
        one = _one_of_each(self._pair)
        level, weight = groups.median(values, self._pair)[one], np.bincount(self._pair)
        situation, operator = self.situation[one], self.operator[one]
        by_situation, by_operator = np.bincount(situation, weight), np.bincount(operator, weight)
        effect = np.zeros(len(by_operator))
        for _ in range(_FITTING_ROUNDS):
            usual = np.bincount(situation, weight * (level - effect[operator]))[situation] / by_situation[situation]
            effect = np.bincount(operator, weight * (level - usual)) / by_operator * (by_operator >= SMALLEST_SET)
        return effect[self.operator]

    def _alike_in_length(self) -> Ints:
        """Situations, divided by the straight distance and by how much longer than that the path is."""
        by_distance = groups.subdivide(self.situation, _bands(self.distance), _FEWEST_IN_BAND)
        extra = self.length - self.detour - self.distance
        return groups.subdivide(by_distance, _bands(2 * (extra - groups.mean(extra, self.situation))), _FEWEST_IN_BAND)

    def _allowance(self, cost: Floats) -> Floats:
        """What a longer way costs, fitted by least squares to the differences within one operator and situation."""
        alike, group = self._pair, groups.renumber(self.index.comparison)
        parts = np.array([self.distance, self.route, self.length - self.route - self.detour])
        offsets = [each - groups.mean(each, alike) for each in parts]
        products = np.array([[np.bincount(group, one * other) for one in offsets] for other in (*offsets, cost)]).T
        matrix, target = products[..., :3] + _PRIOR_WEIGHT * np.eye(3), products[..., 3] + _PRIOR_WEIGHT * _USUAL_SLOPES
        slopes = np.linalg.solve(matrix, target[..., None])[..., 0].T
        fitted = np.sum([slope[group] * part for slope, part in zip(slopes, parts, strict=True)], axis=0)
        # Relative to the situation, so that the bound cannot flatten a whole situation of long paths.
        fitted, way = (each - groups.mean(each, self.situation) for each in (fitted, self.length - self.detour))
        bound = _STEEPEST_SLOPE * (np.abs(way) + SMALLEST_GAP / 2)
        return np.asarray(np.clip(fitted, -bound, bound))

    def levelled(self, values: Floats) -> Floats:
        """A metric's values, scaled so that each kind of work has the same geometric mean."""
        if not (groups.count(self._group_of_work) > 1).any():
            return values
        with np.errstate(all="ignore"):
            levels = groups.means(np.log(np.where(values > 0, values, np.nan)), self.work)
        group = self._group_of_work
        return values * np.exp(np.nan_to_num(groups.mean(levels, group) - levels))[self.work]

    @cached_property
    def work(self) -> Ints:
        """Kinds of work that an operator may be given: settings, divided further by the length of the route."""
        return groups.subdivide(self.setting, _bands(self.route), SMALLEST_SITUATION)

    @cached_property
    def _group_of_work(self) -> Ints:
        return self.index.comparison[_one_of_each(self.work)]


def _one_of_each(group: Ints) -> Ints:
    """The position of one member of each group."""
    one = np.zeros(group.max(initial=-1) + 1, np.intp)
    one[group] = np.arange(len(group))
    return one


def _bands(values: Floats) -> Ints:
    """Bands twice as wide as the smallest gap, with 0 in the middle of one."""
    return np.clip(np.round(values / (2 * SMALLEST_GAP)), -20, 20).astype(np.intp) + 20


def no_context(index: ScoreIndex) -> Context:
    """Every episode is like every other of its comparison group."""
    zeros = np.zeros(len(index))
    return Context(index, index.comparison, index.comparison, zeros > 0, zeros, zeros, zeros)


def find_context(index: ScoreIndex) -> Context:
    length, grasps = index.path_length(), index.numbers("grasps")
    usual_length = groups.median(np.where(length > 0, length, np.nan), index.comparison)
    places, route, distance = _places_and_routes(index, usual_length)
    length, route = (_log_over_median(each, index.comparison) for each in (length, route))
    distance = np.nan_to_num(np.clip((distance - groups.median(distance, index.comparison)) / usual_length, -3, 3))
    lengths = [_as_features(2 * each) for each in (length, route, length - route)]

    # Multiples of the golden ratio spread a sample evenly over time, and fall in step with no rota of operators.
    draw = (groups.places(index.comparison, np.arange(len(index))) * (5**0.5 - 1) / 2 % 1).astype(np.float32)
    variant = groups.subdivide(index.comparison, index.variant, SMALLEST_SITUATION)
    place = _split_at_gaps(variant, draw, [*places, _as_features(distance)])
    recovers = grasps > groups.quantile(grasps, place, 0.5)
    setting = groups.combine(place, recovers.astype(np.intp))
    situation = _split_at_gaps(setting, draw, lengths, jerk_logs(index))
    return Context(index, setting, situation, recovers, length, route, distance)


def _log_over_median(values: Floats, peers: Ints) -> Floats:
    usable = np.where(np.isfinite(values) & (values > 0), values, np.nan)
    return np.asarray(np.nan_to_num(np.log(usable / groups.median(usable, peers))))


def _places_and_routes(index: ScoreIndex, usual_length: Floats) -> tuple[list[Features], Floats, Floats]:
    """Each coordinate that some episode has, over the usual path's length; and each route's length and distance."""
    table, places = index.table, dict[tuple[str, int], Features]()
    route, distance, scale = np.full((3, len(table)), np.nan)
    scale[index.row] = 1 / np.maximum(usual_length, 1 / _FARTHEST)
    for rows in columns.piece_slices(len(table)):
        found = _coordinates(table[rows])
        first, last = found["start"], found["goal"]
        if len(found["route"]) == _PLACES["route"]:
            route[rows] = _length_through(first, found["route"], last)
        holds = (_or_else(found["grasp_place"], first), _or_else(found["release_place"], last))
        distance[rows] = _length_through(first, *holds, last)
        for name, values in found.items():
            for number, feature in enumerate(_as_features(values * scale[rows].astype(np.float32))):
                if (name, number) not in places:
                    places[name, number] = np.full(len(table), _UNKNOWN, np.int16)
                places[name, number][rows] = feature
    return [places.pop(key)[index.row] for key in sorted(places)], route[index.row], distance[index.row]


def _coordinates(table: pa.Table) -> dict[str, NDArray[np.float32]]:
    """The path's ends and each column of `_PLACES`, as (coordinates, rows)."""
    ends = {end: [columns.numbers(table, f"{end}_{axis}") for axis in "xyz"] for end in ("start", "goal")}
    rows = unsorted_index(table)
    listed = {name: rows.vectors(name).T[:width] for name, width in _PLACES.items()}
    return {
        name: np.clip(values, -_FARTHEST, _FARTHEST).astype(np.float32, "C") for name, values in (ends | listed).items()
    }


def _or_else(place: NDArray[np.float32], other: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.where(np.isnan(place[2]), other, place[:3]) if len(place) >= 3 else other


def _length_through(*points: NDArray[np.float32]) -> Floats:
    """The length of the straight lines through some points, each given as x, y, z by episode."""
    steps = np.diff(np.concatenate(points).reshape(-1, 3, points[0].shape[1]), axis=0)
    return np.asarray(np.sqrt((steps**2).sum(axis=1)).sum(axis=0))


def _as_features(values: NDArray[np.floating]) -> Features:
    steps = np.clip(values * (_STEPS / SMALLEST_GAP), _UNKNOWN + 1, -_UNKNOWN - 1)
    return np.asarray(np.rint(np.fmax(steps, _UNKNOWN)), np.int16)


def _split_at_gaps(
    situation: Ints, draw: NDArray[np.float32], features: list[Features], jerks: Floats | None = None
) -> Ints:
    """Split each situation at its widest gap in any feature, then split the parts, until no gap is left.

    A large situation's gaps are looked for in a sample: the episodes whose `draw`, from 0 to 1, is lowest.
    Shaking lengthens a path too. So with `jerks`, a split is not made if its longer side is far jerkier.
    """
    situation, active = situation.copy(), np.arange(len(situation))
    for _ in range(_MOST_SPLITS):
        own = groups.renumber(situation[active])
        chosen = draw[active] * groups.count(own) < _SAMPLE
        chosen[_one_of_each(own)] = True
        sampled = active[chosen]
        values = np.array([each[sampled] for each in features])
        feature, cut = _widest_gaps(own[chosen], values)
        if jerks is not None:
            longer = values[feature[own[chosen]], np.arange(len(sampled))] > cut[own[chosen]]
            feature[_far_jerkier(jerks[:, sampled], own[chosen], longer)] = -1
        if not (splitting := (feature >= 0)[own]).any():
            break
        active, own, fresh = active[splitting], own[splitting], situation.max() + 1
        for number in np.unique(feature[feature >= 0]):
            above = (feature == number)[own] & (features[number][active] > cut[own])
            situation[active[above]] = fresh + own[above]
    return groups.renumber(situation)


def _widest_gaps(situation: Ints, features: Features) -> tuple[Ints, Ints]:
    """For each situation, the feature with the widest gap, or -1 if none has a clear one; and that gap's middle.

    A gap has enough episodes on either side, and is twice as wide as evenly scattered values would leave by chance.
    """
    sizes = np.bincount(situation)
    starts, edge = np.cumsum(sizes) - sizes, SMALLEST_SITUATION - 1
    ordered = np.sort((situation << 16) + (features.astype(np.intp) - _UNKNOWN), axis=1) & 0xFFFF
    own = np.repeat(np.arange(len(sizes)), sizes)
    place = np.arange(len(own)) - starts[own]
    gaps = np.diff(ordered, axis=1, append=0) * ((place >= edge) & (place < sizes[own] - SMALLEST_SITUATION))
    # The position is packed under the width, so that one maximum finds both.
    widest = np.maximum.reduceat((gaps << 32) + np.arange(len(own)), starts, axis=1)
    width, position = widest >> 32, widest & 0xFFFFFFFF
    trimmed = np.minimum(edge, sizes - 1)
    span = ordered[:, starts + sizes - 1 - trimmed] - ordered[:, starts + trimmed]
    width *= (width >= _STEPS) & (width >= 2 * np.log(sizes) / sizes * span)
    feature, each = width.argmax(axis=0), np.arange(len(sizes))
    middle = ordered[feature, position[feature, each]] + width[feature, each] // 2 + _UNKNOWN
    return np.where(width[feature, each] > 0, feature, -1), middle


def _far_jerkier(jerks: Floats, situation: Ints, above: Mask) -> Mask:
    """For each situation, whether its episodes that are `above` are jerkier than the rest, by every measure."""
    sides = ((groups.means(np.where(side, each, np.nan), situation) for side in (above, ~above)) for each in jerks)
    return np.asarray(np.min([upper - lower for upper, lower in sides], axis=0) > np.log(LEAST_JERK_RATIO))
