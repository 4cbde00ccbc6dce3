"""The first pass of an export. A schema depends on every episode, so they wait on disk until all have been seen."""

from collections import Counter
from collections.abc import Iterable, Mapping

from fleetsift.datasets.dropping import Dropper
from fleetsift.datasets.robot import Robot
from fleetsift.datasets.roll import Chosen
from fleetsift.datasets.schema import Schema, decide, mismatches
from fleetsift.datasets.shelf import Shelf
from fleetsift.datasets.take import Layout, Take
from fleetsift_client.episode import Episode
from fleetsift_client.errors import FleetsiftError


class Survey:
    """Everything is by episode id."""

    def __init__(self, takes: Shelf[Take], robots: Mapping[str, Robot]) -> None:
        self.takes, self._robots = takes, robots
        self.layouts: dict[str, Layout] = {}
        self.faults: dict[str, str] = {}
        """Why an episode can go into no dataset."""
        self._rates: dict[str, float] = {}

    def read(self, episodes: Iterable[Episode], chosen: Mapping[str, Chosen], drop: frozenset[str]) -> None:
        dropper, distinct = Dropper(drop), dict[Layout, Layout]()
        for episode in episodes:
            row = chosen[episode.id]
            try:
                take = Take.of(dropper.apply(episode, self._robots[row.robot]), (row.active_start_s, row.active_end_s))
            except FleetsiftError as error:
                self.faults[row.id] = str(error)
                continue
            layout = take.layout()
            self.layouts[row.id], self._rates[row.id] = distinct.setdefault(layout, layout), take.rate
            self.takes.put(row.id, take)
        dropper.check_all_were_seen()

    def differences(self, chosen: list[Chosen]) -> dict[str, str]:
        """Why each of one robot's episodes that cannot share a dataset with most of them cannot."""
        layouts = {each.id: self.layouts[each.id] for each in chosen if each.id in self.layouts}
        causes = mismatches(Counter(layouts.values()), self._robots[chosen[0].robot]) if layouts else {}
        return {each: causes[layout] for each, layout in layouts.items() if layout in causes} if causes else {}

    def schema(self, ids: list[str], robot: Robot, fps: float | None) -> Schema:
        rates = [fps] if fps else [self._rates[each] for each in ids]
        return decide(Counter(self.layouts[each] for each in ids), rates, robot)
