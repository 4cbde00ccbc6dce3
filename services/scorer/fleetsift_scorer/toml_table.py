"""Reads values from TOML, and words what is wrong with one."""

import sys
from typing import Any


class Table:
    """A TOML table that checks each value asked of it, and then that it holds no others. Raises ValueError."""

    def __init__(self, values: dict[str, Any], where: str = "") -> None:
        self.values, self._where = values, where
        self._known: list[str] = []

    def get(self, key: str, kind: type, wanted: str, default: Any = None) -> Any:
        self._known.append(key)
        value = self.values.get(key, default)
        self.require(key, isinstance(value, kind) and value != "", wanted)
        return value

    def require(self, key: str, holds: bool, wanted: str) -> None:
        if not holds:
            found = f"not {self.values[key]!r:.80}" if key in self.values else "and is missing"
            raise ValueError(f"{self._where}{key} must be {wanted}, {found}")

    def names(self, key: str) -> tuple[str, ...]:
        names = self.get(key, list, "a list of names", [])
        self.require(key, all(isinstance(name, str) and name for name in names), "a list of names")
        return tuple(names)

    def number(self, key: str, default: float, low: float, high: float) -> float:
        wanted = f"a number from {low} to {high}"
        value = self.get(key, object, wanted, default)
        self.require(key, _is_number(value) and low <= value <= high, wanted)
        return float(value)

    def numbers(self, key: str, count: int, default: list[float] | None = None) -> tuple[float, ...]:
        wanted = f"a list of {count} numbers"
        values = self.get(key, list, wanted, default)
        self.require(key, values is default or (len(values) == count and all(map(_is_number, values))), wanted)
        return tuple(map(float, values))

    def table(self, key: str) -> "Table":
        return Table(self.get(key, dict, "a table", {}), f"{self._where}{key}.")

    def finish(self) -> None:
        if unknown := [key for key in self.values if key not in self._known]:
            raise ValueError(f"{self._where}{unknown[0]} is not known; choose from {', '.join(self._known)}")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
