"""Writes a training set, which may be one release, as datasets."""

import json
import shutil
from collections import Counter
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fleetsift.datasets.destination import publish
from fleetsift.datasets.export import Export, ExportReport
from fleetsift.datasets.options import ExportOptions
from fleetsift.readers.sources import natural
from fleetsift.releases.splits import TRAIN, VALIDATION
from fleetsift.releases.training_set import TrainingSet
from fleetsift.robots.profiles import Profiles
from fleetsift.util.streams import Progress
from fleetsift_client.errors import FleetsiftError

MIXTURE = "mixture.json"
_STATISTICS = "meta/stats.json"


def pull(
    chosen: TrainingSet, out: Path, profiles: Profiles, options: ExportOptions, progress: Progress
) -> dict[Path, ExportReport]:
    """Returns a report for each dataset's folder, relative to `out`."""
    first, *others = chosen.releases
    if not len(chosen):
        which = (
            "none of the releases holds" if others else f"release {first.info.number} of {first.info.cohort} holds no"
        )
        raise FleetsiftError(f"{which} episodes")
    export = Export(_in_recording_order(chosen.manifest), profiles, options, progress)
    definition = chosen.definition.document()
    del definition["capped_ids"]  # the manifest has them
    about = ({} if others else {"release": asdict(first.info)}) | {"training_set": definition}
    with publish(out) as staging, closing(chosen.episodes()) as episodes:
        pq.write_table(chosen.manifest, staging.folder / "manifest.parquet")
        reports = export.write(
            episodes if options.format == "parquet" else export.as_scored(episodes),
            replace(staging, ours=first.cache.folder.parent),
            about,
        )
        _share_statistics(staging.folder, reports)
        if list(reports) != [Path()]:
            mixture = {"datasets": _mixture(reports), "training_set": definition}
            (staging.folder / MIXTURE).write_text(json.dumps(mixture, indent=2) + "\n")
    return reports


def _in_recording_order(verdicts: pa.Table) -> pa.Table:
    rows = verdicts.select(["started_at", "source", "episode_id"]).to_pylist()
    keys = [(row["started_at"] is None, row["started_at"], natural(row["source"]), row["episode_id"]) for row in rows]
    return verdicts.take(sorted(range(len(keys)), key=keys.__getitem__))


def _share_statistics(root: Path, reports: dict[Path, ExportReport]) -> None:
    """A policy normalises by its training data, so the validation part gets the training part's statistics."""
    for folder in (root / folder for folder, report in reports.items() if report.split == VALIDATION):
        if (own := folder / _STATISTICS).exists() and (training := folder.with_name(TRAIN) / _STATISTICS).exists():
            shutil.copyfile(training, own)


def _mixture(reports: dict[Path, ExportReport]) -> list[dict[str, Any]]:
    """Each dataset with its share of its side: of the frames, or of the episodes in a format that has no frames."""
    written, totals = {folder: report for folder, report in reports.items() if report.episodes}, Counter[str]()
    for report in written.values():
        totals[report.split] += report.frames or report.episodes
    return [
        {
            "path": folder.as_posix(),
            **{name: getattr(report, name) for name in ("robot", "split", "episodes", "frames")},
            "share": (report.frames or report.episodes) / totals[report.split],
            "tasks": report.tasks,
        }
        for folder, report in written.items()
    ]
