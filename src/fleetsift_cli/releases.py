"""`fleetsift release`, which asks a gateway to publish, and `fleetsift releases`, which reads a bucket."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_cli.remote import calls_gateway
from fleetsift_cli.terminal import minute, plain, print_differences, print_table
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift.model.cohort import Cohort
    from fleetsift.store import Store
    from fleetsift_api.v1.curator_pb2 import Publication
    from fleetsift_client.gateway import Remote

command = typer.Typer(
    help="List, tag and compare the releases in a bucket.", no_args_is_help=True, rich_markup_mode=None
)


def _bucket_in(location: str) -> str:
    """People also name an embedded gateway's data folder, in place of the bucket inside it."""
    return str(Path(location, "bucket")) if Path(location, "catalog.sqlite").is_file() else location


Bucket = Annotated[
    str, typer.Argument(callback=_bucket_in, help="A folder, or s3://bucket with the FLEETSIFT_S3_* settings.")
]
Name = Annotated[str, typer.Argument(help="The tag.")]
Number = Annotated[str, typer.Argument(help="A release's number or tag.")]
Task = Annotated[str | None, typer.Option(help="Needed where the bucket has several tasks.")]
Robot = Annotated[str | None, typer.Option(help="Needed where the task has several robots.")]


@command.command("list")
def list_releases(bucket: Bucket, task: Task = None, robot: Robot = None) -> None:
    """List releases, newest first."""
    from fleetsift.releases import curated
    from fleetsift.store import open_store

    store = open_store(bucket)
    store.check()
    cohorts = [each for each in curated.cohorts(store) if task in (None, each.task) and robot in (None, each.robot)]
    if rows := [row for cohort in cohorts for row in _rows(store, cohort)]:
        print_table(("task", "robot", "release", "created", "episodes", "added", "removed", "tags", "state"), rows)
    else:
        print("No releases.")


@command.command()
def tag(
    bucket: Bucket,
    name: Name,
    release: Annotated[str | None, typer.Option(metavar="N|TAG", help="Without it, the latest.")] = None,
    task: Task = None,
    robot: Robot = None,
) -> None:
    """Name a release, which also keeps `gc` from removing it."""
    from fleetsift.releases.lookup import add_tag, find_release
    from fleetsift.store import open_store

    store = open_store(bucket)
    add_tag(store, info := find_release(store, task, robot, release), name)
    print(plain(f"{name} names release {info.number} of {info.cohort}"))


@command.command()
def untag(bucket: Bucket, name: Name, task: Task = None, robot: Robot = None) -> None:
    """Remove a tag. The release stays."""
    from fleetsift.releases.lookup import choose_cohort, matching_cohorts, remove_tag
    from fleetsift.store import open_store

    store = open_store(bucket)
    remove_tag(store, choose_cohort(store, matching_cohorts(store, task, robot), name), name)


@command.command()
def diff(bucket: Bucket, old: Number, new: Number, task: Task = None, robot: Robot = None) -> None:
    """Show what differs between two releases."""
    from fleetsift.labels.corrections import EDITED, edited_labels
    from fleetsift.releases import curated
    from fleetsift.releases.lookup import find_release
    from fleetsift.store import open_store

    store, columns = open_store(bucket), ["episode_id", "operator", "source"]
    first, second = (find_release(store, task, robot, name) for name in (old, new))
    had, has = (
        {row["episode_id"]: tuple(row.values()) for row in curated.read_manifest(store, info, columns).to_pylist()}
        for info in (first, second)
    )
    added, removed = sorted(has.keys() - had), sorted(had.keys() - has)
    print(f"From release {first.number} to {second.number}: {len(added)} added, {len(removed)} removed.")
    print_differences(*(info.policy | {"score_version": info.score_version} for info in (first, second)))
    was, now = (edited_labels(curated.read_manifest(store, info, ["episode_id", EDITED])) for info in (first, second))
    relabelled = [each for each in sorted(has.keys() & had) if was.get(each) != now.get(each)]
    changes, labels = {"added": added, "removed": removed, "relabelled": relabelled}, had | has
    if rows := [(change, *labels[each]) for change, ids in changes.items() for each in ids]:
        print_table(("change", *columns), rows)


def _rows(store: Store, cohort: Cohort) -> list[tuple[object, ...]]:
    from fleetsift.releases import curated
    from fleetsift.releases.lookup import tags

    named, successors = tags(store, cohort), curated.successors(store, cohort)
    moved = f"; now in {', '.join(map(str, successors))}" if successors else ""
    state = "" if successors is None else f"retired{moved}"
    return [
        (
            cohort.task,
            cohort.robot,
            info.number,
            minute(info.created_at),
            *(info.counts[name] for name in ("accepted", "added", "removed")),
            ", ".join(name for name, number in named.items() if number == info.number),
            "withdrawn" if curated.withdrawal(store, cohort, info.number) else state,
        )
        for info in curated.releases(store, cohort)
    ]


@calls_gateway
def release(remote: Remote) -> None:
    """Publish a release of each cohort that has changed, now."""
    from fleetsift_api.v1.curator_pb2 import PublishRequest
    from fleetsift_client.gateway import STREAM_TIMEOUT_S, Gateway

    with Gateway(remote) as gateway:
        done = gateway.call(gateway.curator.Publish, PublishRequest(), STREAM_TIMEOUT_S).publications
    if not done:
        print("No episodes yet, so nothing to release.")
        return
    rows = ((each.task, each.robot, each.release or "none", each.episodes, _outcome(each)) for each in done)
    print_table(("task", "robot", "release", "episodes", "outcome"), rows)
    if waiting := sum(each.waiting for each in done):
        print(f"Episodes that are still being analysed, and wait for a later release: {waiting:,}")
    if held := [each for each in done if each.held]:
        raise FleetsiftError(f"{held[0].task} on {held[0].robot} was not released: {held[0].held}")


def _outcome(publication: Publication) -> str:
    if publication.held:
        return f"held: {publication.held}"
    if publication.created:
        return "published"
    return "unchanged" if publication.release else "nothing is accepted yet"
