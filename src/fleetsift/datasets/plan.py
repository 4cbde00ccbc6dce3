"""Decides which episodes share a dataset. Each one goes into a dataset, or is named with the cause."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

from fleetsift.datasets.idle import Pause
from fleetsift.datasets.options import ExportOptions
from fleetsift.datasets.prepared import ChannelFilter, PlannedEpisode, PreparedEpisode, RobotModel, Signature, prepare
from fleetsift.datasets.schema import Schema, decide, defects, mismatches
from fleetsift.datasets.spill import SpillFile
from fleetsift.datasets.waits import Waits
from fleetsift.model.cohort import escape
from fleetsift.util.plural import first_few
from fleetsift.util.streams import map_ahead
from fleetsift_client.episode import Episode
from fleetsift_client.errors import FleetsiftError

UNREADABLE = "it or its video could not be read"
_NAMED = 10
Parts = dict[Path, list[PlannedEpisode]]
"""Episodes by their dataset's folder, relative to the output."""


class Mismatch(FleetsiftError):
    """No episode can go into a dataset."""


@dataclass
class ExportPlan:
    """One dataset: its folder, the episodes that were chosen for it, and why some are left out."""

    folder: Path
    chosen: Sequence[PlannedEpisode]
    causes: dict[str, str]
    """By episode id."""
    notes: list[str] = field(default_factory=list)

    def included(self) -> list[PlannedEpisode]:
        return [each for each in self.chosen if each.episode_id not in self.causes]

    def sides(self) -> list["ExportPlan"]:
        """The plans of its training and validation parts, or itself if it is not split."""
        if not (names := sorted({each.split for each in self.chosen if each.split})):
            return [self]
        own = {name: [each for each in self.chosen if each.split == name] for name in names}
        return [ExportPlan(self.folder / name, own[name], self.causes, list(self.notes)) for name in names]

    def left_out(self) -> list[dict[str, str]]:
        return [
            {"episode_id": each.episode_id, "source": each.source, "cause": self.causes[each.episode_id]}
            for each in self.chosen
            if each.episode_id in self.causes
        ]


def describe(left_out: Iterable[Mapping[str, str]]) -> str:
    """The episodes that were left out, by cause, and what a person can do about it. In one line."""
    names = defaultdict(list)
    for each in left_out:
        names[each["cause"]].append(each["source"] or each["episode_id"])
    return (
        first_few([f"{first_few(group, _NAMED)}: {cause}" for cause, group in names.items()], _NAMED, "; ")
        + ". --drop NAME leaves a camera or series out of all episodes, --drop joints.NAME a joint, "
        "and --format parquet keeps episodes as they are"
    )


def by_robot(chosen: Iterable[PlannedEpisode]) -> Parts:
    parts = defaultdict(list)
    for each in chosen:
        parts[each.robot].append(each)
    return {Path(escape(robot) if len(parts) > 1 else ""): parts[robot] for robot in sorted(parts)}


class SchemaScan:
    """The first pass of an export.

    The schema and the task's waits depend on all episodes, so the episodes are kept on disk until all have been seen.
    """

    def __init__(
        self, spill: SpillFile[PreparedEpisode], robots: Mapping[str, RobotModel], options: ExportOptions
    ) -> None:
        self._spill, self._robots, self._options = spill, robots, options
        self._signatures: dict[str, Signature] = {}
        self._rates: dict[str, float] = {}
        self._pauses: dict[str, list[Pause]] = {}
        self._faults: dict[str, str] = {}
        """Why an episode can go into no dataset. All four are by episode id."""

    def read(self, episodes: Iterable[Episode], chosen: Sequence[PlannedEpisode]) -> None:
        rows, channels = {each.episode_id: each for each in chosen}, ChannelFilter(frozenset(self._options.drop))

        def attempt(episode: Episode) -> PreparedEpisode | None:
            row = rows[episode.id]
            try:
                return prepare(channels.apply(episode, self._robots[row.robot]), row, not self._options.keep_idle)
            except FleetsiftError as error:
                self._faults[episode.id] = str(error)
                return None

        distinct: dict[Signature, Signature] = {}
        for prepared in filter(None, _map_filmed_in_threads(attempt, episodes)):
            key, signature = prepared.episode.id, prepared.signature()
            self._signatures[key] = distinct.setdefault(signature, signature)
            self._rates[key], self._pauses[key] = prepared.rate, prepared.pauses
            self._spill.put(key, prepared)
        channels.check_all_were_seen()
        self._faults = dict.fromkeys(rows.keys() - self._signatures.keys(), UNREADABLE) | self._faults

    def plans(self, chosen: Sequence[PlannedEpisode]) -> Iterator[ExportPlan]:
        """A plan for each dataset. Robot models cannot share one, nor can tasks that record different things."""
        for folder, own in by_robot(chosen).items():
            # Whoever expects some episodes to be left out wants one dataset.
            differences = {} if self._options.skip_mismatched else self._causes(own, mismatches)
            parts = self._by_task(own, differences)
            for difference, part in parts.items():
                tasks = {each.cohort_task for each in part}
                name = escape(min(tasks)) + (f"+{len(tasks) - 1}" if len(tasks) > 1 else "") if len(parts) > 1 else ""
                self._forget_rare_cameras(part)
                plan = ExportPlan(folder / name, part, self._faults | self._causes(part, mismatches))
                plan.causes |= self._causes(plan.included(), lambda signatures, _: defects(signatures))
                if difference and len(parts) > 1:
                    plan.notes.append(f"kept apart from the other tasks, since each episode {difference}")
                yield plan

    def episode(self, episode_id: str) -> PreparedEpisode:
        """A prepared episode, with only the cameras that its dataset has."""
        prepared = self._spill.get(episode_id)
        for name in prepared.tracks.keys() - {name for name, *_ in self._signatures[episode_id].cameras}:
            del prepared.tracks[name]
            prepared.changes.add(f"the camera {name} left out, since many episodes lack it")
        return prepared

    def schema(self, chosen: Sequence[PlannedEpisode]) -> Schema:
        ids, fps = [each.episode_id for each in chosen], self._options.fps
        rates = [fps] if fps else [self._rates[each] for each in ids]
        return decide(Counter(self._signatures[each] for each in ids), rates, self._robots[chosen[0].robot])

    def waits(self, chosen: Sequence[PlannedEpisode]) -> dict[str, Waits]:
        """Each task's waits: the pauses that belong to it."""
        cohorts = defaultdict(list)
        for each in chosen:
            cohorts[each.cohort_task].append(self._pauses[each.episode_id])
        return {task: Waits(pauses) for task, pauses in cohorts.items()}

    def _causes(
        self, chosen: Sequence[PlannedEpisode], judge: Callable[[Counter[Signature], RobotModel], dict[Signature, str]]
    ) -> dict[str, str]:
        """Why `judge` leaves out some of one robot's episodes, by episode id."""
        found = {each.episode_id: self._signatures[each.episode_id] for each in chosen if self._was_read(each)}
        causes = judge(Counter(found.values()), self._robots[chosen[0].robot]) if found else {}
        return {key: causes[signature] for key, signature in found.items() if signature in causes} if causes else {}

    def _by_task(self, chosen: list[PlannedEpisode], differences: dict[str, str]) -> dict[str, list[PlannedEpisode]]:
        """Groups the tasks by how most of their episodes differ from the usual ones, which is "" for most tasks."""
        votes = defaultdict[str, Counter[str]](Counter)
        for each in filter(self._was_read, chosen):
            votes[each.cohort_task][differences.get(each.episode_id, "")] += 1
        usual = {task: min(counts, key=lambda text: (-counts[text], text)) for task, counts in votes.items()}
        parts = defaultdict(list)
        for each in chosen:
            parts[usual.get(each.cohort_task, "")].append(each)
        return parts

    def _forget_rare_cameras(self, chosen: list[PlannedEpisode]) -> None:
        """Leaves out each camera that a third or more of the episodes lack, so that they can all share a dataset.

        The camera checks accept a camera that half of a cohort lacks. Selection then shifts that share either way.
        Episodes that were all filmed never lose all their cameras, as they would if a camera was renamed halfway.
        """
        ids = [each.episode_id for each in chosen if self._was_read(each)]
        counts = Counter(name for key in ids for name, *_ in self._signatures[key].cameras)
        rare = {name for name, count in counts.items() if 3 * count <= 2 * len(ids)}
        if rare and not (rare == counts.keys() and all(self._signatures[key].cameras for key in ids)):
            for key in ids:
                cameras = tuple(each for each in self._signatures[key].cameras if each[0] not in rare)
                self._signatures[key] = self._signatures[key]._replace(cameras=cameras)

    def _was_read(self, row: PlannedEpisode) -> bool:
        return row.episode_id in self._signatures


def _map_filmed_in_threads(
    function: Callable[[Episode], PreparedEpisode | None], episodes: Iterable[Episode]
) -> Iterator[PreparedEpisode | None]:
    """Decoding video gains from threads. Work on small arrays only loses time to them."""
    for filmed, group in groupby(episodes, lambda episode: bool(episode.videos)):
        threaded = partial(map_ahead, threads=os.cpu_count() or 1)
        yield from (threaded if filmed else map)(function, group)
