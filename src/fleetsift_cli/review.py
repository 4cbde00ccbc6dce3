"""`fleetsift review` and `fleetsift label`: decisions and new labels, for one episode or all that match."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift.util.plural import counted
from fleetsift_cli.backends import Yes, confirm
from fleetsift_cli.options import Conditions
from fleetsift_cli.remote import TIMEOUT_S, calls_gateway
from fleetsift_cli.terminal import plain, print_table
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift_api.v1.curator_pb2 import EditEntry, EditRequest, EditResponse, Matched
    from fleetsift_client.gateway import Gateway, Remote

_DONE = {"keep": "Kept", "drop": "Dropped", "undo": "Gave back to the policy"}


class Decision(StrEnum):
    keep = "keep"
    drop = "drop"
    undo = "undo"


Ids = Annotated[list[str] | None, typer.Argument(metavar="[EPISODE_ID]...", help="As `status --out` lists them.")]
Standing = Annotated[bool, typer.Option("--standing", help="Make it a rule, for episodes still to come too.")]
Note = Annotated[str, typer.Option(help="Why. It is kept with the change.")]
Author = Annotated[str, typer.Option(envvar="USER", help="Who decided. With a token, its name is recorded instead.")]


@calls_gateway
def command(
    decision: Annotated[Decision, typer.Argument(help="undo gives the episodes back to the policy.")],
    remote: Remote,
    episodes: Ids = None,
    where: Conditions = None,
    standing: Standing = False,
    note: Note = "",
    author: Author = "",
    yes: Yes = False,
) -> None:
    """Keep or drop episodes whatever the policy says, from the next release on.

    With --where it shows what matches, and asks.
    """
    from fleetsift_api.v1.curator_pb2 import EditRequest, OverrideRequest
    from fleetsift_client.gateway import Gateway

    with Gateway(remote) as gateway:
        if where or standing or not episodes:
            edit = EditRequest(decision=decision.value, standing=standing, note=note, author=author)
            _edit(gateway, edit, episodes, where, yes)
            return
        _check(gateway, episodes, decision)
        for episode_id in episodes:
            request = OverrideRequest(episode_id=episode_id, decision=decision.value, note=note, author=author)
            gateway.call(gateway.curator.Override, request, TIMEOUT_S)
            print(plain(f"{_DONE[decision]}: {episode_id}"))


@calls_gateway
def label(
    labels: Annotated[
        list[str],
        typer.Option("--set", metavar="KEY=VALUE", help="task, operator, robot_id, variant, success, kind or a tag."),
    ],
    remote: Remote,
    episodes: Ids = None,
    where: Conditions = None,
    standing: Standing = False,
    note: Note = "",
    author: Author = "",
    yes: Yes = False,
) -> None:
    """Correct the labels of episodes, from the next release on. Recordings and ids stay as they are.

    With --where it shows what matches, and asks.
    """
    from fleetsift_api.v1.curator_pb2 import EditRequest
    from fleetsift_client.gateway import Gateway

    with Gateway(remote) as gateway:
        _edit(gateway, EditRequest(labels=labels, standing=standing, note=note, author=author), episodes, where, yes)


def _edit(gateway: Gateway, request: EditRequest, ids: list[str] | None, where: list[str] | None, yes: bool) -> None:
    request.episode_ids.extend(ids or ())
    request.conditions.extend(where or ())
    request.preview = asks = bool(where) and not yes
    _show(request, response := gateway.call(gateway.curator.Edit, request, TIMEOUT_S))
    if asks:
        confirm(f"{describe_change(request)}, for these{' and all later matches' if request.standing else ''}?", yes)
        request.preview, request.received_by_us = False, 0 if request.standing else response.matched_at_us
        response = gateway.call(gateway.curator.Edit, request, TIMEOUT_S)
    count = counted(sum(each.episodes for each in response.cohorts), "episode")
    done = f"{_DONE.get(request.decision, 'Relabelled')}: {count}{', and any that match later' * request.standing}"
    print(f"{done}. `fleetsift edits undo {response.edit_id}` takes it back.")
    if request.decision == Decision.undo:
        print("A standing rule still holds for them, if one matches. `fleetsift edits list` shows the rules.")


def _show(request: EditRequest, response: EditResponse) -> None:
    if response.why_nothing:
        print(plain(f"For now, {response.why_nothing}"))
        return
    rows = [
        (each.task, each.robot, each.episodes, each.accepted, *map(_few, (each.operators, each.robot_ids)), _days(each))
        for each in response.cohorts
    ]
    print_table(("task", "robot", "episodes", "accepted", "operators", "robot ids", "recorded"), rows)
    if request.decision == Decision.keep and response.unkeepable:
        print(f"{response.unkeepable:,} of them have a defect with which they cannot be kept, and stay invalid.")


def _few(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (" and more" if len(names) > 3 else "")


def _days(matched: Matched) -> str:
    return "..".join(dict.fromkeys((matched.first[:10], matched.last[:10])))


def describe_change(edit: EditRequest | EditEntry) -> str:
    return plain(f"Set {', '.join(edit.labels)}" if edit.labels else edit.decision.capitalize())


def _check(gateway: Gateway, ids: list[str], decision: Decision) -> None:
    """Check all the episodes before any is changed, so that one mistyped id leaves nothing half done."""
    from fleetsift.selection.overrides import can_keep
    from fleetsift_api.v1.curator_pb2 import STATE_SCORED

    for found in gateway.lookup([(each, "") for each in ids], standing=decision == Decision.keep):
        if found.state != STATE_SCORED:
            raise FleetsiftError(f"there is no episode {found.episode_id}; nothing was changed")
        problems = [{"code": each.code, "severity": each.severity or "invalid"} for each in found.problems]
        if decision == Decision.keep and not can_keep(found.reason, problems):
            defects = ", ".join(each["code"] for each in problems) or found.reason
            raise FleetsiftError(f"{found.episode_id} cannot be kept with the defect {defects}; nothing was changed")
