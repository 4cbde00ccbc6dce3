"""The plain answer to "does curation help?"."""

from collections.abc import Sequence
from typing import Any

from fleetsift.evaluate.inference import Row, decides
from fleetsift.evaluate.measures import MEASURES

ALPHA = 0.05
_HEADLINES = {
    "helps": "Curation helps.",
    "hurts": "Curation hurts.",
    "mixed": "Curation has mixed effects.",
    "no_measurable_difference": "No measurable difference.",
}


def conclude(rows: Sequence[Row]) -> dict[str, str]:
    """Only a difference from random subsets can be told from luck, so only that can start a claim.

    A benefit is then withheld if keeping everything does clearly better, since that is the user's other choice.
    """
    deciding = [row for row in rows if decides(row)]
    better, worse = _differences([row for row in deciding if row["versus_random"]["p"] <= ALPHA], "versus_random")
    if not better and not worse:
        detail = "Against as many random episodes, any difference is within chance or too small to matter."
        return _answer("no_measurable_difference", detail)
    against_all = _differences(deciding, "versus_all")
    verdict = "hurts" if not better else "mixed" if worse or against_all[1] else "helps"
    detail = f"Against as many random episodes, {_describe(better, worse)}. Against all, {_describe(*against_all)}."
    return _answer(verdict, detail)


def declined(reason: str) -> dict[str, Any]:
    """What a cohort's result holds when nothing could be worked out."""
    return {"conclusion": {"verdict": "not_evaluated", "text": reason}, "notes": []}


def _answer(verdict: str, detail: str) -> dict[str, str]:
    return {"verdict": verdict, "text": f"{_HEADLINES[verdict]} {detail}"}


def _differences(rows: Sequence[Row], versus: str) -> tuple[list[str], list[str]]:
    """The gains and the losses that are large enough to matter, and whose intervals leave out zero."""
    better: list[str] = []
    worse: list[str] = []
    for row in rows:
        measure, change = MEASURES[row["measure"]], row[versus]
        if abs(change["value"]) >= measure.matters and change["low"] * change["high"] > 0:
            side = better if (change["value"] > 0) == measure.higher_is_better else worse
            side.append(f"{measure.name} ({change['value']:+.3f}{measure.unit and ' '}{measure.unit})")
    return better, worse


def _describe(better: Sequence[str], worse: Sequence[str]) -> str:
    sides = [f"{word} in {' and '.join(found)}" for word, found in (("better", better), ("worse", worse)) if found]
    return f"the accepted do {', but '.join(sides)}" if sides else "any difference is unclear or too small to matter"
