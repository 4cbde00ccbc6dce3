"""The order in which episodes were made: by start time, else by source name, with demo2 before demo10."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift_curator.selection.columns import Ints, text, typed

_NAMES_AT_ONCE = 50_000


def start_order(table: pa.Table, id_rank: Ints) -> Ints:
    """The rows from first to last. Those with no start time follow the others."""
    started = np.asarray(typed(table, "started_at").cast(pa.int64()).fill_null(np.iinfo(np.int64).max))
    _, moment, sharing = np.unique(started, return_inverse=True, return_counts=True)
    tied = sharing[moment] > 1
    # A table made by other means may have ids such as demo_2, and no sources.
    sources = text(table, "source").filter(tied)
    names = pc.if_else(pc.equal(sources, ""), text(table, "episode_id").filter(tied), sources)
    name_rank = np.zeros(len(table), np.intp)
    name_rank[tied] = natural_rank(names)
    return np.lexsort((id_rank, name_rank, moment))


def rank(texts: pa.ChunkedArray) -> Ints:
    """Equal texts get equal numbers, and later ones higher."""
    return np.asarray(pc.rank(texts, tiebreaker="dense"), dtype=np.intp)


def natural_rank(names: pa.ChunkedArray) -> Ints:
    """Like `rank`, with each run of digits compared as a number."""
    parts = (names.slice(start, _NAMES_AT_ONCE).combine_chunks() for start in range(0, len(names), _NAMES_AT_ONCE))
    return rank(pa.chunked_array(map(_natural_keys, parts), pa.large_binary()))


def _natural_keys(names: pa.Array) -> pa.Array:
    """Each number loses its leading zeros and is led by "0" and its length, so that bytes sort as people do.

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
