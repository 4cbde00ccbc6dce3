"""The journal of split positions, by which an episode stays on its side of a validation split for good.

A position belongs to an episode's samples, so that copies under another id or task share it. A document of the journal
has `positions`, by fingerprint. fleetsift.releases.splits says how they are chosen.
"""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from fleetsift.releases.splits import fill_gaps, hashed_position
from fleetsift.store import Store
from fleetsift.util.groups import Floats
from fleetsift_common.catalog.database import Database, chunks, execute_in
from fleetsift_common.catalog.journal import Document, Journal
from fleetsift_common.catalog.schema import split_positions
from fleetsift_common.keys import SPLITS

_PER_DOCUMENT = 100_000


class SplitPositions:
    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self.journal = Journal(database, store, SPLITS, self._apply)

    def assign(self, fingerprints: Sequence[str], published: Floats, others: Floats) -> Floats:
        """A position for each fingerprint, recorded for good.

        It is the one in `published` unless that is NaN, or else the recorded one. New ones fill the gaps between these
        and `others`, the positions of the rest of the cohort.
        """
        known = self._known(fingerprints)
        positions = np.where(np.isnan(published), [known.get(each, np.nan) for each in fingerprints], published)
        shuffled = sorted(np.flatnonzero(np.isnan(positions)), key=lambda at: hashed_position(fingerprints[int(at)]))
        positions[shuffled] = fill_gaps(np.concatenate([others, positions[~np.isnan(positions)]]), len(shuffled))
        new = [pair for pair in zip(fingerprints, positions.tolist(), strict=True) if pair[0] not in known]
        for some in chunks(new, _PER_DOCUMENT):
            self.journal.append({"positions": dict(some)})
        # Another publisher may have had a copy of the same samples just now. The first in the catalog counts.
        known |= self._known([each for each, _ in new])
        return np.where(np.isnan(published), [known[each] for each in fingerprints], published)

    def _known(self, fingerprints: Sequence[str]) -> dict[str, float]:
        return dict(self._database.read_in(sa.select(split_positions), split_positions.c.fingerprint, fingerprints))

    def _apply(self, document: Document) -> None:
        positions = document["positions"]
        with self._database.lock("split positions"), self._database.writing() as connection:
            known = dict(
                execute_in(connection, sa.select(split_positions), split_positions.c.fingerprint, [*positions])
            )
            if rows := [{"fingerprint": key, "position": at} for key, at in positions.items() if key not in known]:
                self._database.append(connection, split_positions, rows)
