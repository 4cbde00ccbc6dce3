"""Writes a release's manifest: a row for each episode, with its scores, its data file and its position in a split."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers import registry
from fleetsift.labels.corrections import EDITED
from fleetsift.model import columns
from fleetsift.releases import curated
from fleetsift.releases.coverage import PLACES
from fleetsift.releases.splits import POSITION, positions_of
from fleetsift.util.groups import Floats, Ints
from fleetsift.util.streams import map_ahead
from fleetsift_common.backends import Backends
from fleetsift_curator.cohort_view import View
from fleetsift_curator.materialise import materialise

_COLUMNS = (
    *("episode_id", "source", "task", "robot", "operator", "robot_id", "started_at", "variant", "success"),
    *registry.metrics(),
    *("effort_source", "basis", "active_start_s", "active_end_s", "verdict", "reason", "consistent", "standing"),
    *("episode_tags", EDITED, "fingerprint"),
    # A training set's cap spreads its episodes over these.
    *(name for name in PLACES if name in registry.features()),
    # `pull` uses these to leave out stale rows, and to cut pauses without decoding video.
    *(name for name in ("stale_first_rows", "stale_last_rows", "scene_still") if name in registry.features()),
)
_REPEATED = ("task", "robot", "operator", "robot_id", "variant", "effort_source", "basis", "verdict", "reason")
"""The columns whose texts repeat enough to be worth a dictionary."""
_ROW_GROUP = 100_000


class Manifest:
    """The manifest of a cohort's next release. Arrays have an entry for each of its episodes, in order of id."""

    def __init__(self, backends: Backends, view: View, previous: pa.Table) -> None:
        """`previous` has the ids and positions in the manifest of the release before."""
        self._backends, self._view = backends, view
        self._ids = columns.Picker(view.released).take(view.unworded["episode_id"])
        before = pc.index_in(self._ids, previous["episode_id"])
        self._published = np.asarray(positions_of(previous).take(before), np.float64)
        self._is_journalled = POSITION in previous.column_names
        """Whether the published positions are in the journal. Those of a release by version 0.1 are not."""
        self.added = before.null_count
        self.removed = len(previous) - (len(before) - self.added)

    def write(self) -> bytes:
        """Write the data of the episodes that have none yet, and return the manifest as Parquet."""
        placed, rows = self._place()
        groups = self._row_groups(placed, rows, self._positions())
        pa.default_memory_pool().release_unused()
        return curated.encode_row_groups(groups, compression="zstd", use_dictionary=[*_REPEATED, EDITED, "data_file"])

    def _place(self) -> tuple[pa.Table, Ints]:
        """The cohort's placements, and each episode's row in them."""
        releases, cohort = self._backends.releases, self._view.cohort
        placed = releases.placements(cohort)
        rows = pc.index_in(self._ids, placed["episode_id"])
        new = self._ids.filter(unplaced := rows.is_null())
        materialise(self._backends, cohort, ids := new.to_pylist())
        added = releases.placements(cohort, ids)
        found = np.array(rows.fill_null(0), np.intp)
        found[np.asarray(unplaced)] = len(placed) + np.asarray(pc.index_in(new, added["episode_id"]))
        return pa.concat_tables([placed, added]).select(["data_file", "media"]), found

    def _positions(self) -> Floats:
        """Each episode's position in a split: that in the release before, or that of its samples, or a new one."""
        positions = self._published.copy()
        asked = np.isnan(positions) | (not self._is_journalled)
        samples = columns.Picker(self._view.released[asked]).take(columns.text(self._view.unworded, "fingerprint"))
        keys = pc.if_else(pc.equal(samples, ""), self._ids.filter(asked), samples)
        positions[asked] = self._backends.splits.assign(keys, positions[asked], others=positions[~asked])
        return positions

    def _row_groups(self, placed: pa.Table, placed_rows: Ints, positions: Floats) -> Iterator[pa.Table]:
        """A thread gathers the next while one is being encoded."""
        verdicts, rows = self._view.unworded.select(_COLUMNS), self._view.released

        def gather(start: int) -> pa.Table:
            some = slice(start, start + _ROW_GROUP)
            where = columns.take(placed, placed_rows[some])
            added = {"data_file": where["data_file"].cast(pa.string()), "media": where["media"]}
            return columns.with_columns(columns.take(verdicts, rows[some]), added | {POSITION: [positions[some]]})

        return map_ahead(gather, range(0, len(rows) or 1, _ROW_GROUP), threads=1)
