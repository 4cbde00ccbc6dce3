"""A person's decision to keep or drop an episode, whatever the policy says."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift_client.errors import FleetsiftError
from fleetsift_common.spreadsheet import unescape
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


def read_overrides(path: Path | str) -> dict[str, Override]:
    """Read a CSV file with `episode_id` or `source`, `decision`, and optionally `note`, `author` and `at`.

    Rows with no decision are skipped, so a verdict table with a `decision` column added will do.
    """
    overrides: dict[str, Override] = {}
    place = str(path)
    try:
        for line, row in _rows(Path(path).read_text(encoding="utf-8-sig")):
            place = f"{path}, line {line}"
            if row.get("decision"):
                key, override = _parse(row)
                if overrides.setdefault(key, override).decision != override.decision:
                    raise FleetsiftError(f"{key} is both kept and dropped")
    except UnicodeDecodeError as error:
        raise FleetsiftError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from error
    except (FleetsiftError, csv.Error) as error:
        raise FleetsiftError(f"{place}: {error}") from error
    return overrides


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The header is the first line with a `decision` column, and what stands beside that word is the separator."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            header = [re.sub(r"[ -]", "_", cell.strip().lower()) for cell in cells]
            if "decision" in header and {"episode_id", "source"} & set(header):
                for row in reader:
                    yield reader.line_num, dict(zip(header, (unescape(cell.strip()) for cell in row), strict=False))
                return
    raise FleetsiftError("needs a header with the columns decision, and episode_id or source")


def _parse(row: dict[str, str]) -> tuple[str, Override]:
    key = row.get("episode_id") or row.get("source")
    if not key:
        raise FleetsiftError("a decision has no episode_id or source")
    decision = row["decision"].lower()
    return key, Override(decision, row.get("note", ""), row.get("author", ""), _instant(row.get("at", "")))  # type: ignore[arg-type]


def _instant(text: str) -> datetime | None:
    try:
        at = datetime.fromisoformat(text) if text else None
    except ValueError as error:
        raise FleetsiftError(f"at: {text!r:.80} is not a date such as 2026-03-31 or 2026-03-31T14:00:00Z") from error
    return at.replace(tzinfo=UTC) if at and not at.tzinfo else at
