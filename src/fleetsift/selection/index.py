"""The score index: a score table as arrays in start order, so that the table's own order cannot matter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from fleetsift.model import columns
from fleetsift.model.columns import text, typed
from fleetsift.model.scores import KINDS, tag
from fleetsift.util import groups
from fleetsift.util.groups import Floats, Ints, Mask
from fleetsift_client.errors import FleetsiftError

HUMAN, POLICY, INTERVENTION = range(len(KINDS))
_FEWEST_IN_PIECE = 2000
"""A table in smaller pieces than this is slow to read, so they are joined first."""


def start_order(table: pa.Table) -> Ints:
    """The rows from first to last. Those with no start time follow the others, and ties go by name and then by id."""

    def by_id(rows: Ints) -> Ints:
        return text_rank(text(table, "episode_id").take(rows))

    def by_name(rows: Ints) -> Ints:
        # A table made by other means may have ids such as demo_2, and no sources.
        sources = text(table, "source")
        return natural_rank(pc.if_else(pc.equal(sources, ""), text(table, "episode_id"), sources).take(rows))

    return sort_order(columns.start_times(table), by_name, by_id)


def sort_order(values: Floats | Ints, *tie_breaks: Callable[[Ints], Ints]) -> Ints:
    """Like a stable sort by several keys, where each later key is worked out only for the rows that still tie."""
    order = np.argsort(values)
    ordered = values[order]
    differs = ordered[1:] != ordered[:-1]
    later_keys: list[Callable[[Ints], Ints]] = [*tie_breaks, lambda rows: rows]
    for key in later_keys:
        tied = np.flatnonzero(~(np.append(True, differs) & np.append(differs, True))[: len(order)])
        if not len(tied):
            break
        keys = groups.combine(np.cumsum(np.append(True, differs))[tied], key(order[tied]))
        again = np.argsort(keys)
        order[tied] = order[tied][again]
        differs[tied[:-1]] |= np.diff(keys[again]) != 0
    return order


def may_repeat(texts: pa.ChunkedArray) -> Mask:
    """True for every text that occurs twice, and for a few others. Comparing their last 16 bytes is quick."""
    tails = pc.binary_slice(pc.binary_join_element_wise(" " * 16, texts, "").cast(pa.binary()), -16)
    tails = tails.cast(pa.binary(16)).combine_chunks()
    words = np.frombuffer(tails.buffers()[1] or b"", np.uint64, 2 * len(tails), 16 * tails.offset)
    hashes = words[::2] * np.uint64(0x9E3779B97F4A7C15) + words[1::2]
    ordered = np.sort(hashes)
    return np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])


def text_rank(texts: pa.ChunkedArray) -> Ints:
    """Equal texts get equal numbers, and later ones higher."""
    return np.asarray(pc.rank(texts, tiebreaker="dense"), dtype=np.intp)


def natural_rank(names: pa.ChunkedArray) -> Ints:
    """Like `text_rank`, with each run of digits compared as a number."""
    parts = (names[some].combine_chunks() for some in columns.piece_slices(len(names)))
    return text_rank(pa.chunked_array(map(_natural_keys, parts), pa.large_binary()))


def _natural_keys(names: pa.Array) -> pa.Array:
    """Sort keys in which demo2 comes before demo10: each number becomes "0", its count of digits, and its digits.

    This works on the bytes of all names at once: a regular expression takes several seconds for a million.
    """
    ended = pc.binary_join_element_wise(names, "\0", "")
    offsets = np.frombuffer(ended.buffers()[1], np.int32, len(ended) + 1)
    data = np.frombuffer(ended.buffers()[2], np.uint8, offsets[-1])
    digit = (data >= ord("0")) & (data <= ord("9"))
    starts, ends = np.flatnonzero(np.diff(digit, prepend=False)).reshape(-1, 2).T
    not_zero = np.flatnonzero(data != ord("0"))
    significant = not_zero[np.searchsorted(not_zero, starts)]

    copies = np.ones(len(data), np.intp)
    zeros = np.flatnonzero(data == ord("0"))
    copies[zeros[zeros < significant[np.searchsorted(starts, zeros, side="right") - 1]]] = 0
    copies[starts] += 2
    moved = np.concatenate([[0], np.cumsum(copies)])
    keys = np.repeat(data, copies)
    keys[moved[starts]] = ord("0")
    keys[moved[starts] + 1] = np.minimum(ends - significant, 255)
    return pa.Array.from_buffers(pa.large_binary(), len(names), [None, *map(pa.py_buffer, (moved[offsets], keys))])


@dataclass(frozen=True, eq=False)
class ScoreIndex:
    """Some of a table's episodes, in start order. Each array has an entry per episode.

    `cohort`, `comparison`, `operator` and `variant` number the episodes' groups, as `fleetsift.util.groups` needs.
    """

    table: pa.Table
    row: Ints
    """Where the episode is in `table`."""
    cohort: Ints
    comparison: Ints
    """The comparison group: a cohort's episodes of one kind, all measured in metres or all in joint angles.

    Its number is odd for joint angles.
    """
    operator: Ints
    """Episodes with no operator count as one per robot id."""
    variant: Ints

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: Ints | Mask) -> "ScoreIndex":
        arrays = (self.row, self.cohort, self.comparison, self.operator, self.variant)
        row, cohort, comparison, operator, variant = (array[which] for array in arrays)
        return ScoreIndex(self.table, row, cohort, comparison, operator, variant)

    def split(self, by: Ints, fewest: int = 1) -> Iterator["ScoreIndex"]:
        """Each group of `by` that has at least `fewest` episodes, for work that cannot be done on all at once."""
        return (self[members] for members in groups.members(by, groups.count(by) >= fewest))

    @cached_property
    def _picker(self) -> columns.Picker:
        return columns.Picker(self.row)

    def column(self, name: str) -> pa.Array:
        """Any column, as Arrow values. All null if the table lacks it."""
        return self._picker.take(typed(self.table, name))

    def numbers(self, name: str) -> Floats:
        """NaN where nothing was measured."""
        if not columns.has(self.table, name):
            return np.full(len(self), np.nan)
        if self._is_most_of_table:
            return columns.numbers(self.table, name)[self.row]
        return columns.numbers(pa.table({name: self.column(name)}), name)

    def moving(self, name: str) -> Floats:
        """A metric with the episode's pauses left out, where the table has that."""
        if not columns.has(self.table, f"moving_{name}"):
            return self.numbers(name)
        values = self.numbers(f"moving_{name}")
        return np.where(missing, self.numbers(name), values) if (missing := np.isnan(values)).any() else values

    def vectors(self, name: str, dtype: Any = np.float64, order: Literal["C", "F"] = "C") -> Floats:
        """A column of lists of numbers, as (episodes, longest list). Shorter and missing ones are padded with NaN."""
        result = np.empty((len(self), 0), dtype)
        if not columns.has(self.table, name) or self.table[name].null_count == len(self.table):
            return result
        for lists, rows, positions in self._picker.pieces(typed(self.table, name, pa.list_(pa.float64()))):
            if (wider := (values := _padded(lists, np.asarray(rows))).shape[1]) > result.shape[1]:
                result, narrower = np.full((len(self), wider), np.nan, dtype, order), result
                result[:, : narrower.shape[1]] = narrower
            result[positions, :wider] = values
        return result

    def text(self, name: str) -> pa.Array:
        return columns.text(pa.table({name: self.column(name)}), name).combine_chunks()

    def codes(self, name: str) -> Ints:
        """A group for each distinct text of a column, numbered in the texts' order."""
        if self._is_most_of_table:
            return groups.renumber(columns.encode(text(self.table, name))[0][self.row])
        return columns.encode(self.text(name))[0]

    def equals(self, name: str, value: str) -> Mask:
        if self._is_most_of_table:
            return columns.mask(pc.equal(text(self.table, name), value))[self.row]
        return columns.mask(pc.equal(self.text(name), value))

    @property
    def _is_most_of_table(self) -> bool:
        """If so, it is quicker to work on a whole column and pick from the result, than to pick first."""
        return 4 * len(self) >= len(self.table)

    def in_joint_space(self) -> Mask:
        return (self.comparison & 1).astype(bool)

    def path_length(self) -> Floats:
        """In metres, or in radians for episodes that were measured in joint angles."""
        return self.in_own_space("length_m", "length_joint")

    def in_own_space(self, in_metres: str, in_angles: str) -> Floats:
        """For each episode, the one of two metrics that suits how it was measured, with pauses left out."""
        values, in_joints = self.moving(in_metres), self.in_joint_space()
        return np.where(in_joints, self.moving(in_angles), values) if in_joints.any() else values

    def id_rank(self, at: Ints) -> Ints:
        """Numbers that sort as the ids of the episodes at these positions do."""
        return text_rank(self[at].text("episode_id"))

    def peers(self, metric: str) -> Ints:
        """The groups within which a metric can be compared. Estimated effort lacks friction and the load."""
        if metric == "effort":
            return self.comparison * 2 + self.equals("effort_source", "estimated")
        return self.comparison


def _padded(lists: pa.Array, rows: Ints) -> Floats:
    """Some rows of a list array, as a matrix. This is several times quicker than Arrow's take."""
    offsets, values = np.asarray(lists.offsets), np.asarray(lists.values, np.float64)
    starts, lengths = offsets[rows], offsets[rows + 1] - offsets[rows]
    if lists.null_count:
        lengths *= np.asarray(lists.is_valid())[rows]
    if lengths.min() == (width := lengths.max()) > 0:
        return np.asarray(sliding_window_view(values, width)[starts])
    steps = np.arange(width)
    return np.where(steps < lengths[:, None], values.take(starts[:, None] + steps, mode="clip"), np.nan)


def make_index(table: pa.Table, tasks: pa.Array) -> ScoreIndex:
    """`tasks` has each row's task after the policy's grouping."""
    if table.num_columns and table.column(0).num_chunks > 2 + len(table) // _FEWEST_IN_PIECE:
        table = table.combine_chunks()
    robots = columns.named(table, "robot")
    cohort = groups.combine(columns.encode(tasks)[0], columns.encode(robots)[0])
    _check_versions(table, cohort, tasks, robots)
    comparison = groups.combine(cohort, kinds(table)) * 2 + _in_joint_space(table)
    variant = columns.encode(text(table, "variant"))[0]
    operator = columns.operator_numbers(table)
    as_given = ScoreIndex(table, np.arange(len(table)), cohort, comparison, operator, variant)
    return as_given[start_order(table)]


def unsorted_index(table: pa.Table) -> ScoreIndex:
    """All rows as they stand, as one cohort. It is quick to make, and serves to read columns."""
    zeros = np.zeros(len(table), np.intp)
    return ScoreIndex(table, np.arange(len(table)), zeros, zeros + _in_joint_space(table), zeros, zeros)


def kinds(table: pa.Table) -> Ints:
    """Each row's place in KINDS, from the tag `kind` or a column of that name. Any other value counts as human."""
    stated = tag(table, "kind")
    if "kind" in table.column_names and not pa.types.is_nested(table["kind"].type):
        stated = pc.if_else(pc.equal(stated, ""), text(table, "kind"), stated)
    codes, names = columns.encode(stated)
    known = pc.index_in(pc.utf8_lower(pc.utf8_trim_whitespace(names)), pa.array(KINDS)).fill_null(HUMAN)
    return np.asarray(known, np.intp)[codes]


def _in_joint_space(table: pa.Table) -> Mask:
    return columns.mask(pc.equal(text(table, "basis"), "joints"))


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
