"""What takes an episode out before ranking. An aborted or motionless one would otherwise rank best."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetsift_curator.selection import columns, groups
from fleetsift_curator.selection.columns import Ints
from fleetsift_curator.selection.findings import Finding, figures, sentences
from fleetsift_curator.selection.rules import RANKABLE
from fleetsift_curator.selection.sheet import Sheet

SHORT_DISTANCE = 0.4
SHORT_TIME = 0.5
"""An episode is cut short if it is under both these shares of the median."""
FEWEST_FOR_MEDIAN = 5

_CODE = r"^\s*(?P<code>[a-z_]+)\s*(?::\s*|$)"


def screen(sheet: Sheet) -> tuple[list[Finding], Sheet]:
    """The findings, and the episodes that remain. Each check sees only what passed those before it."""
    findings: list[Finding] = []
    passed = np.ones(len(sheet.table), bool)
    for check in (_repeated_ids, _problems, _impossible_scores, _copies, _failed, _cut_short):
        found = [finding for finding in check(sheet) if len(finding.rows)]
        for finding in found:
            passed[finding.rows] = False
        if found:
            findings += found
            sheet = sheet[passed[sheet.row]]
    return findings, sheet


def _repeated_ids(sheet: Sheet) -> Iterator[Finding]:
    known = sheet[~sheet.equals("episode_id", "")]
    yield _duplicates(known, known.id_rank, "It has the same id as {}, which came first.")


def _copies(sheet: Sheet) -> Iterator[Finding]:
    known = sheet[~sheet.equals("fingerprint", "")]
    samples = np.asarray(known.text("fingerprint").dictionary_encode().indices, dtype=np.intp)
    yield _duplicates(known, samples, "It has the same samples as {}, which came first.")


def _duplicates(sheet: Sheet, key: Ints, template: str) -> Finding:
    first = groups.first(sheet.cohort * (key.max(initial=0) + 1) + key)
    later = np.flatnonzero(first != np.arange(len(sheet)))
    originals = sheet[first[later]]
    return Finding(sheet.row[later], "invalid", "duplicate", lambda: sentences(template, _names(originals)))


def _names(sheet: Sheet) -> pa.Array:
    sources = sheet.text("source")
    return pc.if_else(pc.equal(sources, ""), sheet.text("episode_id"), sources)


def _problems(sheet: Sheet) -> Iterator[Finding]:
    """The first problem is the reason, and the detail has them all."""
    stated = columns.mask(pc.not_equal(pc.utf8_trim_whitespace(columns.text(sheet.table, "problems")), ""))
    faulty = sheet[stated[sheet.row]]
    first = pc.extract_regex(faulty.text("problems"), _CODE)
    codes, names = columns.encode(pc.struct_field(first, "code").fill_null("problem"))
    for code, name in enumerate(names.to_pylist()):
        yield _problem(faulty[codes == code], name)


def _problem(sheet: Sheet, code: str) -> Finding:
    def detail() -> pa.Array:
        details = pc.replace_substring_regex(sheet.text("problems"), _CODE, "", max_replacements=1)
        return pc.if_else(pc.equal(details, ""), f"The score table marks it as {code}.", details)

    return Finding(sheet.row, "invalid", code, detail)


def _impossible_scores(sheet: Sheet) -> Iterator[Finding]:
    """The scorer gives none, but a table may be made by other means."""
    for name in RANKABLE:
        if name in sheet.table.column_names:
            yield _impossible(sheet, name)


def _impossible(sheet: Sheet, name: str) -> Finding:
    values = sheet.numbers(name)
    wrong = np.isinf(values) | ((values < -groups.ROUNDING) & (name != "sparc"))
    values = values[wrong]
    template = f"Its {name} is {{}}, which no recording can give."
    return Finding(sheet.row[wrong], "invalid", "bad_score", lambda: sentences(template, values))


def _failed(sheet: Sheet) -> Iterator[Finding]:
    failed = columns.mask(pc.invert(columns.typed(sheet.table, "success")))[sheet.row]
    yield Finding(sheet.row[failed], "rejected", "failed", lambda: "It was marked as failed when it was recorded.")


def _cut_short(sheet: Sheet) -> Iterator[Finding]:
    """A variant with enough episodes is its own yardstick, since one set-up may need a far shorter move."""
    in_joints = sheet.in_joint_space()
    distance = np.where(in_joints, sheet.numbers("length_joint"), sheet.numbers("length_m"))
    time = sheet.numbers("duration_s")
    measured = ~np.isnan(distance + time)
    sheet, distance, time, in_joints = sheet[measured], distance[measured], time[measured], in_joints[measured]
    variants = groups.combine(sheet.pool, sheet.variant)
    own = groups.count(variants) >= FEWEST_FOR_MEDIAN
    usual_distance, usual_time = (
        np.where(own, groups.median(values, variants), groups.median(values, sheet.pool)) for values in (distance, time)
    )
    short = (distance < SHORT_DISTANCE * usual_distance) & (time < SHORT_TIME * usual_time)
    short &= groups.count(sheet.pool) >= FEWEST_FOR_MEDIAN
    facts = [figures(values[short]) for values in (distance, time, usual_distance, usual_time)]
    unit = pc.if_else(in_joints[short], "rad", "m")
    template = (
        f"It moves {{}} {{}} in {{}} s: under {SHORT_DISTANCE:.0%} of the usual {{}} {{}}"
        f" and under {SHORT_TIME:.0%} of the usual {{}} s."
    )
    parts = (facts[0], unit, facts[1], facts[2], unit, facts[3])
    yield Finding(sheet.row[short], "invalid", "cut_short", lambda: sentences(template, *parts))
