"""Score and verdict tables as files: .csv or .parquet.

A file has only plain cells, so that any spreadsheet opens it. Problems are text, in a column for each severity. A list
of numbers is text with spaces between. Each tag is a column named tag.KEY.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fleetsift.analysers.registry import PROBLEM_COLUMNS, features, score_schema
from fleetsift.model.scores import EPISODE_SCHEMA, PROBLEMS, UNCODED, Problem, Severity, problems_text, tag, tag_keys
from fleetsift.model.verdicts import VERDICT_SCHEMA
from fleetsift.readers.delimited import read_delimited
from fleetsift.readers.instants import parse_instants
from fleetsift.util.disk import open_parquet, replacing
from fleetsift.util.spreadsheet import unescape, unescape_column, write_csv
from fleetsift_client.errors import FleetsiftError

TAG_PREFIX = "tag."
_MOST_TAG_COLUMNS = 256
"""With more kinds of tag than this, a file has them all in the column `episode_tags`, as JSON."""
_TAGS = EPISODE_SCHEMA.field("episode_tags")
_STATED = re.compile(r"(?P<code>[a-z][a-z0-9_]*)\s*(?::\s*(?P<detail>.*))?", re.DOTALL)
_CODE = r"^0\d|^\d{19,}$"
_YES_OR_NO = {"yes": "true", "no": "false", "y": "true", "n": "false"}
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


def read_table(path: Path | str) -> pa.Table:
    """The columns that fleetsift knows get their usual name and type, and others stay as they are."""
    path = Path(path)
    if not path.is_file():
        raise FleetsiftError(f"{path}: {'is a folder, not a table' if path.is_dir() else 'no such file'}")
    table = _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_csv(path)
    names = [_usual_name(name) for name in table.column_names]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FleetsiftError(f"{path}: has more than one column named {repeated[0]}")
    try:
        return structured(pa.table([_typed(*each) for each in zip(names, table.columns, strict=True)], names))
    except FleetsiftError as error:
        raise FleetsiftError(f"{path}: {error}") from error


def structured(table: pa.Table) -> pa.Table:
    """A table in a file's form, with its problems, tags and lists of numbers as the library holds them.

    Columns that already have that form stay as they are.
    """
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, column in columns.items():
        if name in features() and features()[name].kind == "numbers":
            with _naming(name):
                columns[name] = _parsed_numbers(column)
    with _naming("problems"):
        _gather_problems(columns, len(table))
    with _naming(_TAGS.name):
        _gather_tags(columns, len(table))
    return pa.table(columns)


def flattened(table: pa.Table, tags: Sequence[str] | None = None) -> pa.Table:
    """The inverse of `structured`. For a piece of a larger table, give the `tag_keys` of the whole."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, column in columns.items():
        if name in features() and pa.types.is_list(column.type):
            columns[name] = _numbers_as_text(column)
    if "problems" in columns and columns["problems"].type == PROBLEMS:
        columns |= {name: problems_text(table, severity) for severity, name in PROBLEM_COLUMNS.items()}
    if _TAGS.name in columns and columns[_TAGS.name].type == _TAGS.type:
        entries = columns.pop(_TAGS.name)
        if len(tags := tag_keys(table) if tags is None else tags) <= _MOST_TAG_COLUMNS:
            columns |= {TAG_PREFIX + key: tag(table, key) for key in tags}
        else:
            columns[_TAGS.name] = pa.array([json.dumps(dict(each or ())) for each in entries.to_pylist()], pa.string())
    return pa.table(columns)


def snake_case(heading: str) -> str:
    return re.sub(r"[ -]", "_", heading.strip().lower())


def check_table_path(path: Path) -> None:
    """Lets a command refuse a destination before it starts on long work."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise FleetsiftError(f"{path}: a table's name must end in .csv or .parquet")
    if path.is_dir():
        raise FleetsiftError(f"{path}: is a folder")


def write_table(table: pa.Table, path: Path | str) -> None:
    """A reader sees the whole new file or the old one."""
    path = Path(path)
    check_table_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        (write_csv if path.suffix.lower() == ".csv" else pq.write_table)(flattened(table), file)


def _read_parquet(path: Path) -> pa.Table:
    try:
        with open_parquet(path) as file:
            return file.read()
    except (pa.ArrowException, OSError) as error:
        raise FleetsiftError(f"{path}: {error}") from error


def _read_csv(path: Path) -> pa.Table:
    known = [name for name, kind in _types().items() if kind == pa.string() or name == "started_at"]
    table = read_delimited(path, text_columns=[name.replace("_", mark) for name in known for mark in "_ -"])
    columns = dict(zip(table.column_names, table.columns, strict=True)) | _numeric_text(path, table)
    cells = [unescape_column(column) if column.type == pa.string() else column for column in columns.values()]
    return pa.table(cells, list(map(unescape, columns)))


def _numeric_text(path: Path, table: pa.Table) -> dict[str, pa.ChunkedArray]:
    """As text, the columns that only look like numbers: tags, and a user's own such as badge 007 or a serial number."""
    tags = [
        field.name for field in table.schema if field.name.lower().startswith(TAG_PREFIX) and field.type != pa.string()
    ]
    numeric = (field.name for field in table.schema if field.type in (pa.int64(), pa.float64()))
    own = [name for name in numeric if _usual_name(name) not in _types()]
    texts = read_delimited(path, text_columns=table.column_names) if own or tags else table
    codes = [name for name in own if pc.any(pc.match_substring_regex(texts[name], _CODE)).as_py()]
    return {name: texts[name] for name in (*tags, *codes)}


@cache
def _types() -> dict[str, pa.DataType]:
    """The type that each known column has in a file."""
    fields = (*score_schema(), *VERDICT_SCHEMA)
    types = {field.name: pa.string() if pa.types.is_nested(field.type) else field.type for field in fields}
    return types | dict.fromkeys(PROBLEM_COLUMNS.values(), pa.string())


def _usual_name(name: str) -> str:
    if name.lower().startswith(TAG_PREFIX):  # The key keeps its letter case, since tags may differ only in that.
        return TAG_PREFIX + name[len(TAG_PREFIX) :]
    return snake_case(name) if snake_case(name) in _types() else name


@contextmanager
def _naming(column: str) -> Iterator[None]:
    try:
        yield
    except (FleetsiftError, ValueError, TypeError, pa.ArrowNotImplementedError) as error:
        raise FleetsiftError(f"column {column}: {error}") from error


def _typed(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if (kind := _types().get(name)) is None or (pa.types.is_nested(column.type) and kind == pa.string()):
        return column
    with _naming(name):
        if name == "started_at":
            return parse_instants(column)
        if kind == pa.string():
            return column.cast(kind).fill_null("")
        if column.type in (pa.string(), pa.large_string()):
            column = _plain_words(column)
        elif kind == pa.bool_() and column.type != kind:
            column = column.cast(pa.string())  # 0 and 1 then pass, and a rate such as 0.8 does not
        return column.cast(kind, safe=kind != pa.float64())


def _plain_words(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_lower(column.cast(pa.string()))
    meant = pa.array(_YES_OR_NO.values()).take(pc.index_in(column, pa.array(_YES_OR_NO)))
    return pc.if_else(pc.is_in(column, pa.array(_NO_VALUE)), None, pc.coalesce(meant, column))


def _stripped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as text, with null for an empty cell."""
    texts = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _parsed_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    words = column if pa.types.is_nested(column.type) else pc.utf8_split_whitespace(_stripped(column))
    return words.cast(pa.list_(pa.float64()))


def _numbers_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join(column.cast(pa.list_(pa.string())), " ").fill_null("")


def _gather_problems(columns: dict[str, pa.ChunkedArray], count: int) -> None:
    """Put one column of structured problems in place of the text columns."""
    if "problems" in columns and pa.types.is_nested(columns["problems"].type):
        columns["problems"] = columns["problems"].cast(PROBLEMS)
    elif stated := {severity: name for severity, name in PROBLEM_COLUMNS.items() if name in columns}:
        found: list[tuple[int, Problem]] = []
        for severity, name in stated.items():
            texts = _stripped(columns[name] if name == "problems" else columns.pop(name))
            rows = np.flatnonzero(np.asarray(texts.is_valid())).tolist()
            cells = zip(rows, texts.drop_null().to_pylist(), strict=True)
            found += [(row, problem) for row, text in cells for problem in parse_problems(text, severity)]
        found.sort(key=lambda each: each[0])
        offsets = np.searchsorted([row for row, _ in found], np.arange(count + 1)).astype(np.int32)
        entries = pa.array([problem.cell() for _, problem in found], PROBLEMS.value_type)
        columns["problems"] = pa.ListArray.from_arrays(offsets, entries)


def parse_problems(text: str, severity: str = Severity.INVALID) -> Iterator[Problem]:
    """The problems in one cell of a file."""
    for piece in filter(None, map(str.strip, re.split(r"\s\|\s", text))):
        match = _STATED.fullmatch(piece)
        code, detail = (match["code"], match["detail"] or "") if match else (UNCODED, piece)
        yield Problem(code, detail, severity=str(severity))


def _gather_tags(columns: dict[str, pa.ChunkedArray], count: int) -> None:
    """Put one column of maps in place of the columns tag.KEY, or of JSON."""
    if (whole := columns.get(_TAGS.name)) is not None:
        if not pa.types.is_nested(whole.type):
            whole = pa.array([json.loads(text or "{}") for text in whole.cast(pa.string()).to_pylist()], _TAGS.type)
        columns[_TAGS.name] = whole.cast(_TAGS.type)
    elif names := sorted(name for name in columns if name.startswith(TAG_PREFIX)):
        pieces = [piece for name in names for piece in columns.pop(name).cast(pa.string()).fill_null("").chunks]
        values = pa.chunked_array(pieces, pa.string()).combine_chunks()
        rows, keys = np.nonzero(np.asarray(pc.not_equal(values, "")).reshape(len(names), count).T)
        offsets = np.searchsorted(rows, np.arange(count + 1)).astype(np.int32)
        known = pa.array([name.removeprefix(TAG_PREFIX) for name in names])
        columns[_TAGS.name] = pa.MapArray.from_arrays(offsets, known.take(keys), values.take(keys * count + rows))
