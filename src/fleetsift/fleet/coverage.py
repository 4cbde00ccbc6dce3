"""Coverage: where a task's grasps and releases are, and which parts of that area have few accepted episodes."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.model import columns
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask

EVENTS = ("grasp", "release", "farthest")
SMALLEST_CELL_M = 0.05
_THIN = 0.2
"""A region is thin if it has at most this share of a typical region's accepted episodes."""
_FEWEST_TYPICAL = 10
_FEWEST_TRIED = 3
_FILLED = 0.6
"""Where this share of the regions is at least half as full as is typical, the task covers an area with holes."""
_BOUNDS = [f"{axis}_{end}_m" for axis in "xyz" for end in ("from", "to")]

THIN_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("task", "robot", "event", "region"), pa.string()),
        **dict.fromkeys(("collect", "accepted", "recorded", "typical"), pa.int64()),
        **dict.fromkeys(_BOUNDS, pa.float64()),
    }
)
"""`collect` is how many more episodes would bring the region to half of a `typical` one."""


def tool_places(verdicts: pa.Table, event: str) -> Floats:
    """The tool's position at one of EVENTS, as (3, episodes) in metres. NaN where it is not known."""
    lists = columns.typed(verdicts, f"{event}_place", pa.list_(pa.float64()))
    known = columns.mask(pc.equal(pc.list_value_length(lists), 3))
    known &= columns.mask(pc.not_equal(columns.text(verdicts, "basis"), "joints"))
    places = np.full((3, len(verdicts)), np.nan)
    places[:, known] = np.asarray(pc.list_flatten(lists.filter(known)), np.float64).reshape(-1, 3).T
    return places


def telling_events(grasps: Floats) -> tuple[str, ...]:
    """A task in which the gripper seldom closes, such as pushing, goes by the farthest point of the reach."""
    return EVENTS[:2] if np.isfinite(grasps[0]).sum() > grasps.shape[1] / 4 else EVENTS[2:]


def widest_axes(points: Floats) -> list[int]:
    """The two axes along which the points vary most."""
    return sorted(np.argsort(-points.std(axis=1), kind="stable")[:2].tolist())


def thin_regions(verdicts: pa.Table, cohort: Ints, episodes: pa.Table) -> pa.Table:
    """`cohort` numbers each row's cohort, and `episodes` has its `task`, `robot`, `accepted` and `fault`."""
    places = {event: tool_places(verdicts, event) for event in EVENTS}
    accepted, found = columns.mask(episodes["accepted"]), list[dict[str, object]]()
    # A faulty rig's positions may be wrong.
    is_sound = pc.and_(pc.not_equal(columns.text(verdicts, "verdict"), "invalid"), pc.equal(episodes["fault"], ""))
    for members in groups.members(cohort, columns.mask(is_sound)):
        for event in telling_events(places["grasp"][:, members]):
            own = members[np.isfinite(places[event][:, members]).all(axis=0)]
            if len(own) > _FEWEST_TYPICAL:
                names = {name: episodes[name][own[0]].as_py() for name in ("task", "robot")} | {"event": event}
                found += (names | region for region in _Grid(places[event][:, own], accepted[own]).thin())
    return pa.Table.from_pylist(found, THIN_SCHEMA)


class _Grid:
    """Up to 4 by 4 regions over the two widest axes of the points. Strays fall in the outermost."""

    def __init__(self, points: Floats, accepted: Mask) -> None:
        self._accepted, self._axes = accepted, widest_axes(points)
        self._low, self._high = np.quantile(points, [0.01, 0.99], axis=1)
        extent, most = self._high - self._low, 3 if len(accepted) < 250 else 4
        self._shape = np.ones(3, np.intp)
        self._shape[self._axes] = np.clip(extent[self._axes] // SMALLEST_CELL_M, 1, most)
        self._side = np.maximum(extent / self._shape, 1e-9)
        self._scaled = (points - self._low[:, None]) / self._side[:, None]
        index = np.clip(self._scaled, 0, self._shape[:, None] - 1).astype(np.intp)
        self._cell = np.asarray(np.ravel_multi_index(tuple(index), tuple(self._shape)))

    def thin(self) -> Iterator[dict[str, object]]:
        recorded = np.bincount(self._cell, minlength=self._shape.prod())
        kept = np.bincount(self._cell[self._accepted], minlength=len(recorded))
        typical = groups.middle(kept[self._cell[self._accepted]].astype(np.float64))
        if not typical >= _FEWEST_TYPICAL:
            return
        is_area = (kept >= typical / 2).mean() >= _FILLED and (self._shape > 1).sum() == 2
        for cell in np.flatnonzero(kept <= _THIN * typical).tolist():
            if is_area or (recorded[cell] >= _FEWEST_TRIED and self._kept_around(cell) <= _THIN * typical):
                counts = {"accepted": kept[cell], "recorded": recorded[cell], "typical": round(typical)}
                yield counts | {"collect": math.ceil(typical / 2) - kept[cell]} | self._place(cell)

    def _kept_around(self, cell: int) -> int:
        """A region may hold only the edge of a cluster whose other episodes are close by."""
        scaled = self._scaled[self._shape > 1]
        centre = scaled[:, self._cell == cell].mean(axis=1, keepdims=True)
        return int((self._accepted & (np.abs(scaled - centre) <= 0.5).all(axis=0)).sum())

    def _place(self, cell: int) -> dict[str, object]:
        start = self._low + np.array(np.unravel_index(cell, tuple(self._shape))) * self._side
        bounds = np.round([start, start + self._side], 3).T + 0.0
        words = ("{} {:.2f} to {:.2f} m".format("xyz"[axis], *bounds[axis]) for axis in self._axes)
        return {"region": ", ".join(words), **dict(zip(_BOUNDS, bounds.ravel().tolist(), strict=True))}
