"""The journal of split positions, by which an episode stays on its side of a validation split for good.

A position belongs to an episode's samples, so that copies under another id or task share it. A document of the journal
has `positions`, by fingerprint. fleetsift.releases.splits says how they are chosen.
"""

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from fleetsift.model.columns import piece_slices
from fleetsift.releases.splits import fill_gaps, hashed_position
from fleetsift.store import Store
from fleetsift.util.groups import Floats
from fleetsift_common.catalog.database import Database, execute_in
from fleetsift_common.catalog.journal import Document, Journal
from fleetsift_common.catalog.schema import split_positions
from fleetsift_common.keys import SPLITS


class SplitPositions:
    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self.journal = Journal(database, store, SPLITS, self._apply)

    def assign(self, fingerprints: pa.Array, published: Floats, others: Floats) -> Floats:
        """A position for each fingerprint, recorded for good.

        It is the one in `published` unless that is NaN, or else the recorded one. New ones fill the gaps between these
        and `others`, the positions of the rest of the cohort.
        """
        recorded = self._recorded(fingerprints)
        positions, is_new = np.where(np.isnan(published), recorded, published), np.isnan(recorded)
        lacking = np.flatnonzero(np.isnan(positions))
        hashes = np.fromiter((hashed_position(each.as_py()) for each in fingerprints.take(lacking)), float)
        taken = np.concatenate([others, positions[~np.isnan(positions)]])
        positions[lacking[np.argsort(hashes, kind="stable")]] = fill_gaps(taken, len(lacking))
        new, chosen = fingerprints.filter(is_new), positions[is_new]
        for some in piece_slices(len(new)):
            self.journal.append({"positions": dict(zip(new[some].to_pylist(), chosen[some].tolist(), strict=True))})
        # Another publisher may have had a copy of the same samples just now. The first in the catalog counts.
        positions[lacking] = self._recorded(fingerprints.take(lacking))
        return positions

    def _recorded(self, fingerprints: pa.Array) -> Floats:
        """NaN where there is none. A first release may have a million, so few at a time become Python objects."""
        found = np.empty(len(fingerprints))
        for some in piece_slices(len(fingerprints)):
            query, texts = sa.select(split_positions), fingerprints[some].to_pylist()
            known = dict(self._database.read_in(query, split_positions.c.fingerprint, texts))
            found[some] = [known.get(each, np.nan) for each in texts]
        return found

    def _apply(self, document: Document) -> None:
        positions = document["positions"]
        with self._database.lock("split positions"), self._database.writing() as connection:
            known = dict(
                execute_in(connection, sa.select(split_positions), split_positions.c.fingerprint, [*positions])
            )
            if rows := [{"fingerprint": key, "position": at} for key, at in positions.items() if key not in known]:
                self._database.append(connection, split_positions, rows)
