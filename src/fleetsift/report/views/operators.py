"""The operators' pages: how consistent each one is, whether practice helps, and what to work on."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from fleetsift.fleet.answers import FleetAnswers
from fleetsift.fleet.causes import Cause
from fleetsift.model import columns
from fleetsift.model.verdicts import Tally
from fleetsift.report.views.charts import Json, axis, chart, numbers
from fleetsift.report.views.cohort import CohortView, Operator, Peers, Row
from fleetsift.report.views.render import Links, render
from fleetsift.selection.advice import focus
from fleetsift.selection.consistency import TESTED
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Mask, middle

FEWEST_FOR_TREND = 5
_MOST_FOR_TREND = 400
_SIGNIFICANT = 1.96
_FEWEST_TO_CHART = 3
"""Sets."""
_EXAMPLES = 5
_SPOIL_THE_MOTION = {cause.code for cause in (Cause.LAG, Cause.SHAKE, Cause.TECHNIQUE)}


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
    third = round(len(values) / 3)
    return Trend(int(np.sign(score)) if z > _SIGNIFICANT else 0, middle(values[:third]), middle(values[-third:]))


_COMPARED = ("duration_s", "length_m", *TESTED)
_SET_LABELS = ((1, "Consistent", "--accepted"), (0, "Inconsistent", "--rejected"), (-1, "Not judged", "--faint"))


@dataclass(frozen=True)
class Comparison:
    """An operator's metric as a multiple of the cohort's."""

    name: str
    level: float | None
    """Of the medians over episodes."""
    spread: float | None
    """Of the median ranges within a set."""


def operators_page(links: Links, view: CohortView, operators: list[Operator], answers: FleetAnswers) -> Markup:
    """`answers` are the whole fleet's, so that these pages agree with the Fleet page."""
    causes = defaultdict[tuple[str, str], list[str]](list)
    for row in answers.operators.to_pylist():
        causes[row["operator"], row["robot_id"]].append(row["cause"])
    return render("operators", links, view=view, operators=operators, causes=causes)


def operator_page(links: Links, peers: Peers, operator: Operator, answers: FleetAnswers) -> Markup:
    view, selection = peers.view, peers.view.selection
    own, own_sets = operator.rows_in(selection.table), operator.rows_in(selection.sets)
    ranges = {name: values[own_sets] for name, values in _relative_ranges(view)}
    spreads = _geometric_mean(np.reshape(list(ranges.values()), (len(ranges), own_sets.sum())))
    rigs = _troubled_rigs(view, own, answers.rigs)
    return render(
        "operator",
        links,
        view=view,
        operator=operator,
        comparisons=list(_comparisons(peers, own & view.valid, ranges)),
        coaching=answers.operators.filter(operator.rows_in(answers.operators)).to_pylist(),
        rigs=rigs,
        left_out=Tally.of(selection.table.select(["verdict", "reason"]).filter(own)).reasons(),
        examples=_latest_left_out(selection.table, own & ~selection.accepted),
        focus=focus(selection, own & ~_hindered(view, rigs)),
        trend=trend(spreads),
        fewest_for_trend=FEWEST_FOR_TREND,
        consistency=_consistency_chart(selection.sets.filter(own_sets), spreads),
        progress=_standing_chart(view, own),
    )


def _latest_left_out(table: pa.Table, rows: Mask) -> list[Row]:
    left_out = table.select(["episode_id", "source", "started_at", "verdict", "reason", "detail"]).filter(rows)
    return list(left_out.sort_by([("started_at", "descending"), ("source", "descending")])[:_EXAMPLES].to_pylist())


def _troubled_rigs(view: CohortView, own: Mask, rigs: pa.Table) -> list[Row]:
    """What is wrong with the rigs that these episodes were recorded on."""
    used = columns.text(view.selection.table, "robot_id").filter(own).unique()
    found = rigs.filter(pc.is_in(rigs["robot_id"], used)).to_pylist()
    return [each for each in found if each["robot_id"] or each["robot"] == view.cohort.robot]


def _hindered(view: CohortView, rigs: list[Row]) -> Mask:
    """The episodes from those rigs whose fault shows in the motion, and so says nothing of the operator."""
    names = [each["robot_id"] for each in rigs if each["cause"] in _SPOIL_THE_MOTION]
    return columns.mask(pc.is_in(columns.text(view.selection.table, "robot_id"), pa.array(names, pa.string())))


def _relative_ranges(view: CohortView) -> Iterator[tuple[str, Floats]]:
    """For each metric that decides whether sets are labelled: each set's range, as a multiple of a typical set's."""
    sets = view.selection.sets
    in_joints = columns.mask(pc.equal(sets["basis"], "joints")).astype(np.intp)
    for name in TESTED:
        if name in view.selection.set_metrics:
            ranges = np.asarray(sets[f"range_{name}"], np.float64)
            typical = groups.median(ranges, in_joints)
            yield name, ranges / np.where(typical > 0, typical, np.nan)


def _geometric_mean(ranges: Floats) -> Floats:
    """By set, over the metrics that it has."""
    logs = np.log(np.maximum(ranges, 1e-3))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.exp(np.nansum(logs, axis=0) / (~np.isnan(logs)).sum(axis=0)))


def _comparisons(peers: Peers, own: Mask, ranges: dict[str, Floats]) -> Iterator[Comparison]:
    for name in _COMPARED:
        ratios = groups.middle(peers.over_median(name, own)), groups.middle(ranges.get(name, np.empty(0)))
        level, spread = (ratio if ratio > 0 else None for ratio in ratios)
        if level or spread:
            yield Comparison(name, level, spread)


def _standing_chart(view: CohortView, own: Mask) -> Json | None:
    sets, standing = (view.numbers(name)[own] for name in ("set", "standing"))
    in_set = ~np.isnan(sets)
    number, index = np.unique(sets[in_set], return_inverse=True)
    if len(number) < _FEWEST_TO_CHART:
        return None
    means = np.bincount(index, standing[in_set]) / np.bincount(index)
    line = {"x": numbers(number), "y": numbers(means, 3), "name": "", "line": {"color": "--accepted"}}
    share = axis("Mean standing", range=[0, 1], tickformat=".0%")
    return chart([line], 260, xaxis=_set_axis(len(number)), yaxis=share)


def _set_axis(count: int) -> Json:
    return axis("Set, in order of recording", showgrid=False, **({"dtick": 1} if count <= 16 else {}))


def _consistency_chart(sets: pa.Table, spreads: Floats) -> Json | None:
    if np.isfinite(spreads).sum() < _FEWEST_TO_CHART:
        return None
    label, number = np.asarray(sets["consistent"].cast(pa.int8()).fill_null(-1)), np.asarray(sets["set"])
    bars = [
        {
            "type": "bar",
            "name": name,
            "x": numbers(number[own]),
            "y": numbers(spreads[own], 2),
            "marker": {"color": colour},
        }
        for code, name, colour in _SET_LABELS
        if (own := label == code).any()
    ]
    typical = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1}
    shapes = [typical | {"line": {"color": "--ink", "width": 1, "dash": "dash"}}]
    axes: Json = {"xaxis": _set_axis(len(sets)), "yaxis": axis("Times a typical set's range")}
    return chart(bars, 260, barmode="overlay", showlegend=bool((label >= 0).any()), shapes=shapes, **axes)
