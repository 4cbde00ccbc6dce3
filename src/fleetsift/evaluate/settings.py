"""What a user can choose about an evaluation."""

from dataclasses import dataclass

import numpy as np

from fleetsift_client.errors import FleetsiftError


@dataclass(frozen=True, slots=True)
class Settings:
    radius_m: float = 0.02
    """How near to a stop or the goal counts as reaching it."""
    segment: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.radius_m < 1:
            raise FleetsiftError(f"the radius is in metres, and must be between 0 and 1, not {self.radius_m}")
        if self.seed < 0:
            raise FleetsiftError(f"the seed must not be negative, and is {self.seed}")

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)
