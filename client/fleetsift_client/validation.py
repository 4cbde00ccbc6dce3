"""The structure that every episode must have. Whether its readings are any good is the scorer's business."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from fleetsift_client import limits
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
from fleetsift_client.errors import MalformedEpisode

_ID = re.compile(r"[A-Za-z0-9._:-]{1,128}")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_WIDTHS = {POSITION: 3, ORIENTATION: 4}
_UNITS = {JOINTS: JOINT_UNITS, POSITION: POSITION_UNITS}
_SCORED = (JOINTS, EFFORT, POSITION, ORIENTATION)


def validate(episode: Episode) -> None:
    """Raise MalformedEpisode, naming the field, unless the episode follows the specification and the limits."""
    if not _ID.fullmatch(episode.id):
        raise MalformedEpisode(f"id: {episode.id[:140]!r} is not 1 to 128 characters from A-Z a-z 0-9 . _ : -")
    _check_labels(episode)
    _check_time("time", episode.time)
    _check_keys("series", episode.series, limits.SERIES)
    for name, series in episode.series.items():
        _check_series(name, series, len(episode.time))
    _check_keys("videos", episode.videos, limits.VIDEOS)
    for name, video in episode.videos.items():
        check_media(f"videos[{name}]", video.sha256, video.size)
        if video.time is not None:
            _check_time(f"videos[{name}].time", video.time)
    _check_keys("calibration", episode.calibration, limits.JOINTS)
    for name, servo in episode.calibration.items():
        values = (servo.range_min, servo.range_max, servo.homing_offset, servo.drive_mode)
        if not all(isinstance(value, int | np.integer) and -(2**31) <= value < 2**31 for value in values):
            raise MalformedEpisode(f"calibration[{name}]: must hold whole numbers of 32 bits, not {values}")


def check_media(field: str, sha256: str, size: int, limit: int = limits.MEDIA_BYTES) -> None:
    if not _SHA256.fullmatch(sha256):
        raise MalformedEpisode(f"{field}.sha256: {sha256[:70]!r} is not 64 lower-case hex digits")
    if not 0 < size <= limit:
        raise MalformedEpisode(f"{field}.size: {size} bytes is outside 1 to {limit}")


def check_text(field: str, text: str, limit: int = limits.NAME_CHARACTERS) -> None:
    if not isinstance(text, str):
        raise MalformedEpisode(f"{field}: must be text, not {type(text).__name__}")
    if len(text) > limit:
        raise MalformedEpisode(f"{field}: {len(text)} characters is over the limit of {limit}")
    if not _is_text(text):
        raise MalformedEpisode(f"{field}: {text[:70]!r} holds a NUL or is not valid Unicode")


def check_count(field: str, count: int, limit: int) -> None:
    if count > limit:
        raise MalformedEpisode(f"{field}: {count} entries is over the limit of {limit}")


def _is_text(text: str) -> bool:
    return "\0" not in text and (text.isascii() or not _SURROGATE.search(text))


def _check_labels(episode: Episode) -> None:
    check_text("source", episode.source, limits.TEXT_CHARACTERS)
    check_text("task", episode.task, limits.TEXT_CHARACTERS)
    for field in ("robot", "robot_id", "operator", "variant"):
        check_text(field, getattr(episode, field))
    _check_keys("tags", episode.tags, limits.TAGS)
    for key, value in episode.tags.items():
        check_text(f"tags[{key}]", value, limits.TEXT_CHARACTERS)
    if episode.started_at is not None and episode.started_at.utcoffset() is None:
        raise MalformedEpisode("started_at: has no time zone")


def _check_keys(field: str, keys: Collection[str], limit: int) -> None:
    check_count(field, len(keys), limit)
    if all(keys) and max(map(len, keys), default=0) <= limits.NAME_CHARACTERS and _is_text("".join(keys)):
        return  # the usual case, without a call per name
    for key in keys:
        if not key:
            raise MalformedEpisode(f"{field}: a name is empty")
        check_text(f"{field}: name", key)


def _check_time(field: str, time: Array) -> None:
    if time.ndim != 1 or time.dtype.kind != "f" or time.dtype.itemsize < 4:
        raise MalformedEpisode(f"{field}: must be float32 or float64 of shape [samples], not {time.dtype} {time.shape}")
    check_count(field, len(time), limits.SAMPLES)


def _check_series(name: str, series: Series, samples: int) -> None:
    field, shape = f"series[{name}]", series.values.shape
    if series.time is not None:
        _check_time(f"{field}.time", series.time)
        samples = len(series.time)
    if not shape or shape[0] != samples:
        raise MalformedEpisode(f"{field}: has shape {shape} for {samples} capture times")
    check_text(f"{field}.unit", series.unit)
    if series.names:
        _check_names(field, series)
    if name in _SCORED or name == ACTION:
        _check_known_series(name, series)


def _check_names(field: str, series: Series) -> None:
    names, shape = series.names, series.values.shape
    _check_keys(f"{field}.names", names, limits.COLUMN_NAMES)
    if len(names) != (shape[1] if len(shape) > 1 else 1):
        raise MalformedEpisode(f"{field}.names: {len(names)} names for shape {shape}")
    if len(set(names)) != len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise MalformedEpisode(f"{field}.names: {repeated!r} appears twice")


def _check_known_series(name: str, series: Series) -> None:
    field, values = f"series[{name}]", series.values
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise MalformedEpisode(
            f"{field}: must be numbers of shape [samples, columns], not {values.dtype} {values.shape}"
        )
    if name in _WIDTHS and values.shape[1] != _WIDTHS[name]:
        raise MalformedEpisode(f"{field}: has {values.shape[1]} columns, not {_WIDTHS[name]}")
    if name in (JOINTS, EFFORT):
        check_count(f"{field}.names", values.shape[1], limits.JOINTS)
        if not series.names:
            raise MalformedEpisode(f"{field}.names: every joint needs a name")
    if name in _UNITS and series.unit and series.unit not in _UNITS[name]:
        raise MalformedEpisode(f"{field}.unit: {series.unit!r} is not one of {', '.join(_UNITS[name])}")
    if name in _SCORED and series.time is not None:
        raise MalformedEpisode(f"{field}.time: this series must be sampled at the episode's own times")
