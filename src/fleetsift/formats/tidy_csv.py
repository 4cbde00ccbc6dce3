"""Finds the table in a CSV file with titles, empty rows, another separator or numbers in a local spelling."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from fleetsift_client.errors import FleetsiftError

SEPARATORS = "\t;,| "
"""In order of preference: a file that uses an early one may hold the later ones in its values."""
NUMBER_LIKE = "[-+\u2212]?[.,]?[0-9][0-9.,' \u00a0\u202f]*(?:[eE][-+\u2212]?[0-9]+)?"
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

_NUMBER = re.compile(NUMBER_LIKE)
_UNIT = re.compile(
    r"[\[(].*[\])]|[mnuµ]?s|sec(onds)?|[mc]?m|rad(ians)?|deg(rees)?|°|%|N\W?m|kg|units?|-", re.IGNORECASE
)
_NOT_A_ROW = re.compile(r"```\w*|sep=.?")
_NOT_PLAIN = re.compile("[,' \u00a0\u202f\u2212]|true|false", re.IGNORECASE)
_SAMPLE_ROWS = 200
_WHOLE = r"[-+\u2212]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{}' \u00a0\u202f][0-9]{{3}})+)"
_SPELLINGS = {
    decimal: re.compile(rf"{_WHOLE.format(grouping)}(?:[{decimal}][0-9]*)?(?:[eE][-+\u2212]?[0-9]+)?")
    for decimal, grouping in (".,", ",.")
}
_TO_PLAIN = {
    decimal: str.maketrans(f"{decimal}\u2212", ".-", f"{grouping}' \u00a0\u202f") for decimal, grouping in (".,", ",.")
}


class Tidied(NamedTuple):
    names: list[str]
    units: list[str]
    """Empty if the file has no row of units."""
    data: bytes
    """Comma-separated, with one line before the rows."""
    separator: str
    header_lines: int
    """The original's separator, and how many of its lines come before the rows."""


class _Row(NamedTuple):
    line: int
    cells: list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split_line(line: str, separator: str) -> list[str]:
    return next((row.cells for row in _rows(line, separator)), [])


def tidy(content: str, text_columns: set[str]) -> Tidied:
    separator, width = _layout(content)
    rows = list(_rows(content, separator))
    start = _header_index(rows[:_SAMPLE_ROWS], width)
    header, body = rows[start].cells, rows[start + 1 :]
    units = body.pop(0).cells if _starts_with_units(body) else []
    header_lines = rows[start + bool(units)].line
    if body and TOTAL.fullmatch(body[-1].cells[0]):
        body.pop()
    cells = [_fitted(row, len(header), last=row is body[-1]) for row in body]
    columns = [[row[index] for row in cells] for index in range(len(header))]
    kept = [index for index, name in enumerate(header) if name or any(columns[index])]
    names = _distinct([header[index] or f"column {index + 1}" for index in kept])
    plain = _plain_columns(dict(zip(names, (columns[index] for index in kept), strict=True)), text_columns)
    out = io.StringIO()
    csv.writer(out).writerows([range(len(names)), *zip(*plain, strict=True)])
    units = [units[index].strip("[]()") if index < len(units) else "" for index in kept] if units else []
    return Tidied(names, units, out.getvalue().encode(), separator, header_lines)


def _rows(content: str, separator: str) -> Iterator[_Row]:
    lines = io.StringIO(content, newline="")
    source = (line.strip() + "\n" for line in lines) if separator == " " else lines
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _NOT_A_ROW.fullmatch(separator.join(cells).rstrip(separator)):
                yield _Row(reader.line_num, cells)
    except csv.Error as error:
        raise FleetsiftError(f"line {reader.line_num}: {error}; is a quotation mark left open?") from None


def _layout(content: str) -> tuple[str, int]:
    """The separator that splits most lines into the same number of cells, and that number."""
    best, lines = (",", 1), 0
    for separator in SEPARATORS:
        if separator == " " and lines > 1:
            break
        widths = Counter(len(row.cells) for row in islice(_rows(content[:120_000], separator), _SAMPLE_ROWS))
        count, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 1))
        if count > lines:
            best, lines = (separator, width), count
    return best


def _header_index(rows: Sequence[_Row], width: int) -> int:
    """The header has more distinct names than any title above it, and comes before the first row of numbers."""
    if not rows:
        raise FleetsiftError("the file is empty")
    names: dict[int, int] = {}
    for index, row in enumerate(rows):
        filled = [cell for cell in row.cells if cell]
        if len(filled) * 2 <= width or len(row.cells) < width - 1:
            continue
        numbers = [cell for cell in filled if is_number(cell)]
        if numbers and names:
            break
        if len(numbers) == len(filled) or not all(map(str.isdigit, numbers)):
            raise FleetsiftError(f"line {row.line} holds numbers, and no header above it names the columns")
        names[index] = len(set(filled))
        if numbers:
            break
    return max(names, key=names.__getitem__, default=0)


def _starts_with_units(body: Sequence[_Row]) -> bool:
    if len(body) < 2 or any(map(is_number, body[0].cells)):
        return False
    return any(
        _UNIT.fullmatch(unit) and is_number(below) for unit, below in zip(*(r.cells for r in body[:2]), strict=False)
    )


def _fitted(row: _Row, width: int, last: bool) -> list[str]:
    """Only the last row may be short, as when a logger is stopped. Elsewhere, nothing says which cell is missing."""
    if any(row.cells[width:]) or (len(row.cells) < width and not last):
        raise FleetsiftError(f"line {row.line} has {len(row.cells)} values, but the header names {width} columns")
    return row.cells + [""] * (width - len(row.cells))


def _distinct(names: list[str]) -> list[str]:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise FleetsiftError(f"the header has {count} columns named {name!r}")
    return names


def _plain_columns(columns: dict[str, list[str]], text_columns: set[str]) -> list[list[str]]:
    """The columns, with numbers and booleans in the one spelling that Arrow reads."""
    typed = {name: cells for name, cells in columns.items() if name.lower() not in text_columns}
    if not any(_NOT_PLAIN.search("\n".join(cells)) for cells in typed.values()):
        return list(columns.values())
    numbers = {name: [cell for cell in cells if is_number(cell)] for name, cells in typed.items()}
    marks = {name: _decimal_marks(cells) for name, cells in numbers.items() if _holds_numbers(typed[name], cells)}
    certain = {mark for mark in marks.values() if len(mark) == 1}
    plain = dict(columns)
    for name, cells in typed.items():
        if name in marks:
            table = _TO_PLAIN[_decimal_mark(name, numbers[name], marks[name], certain)]
            plain[name] = [cell.translate(table) if is_number(cell) else cell for cell in cells]
        elif {cell.lower() for cell in cells} <= {"true", "false", ""}:
            plain[name] = [cell.lower() for cell in cells]
    return list(plain.values())


def _holds_numbers(cells: list[str], numbers: list[str]) -> bool:
    """False for text that only now and then looks like a number, and for dates and versions such as 5.3.2024."""
    well_formed = sum(any(form.fullmatch(cell) for form in _SPELLINGS.values()) for cell in numbers)
    return well_formed == len(numbers) and well_formed * 2 > sum(map(bool, cells))


def _decimal_marks(numbers: list[str]) -> str:
    return "".join(mark for mark, form in _SPELLINGS.items() if all(map(form.fullmatch, numbers)))


def _decimal_mark(name: str, numbers: list[str], possible: str, certain_elsewhere: set[str]) -> str:
    if len(possible) == 1:
        return possible
    if possible and len(certain_elsewhere) == 1:
        return min(certain_elsewhere)
    comma = next((cell for cell in numbers if "," in cell), None)
    if comma is None:
        return "."
    raise FleetsiftError(
        f"column {name!r}: cannot tell whether the comma in {comma!r} marks decimals or thousands; "
        "save the file with decimal points and no thousands separators"
    )
