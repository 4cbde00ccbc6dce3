"""`fleetsift sets`, which pins and compares training sets, and the options that choose one."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleetsift.util.plural import counted
from fleetsift_cli.options import Conditions, exports, option_group
from fleetsift_cli.releases import Bucket
from fleetsift_cli.terminal import minute, note, plain, print_differences, print_table

if TYPE_CHECKING:
    from fleetsift.datasets.options import ExportOptions
    from fleetsift.releases.definition import Narrowing, SetDefinition
    from fleetsift.releases.opening import Choice
    from fleetsift.releases.training_set import TrainingSet

command = typer.Typer(help="Pin, list and compare training sets.", no_args_is_help=True, rich_markup_mode=None)
Name = Annotated[str, typer.Argument(help="A training set's name.")]
_COMPARED = ("cohort_task", "task", "operator", "robot_id", "variant", "success", "episode_tags", "split")


def _choice(
    task: Annotated[list[str] | None, typer.Option(help="A task, or a pattern such as 'pour*'. Repeatable.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every task.")] = False,
    robot: Annotated[str | None, typer.Option(help="Only this robot model.")] = None,
    release: Annotated[str | None, typer.Option(metavar="N|TAG", help="For one task.  [default: the newest]")] = None,
) -> Choice:
    from fleetsift.releases.opening import Choice

    return Choice(tuple(task or ()), robot, release, everything)


def _narrowing(
    where: Conditions = None,
    validation: Annotated[
        float | None, typer.Option(metavar="FRACTION", help="Hold out this share of each task.")
    ] = None,
    max_episodes: Annotated[int | None, typer.Option(metavar="N", help="At most this many of each task.")] = None,
    max_hours: Annotated[float | None, typer.Option(metavar="HOURS", help="At most this much of each task.")] = None,
) -> Narrowing:
    from fleetsift.releases.definition import Narrowing

    return Narrowing(where or [], validation, max_episodes, max_hours)


chooses = option_group("choice", _choice)
narrows = option_group("narrowing", _narrowing)


@command.command()
@chooses
@narrows
@exports
def pin(bucket: Bucket, name: Name, choice: Choice, narrowing: Narrowing, export: ExportOptions) -> None:
    """Name a training set, so that it always gives the same data.

    `pull --set NAME` fetches it, and `gc` leaves it. It takes the options of `pull`, and needs write access.
    """
    from fleetsift.releases import definition
    from fleetsift.releases.opening import Opener

    opener = Opener(bucket, note=note)
    chosen, capped = opener.training_set(choice, narrowing), narrowing.max_episodes or narrowing.max_hours
    ids = chosen.manifest["episode_id"].to_pylist() if capped else None
    options = asdict(export) | {"drop": sorted(export.drop)}
    definition.pin(opener.store, replace(chosen.definition, name=name, export=options, capped_ids=ids))
    print(plain(f"{name} names {describe(chosen)}"))


@command.command()
def unpin(bucket: Bucket, name: Name) -> None:
    """Remove a name. Its releases stay until `gc` finds them old."""
    from fleetsift.releases import definition
    from fleetsift.store import open_store

    definition.unpin(open_store(bucket), name)


@command.command("list")
def list_sets(bucket: Bucket) -> None:
    """List the pinned training sets."""
    from fleetsift.releases.definition import pinned_sets
    from fleetsift.store import open_store

    (store := open_store(bucket)).check()
    if rows := list(map(_row, pinned_sets(store))):
        print_table(("name", "pinned (UTC)", "releases", "format", "options"), rows)
    else:
        print("No training sets.")


@command.command()
def diff(bucket: Bucket, old: Name, new: Name) -> None:
    """Compare two sets' options, releases, episodes and labels."""
    from fleetsift.releases.opening import Opener

    first, second = map(Opener(bucket, note=note).pinned, (old, new))
    had, has = _episodes(first), _episodes(second)
    changes = [(change, each) for each in sorted(had | has) if (change := _change(had.get(each), has.get(each)))]
    added, removed = len(has.keys() - had), len(had.keys() - has)
    print(plain(f"From {old} to {new}: {added} added, {removed} removed, {len(changes) - added - removed} changed."))
    print_differences(_settings(first.definition), _settings(second.definition))
    if changes:
        tasks = {episode_id: row["cohort_task"] for episode_id, row in (had | has).items()}
        print_table(("episode_id", "task", "change"), ((each, tasks[each], change) for change, each in changes))


def describe(chosen: TrainingSet) -> str:
    """Its size in words."""
    cohorts = [each.info.cohort for each in chosen.releases if len(each)]
    tasks, robots = (len({getattr(each, name) for each in cohorts}) for name in ("task", "robot"))
    return f"{counted(len(chosen), 'episode')} of {counted(tasks, 'task')} on {counted(robots, 'robot model')}"


def _row(definition: SetDefinition) -> tuple[object, ...]:
    options = "; ".join(f"{name} {value}" for name, value in asdict(definition.narrowing).items() if value)
    return definition.name, minute(definition.pinned_at), len(definition.releases), definition.export["format"], options


def _settings(definition: SetDefinition) -> dict[str, Any]:
    releases = {f"release of {each.cohort}": each.number for each in definition.releases}
    return asdict(definition.narrowing) | definition.export | releases


def _episodes(chosen: TrainingSet) -> dict[str, dict[str, Any]]:
    present = [name for name in ("episode_id", *_COMPARED) if name in chosen.manifest.column_names]
    return {row["episode_id"]: row for row in chosen.manifest.select(present).to_pylist()}


def _change(had: dict[str, Any] | None, has: dict[str, Any] | None) -> str:
    if had is None or has is None:
        return "removed" if had else "added"
    differing = (name for name in _COMPARED[1:] if name in had and name in has and had[name] != has[name])
    return "; ".join(f"{name} {had[name]} became {has[name]}" for name in differing)
