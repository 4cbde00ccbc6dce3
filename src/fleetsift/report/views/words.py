"""How codes, metrics, numbers and times are put to a reader."""

from datetime import UTC, datetime

from fleetsift.analysers.registry import metrics, problem_codes
from fleetsift.fleet.causes import Cause
from fleetsift.model.scores import UNNAMED
from fleetsift.util.plural import counted

_REASONS = {
    "inconsistent": "Inconsistent set",
    "override": "Overruled",
    "failed": "Marked as failed",
}
"""The reasons that selection gives. Analysers declare the words for their own problems."""


def metric_label(name: str) -> str:
    if name == "effort_estimated":
        return "Effort, estimated"
    return metrics()[name].label if name in metrics() else name


def metric_meaning(name: str) -> str:
    return metrics()[name].meaning


def reason_label(code: str) -> str:
    if code in problem_codes():
        return problem_codes()[code].label
    return _REASONS.get(code) or code.replace("_", " ").capitalize()


def cause_label(code: str) -> str:
    return Cause[code.upper()].label


def event_verb(event: str) -> str:
    """As in "the episodes that ... at a place"."""
    return {"goal": "end", "farthest": "reach farthest"}.get(event, event)


def named(name: str, otherwise: str) -> str:
    return otherwise if name == UNNAMED else name


def split_path(source: str) -> tuple[str, str]:
    """The part up to the last "/" or "#", and the rest."""
    end = max(source.rfind(separator, 0, -1) for separator in "/#") + 1
    return source[:end], source[end:]


def sentence(text: str) -> str:
    """With a capital and a full stop."""
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith(('.', '?', '!', '.)')) else '.'}" if text else ""


def operator_label(name: str, robot_id: str) -> str:
    return name or (f"Unnamed, on {robot_id}" if robot_id else "Unnamed")


def figure(value: float | None) -> str:
    """Three significant digits."""
    if value is None:
        return "—"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:.3g}"


def percent(part: float | None, whole: float = 1) -> str:
    """Only none is 0%, and only all is 100%."""
    if part is None or not whole:
        return "—"
    share = part / whole
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def span(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds), "second")


def hours(value: float) -> str:
    """Less than an hour is given in minutes or seconds."""
    if value >= 1:
        return f"{value:,.1f} h"
    return f"{60 * value:.0f} min" if value >= 1 / 30 else f"{3600 * value:.0f} s"


def instant(at: datetime | str | None) -> str:
    return f"{_parsed(at):%Y-%m-%d %H:%M} UTC" if at else "—"


def ago(at: datetime | str) -> str:
    seconds = (datetime.now(UTC) - _parsed(at)).total_seconds()
    return "just now" if seconds < 120 else f"{span(seconds)} ago"


def _parsed(at: datetime | str) -> datetime:
    return (datetime.fromisoformat(at) if isinstance(at, str) else at).astimezone(UTC)
