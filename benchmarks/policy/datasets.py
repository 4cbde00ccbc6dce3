"""The datasets that are compared. Each is exported by the `fleetsift curate` command, and read back from its files."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from typer.testing import CliRunner

from benchmarks.policy.learners import Demonstration
from fleetsift.datasets.parquet import write_parquet
from fleetsift_cli.main import build

KEPT_SHARE = 0.6
"""What `random` and `shortest` keep. The paper's policy keeps the same share."""
KEYS = ("observation.state", "action", "observation.environment_state")


@dataclass(frozen=True)
class Curation:
    """How one dataset is made from a task's recordings."""

    options: tuple[str, ...] = ()
    policy: str = ""
    """The text of a policy file."""
    keep: str = ""
    """`all` or `shortest`: overrides that take the place of fleetsift's own verdicts."""
    sampled: bool = False
    """Each seed trains on its own random KEPT_SHARE of the exported episodes."""


_UNCUT = ("--keep-idle",)
CURATIONS = {
    "all": Curation(_UNCUT, keep="all"),
    "random": Curation(_UNCUT, keep="all", sampled=True),
    "shortest": Curation(_UNCUT, keep="shortest"),
    "paper": Curation((*_UNCUT, "--policy", "paper")),
    "checks only": Curation((*_UNCUT, "--discard", "0")),
    "ranking only": Curation(_UNCUT, policy="cohort_checks = false"),
    "idle cut only": Curation(keep="all"),
    "default": Curation(),
}


def write_recordings(episodes, folder):
    """One Parquet file for each episode, and the overrides that the baselines use."""
    for episode in episodes:
        write_parquet(episode, folder / "recordings")
    ids = [episode.id for episode in sorted(episodes, key=lambda episode: (len(episode.time), episode.id))]
    for name, kept in (("all", len(ids)), ("shortest", round(KEPT_SHARE * len(ids)))):
        rows = (f"{each},{'keep' if place < kept else 'drop'}\n" for place, each in enumerate(ids))
        (folder / f"{name}.csv").write_text("episode_id,decision\n" + "".join(rows))


def export(folder, curation):
    """Curate what `write_recordings` wrote. Gives the exported episodes, in the order of their ids."""
    with tempfile.TemporaryDirectory() as name:
        work, options = Path(name), list(curation.options)
        if curation.keep:
            options += ["--overrides", folder / f"{curation.keep}.csv"]
        if curation.policy:
            (work / "policy.toml").write_text(curation.policy)
            options += ["--policy", work / "policy.toml"]
        command = ["curate", folder / "recordings", "--out", work / "out", *options]
        done = CliRunner().invoke(build(["curate"]), list(map(str, command)), catch_exceptions=False)
        assert done.exit_code == 0, done.output[-2000:]
        return [episode for _, episode in sorted(_read(work / "out/dataset"))]


def _read(dataset):
    """The episodes of a LeRobot v3.0 dataset, as a trainer finds them."""
    assert json.loads((dataset / "meta/info.json").read_text())["codebase_version"] == "v3.0"
    frames = pq.read_table(dataset / "data", columns=[*KEYS, "index"]).sort_by("index")
    arrays = [np.asarray(frames[key].combine_chunks().flatten()).reshape(len(frames), -1) for key in KEYS]
    columns = ["episode_id", "dataset_from_index", "dataset_to_index"]
    for row in pq.read_table(dataset / "meta/episodes", columns=columns).to_pylist():
        rows = slice(row["dataset_from_index"], row["dataset_to_index"])
        yield row["episode_id"], Demonstration(*(array[rows] for array in arrays))
