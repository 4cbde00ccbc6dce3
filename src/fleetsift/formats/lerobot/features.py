"""Which of a dataset's features are the joints, the action and the effort, and what their columns are called."""

from collections import Counter
from typing import Any

from fleetsift.formats.columns import unit_named
from fleetsift.formats.lerobot.meta import Meta
from fleetsift.formats.recording import RESERVED, unnamed_joints
from fleetsift_client.episode import (
    ACTION,
    EFFORT,
    JOINTS,
    ORIENTATION,
    ORIENTATION_NAMES,
    POSITION,
    POSITION_NAMES,
    Array,
    Series,
)
from fleetsift_client.errors import FleetsiftError

_STATES = (
    "observation.state",
    "state",
    "observation.state.joint_position",
    "observation.joint_position",
    "observation.joint_positions",
    "observation.qpos",
    "joint_position",
)
_ACTIONS = ("action", "actions")
_EFFORTS = ("observation.effort", "effort")
_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
_POSE = {POSITION: POSITION_NAMES, ORIENTATION: ORIENTATION_NAMES}


class Features:
    """Worked out once for all episodes whose columns have these shapes."""

    def __init__(self, meta: Meta, columns: dict[str, Array]) -> None:
        described = {key: meta.info["features"].get(key, {}) for key in columns if key not in _BOOKKEEPING}
        names = {key: _names(feature.get("names"), columns[key]) for key, feature in described.items()}
        widths = {key: columns[key].shape[1] for key in described if _is_matrix(columns[key])}
        states = [key for key in _STATES if key in widths]
        if not states:
            raise FleetsiftError(f"no column is observation.state with a row of numbers per frame: {list(described)}")
        poses = {key: axes for key in states if (axes := _position_columns(names[key]))}
        joints = next((key for key in states if key not in poses), None)
        self._pose = None if joints else next(iter(poses.items()))
        self.keys = {
            JOINTS: joints,
            ACTION: next((key for key in _ACTIONS if key in widths), None),
            EFFORT: next((key for key in _EFFORTS if joints and widths.get(key) == widths[joints]), None),
        }
        if joints:
            names[joints] = names[joints] or unnamed_joints(widths[joints])
            if effort := self.keys[EFFORT]:
                names[effort] = names[effort] if set(names[effort]) == set(names[joints]) else names[joints]
        renamed = {key: f"{key}_" for key in RESERVED if names.get(key) != _POSE.get(key)}
        renamed |= {key: name for name, key in self.keys.items() if key}
        self._series = [(key, renamed.get(key, key), names[key], _unit(described[key])) for key in described]

    def series(self, columns: dict[str, Array]) -> dict[str, Series]:
        series = {name: Series(columns[key], names, unit) for key, name, names, unit in self._series}
        if self._pose and POSITION not in series:
            key, axes = self._pose
            series[POSITION] = Series(columns[key][:, axes], POSITION_NAMES, series[key].unit)
        return series


def _unit(feature: dict[str, Any]) -> str:
    """LeRobot states none, but fleetsift's exports do."""
    return unit_named(feature["unit"]) if isinstance(feature.get("unit"), str) else ""


def _is_matrix(values: Array) -> bool:
    return values.ndim == 2 and values.dtype.kind in "fiu"


def _names(stated: Any, values: Array) -> tuple[str, ...]:
    """Writers give a list, {"motors": list} or {name: column}. Names that do not fit the columns name the axes."""
    if isinstance(stated, dict):
        numbered = all(isinstance(column, int) for column in stated.values())
        stated = sorted(stated, key=stated.__getitem__) if numbered else list(stated.values())
    if not isinstance(stated, list):
        return ()
    flat = [str(name) for entry in stated for name in (entry if isinstance(entry, list) else [entry])]
    if values.ndim > 2 or len(flat) != (values.shape[1] if values.ndim == 2 else 1) or not all(flat):
        return ()
    counts = Counter(flat)
    return tuple(name if counts[name] == 1 else f"{name}_{column}" for column, name in enumerate(flat))


def _position_columns(names: tuple[str, ...]) -> list[int]:
    """Empty unless the names are those of a tool pose."""
    plain = [name.lower().removesuffix(".pos") for name in names]
    if not any("joint" in name or "elbow" in name for name in plain):
        for prefix in ("", "ee.", "ee_", "eef_", "ee_pos_", "eef_pos_", "tcp_", "pos_", "position_"):
            if all(prefix + axis in plain for axis in POSITION_NAMES):
                return [plain.index(prefix + axis) for axis in POSITION_NAMES]
    return []
