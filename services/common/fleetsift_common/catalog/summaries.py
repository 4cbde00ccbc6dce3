"""Each cohort's summary as it was last worked out, so that a restarted curator need not select the cohort again.

A summary is stored with its basis: a hash of all that it was derived from. It counts only while that stays the same.
The table is a cache, so it can be emptied at any time.
"""

import hashlib
from collections.abc import Mapping

import sqlalchemy as sa

from fleetsift.model.cohort import Cohort
from fleetsift_common.catalog.database import Database
from fleetsift_common.catalog.schema import cohort_summaries


class StoredSummaries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, bases: Mapping[Cohort, str]) -> dict[Cohort, str]:
        """The summaries of those cohorts that have one on the given basis."""
        cohorts = {_key(cohort): cohort for cohort in bases}
        rows = self._database.read_in(sa.select(cohort_summaries), cohort_summaries.c.cohort_sha256, list(cohorts))
        return {cohorts[key]: summary for key, basis, summary in rows if bases[cohorts[key]] == basis}

    def store(self, summaries: Mapping[Cohort, tuple[str, str]], epoch: str) -> None:
        """Store a basis and a summary for each cohort, unless the catalog has been restored since `epoch`."""
        rows = sorted((_key(cohort), *each) for cohort, each in summaries.items())  # so that writers cannot deadlock
        insert = self._database.insert(cohort_summaries)
        changes = {name: insert.excluded[name] for name in ("basis", "summary")}
        upsert = insert.on_conflict_do_update(index_elements=["cohort_sha256"], set_=changes)
        with self._database.writing() as connection:
            if connection.scalar(sa.select(self._database.epoch_column)) == epoch:
                connection.execute(upsert, [dict(zip(cohort_summaries.c.keys(), row, strict=True)) for row in rows])


def _key(cohort: Cohort) -> str:
    return hashlib.sha256(cohort.prefix.encode()).hexdigest()
