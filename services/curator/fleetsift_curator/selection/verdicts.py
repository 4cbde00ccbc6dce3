"""From findings, and overrides on top of them, to the columns of the verdict table."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from fleetsift_curator.selection import columns
from fleetsift_curator.selection.columns import Floats, Ints, Mask
from fleetsift_curator.selection.findings import Finding, sentences
from fleetsift_curator.selection.overrides import Override, can_keep, overridden
from fleetsift_curator.selection.ranking import Ranking


class Verdicts:
    """Each row gets the last finding that names it."""

    def __init__(self, table: pa.Table, findings: list[Finding], overrides: Mapping[str, Override]) -> None:
        self._table = table
        self._findings: list[Finding] = []
        self._deciding = np.zeros(len(table), np.intp)
        self._add(findings)
        self._refused = np.empty(0, np.intp)
        self._override(*overridden(table, overrides))

    def accepted(self) -> Mask:
        return np.array([finding.verdict == "accepted" for finding in self._findings], bool)[self._deciding]

    def columns(self) -> dict[str, pa.Array]:
        verdicts = pa.array([finding.verdict for finding in self._findings], pa.string())
        reasons = pa.array([finding.reason for finding in self._findings], pa.string())
        return {
            "verdict": verdicts.take(self._deciding),
            "reason": reasons.take(self._deciding),
            "detail": self._details(),
        }

    def _add(self, findings: list[Finding]) -> None:
        for finding in findings:
            if len(finding.rows):
                self._deciding[finding.rows] = len(self._findings)
                self._findings.append(finding)

    def _override(self, rows: Ints, overrides: list[Override]) -> None:
        if not overrides:
            return
        before = [self._findings[index] for index in self._deciding[rows]]
        problems = columns.text(self._table, "problems").take(rows).to_pylist()
        keep = np.array([override.decision == "keep" for override in overrides])
        invalid = np.array([finding.verdict == "invalid" for finding in before])
        keepable = ~invalid | np.array(list(map(can_keep, (finding.reason for finding in before), problems)))
        details = pa.array([override.detail for override in overrides])
        kept, dropped = keep & keepable, ~keep & ~invalid
        self._refused = rows[keep & ~keepable]
        self._add(
            [
                Finding(rows[kept], "accepted", "override", lambda: details.filter(kept)),
                Finding(rows[dropped], "rejected", "override", lambda: details.filter(dropped)),
            ]
        )

    def _details(self) -> pa.Array:
        parts, position, written = [pa.array([], pa.string())], np.zeros(len(self._table), np.intp), 0
        for finding in self._findings:
            detail = finding.detail()
            shared = isinstance(detail, str)
            parts.append(pa.array([detail]) if shared else detail)
            position[finding.rows] = written if shared else written + np.arange(len(detail))
            written += len(parts[-1])
        details = pa.concat_arrays(parts)
        if len(self._refused):
            refusals = sentences("{} (An override cannot keep it.)", details.take(position[self._refused]))
            position[self._refused] = written + np.arange(len(refusals))
            details = pa.concat_arrays([details, refusals])
        del parts
        return details.take(position)


def ranking_columns(ranking: Ranking) -> dict[str, pa.Array]:
    """They are null for episodes that are not ranked."""
    sheet, consistency = ranking.sheet, ranking.consistency

    def column(values: Floats, kind: pa.DataType | None = None) -> pa.Array:
        by_row = np.full(len(sheet.table), np.nan)
        by_row[sheet.row] = values
        return columns.nullable(by_row, kind)

    return {
        "consistent": column(consistency.sets.per_episode(consistency.consistent, len(sheet)), pa.bool_()),
        "cost": column(ranking.cost),
        "standing": column(ranking.standing),
        "set": column(consistency.sets.per_episode(consistency.sets.numbers, len(sheet)), pa.int64()),
    }
