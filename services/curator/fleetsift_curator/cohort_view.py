"""A cohort's verdicts at one moment, and their summary."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers.registry import analysers
from fleetsift.labels.corrections import EDITED
from fleetsift.model import columns
from fleetsift.model.cohort import Cohort
from fleetsift.model.scores import version_column
from fleetsift.model.verdicts import Tally
from fleetsift.selection.overrides import Override
from fleetsift.selection.policy import Policy
from fleetsift.selection.select import Selection, select_cohort
from fleetsift.selection.shake import Baselines
from fleetsift.util.groups import Ints, Mask
from fleetsift_curator.score_cache import subset

_MIXED = (
    "its episodes were scored under different methods or robot profiles. The gateway scores them again by itself; "
    "if this stays, `fleetsift rescore` says why"
)


@dataclass(frozen=True)
class Summary:
    """A cohort's counts and state. It is kept for every cohort, even one whose verdicts are not in memory."""

    tally: Tally
    members: str
    """A hash of the ids that a release would hold, and of their corrected labels."""
    held: str
    """Why the cohort cannot be released, or ""."""
    releasable: Tally
    """The tally without the episodes that wait for an analyser."""

    @property
    def waiting(self) -> int:
        return self.tally.total() - self.releasable.total()

    def to_json(self) -> list[Any]:
        return [list(self.tally.counts.items()), self.members, self.held, list(self.releasable.counts.items())]

    @classmethod
    def from_json(cls, document: list[Any]) -> "Summary":
        tally, releasable = (Tally(Counter({tuple(key): count for key, count in each})) for each in document[::3])
        return cls(tally, document[1], document[2], releasable)


@dataclass(frozen=True)
class View:
    """A cohort's verdicts at one moment."""

    cohort: Cohort
    policy: Policy
    overrides: dict[str, Override]
    scores: pa.Table
    baselines: Baselines
    batched: pa.Table | None = None
    """The verdict table, if the cohort was selected along with others."""

    @cached_property
    def selections(self) -> list[Selection]:
        """One for each score version, largest first. There are several only until a rescore is complete."""
        parts = _by_version(self.scores)
        return [select_cohort(part, self.policy, self.overrides, self.baselines, self.cohort.task) for part in parts]

    @cached_property
    def table(self) -> pa.Table:
        return self.batched or pa.concat_tables([selection.table for selection in self.selections])

    @cached_property
    def unworded(self) -> pa.Table:
        """`table`, perhaps without the details and the flags. It is all that a release needs."""
        return self.batched or pa.concat_tables([selection.unworded_table for selection in self.selections])

    @cached_property
    def waiting(self) -> Mask:
        """By row, whether some analyser has not seen the episode yet. Its verdict then rests on the other analysers."""
        return np.asarray(np.any([np.asarray(pc.equal(versions, "")) for versions in self._versions()], axis=0))

    @cached_property
    def released(self) -> Ints:
        """The rows that a release holds: the accepted episodes that are fully analysed, in the order of their ids."""
        wanted = np.asarray(pc.equal(self.unworded["verdict"], "accepted")) & ~self.waiting
        ids = self.unworded["episode_id"].filter(wanted).combine_chunks()
        return np.flatnonzero(wanted).take(np.asarray(pc.sort_indices(ids), np.intp))

    @cached_property
    def summary(self) -> Summary:
        verdicts = self.unworded.select(["verdict", "reason"])
        tally = Tally.of(verdicts)
        releasable = Tally.of(verdicts.filter(~self.waiting)) if self.waiting.any() else tally
        mixed = any(len({*versions.unique().to_pylist()} - {""}) > 1 for versions in self._versions())
        ids = labelled_ids(columns.take(self.unworded.select(["episode_id", EDITED]), self.released))
        return Summary(tally, members(ids), _MIXED if mixed else "", releasable)

    def _versions(self) -> list[pa.ChunkedArray]:
        return [self.unworded[version_column(analyser.name)] for analyser in analysers()]


def labelled_ids(table: pa.Table) -> pa.ChunkedArray:
    """Each episode's id, followed by its corrections if it has any. So a new label makes a new release."""
    return pc.binary_join_element_wise(table["episode_id"], columns.text(table, EDITED), "")


def members(ids: pa.ChunkedArray) -> str:
    """A hash of a set of episode ids."""
    as_one_list = pa.ListArray.from_arrays([0, len(ids)], ids.combine_chunks().sort())
    return hashlib.sha256(pc.binary_join(as_one_list, "\n")[0].as_buffer()).hexdigest()


def _by_version(scores: pa.Table) -> list[pa.Table]:
    versions = sorted(scores["score_version"].unique().to_pylist())
    if len(versions) == 1:
        return [scores]
    parts = (subset(scores, columns.mask(pc.equal(scores["score_version"], each))) for each in versions)
    return sorted(parts, key=len, reverse=True)
