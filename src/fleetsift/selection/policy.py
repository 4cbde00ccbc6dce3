"""A policy: the default rules, sections for particular tasks, and task groups. docs/policy.md is the reference."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Final, Literal

import numpy as np
import pyarrow as pa

from fleetsift.analysers.registry import metrics
from fleetsift.analysers.score_tables import TAG_PREFIX
from fleetsift.model import columns
from fleetsift.model.cohort import plain_wording
from fleetsift.model.scores import UNNAMED, tag_keys
from fleetsift.util import groups
from fleetsift.util.groups import Mask
from fleetsift.util.toml_table import Table, is_number, read_toml
from fleetsift_client.errors import FleetsiftError

RANKABLE = tuple(metrics())
AUTO: Final = "auto"
Discard = float | Literal["auto"]
"""The share to discard, or "auto" for only what is clearly worse than the cohort's good work."""
LABELS = ("operator", "variant", "robot_id", "task")
DEFAULT_RANK = (("jerk_cartesian", 0.25), ("psd", 1.0))
SMALLEST_SET = 4
MOST_GOALS = 100


class PolicyError(FleetsiftError):
    """A policy cannot be used. The message names the key."""


@dataclass(frozen=True, order=True)
class Limit:
    """Rejects the episodes whose metric lies on one side of a quantile of the cohort's."""

    metric: str
    side: Literal["above", "below"]
    quantile: float


@dataclass(frozen=True)
class Rules:
    """How one task's episodes are selected. Each field is a key of the policy file."""

    discard: Discard = AUTO
    ceiling: float = 0.4
    scope: str = "cohort"
    """Either "cohort", or the label or tag for each of whose values the share is taken apart."""
    rank: tuple[tuple[str, float], ...] = DEFAULT_RANK
    """Columns and their exponents, sorted by name."""
    recentre: bool = True
    inconsistent: Literal["demote", "drop", "ignore"] = "demote"
    set_size: int = 10
    limits: tuple[Limit, ...] = ()
    goals: tuple[tuple[float, ...], ...] = ()
    cohort_checks: bool = True
    like_with_like: bool = True
    weigh_operators: bool = True
    reject_shaky: bool = True
    count_pauses: bool = False

    @property
    def most_discarded(self) -> float:
        return self.ceiling if self.discard == AUTO else float(self.discard)

    @property
    def ranks_motion(self) -> bool:
        """Whether the ranking is a judgement of skill. One by other columns alone is taken at its word."""
        return not {"psd", "jerk_cartesian", "jerk_joint"}.isdisjoint(dict(self.rank))

    def updated(self, section: Mapping[str, Any]) -> "Rules":
        """These rules, with each key that a section of a policy file sets."""
        try:
            return self.read(Table(dict(section)))
        except ValueError as error:
            raise PolicyError(str(error)) from None

    def read(self, section: Table) -> "Rules":
        return replace(self, **{key: _KEYS[key](section, key) for key in section.present(_KEYS)})

    def describe(self) -> dict[str, Any]:
        """The section of a policy file that gives these rules."""
        limits: dict[str, dict[str, float]] = {}
        for limit in self.limits:
            limits.setdefault(limit.metric, {})[limit.side] = limit.quantile
        return vars(self) | {"rank": dict(self.rank), "limits": limits, "goals": [list(goal) for goal in self.goals]}


def _discard(table: Table, key: str) -> Discard:
    return AUTO if table.values[key] == AUTO else _fraction(table, key, ', or "auto"')


def _fraction(table: Table, key: str, otherwise: str = "") -> float:
    wanted = f"a fraction from 0 to under 1, such as 0.4{otherwise}"
    return float(table.checked(key, lambda value: is_number(value) and 0 <= value < 1, wanted))


def _one_of(*choices: str) -> Callable[[Table, str], Any]:
    return lambda table, key: table.checked(key, choices.__contains__, f"one of {', '.join(choices)}")


def _switch(table: Table, key: str) -> bool:
    return bool(table.get(key, bool, "true or false"))


def _set_size(table: Table, key: str) -> int:
    wanted = f"a whole number from {SMALLEST_SET} to 1000"
    return int(table.checked(key, lambda value: isinstance(value, int) and SMALLEST_SET <= value <= 1000, wanted))


def _rank(table: Table, key: str) -> tuple[tuple[str, float], ...]:
    metrics = table.table(key, "a table of metrics and exponents, such as { psd = 1 }")
    exponents = {metric: metrics.number(metric, 0, -100, 100) for metric in metrics.values}
    table.require(key, any(exponents.values()), "a ranking, with a metric whose exponent is not 0")
    return tuple(sorted((metric, exponent) for metric, exponent in exponents.items() if exponent))


def _limits(table: Table, key: str) -> tuple[Limit, ...]:
    metrics = table.table(key, "a table of metrics, such as { effort = { above = 0.95 } }")
    return tuple(sorted(limit for metric in metrics.values for limit in _sides(metrics, metric)))


def _sides(metrics: Table, metric: str) -> list[Limit]:
    sides = metrics.table(metric, "a table such as { above = 0.95 } or { below = 0.05 }")
    quantiles: dict[Any, float] = {
        side: sides.checked(side, lambda value: is_number(value) and 0 < value < 1, "a quantile between 0 and 1")
        for side in sides.present(("above", "below"))
    }
    metrics.require(metric, quantiles.get("below", 0) < quantiles.get("above", 1), "such that below is less than above")
    return [Limit(metric, side, quantile) for side, quantile in quantiles.items()]


def _goals(table: Table, key: str) -> tuple[tuple[float, ...], ...]:
    wanted = f"an empty list, or one of 2 to {MOST_GOALS} positions [x, y, z] in metres"
    goals = table.entries(key, wanted)
    table.require(key, len(goals.values) != 1 and len(goals.values) <= MOST_GOALS, wanted)
    return tuple(goals.numbers(place, 3) for place in goals.values)


_KEYS: dict[str, Callable[[Table, str], Any]] = {
    "discard": _discard,
    "ceiling": _fraction,
    "scope": lambda table, key: table.get(key, str, 'a label or tag, such as "operator", or "cohort"'),
    "rank": _rank,
    "recentre": _switch,
    "inconsistent": _one_of("demote", "drop", "ignore"),
    "set_size": _set_size,
    "limits": _limits,
    "goals": _goals,
    **dict.fromkeys(("cohort_checks", "like_with_like", "weigh_operators", "reject_shaky", "count_pauses"), _switch),
}


@dataclass(frozen=True)
class TaskSection:
    """The rules for one task, from a section such as [tasks.pour]."""

    name: str
    rules: Rules
    match: tuple[str, ...] = ()
    """Lower-case shell patterns for the task texts that count as this task."""


@dataclass(frozen=True)
class Policy:
    rules: Rules = field(default_factory=Rules)
    tasks: tuple[TaskSection, ...] = ()

    def group(self, task_text: str) -> str:
        """The name of the section that takes this text, or else the text."""
        text = task_text.strip() or UNNAMED
        if text in self._by_name or not self.tasks:
            return text
        wordings = (text.lower(), plain_wording(text))
        patterns = ((task.name, pattern) for task in self.tasks for pattern in task.match)
        matching = (name for name, pattern in patterns if any(fnmatchcase(each, pattern) for each in wordings))
        return self._by_wording.get(_wording_key(text)) or next(matching, text)

    def key(self, task_text: str) -> str:
        """Equal for the texts that are one task: those of a section, or those that are only worded differently."""
        task = self.group(task_text)
        return task if task in self._by_name else _wording_key(task)

    def for_task(self, task: str) -> Rules:
        return self._by_name.get(self.group(task), self.rules)

    def with_discard(self, fraction: Discard) -> "Policy":
        """This policy with another fraction, for every task."""
        change = {"discard": fraction}
        tasks = tuple(replace(task, rules=task.rules.updated(change)) for task in self.tasks)
        return Policy(self.rules.updated(change), tasks)

    def check_columns(self, schema: pa.Schema) -> None:
        """Raises PolicyError if a ranking or a limit names a column that is not a number in this schema."""
        numeric = [*RANKABLE, *(each.name for each in schema if _is_numeric(each.type))]
        for where, rules in self.sections():
            for name, _ in rules.rank:
                _require(name, numeric, f"{where}rank", "numeric column")
            for limit in rules.limits:
                _require(limit.metric, numeric, f"{where}limits", "numeric column")

    def check_scopes(self, scores: pa.Table) -> None:
        """Raises PolicyError if a scope is none of this table's labels or tags."""
        if unusual := [(where, rules) for where, rules in self.sections() if rules.scope not in ("cohort", *LABELS)]:
            tags, own = tag_keys(scores), (each.name for each in scores.schema if _is_label(each.type))
            choices = ["cohort", *LABELS, *tags, *own, *(TAG_PREFIX + key for key in tags)]
            for where, rules in unusual:
                _require(rules.scope, choices, f"{where}scope", "label or tag")

    def sections(self) -> list[tuple[str, Rules]]:
        """Every set of rules, with what its keys start with in the file."""
        return [("", self.rules), *((f"tasks.{task.name}.", task.rules) for task in self.tasks)]

    def describe(self, task: str) -> dict[str, Any]:
        """The task's rules, as JSON values."""
        return self.for_task(task).describe()

    @cached_property
    def _by_name(self) -> dict[str, Rules]:
        return {task.name: task.rules for task in self.tasks}

    @cached_property
    def _by_wording(self) -> dict[str, str]:
        """The sections' names, and those of their patterns that have no wildcard. The first to have one wins."""
        whole = [(text, task.name) for task in self.tasks for text in task.match if set(text).isdisjoint("*?[")]
        named = [(task.name, task.name) for task in self.tasks]
        return {_wording_key(text): name for text, name in reversed(named + whole)}


@lru_cache(100_000)
def _wording_key(text: str) -> str:
    """A text without its case, spaces and punctuation. Numbers stay apart, so 1.5, 15 and -15 all differ."""
    signed = re.sub(r"(?<!\w)-(?=\d)", "\N{MINUS SIGN}", text)
    return re.sub(r"(?<!\d) | (?!\d)", "", plain_wording(signed)) or text


def _is_numeric(kind: pa.DataType) -> bool:
    return any(
        test(kind) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
    )


def _is_label(kind: pa.DataType) -> bool:
    return not pa.types.is_floating(kind) and not pa.types.is_nested(kind)


def _require(name: str, choices: list[str], key: str, what: str) -> None:
    if name not in choices:
        close = get_close_matches(name.lower(), choices, 1)
        hint = f"did you mean {close[0]}? " if close else ""
        raise PolicyError(
            f"policy: {key}: there is no {what} {name}; {hint}choose from {', '.join(dict.fromkeys(choices))}"
        )


PAPER = Policy(
    Rules(
        discard=0.4,
        rank=(("psd", 1.0),),
        recentre=False,
        inconsistent="ignore",
        cohort_checks=False,
        like_with_like=False,
        weigh_operators=False,
        reject_shaky=False,
        count_pauses=True,
    )
)
"""The ranking of Sojib et al. as published."""


def load_policy(source: str | Path | None, discard: Discard | None = None) -> Policy:
    """The default policy (None), "paper", or a TOML file. `discard` replaces the fraction of every task."""
    policy = Policy() if source is None else PAPER if str(source) == "paper" else _read(Path(source))
    return policy if discard is None else policy.with_discard(discard)


def parse_discard(text: str | None) -> Discard | None:
    """From the command line."""
    try:
        return None if text is None else AUTO if text.strip().lower() == AUTO else float(text)
    except ValueError:
        raise PolicyError(f"discard must be auto, or a fraction such as 0.4, not {text!r:.80}") from None


def _read(path: Path) -> Policy:
    try:
        return _parse(read_toml(path))
    except OSError as error:
        raise PolicyError(f"policy {path}: {error.strerror}; give a TOML file, or 'paper'") from error
    except ValueError as error:
        raise PolicyError(f"policy {path}: {error}") from error


def _parse(document: Table) -> Policy:
    sections = document.table("tasks", "a table of sections such as [tasks.pour]")
    document.require("tasks", all(map(str.strip, sections.values)), "sections that have names")
    rules = Rules().read(document)
    tasks = (_task(name, sections.table(name, "a section such as [tasks.pour]"), rules) for name in sections.values)
    return Policy(rules, tuple(tasks))


def _task(name: str, section: Table, inherited: Rules) -> TaskSection:
    patterns = section.names("match", 'a list of patterns, such as ["pour *"]')
    return TaskSection(name.strip(), inherited.read(section), tuple(pattern.lower() for pattern in patterns))


def cohort_tasks(table: pa.Table, policy: Policy) -> pa.Array:
    """Each row's task after the policy's grouping. Of several wordings on one robot model, the earliest names all."""
    text, texts = columns.encode(columns.named(table, "task"))
    keys, key = np.unique(np.array([policy.key(each) for each in texts.to_pylist()], object), return_inverse=True)
    if len(keys) < len(texts):
        cohort = groups.combine(key[text], columns.encode(columns.named(table, "robot"))[0])
        order = np.lexsort((text, columns.start_times(table)))
        text = text[order][groups.first(cohort[order])][np.argsort(order)]
    return pa.array(map(policy.group, texts.to_pylist()), pa.string()).take(text)


def by_rules(tasks: pa.Array, policy: Policy) -> Iterator[tuple[Rules, Mask]]:
    """Each distinct set of rules, with the rows that it governs."""
    codes, names = columns.encode(tasks)
    distinct: dict[Rules, int] = {}
    index = [distinct.setdefault(policy.for_task(name), len(distinct)) for name in names.to_pylist()]
    governing = np.array(index, np.intp)[codes]
    return ((rules, governing == number) for rules, number in distinct.items())
