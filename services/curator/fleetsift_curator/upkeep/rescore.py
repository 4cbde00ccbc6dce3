"""Scores episodes again from the raw packs, after a change of method or robot profile."""

from collections.abc import Iterator
from dataclasses import dataclass

from fleetsift_client.errors import FleetsiftError
from fleetsift_common import packs
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.database import chunks
from fleetsift_common.scores import UNNAMED, Scorer
from fleetsift_curator.archive import read_episodes
from fleetsift_curator.processing import process
from fleetsift_curator.upkeep import LOCK


@dataclass(frozen=True, slots=True)
class Group:
    """The episodes of one robot model under one score version, and what the scorer makes of them now."""

    robot: str
    version: str
    new_robot: str
    new_version: str

    @property
    def is_stale(self) -> bool:
        return (self.robot, self.version) != (self.new_robot, self.new_version)


def survey(backends: Backends, scorer: Scorer) -> list[Group]:
    """Only the scorer knows its profiles, so it is shown one episode of each group."""
    groups = []
    for (robot, version), episode_id in sorted(backends.episodes.versions().items()):
        for received in read_episodes(backends.store, backends.episodes.find([episode_id]).values()):
            (score,) = scorer.score([received.episode])
            groups.append(Group(robot, version, score.robot or UNNAMED, score.version))
    return groups


def rescore(backends: Backends, scorer: Scorer, group: Group) -> Iterator[str]:
    """Yields each id once it is done. An episode that fails keeps its old scores, and is named at the end."""
    faults = []
    with backends.database.lock(LOCK):
        for ids in chunks(backends.episodes.of_version(group.robot, group.version)):
            stored = {each.place: each for each in backends.episodes.find(ids).values()}
            scored, bad = process(packs.read(backends.store, stored), backends.store, scorer)
            whole = [each for each in scored if each.digest == stored[each.place].digest]
            backends.episodes.replace(whole)
            causes = {each.place: each.cause for each in bad}
            failed = stored.keys() - {each.place for each in whole}
            faults += [f"{stored[place].id}: {causes.get(place, f'it is damaged in {place.pack}')}" for place in failed]
            yield from (each.row["episode_id"] for each in whole)
    if faults:
        raise FleetsiftError(f"{len(faults)} episodes could not be scored again, such as {min(faults)}")
