"""A cohort with what its pages share, each part worked out once."""

from functools import cached_property

from fleetsift_curator.views.operators import Operator, operators_of
from fleetsift_curator.views.peers import Peers
from fleetsift_curator.views.roster import Roster


class Charted:
    def __init__(self, roster: Roster) -> None:
        self.roster, self.peers = roster, Peers(roster)

    @cached_property
    def operators(self) -> list[Operator]:
        return operators_of(self.roster)
