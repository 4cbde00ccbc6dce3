"""An episode from a table that some other tool wrote."""

from collections import defaultdict
from functools import lru_cache

import numpy as np
import pyarrow as pa

from fleetsift.formats import clock, ros_tables
from fleetsift.formats.arrays import as_series_values, is_numeric, to_numpy
from fleetsift.formats.columns import family, find_layout, find_time, split_unit, unit_named
from fleetsift.formats.options import PER_SECOND
from fleetsift.formats.recording import Context
from fleetsift.formats.sources import natural
from fleetsift.formats.tidy_csv import is_number
from fleetsift.formats.tracks import Track, main_rows, sampled
from fleetsift_client.episode import (
    ACTION,
    EFFORT,
    JOINT_UNITS,
    JOINTS,
    ORIENTATION,
    POSITION,
    POSITION_UNITS,
    Array,
    Episode,
    Series,
)
from fleetsift_client.errors import FleetsiftError

LABEL_COLUMNS = ("task", "robot", "robot_id", "operator", "variant")
_UNITS = {JOINTS: JOINT_UNITS, POSITION: POSITION_UNITS}
_RESERVED = (JOINTS, EFFORT, POSITION, ORIENTATION, ACTION)

# The files of a dataset share their header, and reading a header costs as much as reading a small file.
_layout = lru_cache(64)(find_layout)
_time_column = lru_cache(64)(find_time)


def to_episode(table: pa.Table, source: str, context: Context) -> Episode:
    sparse = ros_tables.is_ros_table(table)
    if sparse:
        table = ros_tables.as_plain(table, context.options.topics)
    labels = _labels(table)
    time_column = _time_column(tuple(table.column_names))
    others = [name for name in table.column_names if name != time_column and name.lower() not in labels]
    numeric = tuple(name for name in others if _holds_numbers(table[name]))
    layout = _layout(numeric, context.robots, context.robot or labels.get("robot", ""))
    time = _time(table, time_column, context) if time_column else clock.at_rate(len(table), context)
    tracks = {column: _track(table, column, sparse) for column in layout.used()}
    rows = main_rows(tracks[column] for column in (layout.series.get(JOINTS) or layout.series[POSITION]).values())
    series = {
        kind: Series(sampled(map(tracks.__getitem__, columns.values()), time, rows), tuple(columns))
        for kind, columns in layout.series.items()
    }
    for kind in _UNITS.keys() & series.keys():
        series[kind].unit = _declared_unit(table, list(layout.series[kind].values()), kind, context)
    rest = _other_series(table, [name for name in others if name not in tracks], time if sparse else None)
    for name, other in rest.items():
        series[f"{name}_" if name in series or name in _RESERVED else name] = other
    episode = Episode("", time[rows], series, source, started_at=clock.started_at(time[rows]), success=_success(table))
    for key, value in labels.items():
        setattr(episode, key, value)
    return episode


def _labels(table: pa.Table) -> dict[str, str]:
    """From columns such as `operator` that hold one value throughout."""
    values = {
        name.lower(): {str(value) for value in table[name].unique().to_pylist() if value not in (None, "")}
        for name in table.column_names
        if name.lower() in LABEL_COLUMNS and not pa.types.is_nested(table[name].type)
    }
    return {key: found.pop() for key, found in values.items() if len(found) == 1}


def _success(table: pa.Table) -> bool | None:
    columns = (table[name] for name in table.column_names if name.lower() == "success")
    flags = [flag for column in columns for flag in column.to_pylist() if flag in (0, 1)]
    return any(flags) if flags else None


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    """Also true of a column with a typing mistake, which must be reported and not passed over as text."""
    if column.type != pa.string():
        return is_numeric(column)
    sample = [text for text in column.slice(0, 20).to_pylist() if text]
    return sum(is_number(text.strip("()-")) for text in sample) * 2 > len(sample)


def _numbers(table: pa.Table, name: str) -> Array:
    column = table[name]
    if is_numeric(column):
        return to_numpy(column)
    values = np.full(len(column), np.nan)
    for row, text in enumerate(column.to_pylist()):
        try:
            values[row] = np.nan if text in (None, "") else float(text)
        except (TypeError, ValueError):
            raise FleetsiftError(
                f"column {name!r}, row {row + 1} of the data: {str(text)[:60]!r} is not a number"
            ) from None
    return values


def _track(table: pa.Table, name: str, sparse: bool) -> Track:
    values = _numbers(table, name)
    # Whether a spreadsheet saved 12 or 12.0 must not change the episode.
    values = values.astype(np.float64) if values.dtype == np.int64 else values
    rows = np.flatnonzero(to_numpy(table[name].is_valid())) if sparse else np.arange(len(values))
    return Track(rows, values[rows] if sparse else values)


def _time(table: pa.Table, name: str, context: Context) -> Array:
    if clock.is_clock_text(table[name]):
        return clock.from_text(table[name])
    unit = _unit(table, name)
    return clock.from_numbers(_numbers(table, name), unit if unit in PER_SECOND else context.options.time_unit, context)


def _unit(table: pa.Table, name: str) -> str:
    if stated := (table.field(name).metadata or {}).get(b"unit"):
        return unit_named(stated.decode())
    return {"actual_q": "rad", "actual_tcp_pose": "m"}.get(family(name.lower()) or "") or split_unit(name)[1]


def _declared_unit(table: pa.Table, columns: list[str], kind: str, context: Context) -> str:
    """What the header states, unless an option overrides it. A gripper, which comes last, may have another unit."""
    unit = _unit(table, columns[0])
    if not unit or (context.options.joint_unit if kind == JOINTS else context.options.position_unit):
        return ""
    if unit not in _UNITS[kind]:
        raise FleetsiftError(f"column {columns[0]!r} is in {unit!r}, which is not one of {', '.join(_UNITS[kind])}")
    return unit


def _other_series(table: pa.Table, names: list[str], sparse_time: Array | None) -> dict[str, Series]:
    """Every other column is kept. Numbered ones, such as force_0 to force_5, make one series."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names, key=natural):
        stem = family(name) if is_numeric(table[name]) and sparse_time is None else None
        groups[stem if stem and stem not in names else name].append(name)
    series = {}
    for stem, members in groups.items():
        if len(members) > 1:
            series[stem] = Series(np.stack([to_numpy(table[name]) for name in members], axis=1), tuple(members))
        elif sparse_time is not None and (column := table[members[0]]).null_count:
            series[members[0]] = Series(to_numpy(column.drop_null()), time=sparse_time[to_numpy(column.is_valid())])
        else:
            series[members[0]] = Series(as_series_values(table[members[0]]))
    return series
