"""The role of each channel of an episode: from its own rules, else its robot's profile, else the column's name.

Analysers and exporters all ask here. The answer depends only on the episode, so files, the gateway and `pull` agree.
What a user's own profile says is first written into the episode's tag.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache

from fleetsift.model.roles import ROLES_TAG, Role, infer_roles, parse_rules
from fleetsift.robots.matching import is_numbered
from fleetsift.robots.profiles import Profile, Profiles
from fleetsift_client.episode import ACTION, JOINTS, Episode
from fleetsift_client.errors import FleetsiftError

_built_in = cache(Profiles)


def channel_roles(episode: Episode, series: str = JOINTS) -> tuple[Role, ...]:
    """A role for each column of a series. Empty if the episode does not have it."""
    if (found := episode.series.get(series)) is None:
        return ()
    names = tuple(found.names) or ("",) * (found.values.shape[1] if found.values.ndim > 1 else 1)
    joints = tuple(episode.series[JOINTS].names) if series == ACTION and JOINTS in episode.series else ()
    return _cached_roles(episode.robot, episode.tags.get(ROLES_TAG, ""), series, names, joints)


def columns_with(episode: Episode, series: str, *roles: Role) -> list[int]:
    """The columns of a series that have one of these roles."""
    return [column for column, role in enumerate(channel_roles(episode, series)) if role in roles]


def with_own_roles(episode: Episode, profiles: Profiles) -> Episode:
    """The episode, with the roles of its robot's profile in its tag if that profile is a user's own."""
    if not profiles.own or (profile := profiles.find(episode.robot)) is None or profile not in profiles.own:
        return episode
    rules = ",".join(filter(None, [*profile_rules(profile, episode), episode.tags.get(ROLES_TAG)]))
    return replace(episode, tags=episode.tags | {ROLES_TAG: rules}) if rules else episode


def profile_rules(profile: Profile, episode: Episode) -> list[str]:
    """The profile's rules, and one for each further column to which it gives another role than its name would."""
    rules, stated = list(map(str, profile.spec.roles)), episode.tags.get(ROLES_TAG, "")
    joints = episode.series[JOINTS].names if JOINTS in episode.series else ()
    for key in sorted(episode.series.keys() & {JOINTS, ACTION}):
        wanted = decide_roles(profile, stated, key, episode.series[key].names, joints)
        changed = [(at, role) for at, role in enumerate(wanted) if role is not channel_roles(episode, key)[at]]
        rules += [f"{key}[{at}:{at + 1}]={role}" for at, role in changed]
    return [rule for rule in rules if rule not in stated.split(",")]


@lru_cache(1024)
def _cached_roles(
    robot: str, rules: str, series: str, names: tuple[str, ...], joints: tuple[str, ...]
) -> tuple[Role, ...]:
    return decide_roles(_built_in().find(robot), rules, series, names, joints)


def decide_roles(
    profile: Profile | None, rules: str, series: str, names: tuple[str, ...], joints: tuple[str, ...] = ()
) -> tuple[Role, ...]:
    """For an action, `joints` are the names of the episode's joints: numbered commands follow those."""
    roles = infer_roles(series, names)
    if joints and (names == joints or (len(names) == len(joints) and all(map(is_numbered, names)))):
        roles = list(decide_roles(profile, rules, JOINTS, joints))
    elif profile and series in (JOINTS, ACTION):
        roles = _by_profile(profile, names, roles)
    stated = profile.spec.roles if profile else ()
    with suppress(FleetsiftError):  # Options are checked when they are given. A robot's faulty tag costs no episode.
        stated += parse_rules(rules)
    for rule in stated:
        for column in rule.select(series, names):
            roles[column] = rule.role
    return tuple(roles)


def _by_profile(profile: Profile, names: tuple[str, ...], inferred: list[Role]) -> list[Role]:
    """Where all of an arm's joints are found, a further column that only looks like a joint is not one."""
    columns = profile.match(names)
    has_arm = any(columns.keys() >= set(arm.joints) for arm in profile.arms)
    roles = [Role.OTHER if has_arm and role is Role.ARM else role for role in inferred]
    for name, column in columns.items():
        roles[column] = Role.GRIPPER if name in profile.grippers else Role.ARM
    return roles
