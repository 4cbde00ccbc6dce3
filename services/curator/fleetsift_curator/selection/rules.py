"""The rules for one task, and what each key of a policy file may hold. docs/policy.md is the reference."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from fleetsift_client.errors import FleetsiftError
from fleetsift_common.scores import METRICS

RANKABLE = (*METRICS, "length_joint")
DEFAULT_RANK = (("jerk_cartesian", 0.25), ("psd", 1.0))
SMALLEST_SET = 4
MOST_GOALS = 100


class PolicyError(FleetsiftError):
    """A policy cannot be used. The message names the key."""


@dataclass(frozen=True, order=True)
class Limit:
    """Rejects the episodes whose metric lies on one side of a quantile of the cohort's."""

    metric: str
    side: Literal["above", "below"]
    quantile: float


@dataclass(frozen=True)
class Rules:
    discard: float = 0.4
    scope: Literal["cohort", "operator", "variant"] = "cohort"
    rank: tuple[tuple[str, float], ...] = DEFAULT_RANK
    """Metrics and their exponents, sorted by name."""
    recentre: bool = True
    inconsistent: Literal["demote", "drop", "ignore"] = "demote"
    set_size: int = 10
    limits: tuple[Limit, ...] = ()
    goals: tuple[tuple[float, ...], ...] = ()

    def updated(self, section: Mapping[str, Any], prefix: str = "") -> "Rules":
        """These rules, with each key that a section of a policy file sets. `prefix` leads the key in errors."""
        check_keys(prefix, section, KEYS)
        return replace(self, **{key: KEYS[key](prefix + key, value) for key, value in section.items()})

    def describe(self) -> dict[str, Any]:
        """The section of a policy file that gives these rules."""
        limits: dict[str, dict[str, float]] = {}
        for limit in self.limits:
            limits.setdefault(limit.metric, {})[limit.side] = limit.quantile
        return vars(self) | {"rank": dict(self.rank), "limits": limits, "goals": [list(goal) for goal in self.goals]}


def require(holds: bool, key: str, value: object, wanted: str) -> None:
    if not holds:
        raise PolicyError(f"{key}: {value!r:.80} is not {wanted}")


def check_keys(prefix: str, section: Mapping[str, Any], choices: Collection[str]) -> None:
    for key in section:
        if key not in choices:
            raise PolicyError(f"{prefix}{key}: unknown key; choose from {', '.join(choices)}")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and -math.inf < value < math.inf


def _discard(key: str, value: Any) -> float:
    require(_is_number(value) and 0 <= value < 1, key, value, "a fraction from 0 to under 1, such as 0.4")
    return float(value)


def _one_of(*choices: str) -> Callable[[str, Any], Any]:
    def parse(key: str, value: Any) -> Any:
        require(value in choices, key, value, f"one of {', '.join(choices)}")
        return value

    return parse


def _flag(key: str, value: Any) -> bool:
    require(isinstance(value, bool), key, value, "true or false")
    return bool(value)


def _set_size(key: str, value: Any) -> int:
    require(isinstance(value, int) and SMALLEST_SET <= value <= 1000, key, value, "a whole number from 4 to 1000")
    return int(value)


def _rank(key: str, value: Any) -> tuple[tuple[str, float], ...]:
    require(isinstance(value, dict), key, value, "a table of metrics and exponents, such as { psd = 1 }")
    check_keys(f"{key}.", value, RANKABLE)
    for metric, exponent in value.items():
        require(_is_number(exponent) and abs(exponent) <= 100, f"{key}.{metric}", exponent, "a number within ±100")
    require(any(value.values()), key, value, "a ranking: it needs a metric whose exponent is not 0")
    return tuple(sorted((metric, float(exponent)) for metric, exponent in value.items() if exponent))


def _limits(key: str, value: Any) -> tuple[Limit, ...]:
    require(isinstance(value, dict), key, value, "a table of metrics, such as { effort = { above = 0.95 } }")
    check_keys(f"{key}.", value, RANKABLE)
    return tuple(sorted(limit for metric, sides in value.items() for limit in _sides(f"{key}.{metric}", metric, sides)))


def _sides(key: str, metric: str, sides: Any) -> list[Limit]:
    require(isinstance(sides, dict), key, sides, "a table such as { above = 0.95 } or { below = 0.05 }")
    check_keys(f"{key}.", sides, ("above", "below"))
    for side, quantile in sides.items():
        require(_is_number(quantile) and 0 < quantile < 1, f"{key}.{side}", quantile, "a quantile between 0 and 1")
    require(sides.get("below", 0) < sides.get("above", 1), key, sides, "usable: below must be less than above")
    return [Limit(metric, side, quantile) for side, quantile in sides.items()]


def _goals(key: str, value: Any) -> tuple[tuple[float, ...], ...]:
    sized = isinstance(value, list) and len(value) != 1 and len(value) <= MOST_GOALS
    require(sized, key, value, f"a list of 2 to {MOST_GOALS} goals, or an empty one")
    for goal in value:
        is_point = isinstance(goal, list) and len(goal) == 3 and all(map(_is_number, goal))
        require(is_point, key, goal, "a position [x, y, z] in metres")
    return tuple(tuple(map(float, goal)) for goal in value)


KEYS: dict[str, Callable[[str, Any], Any]] = {
    "discard": _discard,
    "scope": _one_of("cohort", "operator", "variant"),
    "rank": _rank,
    "recentre": _flag,
    "inconsistent": _one_of("demote", "drop", "ignore"),
    "set_size": _set_size,
    "limits": _limits,
    "goals": _goals,
}
