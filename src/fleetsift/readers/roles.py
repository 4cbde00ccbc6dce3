"""Settles the channel roles of each episode that is read, and says what they are."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from fleetsift.model.roles import ROLES_TAG, Role, parse_rules
from fleetsift.robots.profiles import Profile
from fleetsift.robots.roles import channel_roles, profile_rules
from fleetsift_client.episode import JOINTS, Episode


def settle_roles(episode: Episode, own: Profile | None, option: Sequence[str], note: Callable[[str], None]) -> None:
    """Store in the episode what its `own` profile, if it is a user's, and `--role` say about its columns.

    The gateway and `pull` may have neither, and could not work it out again. The option comes last, and so holds.
    """
    rules = [*(profile_rules(own, episode) if own else ()), episode.tags.get(ROLES_TAG, ""), *option]
    if text := ",".join(dict.fromkeys(filter(None, rules))):
        episode.tags[ROLES_TAG] = text
    for rule in parse_rules(",".join(option)):
        if not any(rule.select(key, each.names or [""]) for key, each in episode.series.items()):
            note(f"--role {rule} matches no column")
    if JOINTS in episode.series:
        roles = channel_roles(episode)
        if text or not {Role.ARM, Role.GRIPPER}.issuperset(roles):
            note(_summary(episode.series[JOINTS].names, roles))


@lru_cache(64)
def _summary(names: tuple[str, ...], roles: tuple[Role, ...]) -> str:
    by_role: dict[Role, list[str]] = defaultdict(list)
    for role, pairs in groupby(zip(names, roles, strict=True), itemgetter(1)):
        run = [name for name, _ in pairs]
        by_role[role] += run if len(run) < 3 else [f"{run[0]} to {run[-1]}"]
    parts = [f"{role} {', '.join(found[:6])}{', ...' * (len(found) > 6)}" for role, found in by_role.items()]
    return f"the joints' roles are: {'; '.join(parts)}. --role COLUMNS=ROLE changes them"
