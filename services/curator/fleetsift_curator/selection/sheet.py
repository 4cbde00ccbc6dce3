"""A score table as arrays in start order. All later steps work in that order, so the table's own cannot matter."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift_client.errors import FleetsiftError
from fleetsift_curator.selection import columns, groups, ordering
from fleetsift_curator.selection.columns import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Sheet:
    """Each array has an entry per episode. Those that name a group number it in the order of its name."""

    table: pa.Table
    row: Ints
    """Where the episode is in `table`."""
    id_rank: Ints
    cohort: Ints
    pool: Ints
    """Episodes that can be compared: a cohort's that were measured in metres, or those measured in joint angles."""
    operator: Ints
    """Episodes with no operator count as one per robot id."""
    variant: Ints

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: Ints | Mask) -> "Sheet":
        arrays = (self.row, self.id_rank, self.cohort, self.pool, self.operator, self.variant)
        return Sheet(self.table, *(array[which] for array in arrays))

    def numbers(self, name: str) -> Floats:
        return np.asarray(columns.typed(self.table, name).take(self.row), dtype=np.float64)

    def text(self, name: str) -> pa.Array:
        return columns.take(pa.table({name: columns.text(self.table, name)}), self.row)[name].combine_chunks()

    def equals(self, name: str, value: str) -> Mask:
        return columns.mask(pc.equal(columns.text(self.table, name), value))[self.row]

    def in_joint_space(self) -> Mask:
        return (self.pool % 2).astype(bool)

    def peers(self, metric: str) -> Ints:
        """The groups within which a metric can be compared. Estimated effort lacks friction and the load."""
        return self.pool * 2 + self.equals("effort_source", "estimated") if metric == "effort" else self.pool


def make_sheet(table: pa.Table, tasks: pa.Array) -> Sheet:
    """`tasks` has each row's task after the policy's grouping."""
    robots = columns.named(table, "robot")
    cohort = groups.combine(columns.encode(tasks)[0], columns.encode(robots)[0])
    _check_versions(table, cohort, tasks, robots)
    pool = cohort * 2 + columns.mask(pc.equal(columns.text(table, "basis"), "joints"))
    id_rank = ordering.rank(columns.text(table, "episode_id"))
    variant = columns.encode(columns.text(table, "variant"))[0]
    operator = groups.combine(*(columns.encode(names)[0] for names in columns.operators(table).values()))
    as_given = Sheet(table, np.arange(len(table)), id_rank, cohort, pool, operator, variant)
    return as_given[ordering.start_order(table, id_rank)]


def _check_versions(table: pa.Table, cohort: Ints, tasks: pa.Array, robots: pa.ChunkedArray) -> None:
    versions = columns.text(table, "score_version")
    version, names = columns.encode(versions)
    if len(names) < 2:
        return
    stated = np.flatnonzero(columns.mask(pc.not_equal(versions, "")))
    differing = stated[version[stated] != version[stated][groups.first(cohort[stated])]]
    if len(differing):
        row = differing[0]
        mixed = names.take(np.unique(version[stated][cohort[stated] == cohort[row]])).to_pylist()
        raise FleetsiftError(
            f"{tasks[row]} on {robots[row]} mixes scores of versions {', '.join(mixed)}, which cannot be compared;"
            " score all its episodes again with the same profile and options"
        )
