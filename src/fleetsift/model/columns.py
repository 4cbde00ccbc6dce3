"""Reading a score table's columns. Each comes in its usual type, and one that the table lacks reads as all null."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.model.mapped import release_pages
from fleetsift.model.scores import EPISODE_SCHEMA, UNNAMED
from fleetsift.util.groups import Floats, Ints, Mask, combine, members
from fleetsift_client.errors import FleetsiftError

_NAMES = ("task", "robot", "robot_id", "operator", "variant", "source")
_LABEL_TYPES = {field.name: field.type for field in EPISODE_SCHEMA}
PIECE_ROWS = 20_000
"""Large tables are held and worked on in pieces of about this size."""
_MOST_BYTES_MAPPED = 32 << 20


def has(table: pa.Table, name: str) -> bool:
    """Far quicker than a look in `column_names`, which Arrow lists anew each time."""
    return bool(table.schema.get_all_field_indices(name))


def typed(table: pa.Table, name: str, kind: pa.DataType | None = None) -> pa.ChunkedArray:
    """The column with the given type. Without one, a label gets its usual type and any other column keeps its own."""
    if kind is None and name not in _LABEL_TYPES:
        return _column(table, name) if has(table, name) else pa.chunked_array([pa.nulls(len(table))])
    kind = kind or _LABEL_TYPES[name]
    if not has(table, name) or table[name].null_count == len(table):
        return pa.chunked_array([pa.nulls(len(table), kind)])
    try:
        return _column(table, name).cast(kind, safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise FleetsiftError(f"column {name}: {error}") from error


def _column(table: pa.Table, key: str | int) -> pa.ChunkedArray:
    """Columns are read one after another, so those of a table on disk that were read before need not stay mapped."""
    if len(table) >= PIECE_ROWS:
        release_pages()
    return table.column(key)


def text(table: pa.Table, name: str) -> pa.ChunkedArray:
    """A column as text. Names lose the spaces around them, as they do in a CSV file."""
    texts = typed(table, name, pa.string())
    texts = texts.fill_null("") if texts.null_count else texts
    return pc.utf8_trim_whitespace(texts) if name in _NAMES else texts


def numbers(table: pa.Table, name: str) -> Floats:
    """A column as floats, with NaN where nothing was measured."""
    return np.asarray(typed(table, name, pa.float64()), dtype=np.float64)


def start_times(table: pa.Table) -> Ints:
    """The start times, as whole numbers that sort. An episode with none comes after all others."""
    return np.asarray(typed(table, "started_at").cast(pa.int64()).fill_null(np.iinfo(np.int64).max))


def start_microseconds(table: pa.Table) -> Floats:
    """The start times in microseconds since 1970, or NaN."""
    return np.asarray(typed(table, "started_at").cast(pa.int64()).cast(pa.float64(), safe=False), np.float64)


def mask(flags: Any) -> Mask:
    return np.asarray(flags.fill_null(False), dtype=bool)


def nullable(values: Floats, kind: pa.DataType | None = None) -> pa.Array:
    """The inverse of `numbers`."""
    return pa.array(values, mask=np.isnan(values)).cast(kind or pa.float64())


def encode(texts: Any) -> tuple[Ints, pa.Array]:
    """Each text's index among the distinct texts, and those texts. They are sorted, so row order does not matter."""
    encoded = texts.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    order = np.asarray(pc.sort_indices(encoded.dictionary))
    return np.argsort(order)[np.asarray(encoded.indices)], encoded.dictionary.take(order)


def piece_slices(rows: int) -> Iterator[slice]:
    return (slice(start, start + PIECE_ROWS) for start in range(0, rows, PIECE_ROWS))


class Picker:
    """Takes the same rows from many columns. Arrow's own take first copies a column whole, to join its pieces."""

    def __init__(self, rows: Ints) -> None:
        self.rows = np.asarray(rows, np.intp)
        self._plans: dict[tuple[int, ...], list[tuple[int, pa.Array, Ints]]] = {}
        """By the lengths of a column's pieces: each piece's number, its wanted rows, and their positions in `rows`."""

    def take(self, column: pa.ChunkedArray) -> pa.Array:
        if column.num_chunks == 1:
            return column.chunk(0).take(self.rows)
        pieces, place, start = [column.slice(0, 0).combine_chunks()], np.empty_like(self.rows), 0
        for piece, rows, positions in self.pieces(column):
            place[positions] = np.arange(start, start := start + len(positions))
            pieces.append(piece.take(rows))
        return pa.concat_arrays(pieces).take(place)

    def pieces(self, column: pa.ChunkedArray) -> Iterator[tuple[pa.Array, pa.Array, Ints]]:
        """Each piece of the column that has wanted rows, those rows within it, and their positions in `self.rows`."""
        chunks, mapped = column.chunks, 0
        for number, rows, positions in self._plan(tuple(map(len, chunks))):
            yield chunks[number], rows, positions
            if (mapped := mapped + chunks[number].get_total_buffer_size()) > _MOST_BYTES_MAPPED:
                release_pages()
                mapped = 0

    def _plan(self, lengths: tuple[int, ...]) -> list[tuple[int, pa.Array, Ints]]:
        if lengths not in self._plans:
            starts = np.cumsum((0, *lengths))
            piece = np.searchsorted(starts, self.rows, side="right") - 1
            self._plans[lengths] = [
                (piece[at[0]], pa.array(self.rows[at] - starts[piece[at[0]]], pa.int32()), at)
                for at in members(piece, np.ones(len(piece), bool))
            ]
        return self._plans[lengths]


def take(table: pa.Table, rows: Ints) -> pa.Table:
    """Some rows of a table, without copying the others."""
    picker = Picker(rows)
    taken = [picker.take(_column(table, number)) for number in range(table.num_columns)]
    return pa.table(taken, schema=table.schema)


def operators(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Who made each episode. Episodes with no `operator` count as one operator per rig, so they have a `robot_id`."""
    names = text(table, "operator")
    return {"operator": names, "robot_id": pc.if_else(pc.equal(names, ""), text(table, "robot_id"), "")}


def operator_numbers(table: pa.Table) -> Ints:
    """A number for each episode, which is the same for those of one operator."""
    return combine(*(encode(names)[0] for names in operators(table).values()))


def named(table: pa.Table, name: str) -> pa.ChunkedArray:
    """The column `task` or `robot`, with UNNAMED in place of an empty text."""
    texts = text(table, name)
    return pc.if_else(pc.equal(texts, ""), UNNAMED, texts)


def with_columns(table: pa.Table, columns: dict[str, Any]) -> pa.Table:
    """The table with these columns at its end, in place of any of the same name."""
    table = table.select([index for index, name in enumerate(table.column_names) if name not in columns])
    for name, column in columns.items():
        table = table.append_column(name, column)
    return table
