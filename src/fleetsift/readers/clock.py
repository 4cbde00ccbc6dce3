"""Capture times in seconds from whatever a logger wrote, and resampling of separate messages onto one clock."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fleetsift.readers.arrays import is_numeric, to_numpy
from fleetsift.readers.instants import EPOCH_SECONDS, parse_instants
from fleetsift.readers.options import PER_SECOND
from fleetsift.readers.recording import Context, check_length
from fleetsift.util.plural import counted
from fleetsift.util.samples import latest_rows
from fleetsift_client.episode import Array
from fleetsift_client.errors import FleetsiftError

_TIME_OF_DAY = re.compile(r"(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d+)?)")
_SLOWEST_STEP_S = 0.5
_SAMPLE_ROWS = 500
_LONGEST_INTERPOLATED_S = 0.25


def at_rate(samples: int, context: Context, stated: float | None = None) -> Array:
    """Times for a recording that holds none. `--rate` overrides the rate that its format states."""
    rate = context.options.rate or stated
    if not rate:
        raise FleetsiftError("it holds no times and states no rate; give the samples per second with --rate")
    check_length(samples)
    return np.arange(samples) / rate


def resolved(time: Array, context: Context, stated: float | None = None) -> Array:
    """Times at a steady rate, in place of a clock too coarse to time motion: whole seconds, or float32 since 1970."""
    if len(time) < 8 or (time[0] != time[1] and time[1] != time[2]):
        return time
    ticks, span = np.count_nonzero(np.diff(time)), float(time[-1]) - float(time[0])
    if not (2 * ticks < len(time) and span >= ticks * _SLOWEST_STEP_S) or _SLOWEST_STEP_S > _usual_step(time) > 0:
        return time
    if context.options.rate or stated:
        context.note("the recorded times are too coarse to tell samples apart, so the rate times them instead")
        return float(time[0]) + at_rate(len(time), context, stated)
    raise FleetsiftError(
        f"its {len(time)} samples have only {counted(int(ticks) + 1, 'different time')}; "
        "give the samples per second with --rate"
    )


def started_at(time: Array) -> datetime | None:
    """When the recording began, if its clock counts from 1970."""
    first = float(time[0]) if len(time) else 0
    return datetime.fromtimestamp(first, UTC) if EPOCH_SECONDS[0] <= first < EPOCH_SECONDS[1] else None


def is_clock_text(column: pa.ChunkedArray) -> bool:
    """Whether a text column holds dates or times of day, as opposed to numbers with a mistake among them."""
    return not is_numeric(column) and any(":" in str(value) for value in column.slice(0, 10).to_pylist())


def from_text(column: pa.ChunkedArray) -> Array:
    """Seconds from dates, durations or times of day."""
    if pa.types.is_duration(column.type):
        return to_numpy(column.cast(pa.int64())) / PER_SECOND[column.type.unit]
    if pa.types.is_timestamp(column.type) or not _TIME_OF_DAY.fullmatch(str(column[0])):
        return to_numpy(parse_instants(column).cast(pa.int64())) / 1e6
    seconds = np.array([_time_of_day(text) for text in column.cast(pa.string()).to_pylist()])
    past_midnight = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -86_000)
    return np.asarray(seconds + 86_400 * past_midnight)


def from_numbers(counts: Array, unit: str | None, context: Context) -> Array:
    """Seconds from a count in `unit`, or in the only unit that gives a rate at which a robot is logged."""
    if not unit:
        unit = _unit(counts)
        if unit != "s":
            context.note(f"recognised times in {unit}; --time-unit names another unit")
    if unit == "s" and counts.dtype in (np.float32, np.float64):
        return counts
    return counts.astype(np.float64) / PER_SECOND[unit]


def video_rate(times: Array) -> float:
    """A constant rate at which to store frames taken at these times. Their own times travel beside the file."""
    return min(max(round(1 / (_usual_step(times) or 1), 2), 0.01), 1000)


def _usual_step(times: Array) -> float:
    """The median of the steps forward, or 0 if there are none."""
    steps = np.sort(times[1:] - times[:-1])
    forward = steps[steps > 0]
    return float(forward[len(forward) // 2]) if len(forward) else 0


def _unit(counts: Array) -> str:
    counts = counts[np.isfinite(counts)][:_SAMPLE_ROWS].astype(np.float64)
    step = _usual_step(counts)
    for unit, per_second in PER_SECOND.items():
        if len(counts) and EPOCH_SECONDS[0] <= counts[0] / per_second < EPOCH_SECONDS[1] and step <= 2 * per_second:
            return unit
    if step < 0.9:
        return "s"
    if step < 2:
        raise FleetsiftError(
            f"its times advance by {step:g} a row, which could be seconds or milliseconds; say which with --time-unit"
        )
    return next((unit for unit, per_second in PER_SECOND.items() if step < _SLOWEST_STEP_S * per_second), "ns")


def _time_of_day(text: str | None) -> float:
    if not text:
        return np.nan
    if not (found := _TIME_OF_DAY.fullmatch(text)):
        raise FleetsiftError(f"{text[:60]!r} is not a time of day")
    return int(found[1] or 0) * 3600 + int(found[2]) * 60 + float(found[3].replace(",", "."))


class Track(NamedTuple):
    """One quantity: the numbers of the messages that held it, in order, and its value in each."""

    rows: Array
    values: Array


def main_rows(tracks: Iterable[Track]) -> Array:
    """The messages of the publisher that sent the most readings."""
    readings = Counter[bytes]()
    for track in tracks:
        readings[track.rows.astype(np.int64).tobytes()] += len(track.rows)
    return np.frombuffer(readings.most_common(1)[0][0], np.int64)


def sampled(tracks: Iterable[Track], time: Array, rows: Array) -> Array:
    """A column per track, at the times of `rows`. The tracks of those very messages are unchanged."""
    columns = [track.values if np.array_equal(track.rows, rows) else _resampled(track, time, rows) for track in tracks]
    return np.stack(columns, axis=1)


def _resampled(track: Track, time: Array, rows: Array) -> Array:
    """Interpolated, except across an angle's wrap or a silence, where the last reading holds."""
    if not len(track.rows):
        return np.full(len(rows), np.nan)
    order = np.argsort(time[track.rows], kind="stable")
    known, values, wanted = time[track.rows][order], track.values[order], time[rows]
    before = latest_rows(known, wanted)
    after = np.minimum(before + 1, len(known) - 1)
    holds = (known[after] - known[before] > _LONGEST_INTERPOLATED_S) | (np.abs(values[after] - values[before]) > np.pi)
    return np.where(holds, values[before], np.interp(wanted, known, values))
