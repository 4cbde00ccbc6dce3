"""Runs the analysers over episodes, and joins their results into the score table or into scores."""

import math
import os
import time
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers import registry
from fleetsift.analysers.base import FAILED, Analyser, Results
from fleetsift.analysers.motion.analyser import Motion
from fleetsift.analysers.workers import AnalyserFailed, Cameras, Workers, run_here
from fleetsift.model.scores import (
    PROBLEMS,
    Problem,
    Score,
    Trace,
    episode_columns,
    gravest_first,
    list_problems,
    version_column,
)
from fleetsift.robots.profiles import Profiles
from fleetsift.util.streams import batches, map_ahead
from fleetsift_client.episode import Episode

_BATCH_EPISODES = 128
_BATCH_BYTES = 8 << 20
_AT_INTAKE_S = 3.0
"""How long a new batch waits for a user's analyser."""
_REST_S = 300.0
"""How long one that failed at intake is left to the backlog, so that it does not slow every batch."""
_BUILT_IN_S = 600.0
"""The time limit of a built-in analyser of series, which may have to compile its code first."""
_NO_CAMERAS: Cameras = MappingProxyType({})


def score_episodes(
    episodes: Iterable[Episode], profiles: Profiles, raw: bool = False, cameras: Cameras = _NO_CAMERAS
) -> pa.Table:
    """The score table, in the episodes' order, computed on all cores. Only a few batches are in memory at a time.

    `cameras` is the reader's `filmed`. With it, videos are cut out of their datasets in the worker processes.
    """
    reads_video = any(analyser.video for analyser in registry.analysers())

    def share(episode: Episode) -> float:
        if reads_video and (episode.videos or episode.id in cameras):
            return 1
        return max(1 / _BATCH_EPISODES, sum(each.values.nbytes for each in episode.series.values()) / _BATCH_BYTES)

    with closing(LocalScorer(profiles, raw=raw)) as scorer:
        tables = map_ahead(lambda batch: scorer.table(batch, cameras), batches(episodes, share), os.cpu_count() or 1)
        return pa.concat_tables([registry.score_schema().empty_table(), *tables]).combine_chunks()


class LocalScorer:
    """A Scorer on this machine. Thread-safe. An episode's results are the same to the bit in any batch.

    Users' analysers and those that read video run in worker processes. With `isolate`, the built-in ones do too.
    """

    def __init__(
        self,
        profiles: Profiles,
        *,
        raw: bool = False,
        analysers: Sequence[type[Analyser]] | None = None,
        isolate: bool = False,
    ) -> None:
        self._profiles, self._isolate, self._workers = profiles, isolate, Workers()
        self._analysers = [kind(profiles, raw) for kind in analysers or registry.analysers()]
        self._motion = Motion(profiles, raw)
        self._rests_until: dict[Analyser, float] = {}
        self._robot = lru_cache(256)(lambda robot: found.name if (found := profiles.find(robot)) else robot)

    def table(self, episodes: Sequence[Episode], cameras: Cameras = _NO_CAMERAS) -> pa.Table:
        """The score table of a batch, with every analyser's results."""
        run = partial(self._results, episodes=episodes, cameras=cameras)
        with ThreadPoolExecutor(1) as beside:  # A worker process decodes video while this thread analyses the rest.
            filmed = {each: beside.submit(run, each) for each in self._analysers if each.video}
            parts = [filmed[each].result() if each.video else run(each) for each in self._analysers]
        columns = episode_columns(episodes, [self._robot(episode.robot) for episode in episodes])
        columns |= {name: part[name] for part in parts for name in part.column_names}
        columns["problems"] = pa.array([list(map(Problem.cell, each)) for each in _problems(parts)], PROBLEMS)
        return pa.table(columns, schema=registry.score_schema(tuple(map(type, self._analysers))))

    def score(self, episodes: Sequence[Episode]) -> list[Score]:
        return self._scores(episodes, {analyser: self._at_once(analyser, episodes) for analyser in self._analysers})

    def analyse(self, episodes: Sequence[Episode], names: Collection[str]) -> list[Score]:
        named = (analyser for analyser in self._analysers if analyser.name in names)
        return self._scores(episodes, {each: self._results(each, episodes, _NO_CAMERAS) for each in named})

    def versions(self, robots: Sequence[str]) -> list[Score]:
        return [
            Score(self._robot(robot), {each.name: str(each.version_for(robot)) for each in self._analysers})
            for robot in robots
        ]

    def trace(self, episode: Episode) -> Trace | None:
        return self._motion.trace(episode)

    def close(self) -> None:
        self._workers.close()

    def _results(self, analyser: Analyser, episodes: Sequence[Episode], cameras: Cameras) -> pa.Table:
        """If the analyser fails on a batch, it gets the episodes one at a time, so that only the culprit is marked."""
        if analyser.video and not any(episode.videos or episode.id in cameras for episode in episodes):
            return Results(analyser, len(episodes)).table(episodes)
        try:
            if len(episodes) <= 1 or not analyser.video:
                return self._run(analyser, episodes, cameras)
        except AnalyserFailed as error:
            if len(episodes) <= 1:
                results = Results(analyser, len(episodes))
                for index in range(len(episodes)):
                    results.report(index, FAILED, f"the {analyser.name} analyser failed on it: {error}")
                return results.table(episodes)
        return pa.concat_tables(self._results(analyser, [episode], cameras) for episode in episodes)

    def _run(self, analyser: Analyser, episodes: Sequence[Episode], cameras: Cameras) -> pa.Table:
        if type(analyser) in registry.BUILT_IN and not analyser.video:
            if self._isolate:
                return self._workers.run(analyser, episodes, {}, _BUILT_IN_S)
            return run_here(analyser, episodes, _NO_CAMERAS, None)
        wanted = {each.id: cameras[each.id] for each in episodes if analyser.video and each.id in cameras}
        return self._workers.run(analyser, episodes, wanted, analyser.time_limit_s(episodes))

    def _at_once(self, analyser: Analyser, episodes: Sequence[Episode]) -> pa.Table | None:
        if analyser.video:
            table, column = Results(analyser, len(episodes)).table(episodes), version_column(analyser.name)
            filmed = pa.array([bool(episode.videos) for episode in episodes], pa.bool_())
            return table.drop_columns(column).append_column(column, pc.if_else(filmed, "", table[column]))
        if type(analyser) in registry.BUILT_IN:
            return self._results(analyser, episodes, _NO_CAMERAS)
        if time.monotonic() < self._rests_until.get(analyser, 0):
            return None
        try:
            return self._workers.run(analyser, episodes, {}, _AT_INTAKE_S)
        except AnalyserFailed:
            self._rests_until[analyser] = time.monotonic() + _REST_S
            return None

    def _scores(self, episodes: Sequence[Episode], results: dict[Analyser, pa.Table | None]) -> list[Score]:
        parts = {analyser: table for analyser, table in results.items() if table is not None}
        scores = [Score(self._robot(episode.robot)) for episode in episodes]
        for analyser, table in parts.items():
            _copy_into(scores, analyser, table)
        for score, problems in zip(scores, _problems(list(parts.values())), strict=False):
            score.problems = problems
        return scores


def _problems(parts: Sequence[pa.Table]) -> list[list[Problem]]:
    """Each episode's problems from all the analysers' results, gravest first."""
    found: list[list[Problem]] = [[] for _ in range(len(parts[0]) if parts else 0)]
    for cell in (cell for part in parts for cell in list_problems(part).to_pylist()):
        found[cell.pop("row")].append(Problem(**cell))
    return [gravest_first(each) if len(each) > 1 else each for each in found]


def _copy_into(scores: Sequence[Score], analyser: Analyser, table: pa.Table) -> None:
    for score, version in zip(scores, table[version_column(analyser.name)].to_pylist(), strict=True):
        if version:
            score.versions[analyser.name] = version
    for name, kind in analyser.columns().items():
        is_number = kind == pa.float64()
        for score, cell in zip(scores, _cells(table[name]), strict=True):
            if is_number and not math.isnan(cell):
                score.values[name] = cell
            elif not is_number and cell:
                score.features[name] = cell


def _cells(column: pa.ChunkedArray) -> list[Any]:
    """As `to_pylist`, but several times as fast. An unknown number is NaN."""
    cells = np.asarray(column).tolist()
    return [None if cell is None else cell.tolist() for cell in cells] if pa.types.is_list(column.type) else list(cells)
