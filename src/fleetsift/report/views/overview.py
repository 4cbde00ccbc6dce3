"""A cohort's main page: the ranking with its discard slider, workspace coverage, and the consistency clusters."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from markupsafe import Markup
from numpy.typing import NDArray

from fleetsift.fleet.coverage import SMALLEST_CELL_M, telling_events, tool_places, widest_axes
from fleetsift.model import columns
from fleetsift.report.views.charts import Json, axis, chart, marker_line, numbers
from fleetsift.report.views.cohort import CohortView, Row
from fleetsift.report.views.render import Links, render
from fleetsift.report.views.words import event_verb, metric_label
from fleetsift.selection.policy import AUTO, Discard
from fleetsift.selection.select import Selection
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift.util.plural import counted

_FRACTIONS = {step / 20 for step in range(19)}
_MOST_BINS = 48
_TAIL = 0.002
"""This share at each end is drawn in the outermost bins, so that one stray episode does not flatten the rest."""


class Preview:
    """What each step of the discard slider would keep. It is worked out beforehand, so the slider works offline."""

    def __init__(self, view: CohortView) -> None:
        self._view, selection = view, view.selection
        shares = sorted(_FRACTIONS | {selection.rules.most_discarded})
        self.survives = np.zeros(len(selection.table), np.intp)
        """For each row, at how many of the fixed shares it is kept. These are always the smallest shares."""
        self.thresholds: list[float | None] = []
        totals = []
        for share in shares:
            cut = selection.with_discard(share)
            self.survives += cut.accepted
            self.thresholds.append(cut.threshold)
            totals.append(cut.accepted.sum())
        auto = selection.with_discard(AUTO)
        self.kept_by_auto = auto.accepted
        self.auto = max(int((np.array(totals) >= auto.accepted.sum()).sum()), 1)
        """The step for "auto": after the fixed shares that keep as many."""
        self.thresholds.insert(self.auto, auto.threshold)
        self.fractions: list[Discard] = [*shares[: self.auto], AUTO, *shares[self.auto :]]
        self.current = self.fractions.index(selection.rules.discard)

    def kept(self, rows: Ints, group: Ints, groups: int, weights: Floats | None = None) -> NDArray[np.float64]:
        """How many of the rows each step keeps in each group, with shape (steps, groups)."""
        steps = len(self.fractions)
        leaving = np.bincount(self.survives[rows] * groups + group, weights, steps * groups).reshape(steps, groups)
        by_auto = np.bincount(group, self.kept_by_auto[rows] * (1 if weights is None else weights), groups)
        return np.insert(leaving[::-1].cumsum(axis=0)[::-1][1:].astype(np.float64), self.auto, by_auto, axis=0)

    def colours(self, rows: Ints, step: int) -> Json:
        """For dots that are coloured by `survives`. The scale spans one step, so each has one colour or the other."""
        if step == self.auto:
            return {"color": self.kept_by_auto[rows].astype(int).tolist(), "cmin": 0, "cmax": 1}
        share = step - (step > self.auto)
        return {"cmin": share, "cmax": share + 1}

    def totals(self) -> list[tuple[int, float]]:
        """The episodes and the seconds of motion that each step keeps."""
        rows, seconds = np.arange(len(self.survives)), np.nan_to_num(self._view.numbers("duration_s"))
        episodes, motion = (self.kept(rows, rows * 0, 1, weights)[:, 0] for weights in (None, seconds))
        return list(zip(episodes.astype(int).tolist(), motion.tolist(), strict=True))

    def histogram(self) -> Json | None:
        if not len(rows := self._view.ranked):
            return None
        costs = self._view.numbers("cost")[rows]
        low, high = np.quantile(costs, [_TAIL, 1 - _TAIL])
        edges = np.histogram_bin_edges([], min(_MOST_BINS, 2 * int(len(rows) ** 0.5) + 4), (low, high))
        bins = np.digitize(costs, edges[1:-1])
        totals = np.bincount(bins, minlength=len(edges) - 1)
        shared = {"type": "bar", "x": numbers((edges[1:] + edges[:-1]) / 2, 6), "xhoverformat": ".2f"}
        bars = [shared | {"name": name, "marker": {"color": f"--{name.lower()}"}} for name in ("Accepted", "Rejected")]
        steps = [
            {"data": [{"y": kept.tolist()}, {"y": (totals - kept).tolist()}], "layout": _threshold(threshold)}
            for kept, threshold in zip(self.kept(rows, bins, len(totals)).astype(int), self.thresholds, strict=True)
        ]
        axes = {
            "xaxis": axis("← Better          Cost          Worse →", showgrid=False, zeroline=False, tickformat=".2f"),
            "yaxis": axis("Episodes", range=[0, 1.15 * int(totals.max())]),
        }
        return chart(bars, 300, steps, barmode="stack", bargap=0.08, hovermode="x unified", **axes)


def _threshold(cost: float | None) -> Json:
    if cost is None:
        return {}
    shape, label = marker_line(cost, f"Threshold {cost:.2f}", "--ink")
    return {"shapes": [shape], "annotations": [label]}


_CELLS_ACROSS = 4
_FEWEST_IN_REGION = 5
"""Episodes in a region or variant. Fewer are often all dropped by chance."""
_STARVED = 0.2
"""A region or variant is starved if selection keeps its episodes at no more than this part of the cohort's rate."""
_MOST_POINTS = 1200
_MOST_MARKED = 8


@dataclass(frozen=True)
class Loss:
    """A region or variant that selection starves. `place` describes it in words."""

    place: str
    kept: int
    episodes: int


def starved(preview: Preview, rows: Ints, group: Ints) -> list[list[tuple[int, int, int]]]:
    """For each step, the groups that are starved, with the number kept and the size of each. The worst come first."""
    sizes = np.bincount(group)
    found = []
    for kept in preview.kept(rows, group, len(sizes)).astype(int):
        lost = np.flatnonzero((sizes >= _FEWEST_IN_REGION) & (kept <= _STARVED * sizes * kept.sum() / len(rows)))
        worst = lost[np.lexsort((-sizes[lost], kept[lost]))[:_MOST_MARKED]]
        found.append([(int(each), int(kept[each]), int(sizes[each])) for each in worst])
    return found


def variant_losses(view: CohortView, preview: Preview) -> list[list[Loss]]:
    """The starved variants at each step of the slider."""
    rows = np.flatnonzero(view.valid)
    variant, names = columns.encode(columns.text(view.selection.table, "variant").filter(view.valid))
    if len(names) < 2:
        return [[] for _ in preview.fractions]
    return [
        [Loss(f"of the variant “{names[each]}”", *counts) for each, *counts in step]
        for step in starved(preview, rows, variant)
    ]


class Positions:
    """The tool's position at one event, such as the grasp, in each valid episode. Regions are the cells of a grid."""

    def __init__(self, view: CohortView, preview: Preview, event: str, points: Floats) -> None:
        self._view, self._preview, self.event = view, preview, event
        self.thin = [each for each in view.answers.collect.to_pylist() if each["event"] == event]
        self.rows = np.flatnonzero(view.valid & np.isfinite(points).all(axis=0))
        self._points = points[:, self.rows]
        cell, side = _cells(self._points) if len(self.rows) else (self.rows, 0.0)
        found = starved(preview, self.rows, cell)
        self._members = {each: self._points[:, cell == each] for each in {lost[0] for step in found for lost in step}}
        around = {each: self._starved_around(points.mean(axis=1), side / 2) for each, points in self._members.items()}
        self._starved = [[lost for lost in some if around[lost[0]][step]] for step, some in enumerate(found)]

    def _starved_around(self, centre: Floats, radius: float) -> Mask:
        """At each step, whether the episodes near a point are starved. A cell may be the edge of a kept cluster."""
        near = (((self._points - centre[:, None]) ** 2).sum(axis=0) <= radius**2).astype(np.intp)
        kept = self._preview.kept(self.rows, near, 2)
        return np.asarray(kept[:, 1] <= _STARVED * near.mean() * kept.sum(axis=1))

    def losses(self) -> list[list[Loss]]:
        """The starved regions at each step of the slider."""
        verb = event_verb(self.event)
        places = {
            cell: "that {} near x {:.2f}, y {:.2f}, z {:.2f} m".format(verb, *points.mean(axis=1))
            for cell, points in self._members.items()
        }
        return [[Loss(places[cell], *counts) for cell, *counts in step] for step in self._starved]

    def chart(self, links: Links) -> Json | None:
        """Seen along the axis in which the positions vary least."""
        if not len(self.rows):
            return None
        across, up = widest_axes(self._points)
        shown = np.random.default_rng(0).permutation(len(self.rows))[:_MOST_POINTS]
        dots = {
            "x": numbers(self._points[across, shown]),
            "y": numbers(self._points[up, shown]),
            "mode": "markers",
            "customdata": [links.episode(each) for each in self._view.ids(self.rows[shown])],
            "hovertemplate": "%{x:.3f}, %{y:.3f} m<extra></extra>",
            "marker": {
                "color": self._preview.survives[self.rows[shown]].tolist(),
                "colorscale": [[0, "--rejected"], [1, "--accepted"]],
                "size": 5 if len(shown) > 300 else 8,
                "opacity": 0.75,
            },
        }
        boxes = {cell: _box(points[across], points[up]) for cell, points in self._members.items()}
        outlines = [_outline(region, "xyz"[across], "xyz"[up]) for region in self.thin]
        steps = [
            {
                "data": [{"marker": self._preview.colours(self.rows[shown], step)}],
                "layout": {"shapes": outlines + [boxes[cell] for cell, *_ in lost]},
            }
            for step, lost in enumerate(self._starved)
        ]
        axes = {"xaxis": self._axis(across), "yaxis": self._axis(up) | {"scaleanchor": "x"}}
        return chart([dots], 320, steps, showlegend=False, **axes)

    def _axis(self, index: int) -> Json:
        """At least a cell wide, so that a millimetre's scatter looks like one place."""
        around = numbers(self._points[index].mean() + np.array([-0.5, 0.5]) * SMALLEST_CELL_M)
        return axis(f"{'xyz'[index]} (m)", autorangeoptions={"include": around})


def _places(view: CohortView) -> dict[str, Floats]:
    """The positions to plot, by event. Starts and ends serve only without grasps: often both are the home pose."""
    table = view.selection.table
    events = telling_events(tool_places(table, "grasp")[:, view.valid])
    places = {event: tool_places(table, event) for event in events}
    if "grasp" in places:
        return places
    start, goal = (np.array([view.numbers(f"{end}_{name}") for name in "xyz"]) for end in ("start", "goal"))
    return {"start": start} | (places if np.isfinite(places["farthest"]).any() else {"goal": goal})


def _outline(region: Row, x: str, y: str) -> Json:
    corners = {"x0": f"{x}_from_m", "x1": f"{x}_to_m", "y0": f"{y}_from_m", "y1": f"{y}_to_m"}
    style = {"type": "rect", "layer": "below", "line": {"color": "--muted", "width": 1.5, "dash": "dot"}}
    return style | {corner: region[name] for corner, name in corners.items()}


def _cells(points: Floats) -> tuple[Ints, float]:
    """Each point's cube, and their side. The grid is centred on the points, and strays fall in the outermost."""
    low, high = np.quantile(points, [0.01, 0.99], axis=1, keepdims=True)
    side = max((high - low).max() / _CELLS_ACROSS, SMALLEST_CELL_M)
    across = np.clip(np.ceil((high - low) / side), 1, _CELLS_ACROSS)
    index = np.clip(np.floor((points - (low + high) / 2) / side + across / 2), 0, across - 1).astype(np.intp)
    return np.asarray(np.ravel_multi_index(tuple(index), (_CELLS_ACROSS,) * 3)), side


def _box(x: Floats, y: Floats, margin_m: float = 0.004) -> Json:
    corners = {"x0": x.min() - margin_m, "x1": x.max() + margin_m, "y0": y.min() - margin_m, "y1": y.max() + margin_m}
    style = {
        "type": "rect",
        "layer": "below",
        "fillcolor": "--invalid-wash",
        "line": {"color": "--invalid", "width": 1},
    }
    return style | {name: round(float(value), 4) for name, value in corners.items()}


_QUANTILES = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}


@dataclass(frozen=True)
class Step:
    """One position of the discard slider."""

    fraction: Discard
    accepted: int
    motion_s: float
    losses: list[Loss]


def overview_page(links: Links, view: CohortView) -> Markup:
    preview = Preview(view)
    positions = [Positions(view, preview, *each) for each in _places(view).items()]
    losses = zip(variant_losses(view, preview), *(each.losses() for each in positions), strict=True)
    steps = [
        Step(fraction, *totals, sorted((loss for part in parts for loss in part), key=lambda loss: loss.kept))
        for fraction, totals, parts in zip(preview.fractions, preview.totals(), losses, strict=True)
    ]
    return render(
        "overview",
        links,
        view=view,
        steps=steps,
        current=preview.current,
        histogram=preview.histogram(),
        places={each.event: figure for each in positions if (figure := each.chart(links))},
        thin=[region for each in positions for region in each.thin],
        clusters=_clusters_chart(view.selection),
    )


def _clusters_chart(selection: Selection) -> Json | None:
    """Figure 6 of Sakr et al., or None if the sets do not fall into two clusters.

    Clusters that differ too little to count are not called consistent and inconsistent.
    """
    sets = selection.sets
    cluster = np.nan_to_num(np.asarray(sets["cluster"].cast(pa.float64())), nan=-1)
    names = (
        ("Consistent", "Inconsistent") if selection.permutation_test.labelled else ("Narrower ranges", "Wider ranges")
    )
    sides = ((0, names[0], "--accepted"), (1, names[1], "--rejected"))
    boxes = [_boxes(sets.filter(cluster == number), selection.set_metrics, *style) for number, *style in sides]
    if not (boxes := [each for each in boxes if each["x"]]):
        return None
    spread = axis("Range within a set, standardised", zeroline=True, hoverformat=".2f")
    return chart(
        boxes,
        340,
        boxmode="group",
        showlegend=True,
        xaxis={"showgrid": False, "autotickangles": [0, 90], "tickfont": {"size": 11}},
        yaxis=spread,
    )


def _boxes(sets: pa.Table, metrics: tuple[str, ...], name: str, colour: str) -> Json:
    known = {each: values for each in metrics if len(values := np.asarray(sets[f"z_{each}"].drop_null()))}
    levels = {each: numbers(np.quantile(values, list(_QUANTILES.values())), 3) for each, values in known.items()}
    return {
        "type": "box",
        "name": f"{name} ({counted(len(sets), 'set')})",
        "x": [metric_label(each).replace(" ", "<br>") for each in known],
        "line": {"color": colour, "width": 1.5},
        **{part: [each[index] for each in levels.values()] for index, part in enumerate(_QUANTILES)},
    }
