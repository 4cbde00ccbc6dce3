"""A policy: rules for every task, sections for particular ones, and which task texts count as one task."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from fleetsift_common.scores import UNNAMED
from fleetsift_common.toml_table import Table, read_toml
from fleetsift_curator.selection.rules import PolicyError, Rules

__all__ = ["PAPER", "Policy", "PolicyError", "Rules", "load_policy"]


@dataclass(frozen=True)
class Task:
    """A section of the policy."""

    name: str
    rules: Rules
    match: tuple[str, ...] = ()
    """Lower-case shell patterns for the task texts that count as this task."""


@dataclass(frozen=True)
class Policy:
    rules: Rules = field(default_factory=Rules)
    tasks: tuple[Task, ...] = ()

    def group(self, task_text: str) -> str:
        """The task of the cohort that an episode with this text belongs to."""
        text = task_text.strip() or UNNAMED
        if text in self._by_name:
            return text
        matching = (task.name for task in self.tasks for pattern in task.match if fnmatchcase(text.lower(), pattern))
        return next(matching, text)

    def for_task(self, task: str) -> Rules:
        return self._by_name.get(self.group(task), self.rules)

    def with_discard(self, fraction: float) -> "Policy":
        """This policy with another fraction, for every task."""
        change = {"discard": fraction}
        tasks = tuple(replace(task, rules=task.rules.updated(change)) for task in self.tasks)
        return Policy(self.rules.updated(change), tasks)

    def describe(self, task: str) -> dict[str, Any]:
        """The task's rules, as JSON values."""
        return self.for_task(task).describe()

    @cached_property
    def _by_name(self) -> dict[str, Rules]:
        return {task.name: task.rules for task in self.tasks}


PAPER = Policy(Rules(rank=(("psd", 1.0),), recentre=False, inconsistent="ignore"))
"""The ranking of Sojib et al. as published."""


def load_policy(source: str | Path | None, discard: float | None = None) -> Policy:
    """The default policy (None), "paper", or a TOML file. `discard` replaces the fraction of every task."""
    policy = Policy() if source is None else PAPER if str(source) == "paper" else _read(Path(source))
    return policy if discard is None else policy.with_discard(discard)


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


def _task(name: str, section: Table, inherited: Rules) -> Task:
    patterns = section.names("match", 'a list of patterns, such as ["pour *"]')
    return Task(name.strip(), inherited.read(section), tuple(pattern.lower() for pattern in patterns))
