"""A person's decision to keep or drop an episode, whatever the policy says."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift_client.errors import FleetsiftError
from fleetsift_curator.selection import columns
from fleetsift_curator.selection.columns import Ints

KEEPABLE = frozenset({"cut_short", "gap", "frozen", "jump", "out_of_limits", "no_motion", "unfinished"})
"""Defects about which a person may know better. With any other, the data cannot be trained on."""


@dataclass(frozen=True)
class Override:
    decision: Literal["keep", "drop"]
    note: str = ""
    author: str = ""
    at: datetime | None = None

    def __post_init__(self) -> None:
        if self.decision not in ("keep", "drop"):
            raise FleetsiftError(f"decision: {self.decision!r:.80} is not one of keep, drop")

    @property
    def detail(self) -> str:
        done = "Kept" if self.decision == "keep" else "Dropped"
        when = f" on {self.at.astimezone(UTC):%Y-%m-%d}" if self.at else ""
        return f"{done} by {self.author or 'a person'}{when}" + (f": {self.note}" if self.note else ".")


def can_keep(reason: str, problems: str) -> bool:
    """Whether an override can keep an invalid episode that has this `reason` and these `problems`."""
    codes = {problem.partition(":")[0].strip() for problem in problems.split(" | ") if problem.strip()}
    return {reason, *codes} <= KEEPABLE


def overridden(scores: pa.Table, overrides: Mapping[str, Override]) -> tuple[Ints, list[Override]]:
    """The rows that have an override, and theirs. One by id goes before one by source."""
    if not overrides:
        return np.empty(0, np.intp), []
    keys, values = pa.array(overrides, pa.string()), list(overrides.values())
    found = pc.coalesce(*(pc.index_in(columns.text(scores, name), keys) for name in ("episode_id", "source")))
    return np.flatnonzero(columns.mask(found.is_valid())), [values[index] for index in found.drop_null().to_pylist()]


def unmatched(scores: pa.Table, overrides: Mapping[str, Override]) -> list[str]:
    """The keys that are no episode's id or source."""
    keys = pa.array(overrides, pa.string())
    by_id, by_source = (pc.is_in(keys, columns.text(scores, name)) for name in ("episode_id", "source"))
    return list(keys.filter(pc.invert(pc.or_(by_id, by_source))).to_pylist())
