"""The episodes chosen for a dataset. Each goes in, or is named with the cause."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from fleetsift_client.errors import FleetsiftError

_NAMED = 10


class Mismatch(FleetsiftError):
    """Some episodes cannot be part of the dataset."""


class Chosen(NamedTuple):
    id: str
    source: str
    robot: str
    task: str
    active_start_s: float | None
    active_end_s: float | None

    @classmethod
    def each_of(cls, verdicts: pa.Table) -> list["Chosen"]:
        names = ("episode_id", "source", "robot", "cohort_task", "active_start_s", "active_end_s")
        return list(map(cls, *(verdicts[name].to_pylist() for name in names)))


class Roll:
    def __init__(self, chosen: Sequence[Chosen], may_skip: bool) -> None:
        self._chosen, self._may_skip = chosen, may_skip
        self._causes: dict[str, str] = {}

    def call(self, present: Container[str], causes: Mapping[str, str]) -> None:
        """Raise Mismatch if any episode has a cause or is absent, unless the person allowed that."""
        for each in self._chosen:
            if each.id in causes or each.id not in present:
                self._causes.setdefault(each.id, causes.get(each.id, "it or its video could not be read"))
        everything = len(self._causes) == len(self._chosen)
        if self._causes and (everything or not self._may_skip):
            raise Mismatch(
                f"{len(self._causes)} of {len(self._chosen)} episodes cannot go into the dataset. "
                f"{describe(self.left_out())}. {'' if everything else '--skip-mismatched exports the rest, '}"
                "--drop NAME leaves a camera or series out of all episodes, --drop joints.NAME a joint, "
                "and --format parquet keeps episodes as they are"
            )

    def staying(self) -> list[str]:
        """Ids, in the dataset's order."""
        return [each.id for each in self._chosen if each.id not in self._causes]

    def left_out(self) -> list[dict[str, str]]:
        return [
            {"episode_id": each.id, "source": each.source, "cause": self._causes[each.id]}
            for each in self._chosen
            if each.id in self._causes
        ]


def describe(left_out: Iterable[Mapping[str, str]]) -> str:
    """In one line, by cause."""
    names: dict[str, list[str]] = {}
    for each in left_out:
        names.setdefault(each["cause"], []).append(each["source"] or each["episode_id"])
    return _listing([f"{_listing(group, ', ')}: {cause}" for cause, group in names.items()], "; ")


def _listing(items: list[str], separator: str) -> str:
    return separator.join(items[:_NAMED]) + (f" and {len(items) - _NAMED} more" if len(items) > _NAMED else "")
