"""LeRobot v2.1: a data file for each episode, and the metadata in JSON lines."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from fleetsift.datasets.lerobot.writer import CHUNK, LeRobotWriter
from fleetsift.datasets.stats import Stats

_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"


class V21Writer(LeRobotWriter):
    def _layout(self) -> dict[str, Any]:
        episodes = len(self._frames.episodes)
        return {
            "codebase_version": "v2.1",
            "total_videos": episodes * len(self._cameras),
            "total_chunks": -(-episodes // CHUNK),
            "data_path": _DATA,
            "video_path": _VIDEO if self._cameras else None,
        }

    def _video_path(self, key: str, episode: int) -> Path:
        return self._root / _VIDEO.format(video_key=key, **_place(episode))

    def _write_rows(self, table: pa.Table, episodes: range) -> None:
        start = 0
        for episode in episodes:
            length = self._frames.episodes[episode]["length"]
            self._write_table(_DATA.format(**_place(episode)), table.slice(start, length))
            start += length

    def _write_episodes(self, stats: dict[str, Stats]) -> None:
        def stats_of(episode: int) -> dict[str, Any]:
            own = {key: {name: rows[episode].tolist() for name, rows in each.items()} for key, each in stats.items()}
            return {"episode_index": episode, "stats": own}

        self._write_lines("tasks", ({"task_index": index, "task": task} for task, index in self._frames.tasks.items()))
        self._write_lines("episodes", self._frames.episodes)
        self._write_lines("episodes_stats", map(stats_of, range(len(self._frames.episodes))))

    def _write_lines(self, name: str, rows: Iterable[dict[str, Any]]) -> None:
        with self._file(f"meta/{name}.jsonl").open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def _place(episode: int) -> dict[str, int]:
    return {"episode_chunk": episode // CHUNK, "episode_index": episode}
