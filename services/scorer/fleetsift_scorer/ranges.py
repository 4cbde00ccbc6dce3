"""What a robot can plausibly read. Outside these ranges a unit does not fit, and an episode is out of limits."""

import math
from collections.abc import Sequence

import numpy as np

from fleetsift_client.episode import Array
from fleetsift_scorer.conversion import LAST_TICK, Calibrations, match_calibration, scales
from fleetsift_scorer.profiles import Profile

MOST_RADIANS = 4 * math.pi
"""Of a joint with no profile and no declared unit."""
MOST_METRES = 20.0
"""Of a position with no profile and no declared unit."""
FARTHEST = 1e4
"""Of any other reading in SI units. It keeps the metrics far from overflow."""
_BASE_OFFSET_M = 2.0


def joint_range(profile: Profile, names: Sequence[str], unit: str, calibration: Calibrations) -> tuple[Array, Array]:
    """The lowest and highest reading of each of the profile's joints, in SI units."""
    lower, upper = profile.lower - profile.margin, profile.upper + profile.margin
    if unit == "ticks":  # An uncalibrated encoder's zero can be anywhere, so only its own range is known.
        columns, calibrated = profile.match(names), match_calibration(names, profile, calibration)
        found = scales(names, unit, profile, calibration)
        for joint, name in enumerate(profile.joints):
            if name in columns and name not in calibrated and math.isfinite(upper[joint]):
                factor, offset, _ = found[columns[name]]
                lower[joint], upper[joint] = sorted(factor * tick + offset for tick in (-1, LAST_TICK + 1))
    return np.maximum(lower, -FARTHEST), np.minimum(upper, FARTHEST)


def position_range(profile: Profile | None) -> float:
    """The farthest a recorded position can be along any axis, in metres. Its origin may be the floor or the table."""
    return max(chain.reach for chain in profile.chains) + _BASE_OFFSET_M if profile else MOST_METRES
