"""Which rigs and operators the Fleet page names in simulated weeks, against those that are really at fault."""

import argparse
import re
import tempfile
from pathlib import Path

from fleetsift.analysers.scoring import score_episodes
from fleetsift.fleet.answers import FleetAnswers
from fleetsift.fleet.causes import Cause
from fleetsift.model.cohort import Cohort
from fleetsift.model.verdicts import Tally
from fleetsift.report.views.fleet import CohortLine, fleet_page
from fleetsift.report.views.render import Links
from fleetsift.robots.profiles import Profiles
from fleetsift.selection.policy import Policy
from fleetsift.selection.select import select
from tests.fleet.week import Week

_CODES = {cause.label: cause.code for cause in Cause}


def named_on(page: str, kind: str) -> list[tuple[str, str]]:
    found = re.findall(rf'>({kind}-\d+)</a></th>\s*<td><span class="badge \w+">([^<]*)', page)
    return [(name, _CODES[label]) for name, label in found]


def weeks(seeds: list[int]) -> None:
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            week = Week(seed, Path(folder))
            verdicts = select(score_episodes(week.episodes(), Profiles()), Policy())
        page = fleet_page(Links(), [CohortLine(Cohort("", ""), Tally.of(verdicts))], FleetAnswers.of(verdicts), [])
        rigs, operators, innocent = week.judge(named_on(page, "rig"), named_on(page, "operator"))
        print(f"week {seed}: {rigs} of {len(week.broken)} rigs and {operators} of {len(week.poor)} operators", end="")
        print(f" named with the right cause; innocent blamed: {', '.join(innocent) or 'none'}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[301, 302, 303], help="a week takes about 40 s")
    weeks(parser.parse_args().seeds)
