"""The accepted episodes of files on disk, written as a dataset."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.datasets.destination import publish
from fleetsift.datasets.export import Export, Report, Track
from fleetsift.datasets.options import ExportOptions
from fleetsift.formats.read import Reader
from fleetsift_client.errors import FleetsiftError


def write_accepted(
    reader: Reader, verdicts: pa.Table, out: Path, options: ExportOptions, track: Track
) -> dict[Path, Report]:
    """By folder, relative to `out`."""
    accepted = verdicts.filter(pc.equal(verdicts["verdict"], "accepted"))
    if not len(accepted):
        raise FleetsiftError("no episode was accepted, so there is no dataset to write")
    with publish(out) as staging:
        episodes = reader.episodes(videos=staging.scratch / ".videos", only=set(accepted["episode_id"].to_pylist()))
        return Export(accepted, reader.profiles, options, track).write(episodes, staging, {})
