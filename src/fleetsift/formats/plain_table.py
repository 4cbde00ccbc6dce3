"""An episode from a table that some other tool wrote."""

from functools import lru_cache

import numpy as np
import pyarrow as pa

from fleetsift.formats import clock, ros_tables
from fleetsift.formats.arrays import is_numeric, to_numpy
from fleetsift.formats.columns import (
    Layout,
    family,
    find_layout,
    find_seconds_and_nanoseconds,
    find_time,
    split_unit,
    unit_named,
)
from fleetsift.formats.delimited.spelling import is_number
from fleetsift.formats.options import PER_SECOND
from fleetsift.formats.other_columns import other_series
from fleetsift.formats.recording import Context, with_others
from fleetsift.formats.tracks import Track, main_rows, sampled
from fleetsift_client import limits
from fleetsift_client.episode import (
    JOINT_UNITS,
    JOINTS,
    POSITION,
    POSITION_UNITS,
    Array,
    Episode,
    Series,
)
from fleetsift_client.errors import FleetsiftError
from fleetsift_client.validation import check_count
from fleetsift_scorer.matching import is_gripper

LABEL_COLUMNS = ("task", "robot", "robot_id", "operator", "variant")
_JOINT_LISTS = ("joints", "q", "qpos", "joint_pos", "joint_position", "joint_positions")
_RTDE_UNITS = {"actual_q": "rad", "actual_tcp_pose": "m"}
_UNITS = {JOINTS: JOINT_UNITS, POSITION: POSITION_UNITS}

Columns = dict[str, pa.ChunkedArray]

# The files of a dataset share their header, and making sense of a header costs more than reading a small file.
_layout = lru_cache(64)(find_layout)
_time_column = lru_cache(64)(find_time)
_stamp_columns = lru_cache(64)(find_seconds_and_nanoseconds)


def to_episode(table: pa.Table, source: str, context: Context) -> Episode:
    check_count("columns", table.num_columns, limits.COLUMN_NAMES)
    table = _with_joint_lists_spread(table)
    if sparse := ros_tables.is_ros_table(table):
        table = ros_tables.as_plain(table, context.options.topics)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    labels, success = _take_labels(columns), _success(columns)
    if not any(map(_holds_numbers, columns.values())):
        raise FleetsiftError(
            f"no column holds numbers; the first is {table.column_names[0][:40]!r}. "
            "Are whole rows in quotation marks, or separators mixed?"
        )
    time = _take_time(columns, table, context)
    numeric = tuple(name for name, column in columns.items() if _holds_numbers(column))
    layout = _layout(numeric, context.robots, context.robot or labels.get("robot", ""))
    readings = {name: columns.pop(name) for name in layout.used()}
    own_time, series = _merged(readings, layout, time) if sparse else (time, _stacked(readings, layout))
    own_time = own_time if sparse else clock.resolved(own_time, context)
    for kind in _UNITS.keys() & series.keys():
        series[kind].unit = _declared_unit(table, list(layout.series[kind].values()), kind, context)
    series = with_others(series, other_series(columns, time if sparse else None))
    episode = Episode("", own_time, series, source, started_at=clock.started_at(own_time), success=success)
    for key, value in labels.items():
        setattr(episode, key, value)
    return episode


def _with_joint_lists_spread(table: pa.Table) -> pa.Table:
    """A Parquet column that holds all joints as a list becomes numbered columns."""
    for name in [name for name in table.column_names if name.lower() in _JOINT_LISTS]:
        if (values := to_numpy(table[name])).ndim == 2:
            table = table.drop_columns(name)
            for number, column in enumerate(values.T):
                table = table.append_column(f"{name}_{number}", pa.array(column))
    return table


def _take_labels(columns: Columns) -> dict[str, str]:
    """From columns such as `operator` that hold one value throughout."""
    labels = {}
    for name in [name for name in columns if name.lower() in LABEL_COLUMNS]:
        values = {str(value) for value in columns[name].to_pylist() if value not in (None, "")}
        if len(values) == 1:
            labels[name.lower()] = values.pop()
            del columns[name]
    return labels


def _success(columns: Columns) -> bool | None:
    flags = [flag for name in columns if name.lower() == "success" for flag in columns[name].to_pylist()]
    return 1 in flags if 0 in flags or 1 in flags else None


def _take_time(columns: Columns, table: pa.Table, context: Context) -> Array:
    if pair := _stamp_columns(tuple(columns)):
        seconds, nanoseconds = (_numbers(columns.pop(name), name) for name in pair)
        return seconds + nanoseconds / 1e9
    name = _time_column(tuple(columns))
    if name is None:
        return clock.at_rate(len(table), context)
    column = columns.pop(name)
    if clock.is_clock_text(column):
        return clock.from_text(column)
    unit = _unit(table, name)
    return clock.from_numbers(
        _numbers(column, name), unit if unit in PER_SECOND else context.options.time_unit, context
    )


def _stacked(readings: Columns, layout: Layout) -> dict[str, Series]:
    return {
        kind: Series(np.stack([_numbers(readings[name], name) for name in names.values()], axis=1), tuple(names))
        for kind, names in layout.series.items()
    }


def _merged(readings: Columns, layout: Layout, time: Array) -> tuple[Array, dict[str, Series]]:
    """For a table in which an empty cell means that the row is another topic's."""
    filled = {name: np.flatnonzero(to_numpy(column.is_valid())) for name, column in readings.items()}
    tracks = {name: Track(rows, _numbers(readings[name], name)[rows]) for name, rows in filled.items()}
    rows = main_rows(tracks[name] for name in (layout.series.get(JOINTS) or layout.series[POSITION]).values())
    return time[rows], {
        kind: Series(sampled((tracks[name] for name in names.values()), time, rows), tuple(names))
        for kind, names in layout.series.items()
    }


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    """Also true of a column with a typing mistake, which must be reported and not passed over as text."""
    if column.type != pa.string():
        return is_numeric(column)
    sample = [text for text in column.slice(0, 20).to_pylist() if text]
    return sum(is_number(text.strip("()-")) for text in sample) * 2 > len(sample)


def _numbers(column: pa.ChunkedArray, name: str) -> Array:
    if is_numeric(column):
        values = to_numpy(column)
        # Whether a spreadsheet saved 12 or 12.0 must not change the episode.
        return values.astype(np.float64) if values.dtype == np.int64 else values
    values = np.full(len(column), np.nan)
    for row, text in enumerate(column.to_pylist()):
        try:
            values[row] = np.nan if text in (None, "") else float(text)
        except (TypeError, ValueError):
            raise FleetsiftError(
                f"column {name!r}, row {row + 1} of the data: {str(text)[:60]!r} is not a number"
            ) from None
    return values


def _unit(table: pa.Table, name: str) -> str:
    if stated := (table.field(name).metadata or {}).get(b"unit", b"").strip(b"-"):
        return unit_named(stated.decode())
    return _unit_in_name(name)


@lru_cache(1024)
def _unit_in_name(name: str) -> str:
    return _RTDE_UNITS.get(family(name.lower()) or "") or split_unit(name)[1]


def _declared_unit(table: pa.Table, columns: list[str], kind: str, context: Context) -> str:
    """What the header states, unless an option overrides it. Grippers and sliding joints have units of their own."""
    if context.options.joint_unit if kind == JOINTS else context.options.position_unit:
        return ""
    stated = {_unit(table, name) for name in columns if kind == POSITION or not is_gripper(name)}
    units = sorted(stated - {"", "m" if kind == JOINTS else ""})
    if len(units) > 1 or not set(units) <= set(_UNITS[kind]):
        raise FleetsiftError(
            f"the header gives {kind} in {' and '.join(units)}, not in one of {', '.join(_UNITS[kind])}"
        )
    return units[0] if units else ""
