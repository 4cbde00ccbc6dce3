"""A cohort's operators: how consistent each is, whether practice helps, and what to work on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from fleetsift_common.errors import Missing
from fleetsift_curator.selection import columns
from fleetsift_curator.selection.advice import operator_focus
from fleetsift_curator.selection.columns import Floats, Mask
from fleetsift_curator.selection.guard import GUARDED
from fleetsift_curator.selection.select import Selection
from fleetsift_curator.views.charts import Json, axis, chart, numbers
from fleetsift_curator.views.links import Links
from fleetsift_curator.views.render import render
from fleetsift_curator.views.roster import Roster, Row

_COMPARED = ("duration_s", "length_m", *GUARDED)
FEWEST_FOR_TREND = 5
_MOST_FOR_TREND = 400
_SIGNIFICANT = 1.96


@dataclass(frozen=True)
class Comparison:
    """An operator's metric as a multiple of the cohort's."""

    name: str
    level: float | None
    """Of the medians over episodes."""
    spread: float | None
    """Of the median ranges within a set."""


@dataclass(frozen=True)
class Trend:
    direction: int
    """-1 if the values fall, 1 if they rise, 0 if chance could explain it."""
    first: float
    last: float
    """The medians of the first and the last third."""


def trend(values: Floats) -> Trend | None:
    """The Mann-Kendall test at 5%. None if there are too few values."""
    values = values[~np.isnan(values)]
    if len(values) < FEWEST_FOR_TREND:
        return None
    tested = values[:: -(-len(values) // _MOST_FOR_TREND)]
    count, score = len(tested), np.triu(np.sign(tested[None] - tested[:, None])).sum()
    z = (abs(score) - 1) / math.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    first, last = (
        float(np.median(part)) for part in (values[: round(len(values) / 3)], values[-round(len(values) / 3) :])
    )
    return Trend(int(np.sign(score)) if z > _SIGNIFICANT else 0, first, last)


class Operators:
    def __init__(self, roster: Roster) -> None:
        self._roster, self._sets = roster, roster.selection.sets
        self._people, self._set_people = _people(roster.selection.table), _people(self._sets)

    @cached_property
    def lines(self) -> list[Row]:
        """A row for each operator, the busiest first."""
        table, sets = self._roster.selection.table, self._sets
        facts = {
            "accepted": self._roster.selection.accepted,
            "valid": self._roster.valid,
            "standing": table["standing"],
        }
        sums = [([], "count_all"), ("accepted", "sum"), ("valid", "sum"), ("standing", "mean")]
        episodes = pa.table(self._people | facts).group_by(["name", "rig"], use_threads=False).aggregate(sums)
        labels = pa.table(self._set_people | {"uneven": pc.invert(sets["consistent"]).fill_null(False)})
        labelled = labels.group_by(["name", "rig"], use_threads=False).aggregate(
            [("uneven", "count"), ("uneven", "sum")]
        )
        joined = episodes.join(labelled, ["name", "rig"], use_threads=False)
        return list(
            joined.sort_by([("count_all", "descending"), ("name", "ascending"), ("rig", "ascending")]).to_pylist()
        )

    def list_page(self, links: Links) -> Markup:
        return render("operators", links, roster=self._roster, lines=self.lines)

    def page(self, links: Links, name: str, robot_id: str) -> Markup:
        line = next((each for each in self.lines if (each["name"], each["rig"]) == (name, robot_id)), None)
        if line is None:
            raise Missing(f"{self._roster.cohort} has no such operator")
        own, own_sets = (_whose(people, name, robot_id) for people in (self._people, self._set_people))
        comparisons, spreads = self._compare(own & self._roster.valid, own_sets), self._spreads[own_sets]
        return render(
            "operator",
            links,
            roster=self._roster,
            line=line,
            comparisons=comparisons,
            focus=operator_focus(self._roster.selection, name)
            if name
            else operator_focus(self._by_rig, f"on {robot_id}"),
            trend=trend(spreads),
            fewest_for_trend=FEWEST_FOR_TREND,
            consistency=_consistency_chart(self._sets.filter(own_sets), spreads),
            progress=self._standing_chart(own),
        )

    @cached_property
    def _by_rig(self) -> Selection:
        """The selection with each robot's id as the name of its unnamed operator, and no other names."""
        selection, people = self._roster.selection, self._people
        names = pc.if_else(pc.equal(people["name"], ""), pc.binary_join_element_wise("on", people["rig"], " "), "")
        sheet = replace(selection.ranking.sheet, table=columns.with_columns(selection.table, {"operator": names}))
        return replace(selection, ranking=replace(selection.ranking, sheet=sheet))

    @cached_property
    def _ranges(self) -> dict[str, Floats]:
        """Each set's range of each metric, as a multiple of the median set's."""
        ranges = {
            name: np.asarray(self._sets[f"range_{name}"], np.float64) for name in self._roster.selection.set_metrics
        }
        return {name: values / typical for name, values in ranges.items() if (typical := _median(values))}

    @cached_property
    def _spreads(self) -> Floats:
        """By set: the geometric mean of those, over the metrics that decide whether sets are labelled."""
        ranges = [values for name, values in self._ranges.items() if name in GUARDED]
        logs = np.log(np.maximum(np.reshape(ranges, (len(ranges), len(self._sets))), 1e-3))
        with np.errstate(invalid="ignore"):
            return np.asarray(np.exp(np.nansum(logs, axis=0) / (~np.isnan(logs)).sum(axis=0)))

    @cached_property
    def _medians(self) -> dict[str, float | None]:
        return {name: _median(self._roster.numbers(name)[self._roster.valid]) for name in _COMPARED}

    def _compare(self, own: Mask, own_sets: Mask) -> list[Comparison]:
        found = []
        for name in _COMPARED:
            usual = self._medians[name]
            level = usual and (mine := _median(self._roster.numbers(name)[own])) and mine / usual
            spread = _median(self._ranges[name][own_sets]) if name in self._ranges else None
            if level or spread:
                found.append(Comparison(name, level or None, spread))
        return found

    def _standing_chart(self, own: Mask) -> Json | None:
        sets, standing = (self._roster.numbers(name)[own] for name in ("set", "standing"))
        if not (in_set := ~np.isnan(sets)).any():
            return None
        number, index = np.unique(sets[in_set], return_inverse=True)
        means = np.bincount(index, standing[in_set]) / np.bincount(index)
        line = {"x": numbers(number), "y": numbers(means, 3), "name": "", "line": {"color": "--accepted"}}
        share = axis("Mean standing", range=[0, 1], tickformat=".0%")
        return chart([line], 260, xaxis=_set_axis(len(number)), yaxis=share)


def _people(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    names = table["operator"].fill_null("")
    return {"name": names, "rig": pc.if_else(pc.equal(names, ""), table["robot_id"].fill_null(""), "")}


def _whose(people: dict[str, pa.ChunkedArray], name: str, robot_id: str) -> Mask:
    return columns.mask(pc.and_(pc.equal(people["name"], name), pc.equal(people["rig"], robot_id)))


def _median(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else None


def _set_axis(count: int) -> Json:
    return axis("Set, in order of recording", showgrid=False, **({"dtick": 1} if count <= 16 else {}))


def _consistency_chart(sets: pa.Table, spreads: Floats) -> Json | None:
    if np.isnan(spreads).all():
        return None
    label, number = np.asarray(sets["consistent"].cast(pa.int8()).fill_null(-1)), np.asarray(sets["set"])
    kinds = ((1, "Consistent", "--accepted"), (0, "Inconsistent", "--rejected"), (-1, "Not labelled", "--muted"))
    bars = [
        {
            "type": "bar",
            "name": name,
            "x": numbers(number[own]),
            "y": numbers(spreads[own], 2),
            "marker": {"color": colour},
        }
        for code, name, colour in kinds
        if (own := label == code).any()
    ]
    typical = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1}
    shapes = [typical | {"line": {"color": "--ink", "width": 1, "dash": "dash"}}]
    axes: Json = {"xaxis": _set_axis(len(sets)), "yaxis": axis("Times a typical set's range")}
    return chart(bars, 260, barmode="overlay", showlegend=True, shapes=shapes, **axes)
