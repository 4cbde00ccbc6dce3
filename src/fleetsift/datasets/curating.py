"""The accepted episodes of files on disk, written as a dataset."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.datasets.destination import publish
from fleetsift.datasets.export import Export, Report, Track
from fleetsift.datasets.options import ExportOptions
from fleetsift.datasets.robot import Robot
from fleetsift.formats.read import Reader
from fleetsift_client.errors import FleetsiftError
from fleetsift_common.keys import escape


def write_accepted(
    reader: Reader, verdicts: pa.Table, out: Path, options: ExportOptions, track: Track
) -> dict[Path, Report]:
    """Tasks share a dataset, but robot models cannot: if there are several, each gets a folder in `out`."""
    accepted = verdicts.filter(pc.equal(verdicts["verdict"], "accepted"))
    robots = sorted(set(accepted["robot"].to_pylist()))
    if not robots:
        raise FleetsiftError("no episode was accepted, so there is no dataset to write")
    reports = {}
    with publish(out) as staging:
        for robot in robots:
            name = escape(robot) if len(robots) > 1 else ""
            chosen = accepted.filter(pc.equal(accepted["robot"], robot))
            part = staging.part(name)
            episodes = reader.episodes(videos=part.scratch / "videos", only=set(chosen["episode_id"].to_pylist()))
            export = Export(chosen, Robot(reader.profiles.find(robot)), options, track)
            reports[out / name] = export.write(episodes, part, {})
    return reports
