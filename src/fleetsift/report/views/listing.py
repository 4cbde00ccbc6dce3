"""The list of episodes, of one cohort or of all. The console sends one page; a report has all rows, for report.js."""

import functools
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift.analysers.score_tables import TAG_PREFIX
from fleetsift.fleet.summary import awaits_review
from fleetsift.labels.conditions import Where
from fleetsift.model import columns
from fleetsift.model.scores import TAG_LIST
from fleetsift.selection.index import natural_rank
from fleetsift.util.groups import Ints, Mask

PAGE_ROWS = 50
FLAGGED = "flagged"
"""Beside the verdicts, the filter for flagged episodes that await a person's decision."""
_SEARCHED = ("episode_id", "source", "operator", "robot_id", "variant")
_SHOWN = (*_SEARCHED, "cohort_task", "robot", "duration_s", "standing", "verdict", "reason", "detail", "review_flags")
LISTED = (*_SHOWN, "task", "started_at", "episode_tags", "review_reasons")
"""The columns of the verdict table that the list needs."""
_SORTED_AS_TEXT = ("source", "operator", "robot_id")
_SORTED_AS_IS = ("started_at", "duration_s", "standing", "verdict")
_CHOSEN = {"task": "cohort_task", "robot": "robot", "robot_id": "robot_id", "operator": "operator", "reason": "reason"}
"""The filters that offer a choice, with the column that the choices come from."""
_MOST_CHOICES, _MOST_TAGS, _LONGEST_TAG = 2000, 200, 200


@dataclass(frozen=True)
class Query:
    """The list's filters, order and page, as its address has them. An empty filter lets every episode through."""

    q: str = ""
    """Text to find in any label; or "operator:", "robot:" or "unnamed:" and a whole name."""
    task: str = ""
    robot: str = ""
    robot_id: str = ""
    operator: str = ""
    since: str = ""
    until: str = ""
    """Dates or instants, both included."""
    verdict: str = ""
    reason: str = ""
    tag: str = ""
    """KEY=VALUE, or KEY for any value."""
    sort: str = ""
    """A column, with a "-" before it to descend. Without one, by task and then by name."""
    page: int = 1

    def changed(self, **changes: str | int) -> dict[str, object]:
        return asdict(self) | {"page": 0} | changes

    def where(self) -> Where:
        """The filters that `--where` has too: all but the search and FLAGGED."""
        named = {name: getattr(self, name) for name in (*_CHOSEN, "since", "until")}
        named["verdict"] = "" if self.verdict == FLAGGED else self.verdict
        conditions = [f"{name}={value}" for name, value in named.items() if value]
        key, _, value = map(str.strip, self.tag.partition("="))
        if key:
            conditions.append(f"{TAG_PREFIX}{key}={value}" if value else f"{TAG_PREFIX}{key}!=")
        return Where.parse(conditions)


class Listing:
    """Rows of the verdict table, to filter and sort. In natural order, episode_2 comes before episode_10."""

    def __init__(self, verdicts: pa.Table) -> None:
        self.table = verdicts.select(LISTED)
        self._ranks: dict[str, pa.Array] = {}

    def prepared(self) -> "Listing":
        """Work out now what every page of the list needs, so that the first is as quick as the rest."""
        _ = self.natural_order, self.choices
        return self

    def matching(self, query: Query) -> Ints:
        """The rows that the query asks for, in its order. Those without a value to sort by come last."""
        rows = self.natural_order[self._passing(query)[self.natural_order]]
        if (column := query.sort.removeprefix("-")) not in (*_SORTED_AS_TEXT, *_SORTED_AS_IS):
            return rows
        keys = self._rank(column) if column in _SORTED_AS_TEXT else self.table[column].combine_chunks()
        order = pc.array_sort_indices(keys.take(rows), "descending" if query.sort.startswith("-") else "ascending")
        return rows[np.asarray(order, np.intp)]

    @cached_property
    def natural_order(self) -> Ints:
        keys = {name: self._rank(name) for name in ("cohort_task", "robot", "source")}
        table = pa.table(keys | {"id": self.table["episode_id"]})
        return np.asarray(pc.sort_indices(table, [(name, "ascending") for name in table.column_names]), np.intp)

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """What each filter offers."""
        found = {name: columns.text(self.table, column) for name, column in _CHOSEN.items()}
        offered = {name: _distinct(texts)[:_MOST_CHOICES].to_pylist() for name, texts in found.items()}
        return offered | {"tag": _distinct(_tag_texts(self.table)[1])[:_MOST_TAGS].to_pylist()}

    def cells(self, rows: Ints) -> Iterator[tuple[Any, ...]]:
        """For each row, the columns that are shown, then its start time and its tags as text."""
        table = columns.take(self.table, rows)
        started = pc.utf8_slice_codeunits(table["started_at"].cast(pa.timestamp("us")).cast(pa.string()), 0, 19)
        parents, texts = _tag_texts(table)
        offsets = np.searchsorted(parents, np.arange(len(table) + 1)).astype(np.int32)
        tags = pc.binary_join(pa.ListArray.from_arrays(offsets, texts.combine_chunks()), "\t")
        shown = (*(table[name] for name in _SHOWN), started.fill_null(""), tags)
        return zip(*(each.to_pylist() for each in shown), strict=True)

    def _passing(self, query: Query) -> Mask:
        passing = query.where().matches(self.table)
        if query.verdict == FLAGGED:
            passing &= awaits_review(self.table)
        if text := query.q.strip():
            passing &= columns.mask(_found(self.table, text))
        return passing

    def _rank(self, column: str) -> pa.Array:
        """The place of each row's text in natural order, or null if it is empty. An id stands in for a source."""
        if column not in self._ranks:
            texts = columns.text(self.table, column)
            if column == "source":
                texts = pc.if_else(pc.equal(texts, ""), self.table["episode_id"], texts)
            encoded = texts.combine_chunks().dictionary_encode()
            ranks = natural_rank(pa.chunked_array([encoded.dictionary]))[np.asarray(encoded.indices)]
            self._ranks[column] = pa.array(ranks, mask=columns.mask(pc.equal(texts, "")))
        return self._ranks[column]


def _found(table: pa.Table, text: str) -> pa.ChunkedArray:
    """A search for "unnamed:ID" finds that robot's episodes that name no operator."""
    field, colon, name = text.partition(":")
    if not colon or field not in ("operator", "robot", "unnamed"):
        found = (pc.match_substring(table[each], text, ignore_case=True) for each in _SEARCHED)
        return functools.reduce(pc.or_kleene, found)
    same = pc.equal(columns.text(table, "operator" if field == "operator" else "robot_id"), name.strip())
    return pc.and_(same, pc.equal(columns.text(table, "operator"), "")) if field == "unnamed" else same


def _distinct(texts: pa.ChunkedArray) -> pa.Array:
    """In natural order, without the empty one."""
    distinct = texts.filter(pc.not_equal(texts, "")).unique()
    return distinct.take(np.argsort(natural_rank(pa.chunked_array([distinct]))))


def _tag_texts(table: pa.Table) -> tuple[Ints, pa.ChunkedArray]:
    """Each tag's row, and the tag as KEY=VALUE. Long ones, which readers leave for the exports, are left out."""
    lists = table["episode_tags"].cast(TAG_LIST)
    key, value = (pc.struct_field(pc.list_flatten(lists), name) for name in ("key", "value"))
    texts = pc.binary_join_element_wise(key, pc.utf8_trim_whitespace(value), "=")
    short = columns.mask(pc.less_equal(pc.binary_length(texts), _LONGEST_TAG))
    rows = np.repeat(np.arange(len(table)), np.asarray(pc.list_value_length(lists).fill_null(0)))
    return rows[short], texts.filter(short)


def list_values(listing: Listing, query: Query, rows: Ints, most: int = PAGE_ROWS) -> dict[str, Any]:
    """What the template `episodes` shows of the rows that match a query. It also needs `view`: a cohort, or None."""
    query = replace(query, page=max(1, min(query.page, -(-len(rows) // PAGE_ROWS))))
    first = (query.page - 1) * PAGE_ROWS
    return {
        "query": query,
        "choices": listing.choices,
        "rows": listing.cells(rows[first : first + most]) if len(rows) else (),
        "found": len(rows),
        "first": first,
        "page_rows": PAGE_ROWS,
    }
