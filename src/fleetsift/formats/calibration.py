"""LeRobot's calibration files, which say where each servo's travel ends."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleetsift_client.episode import Calibration
from fleetsift_client.errors import FleetsiftError


def load_calibration(path: Path) -> dict[str, Calibration]:
    """By motor name."""
    try:
        return {
            motor: Calibration(*(int(servo[key]) for key in ("range_min", "range_max", "homing_offset", "drive_mode")))
            for motor, servo in json.loads(path.read_bytes()).items()
        }
    except OSError as error:
        raise FleetsiftError(f"{path}: {error.strerror}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise FleetsiftError(
            f"{path}: not a LeRobot calibration file, which gives each motor's range_min, range_max, homing_offset "
            "and drive_mode as JSON"
        ) from None


def for_joints(servos: Mapping[str, Calibration], joint_names: Iterable[str]) -> dict[str, Calibration]:
    """By the recording's own joint names, such as "main_elbow_flex" or "elbow_flex.pos" for the motor "elbow_flex"."""
    motors = {name: name.lower().removesuffix(".pos").removeprefix("main_") for name in joint_names}
    by_motor = {motor.lower().removesuffix(".pos"): servo for motor, servo in servos.items()}
    if found := {name: by_motor[motor] for name, motor in motors.items() if motor in by_motor}:
        return found
    raise FleetsiftError(
        f"the calibration's motors ({', '.join(servos)}) are not among its joints ({', '.join(motors)})"
    )
