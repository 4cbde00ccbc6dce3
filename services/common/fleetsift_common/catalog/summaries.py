"""Small results that take long to work out from the scores, kept so that a restarted curator need not do it again.

Each is stored under the name of its cohort or task, with its basis: a hash of all that it was derived from. It counts
only while the basis stays the same. The table is a cache, so it can be emptied at any time.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

import fleetsift
from fleetsift.analysers.registry import analysers
from fleetsift_common.catalog.database import Database
from fleetsift_common.catalog.schema import cohort_summaries


class StoredSummary(NamedTuple):
    name: str
    basis: object
    """Anything whose `repr` is the same in every process."""
    epoch: str
    """The catalog's epoch when the basis was read."""
    content: Any
    """JSON values."""


class StoredSummaries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, bases: Mapping[str, object]) -> dict[str, Any]:
        """By name, the content of each summary that is stored with the given basis."""
        names = {_hash(name): name for name in bases}
        rows = self._database.read_in(sa.select(cohort_summaries), cohort_summaries.c.cohort_sha256, list(names))
        return {names[key]: json.loads(text) for key, basis, text in rows if basis == _digest(bases[names[key]])}

    def store(self, summaries: Iterable[StoredSummary]) -> None:
        """Those from before the catalog was restored are left out, since its revisions may now mean something else."""
        if not (summaries := sorted(summaries, key=lambda each: each.name)):  # so that writers cannot deadlock
            return
        insert = self._database.insert(cohort_summaries)
        changes = {name: insert.excluded[name] for name in ("basis", "summary")}
        with self._database.writing() as connection:
            epoch = connection.scalar(sa.select(self._database.epoch_column))
            if rows := [_row(each) for each in summaries if each.epoch == epoch]:
                connection.execute(insert.on_conflict_do_update(index_elements=["cohort_sha256"], set_=changes), rows)


def _row(each: StoredSummary) -> dict[str, str]:
    return {"cohort_sha256": _hash(each.name), "basis": _digest(each.basis), "summary": json.dumps(each.content)}


def _digest(basis: object) -> str:
    return _hash(repr(basis) + _code_digest())


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def _code_digest() -> str:
    """A hash of the library's code and the analysers' names. A version number would miss an install from git."""
    digest = hashlib.sha256(repr([analyser.name for analyser in analysers()]).encode())
    for path in sorted(Path(fleetsift.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
