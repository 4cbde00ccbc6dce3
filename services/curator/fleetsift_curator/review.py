"""Records a person's decision on one episode, and works out which decisions and standing rules hold in a cohort."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import grpc
import pyarrow as pa

from fleetsift.errors import Missing
from fleetsift.selection.overrides import Override
from fleetsift_client import limits
from fleetsift_client.errors import MalformedEpisode
from fleetsift_client.validation import check_text
from fleetsift_common.backends import Backends
from fleetsift_common.catalog.edits import Edit
from fleetsift_common.catalog.journal import new_id
from fleetsift_common.catalog.overrides import Decision
from fleetsift_common.catalog.tokens import LOCAL
from fleetsift_common.rpc import denied

DECISIONS = ("keep", "drop", "undo")


def author_of(caller: str, claimed: str) -> str:
    """The name on the credential. Without one, people say who they are."""
    return (caller == LOCAL and claimed.strip()) or caller


def decide(backends: Backends, episode_id: str, decision: str, note: str, author: str) -> Decision:
    if decision not in DECISIONS:
        raise MalformedEpisode(f"decision: {decision[:20]!r} is not one of {', '.join(DECISIONS)}")
    check_text("episode_id", episode_id)
    check_text("note", note, limits.TEXT_CHARACTERS)
    check_text("author", author)
    if not backends.episodes.find([episode_id]):
        raise Missing(f"there is no episode {episode_id}")
    # It must sort after the episode's earlier decisions, even if another replica's clock is ahead of this one's.
    after = (each.at + timedelta.resolution for each in backends.overrides.of_episode(episode_id))
    now = max([datetime.now(UTC), *after])
    backends.overrides.add(made := Decision(new_id(now), episode_id, decision, note, author, now))
    return made


def check_robots_drop(backends: Backends, episode_id: str, robot: str) -> None:
    """A robot may drop an episode that it sent, as `watch` does with an incomplete copy. It may overrule nobody."""
    check_text("episode_id", episode_id)
    stored = backends.episodes.find([episode_id]).get(episode_id)
    if not stored or stored.uploader != robot or backends.overrides.of_episode(episode_id):
        cause = "a robot may drop only its own episodes, and only those on which nobody has decided"
        raise denied(grpc.StatusCode.PERMISSION_DENIED, cause)


def overrides_in_force(
    backends: Backends, task_ids: Sequence[str], scores: pa.Table, cohort_tasks: pa.Array
) -> dict[str, Override]:
    """By episode id, the later of its own decision and the latest standing rule that it matches.

    `cohort_tasks` has the name of each row's cohort.
    """
    latest = {each.episode_id: each for each in backends.overrides.of_tasks(task_ids)}
    own = {episode_id: each for episode_id, each in latest.items() if each.decision != "undo"}
    overrides = {episode_id: _override(each, each.note) for episode_id, each in own.items()}
    for rule in backends.edits.deciding_rules():
        matches = rule.where.matches(scores.append_column("cohort_task", cohort_tasks))
        ids = scores["episode_id"].filter(matches).to_pylist()
        override = _override(rule, f"{rule.note} (by the standing rule {rule.where})".lstrip())
        overrides |= {each: override for each in ids if each not in own or own[each].id < rule.id}
    return overrides


def _override(made: Decision | Edit, note: str) -> Override:
    return Override("keep" if made.decision == "keep" else "drop", note, made.author, made.at)
