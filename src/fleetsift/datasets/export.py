"""Writes chosen episodes as datasets, and reports what it changed in them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from fleetsift.datasets.align import AlignedEpisode, Aligner
from fleetsift.datasets.destination import Staging, publish
from fleetsift.datasets.options import ExportOptions
from fleetsift.datasets.parquet import write_parquet
from fleetsift.datasets.plan import UNREADABLE, ExportPlan, Mismatch, SchemaScan, by_robot, describe
from fleetsift.datasets.prepared import PlannedEpisode, PreparedEpisode, RobotModel
from fleetsift.datasets.schema import Schema
from fleetsift.datasets.spill import EpisodeCache, SpillFile
from fleetsift.datasets.waits import Waits
from fleetsift.labels.corrections import edited_labels, relabel_episodes
from fleetsift.robots.profiles import Profiles
from fleetsift.robots.roles import with_own_roles
from fleetsift.util.plural import first_few
from fleetsift.util.streams import Progress
from fleetsift_client.episode import Episode
from fleetsift_client.errors import FleetsiftError

RECORD = "fleetsift.json"
_WRITERS = {
    "lerobot-v3": ("lerobot.writer", "V30Writer"),
    "lerobot-v2.1": ("lerobot.writer", "V21Writer"),
    "robomimic": ("robomimic", "RobomimicWriter"),
}


@dataclass
class ExportReport:
    """What went into one dataset. Its fleetsift.json holds the same."""

    episodes: int
    notes: list[str]
    """Each change that was made to the episodes."""
    left_out: list[dict[str, str]]
    """The `episode_id`, `source` and `cause` of each chosen episode that could not go in."""
    idle_frames: int = 0
    """How many frames were cut as dead time."""
    frames: int = 0
    """How many were written. 0 in the format parquet, which keeps each episode's own samples."""
    robot: str = ""
    split: str = ""
    tasks: dict[str, int] = field(default_factory=dict)
    """How many episodes each task has."""


class Export:
    """Writes one dataset, or a folder for each if robot models or tasks cannot share one."""

    def __init__(self, verdicts: pa.Table, profiles: Profiles, options: ExportOptions, progress: Progress) -> None:
        """`verdicts` has a row for each episode to write, in order."""
        self._chosen = PlannedEpisode.each_of(verdicts)
        self._robots = {name: RobotModel(profiles.find(name)) for name in {each.robot for each in self._chosen}}
        self._profiles, self._options, self._progress = profiles, options, progress

    def write(self, episodes: Iterable[Episode], staging: Staging, about: dict[str, Any]) -> dict[Path, ExportReport]:
        """Returns a report for each folder, relative to the output. `about` goes into each fleetsift.json too."""
        write = self._write_parquet if self._options.format == "parquet" else self._write_aligned
        reports = write(self._progress(episodes, "Reading", len(self._chosen)), staging)
        if not any(report.episodes for report in reports.values()):
            causes = describe(each for report in reports.values() for each in report.left_out)
            raise Mismatch(f"none of the {len(self._chosen)} episodes can go into a dataset. {causes}")
        about = {"format": self._options.format, "fleetsift_version": version("fleetsift"), **about}
        for folder, report in reports.items():
            (staging.part(folder).folder / RECORD).write_text(json.dumps(about | asdict(report), indent=2) + "\n")
        return reports

    def as_scored(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        """Add the units and channel roles that robots left out, as the scorer worked them out."""
        robots = {each.episode_id: self._robots[each.robot] for each in self._chosen}
        return (robots[episode.id].with_units(with_own_roles(episode, self._profiles)) for episode in episodes)

    def _write_parquet(self, episodes: Iterable[Episode], staging: Staging) -> dict[Path, ExportReport]:
        unread = {each.episode_id: UNREADABLE for each in self._chosen}
        whole = (ExportPlan(folder, chosen, unread) for folder, chosen in by_robot(self._chosen).items())
        plans = [side for plan in whole for side in plan.sides()]
        folders = {each.episode_id: plan.folder for plan in plans for each in plan.chosen}
        for episode in episodes:
            write_parquet(episode, staging.folder / folders[episode.id])
            del unread[episode.id]
        return {plan.folder: _report(plan) for plan in plans}

    def _write_aligned(self, episodes: Iterable[Episode], staging: Staging) -> dict[Path, ExportReport]:
        with closing(SpillFile[PreparedEpisode](staging.scratch)) as spill:
            scan = SchemaScan(spill, self._robots, self._options)
            scan.read(episodes, self._chosen)
            return dict(pair for plan in scan.plans(self._chosen) for pair in self._write_sides(plan, scan, staging))

    def _write_sides(self, plan: ExportPlan, scan: SchemaScan, staging: Staging) -> Iterator[tuple[Path, ExportReport]]:
        """The training and validation parts of a dataset have one schema, and are cut alike."""
        form = (scan.schema(chosen), scan.waits(chosen)) if (chosen := plan.included()) else None
        for side in plan.sides():
            yield side.folder, self._write_dataset(side, scan, staging, *form) if form else _report(side)

    def _write_dataset(
        self, plan: ExportPlan, scan: SchemaScan, staging: Staging, schema: Schema, waits: Mapping[str, Waits]
    ) -> ExportReport:
        module, name = _WRITERS[self._options.format]
        aligner = Aligner(schema, self._robots[plan.chosen[0].robot], copies_video=module != "robomimic")
        episodes = self._aligned(plan, scan, aligner, waits)
        if (first := next(episodes, None)) is None:
            return _report(plan)
        writer = getattr(import_module(f"fleetsift.datasets.{module}"), name)
        remarks = writer(schema, staging.part(plan.folder), self._options).write(chain([first], episodes))
        plan.notes += [*_notes(aligner, schema.fps, len(plan.included())), *remarks]
        return replace(_report(plan), idle_frames=aligner.idle_frames, frames=aligner.frames)

    def _aligned(
        self, plan: ExportPlan, scan: SchemaScan, aligner: Aligner, waits: Mapping[str, Waits]
    ) -> Iterator[AlignedEpisode]:
        chosen = plan.included()
        for each in self._progress(chosen, "Writing", len(chosen)):
            try:
                yield replace(
                    aligner.align(scan.episode(each.episode_id), waits[each.cohort_task]), quality=each.standing
                )
            except FleetsiftError as error:
                plan.causes[each.episode_id] = str(error)


def _report(plan: ExportPlan) -> ExportReport:
    first, tasks = plan.chosen[0], Counter(each.cohort_task for each in plan.included())
    about = ExportReport(tasks.total(), plan.notes, plan.left_out(), robot=first.robot, split=first.split or "")
    return replace(about, tasks=dict(sorted(tasks.items())))


def _notes(aligner: Aligner, fps: float, episodes: int) -> Iterator[str]:
    if cut := aligner.idle_frames:
        total = cut + aligner.frames
        yield (
            f"cut {cut / fps:,.1f} s of dead time: {cut:,} of {total:,} frames ({cut / total:.0%}); "
            "--keep-idle keeps it"
        )
    for change, names in sorted(aligner.changes.items()):
        which = f": {first_few(names, 3)}" if 2 * len(names) <= episodes else ""
        yield f"{change} ({len(names)} of {episodes} episodes{which})"


def left_out_warning(report: ExportReport, folder: Path) -> str:
    return f"{folder}: left out {len(report.left_out)}, all listed in {RECORD}. {describe(report.left_out)}"


def export_accepted(
    cache: EpisodeCache, accepted: pa.Table, out: Path, options: ExportOptions, progress: Progress
) -> dict[Path, ExportReport]:
    """Write the episodes of these verdict rows. Returns a report for each dataset's folder, relative to `out`."""
    if not len(accepted):
        raise FleetsiftError("no episode was accepted, so there is no dataset to write")
    with publish(out) as staging:
        episodes = cache.episodes(accepted["episode_id"].to_pylist(), staging.scratch / ".videos")
        episodes = relabel_episodes(episodes, edited_labels(accepted))
        return Export(accepted, cache.reader.profiles, options, progress).write(episodes, staging, {})
