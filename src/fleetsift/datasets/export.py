"""Writes chosen episodes as a dataset, and says what it did to them."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from importlib import import_module
from importlib.metadata import version
from typing import Any, NamedTuple

import pyarrow as pa

from fleetsift.datasets.align import Aligned, Aligner
from fleetsift.datasets.destination import Staging
from fleetsift.datasets.options import ExportOptions
from fleetsift.datasets.parquet import write_parquet
from fleetsift.datasets.robot import Robot
from fleetsift.datasets.schema import Schema, decide, mismatches
from fleetsift.datasets.survey import Layout, Spool, Take
from fleetsift_client.episode import JOINTS, POSITION, Episode
from fleetsift_client.errors import FleetsiftError

RECORD = "fleetsift.json"
_WRITERS = {
    "lerobot-v3": ("lerobot.v30", "V30Writer"),
    "lerobot-v2.1": ("lerobot.v21", "V21Writer"),
    "robomimic": ("robomimic", "RobomimicWriter"),
}
_NAMED = 10

Track = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Yields the items, and may show progress: given a label and their number."""


class Mismatch(FleetsiftError):
    """Some episodes cannot be part of the dataset."""


@dataclass
class Report:
    episodes: int = 0
    notes: list[str] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)
    """`episode_id`, `source` and `cause`. Empty unless the person allowed it."""


class _Entry(NamedTuple):
    offset: int
    layout: Layout
    rate: float


class Export:
    """`chosen` has a row of the score table for each episode, in the dataset's order."""

    def __init__(self, chosen: pa.Table, robot: Robot, options: ExportOptions, track: Track) -> None:
        columns = chosen.select(["episode_id", "source", "active_start_s", "active_end_s"])
        self._rows = {row["episode_id"]: row for row in columns.to_pylist()}
        self._robot, self._options, self._track = robot, options, track
        self._causes: dict[str, str] = {}
        self._seen_names: set[str] = set()

    def write(self, episodes: Iterable[Episode], staging: Staging, about: dict[str, Any]) -> Report:
        """`about` goes into the dataset's fleetsift.json, with the report."""
        episodes = self._track(episodes, "Reading", len(self._rows))
        if self._options.format == "parquet":
            notes = self._write_parquet(episodes, staging)
        else:
            with tempfile.TemporaryFile(dir=staging.scratch) as file:
                notes = self._write_aligned(episodes, Spool(file), staging)
        left_out = [
            {"episode_id": each, "source": self._rows[each]["source"], "cause": cause}
            for each, cause in self._causes.items()
        ]
        report = Report(len(self._rows) - len(left_out), notes, left_out)
        record = {"format": self._options.format, "fleetsift_version": version("fleetsift"), **about, **asdict(report)}
        (staging.folder / RECORD).write_text(json.dumps(record, indent=2) + "\n")
        return report

    def _write_parquet(self, episodes: Iterable[Episode], staging: Staging) -> list[str]:
        written = set()
        for episode in episodes:
            write_parquet(episode, staging.folder)
            written.add(episode.id)
        self._account_for(written)
        return []

    def _write_aligned(self, episodes: Iterable[Episode], spool: Spool, staging: Staging) -> list[str]:
        entries = self._matching(self._survey(episodes, spool))
        rates = [self._options.fps] if self._options.fps else [entry.rate for entry in entries.values()]
        schema = decide(Counter(entry.layout for entry in entries.values()), rates, self._robot)
        module, name = _WRITERS[self._options.format]
        writer = getattr(import_module(f"fleetsift.datasets.{module}"), name)(schema, staging, self._options)
        aligner = Aligner(schema, self._robot, self._options.trim_idle)
        remarks: list[str] = writer.write(self._aligned(entries, spool, aligner))
        return _notes(schema, aligner.changes, len(self._rows) - len(self._causes)) + remarks

    def _survey(self, episodes: Iterable[Episode], spool: Spool) -> dict[str, _Entry]:
        entries, layouts = {}, dict[Layout, Layout]()
        for episode in episodes:
            row = self._rows[episode.id]
            self._seen_names.update(episode.series, episode.videos)
            try:
                take = Take.of(episode, (row["active_start_s"], row["active_end_s"]), self._options.drop)
            except FleetsiftError as error:
                self._causes[episode.id] = str(error)
            else:
                layout = take.layout()
                entries[episode.id] = _Entry(spool.put(take), layouts.setdefault(layout, layout), take.rate)
        if unknown := self._options.drop - (droppable := self._seen_names - {JOINTS, POSITION}):
            raise FleetsiftError(f"--drop {min(unknown)}: choose from {', '.join(sorted(droppable)) or 'nothing'}")
        return entries

    def _matching(self, entries: dict[str, _Entry]) -> dict[str, _Entry]:
        """Those that can share a dataset, in its order."""
        layouts = Counter(entry.layout for entry in entries.values())
        causes = mismatches(layouts, self._robot) if layouts else {}
        if causes:
            self._causes |= {each: causes[entry.layout] for each, entry in entries.items() if entry.layout in causes}
        self._account_for(entries)
        return {each: entries[each] for each in self._rows if each not in self._causes}

    def _aligned(self, entries: dict[str, _Entry], spool: Spool, aligner: Aligner) -> Iterator[Aligned]:
        for episode_id, entry in self._track(entries.items(), "Writing", len(entries)):
            try:
                yield aligner.align(spool.get(entry.offset))
            except FleetsiftError as error:
                self._causes[episode_id] = str(error)
        self._account_for(entries)

    def _account_for(self, present: Iterable[str]) -> None:
        """Raise Mismatch if any chosen episode is not going into the dataset, unless the person allowed that."""
        for episode_id in self._rows.keys() - present - self._causes.keys():
            self._causes[episode_id] = "it or its video could not be read"
        self._causes = {each: self._causes[each] for each in self._rows if each in self._causes}
        everything = len(self._causes) == len(self._rows)
        if self._causes and (everything or not self._options.skip_mismatched):
            named = ((self._rows[each]["source"] or each, cause) for each, cause in self._causes.items())
            raise Mismatch(
                f"{len(self._causes)} of {len(self._rows)} episodes cannot go into the dataset. {describe(named)}. "
                f"{'' if everything else '--skip-mismatched exports the rest, '}--drop NAME leaves out a camera or "
                "series, and --format parquet keeps episodes as they are"
            )


def describe(causes: Iterable[tuple[str, str]]) -> str:
    """Pairs of an episode's name and a cause, in one line."""
    names: dict[str, list[str]] = {}
    for name, cause in causes:
        names.setdefault(cause, []).append(name)
    return _listing([f"{_listing(group, ', ')}: {cause}" for cause, group in names.items()], "; ")


def _listing(items: list[str], separator: str) -> str:
    return separator.join(items[:_NAMED]) + (f" and {len(items) - _NAMED} more" if len(items) > _NAMED else "")


def _notes(schema: Schema, changes: Counter[str], episodes: int) -> list[str]:
    return [
        *(f"{change} ({count} of {episodes} episodes)" for change, count in sorted(changes.items())),
        *(f"{name} is left out, since not every episode has it in one form" for name in schema.left_out),
    ]
