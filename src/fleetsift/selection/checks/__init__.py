"""Checks: what sets an episode aside, or flags it for review, before the ranking.

A cohort check compares episodes with their peers, on features that an analyser stored. To add one, write a module
here with a function of the type `CohortCheck`, and list it in `COHORT_CHECKS`:

    def check(episodes: ScoreIndex, failed: ScoreIndex) -> Iterator[Finding | Note]:
        force = episodes.numbers("peak_force")
        usual = groups.median(force, episodes.comparison)
        yield flagged(episodes, force > 3 * usual, "high_force", "It pressed with {} N, not {} N.", force, usual)

`episodes` holds those that are still accepted, of many cohorts at once and in start order. `failed` holds the valid
ones that were marked as failed. A column that the table lacks reads as NaN, and the check must then find nothing.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from fleetsift.selection.checks import basic, camera_copies, cameras, commands, outcome
from fleetsift.selection.checks.outcome import marks
from fleetsift.selection.findings import Finding, Note, rejected
from fleetsift.selection.index import ScoreIndex
from fleetsift.selection.policy import Rules
from fleetsift.util.groups import Mask

CohortCheck = Callable[[ScoreIndex, ScoreIndex], Iterable[Finding | Note]]

COHORT_CHECKS: list[CohortCheck] = [commands.check, cameras.check, outcome.check, marks.check]
"""Run in this order, each on the episodes that passed those before it."""


@dataclass(eq=False)
class Screening:
    """What the checks have found so far."""

    passed: ScoreIndex
    findings: list[Finding] = field(default_factory=list)
    """Those that set episodes aside. An episode that several name gets the first."""
    flags: list[Finding] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def add(self, results: Iterable[Finding | Note]) -> None:
        aside, before = np.zeros(len(self.passed.table), bool), len(self.findings)
        for result in results:
            if isinstance(result, Note):
                self.notes.append(result)
            elif len(result.rows) and result.verdict == "accepted":
                self.flags.append(result)
            elif len(result.rows):
                self.findings.append(result)
                aside[result.rows] = True
        if len(self.findings) > before:
            self.passed = self.passed[~aside[self.passed.row]]


def screen(episodes: ScoreIndex, rules: Rules, dropped: Mask) -> Screening:
    """Run every check. They come before the ranking because an aborted or motionless episode would rank best.

    `dropped` has the table's rows that a person dropped. They are nobody's peers, and fill no share.
    """
    screening = Screening(episodes)
    for check in (basic.repeated_ids, basic.problems, basic.impossible_scores, basic.copies):
        screening.add(check(screening.passed))
    failed = screening.passed[basic.has_failed(screening.passed)]
    for check in (basic.for_review, basic.failed, basic.task_not_done, basic.cut_short):
        screening.add(check(screening.passed))
    screening.add([rejected(screening.passed, dropped[screening.passed.row], "override", "A person dropped it.")])
    if rules.cohort_checks:
        screening.add(camera_copies.check(screening.passed, episodes, dropped))
    for cohort_check in COHORT_CHECKS if rules.cohort_checks else ():
        screening.add(cohort_check(screening.passed, failed))
    return screening
