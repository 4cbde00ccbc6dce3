"""`fleetsift edits`, the journal of labels and rules; and `fleetsift wordings`, which finds alike tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift.util.plural import counted
from fleetsift_cli import terminal
from fleetsift_cli.remote import TIMEOUT_S, calls_gateway
from fleetsift_cli.review import Author, Note, describe_change

if TYPE_CHECKING:
    from fleetsift_api.v1.curator_pb2 import EditEntry
    from fleetsift_client.gateway import Remote

command = typer.Typer(
    help="List and undo new labels, bulk decisions and standing rules.", no_args_is_help=True, rich_markup_mode=None
)


@command.command("list")
@calls_gateway
def list_edits(remote: Remote) -> None:
    """List the edits, oldest first: who made each, when and why."""
    from fleetsift_api.v1.curator_pb2 import ListEditsRequest
    from fleetsift_client.gateway import Gateway

    with Gateway(remote) as gateway:
        entries = gateway.call(gateway.curator.ListEdits, ListEditsRequest(), TIMEOUT_S).edits
    undone = {each.undoes for each in entries}
    if rows := [_row(each, each.edit_id in undone) for each in entries]:
        terminal.print_table(("id", "when (UTC)", "who", "change", "where", "episodes", "state", "note"), rows)
    else:
        print("No edits.")


@command.command()
@calls_gateway
def undo(
    edit_id: Annotated[str, typer.Argument(metavar="ID", help="As `edits list` shows it.")],
    remote: Remote,
    note: Note = "",
    author: Author = "",
) -> None:
    """Take back an edit or a standing rule, as if it had never been made. Later edits stay."""
    from fleetsift_api.v1.curator_pb2 import UndoEditRequest
    from fleetsift_client.gateway import Gateway

    with Gateway(remote) as gateway:
        request = UndoEditRequest(edit_id=edit_id, note=note, author=author)
        print(f"Undone: {describe_change(gateway.call(gateway.curator.UndoEdit, request, TIMEOUT_S).edit)}")


def _row(entry: EditEntry, undone: bool) -> tuple[object, ...]:
    change, count = (f"Undo {entry.undoes}", "") if entry.undoes else (describe_change(entry), entry.episodes)
    state = "undone" if undone else "standing" if entry.standing else ""
    when, where = terminal.minute(entry.at), " and ".join(entry.conditions)
    return entry.edit_id, when, entry.author, change, where, count, state, entry.note


@calls_gateway
def wordings(remote: Remote) -> None:
    """Find wordings that look like one task, and print policy sections that group them.

    Grouped that way they are ranked together, and each episode keeps its own wording for training.
    """
    from collections import Counter

    from fleetsift.labels.wordings import policy_section, similar_wordings
    from fleetsift_api.v1.curator_pb2 import StatusRequest
    from fleetsift_client.gateway import Gateway

    with Gateway(remote) as gateway:
        cohorts = gateway.call(gateway.curator.Status, StatusRequest(), TIMEOUT_S).cohorts
    counts = Counter[str]()
    for each in cohorts:
        counts[each.task] += each.accepted + each.rejected + each.invalid
    groups = similar_wordings(counts)
    for group in groups:
        print(f"\n# {counted(sum(counts[each] for each in group), 'episode')}\n{policy_section(group)}")
    advice = "check them, and add them to the end of the policy file" if groups else "no two tasks look alike"
    terminal.note(f"{counted(len(groups), 'suggestion')}: {advice}")
