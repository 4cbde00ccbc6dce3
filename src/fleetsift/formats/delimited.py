"""CSV as tools and spreadsheets save it. An untidy file is rewritten as a clean one, so both give the same table."""

import io
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fleetsift.formats.instants import parse_instants
from fleetsift.formats.tidy_csv import NUMBER_LIKE, SEPARATORS, TOTAL, Tidied, is_number, split_line, tidy
from fleetsift_client.errors import FleetsiftError

__all__ = ["parse_instants", "read_delimited"]

_BLOCK_BYTES = 1 << 20
_HEAD_LINES = 40


def read_delimited(path: Path | str, text_columns: Collection[str] = ()) -> pa.Table:
    """The file's table. Columns named in `text_columns`, in any letter case, stay text even if they hold digits.

    Names and text are stripped of spaces. An empty cell is null, or "" in a text column. A row of units below the
    header becomes each field's metadata "unit".
    """
    data = Path(path).read_bytes()
    text = {name.lower() for name in text_columns}
    try:
        table = _read_clean(data, text)
        return _read_untidy(data.decode("utf-8-sig"), text) if table is None else table
    except UnicodeDecodeError as error:
        raise FleetsiftError(f"{path}: not UTF-8 text (byte {error.start}); save it as CSV in UTF-8") from None
    except (FleetsiftError, pa.ArrowInvalid) as error:
        raise FleetsiftError(f"{path}: {error}") from None


def _read_clean(data: bytes, text: set[str]) -> pa.Table | None:
    """None unless the file is a header and rows of plain values."""
    first = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").readline()
    separator = next((mark for mark in SEPARATORS if mark in first), ",")
    names = split_line(first, separator)
    if len(names) < 2 or len(set(names)) < len(names) or not all(names) or any(map(is_number, names)):
        return None
    try:
        table = _parse(data, separator, names, text)
    except pa.ArrowInvalid:
        return None
    return table if _is_clean(table, text) else None


def _read_untidy(content: str, text: set[str]) -> pa.Table:
    clean, table = _read_as_its_head(content, text) or _rewritten(content, text)
    fields = [field.with_metadata({"unit": unit}) for field, unit in zip(table.schema, clean.units, strict=False)]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields)) if fields else table


def _rewritten(content: str, text: set[str]) -> tuple[Tidied, pa.Table]:
    clean = tidy(content, text)
    return clean, _parse(clean.data, ",", clean.names, text)


def _read_as_its_head(content: str, text: set[str]) -> tuple[Tidied, pa.Table] | None:
    """Rewriting is slow. Where Arrow reads the first rows just as they are rewritten, it may read them all."""
    lines = list(islice(io.StringIO(content, newline=""), _HEAD_LINES))
    with suppress(FleetsiftError, pa.ArrowInvalid):
        clean, head = _rewritten("".join(lines), text)
        start, stop = (sum(map(len, part)) for part in (lines[: clean.header_lines], lines))
        for decimal in ".,":
            read = partial(_parse, separator=clean.separator, names=clean.names, text=text, decimal=decimal)
            if len(head) > 1 and read(f"\n{content[start:stop]}".encode()).equals(head):
                table = read(f"\n{content[start:]}".encode())
                return (clean, table) if table.schema == head.schema and _is_clean(table, text) else None
    return None


def _parse(data: bytes, separator: str, names: Sequence[str], text: set[str], decimal: str = ".") -> pa.Table:
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, use_threads=len(data) > _BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data),
        pyarrow.csv.ConvertOptions(
            column_types={name: pa.string() for name in names if name.lower() in text}, decimal_point=decimal
        ),
    )
    for index, kind in enumerate(table.schema.types):
        if kind == pa.string():
            table = table.set_column(index, names[index], pc.utf8_trim_whitespace(table[index]))
    return table


def _is_clean(table: pa.Table, text: set[str]) -> bool:
    columns = table.columns
    if not len(table) or pa.binary() in table.schema.types or all(map(_has_empty_cell, columns)):
        return False
    if columns[0].type == pa.string() and TOTAL.fullmatch(columns[0][-1].as_py()):
        return False
    return not any(
        pc.any(pc.match_substring_regex(column, f'^"|^(?:{NUMBER_LIKE}|true|false)$', ignore_case=True)).as_py()
        for name, column in zip(table.column_names, columns, strict=True)
        if column.type == pa.string() and name.lower() not in text
    )


def _has_empty_cell(column: pa.ChunkedArray) -> bool:
    if column.type == pa.string():
        return not pc.min(pc.binary_length(column)).as_py()
    return bool(column.null_count)
