"""The commands that look after a gateway's catalog and bucket: forget, gc, rebuild, rescore and quarantine."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_cli.backends import DataDir, Robots, Yes, confirm, job_scorer, open_backends
from fleetsift_cli.terminal import note, plain, print_table, progress
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift.releases.curated import ReleaseInfo
    from fleetsift_common.backends import Backends
    from fleetsift_common.skipped import Skipped
    from fleetsift_curator.upkeep.gc import Garbage


def forget(
    operator: Annotated[str, typer.Argument(help="The operator, as their episodes name them.")],
    lift: Annotated[bool, typer.Option("--lift", help="Erase nothing, and take their new episodes again.")] = False,
    yes: Yes = False,
    data_dir: DataDir = None,
) -> None:
    """Erase an operator's episodes everywhere, for good.

    It shows what it would erase, and asks. Releases that hold them are withdrawn.
    """
    with open_backends(data_dir) as backends:
        if lift:
            backends.erasures.lift(operator)
            print(plain(f"New episodes of {operator!r} are taken. `fleetsift quarantine replay` takes any that wait."))
        else:
            _erase(backends, operator, yes)


def _erase(backends: Backends, operator: str, yes: bool) -> None:
    from fleetsift_curator.upkeep import forget as job

    planned = job.preview(backends, operator)
    others = "any that are in quarantine or still on their way"
    print(plain(f"Would erase {planned.episodes} episodes of {operator!r}, and {others}."))
    for name, count in backends.erasures.relabelled_from(operator).items():
        print(plain(f"{count} of them are now labelled as the work of {name!r}, but were recorded under this name."))
    _list("Would withdraw", planned.releases)
    for name in job.similar_names(backends, operator):
        print(plain(f"Would keep the episodes of {name!r}, who counts as another operator."))
    confirm("This cannot be undone. Erase them?", yes)
    done = job.forget(backends, operator)
    print(f"Erased {done.episodes} episodes.")
    _list("Withdrew", done.releases)
    if done.releases:
        print("Where other episodes remain, a curator publishes a new release within a minute.")
    _note_skipped(done.skipped)
    if done.left:
        raise FleetsiftError(
            f"these may still hold the operator; restore or delete them, and repeat: {', '.join(done.left)}"
        )


def _note_skipped(skipped: Skipped) -> None:
    for line in skipped.lines():
        note(line)


def _list(verb: str, releases: list[ReleaseInfo]) -> None:
    for info in releases:
        print(plain(f"{verb} release {info.number} of {info.cohort}"))


def gc(
    keep: Annotated[int, typer.Option(min=1, metavar="N", help="Keep each cohort's latest N releases.")] = 10,
    older_than: Annotated[float, typer.Option(min=0, max=36500, metavar="DAYS", help="Keep newer releases.")] = 30,
    yes: Yes = False,
    data_dir: DataDir = None,
) -> None:
    """Remove old releases that no tag or training set names, and objects that nothing refers to.

    It shows what it would remove, and asks. No episode is removed from raw/.
    """
    from fleetsift_curator.upkeep.gc import collect, find_garbage

    with open_backends(data_dir) as backends:
        garbage = find_garbage(backends, keep, timedelta(days=older_than))
        if _show_garbage("Would remove", garbage):
            confirm("Remove these?", yes)
            _show_garbage("Removed", collect(backends, garbage))


def _show_garbage(verb: str, garbage: Garbage) -> bool:
    for reason in garbage.skipped:
        note(f"Left alone: {reason}")
    lines = [
        f"releases {', '.join(str(info.number) for info in reversed(releases))} of {cohort}"
        for cohort, releases in garbage.releases.items()
        if releases
    ]
    kinds = {f"data files and videos of {cohort}": entries for cohort, entries in garbage.curated.items()}
    kinds |= {
        "raw media files whose episode never came": garbage.media,
        "pieces of unfinished uploads": garbage.leftovers,
    }
    lines += [
        f"{len(some)} {kind} ({sum(each.size for each in some) / 1e6:.1f} MB)" for kind, some in kinds.items() if some
    ]
    print(f"{verb}:" if lines else f"{verb} nothing.", *(f"  {plain(line)}" for line in lines), sep="\n")
    return bool(lines)


def rebuild(data_dir: DataDir = None, robots: Robots = None) -> None:
    """Read the whole bucket into the catalog, and name what is damaged.

    Tokens are not in the bucket: if the catalog was lost, create them again.
    """
    from fleetsift_curator.catch_up import catch_up

    with open_backends(data_dir, robots, need_catalog=False) as backends:
        backends.store.check()
        backends.database.migrate()
        found = catch_up(backends, job_scorer(backends), True, lambda keys: progress(keys, "Reading packs", len(keys)))
        releases = sum(map(len, backends.releases.published_numbers().values()))
        print(
            f"Read {found.packs} packs. The catalog has {backends.episodes.count()} episodes and {releases} releases."
        )
    _note_skipped(found.skipped)
    if found.skipped.damaged:
        raise FleetsiftError("all else was recovered; restore the damaged files from a back-up, and repeat")


def rescore(
    everything: Annotated[bool, typer.Option("--all", help="Also the episodes whose results are current.")] = False,
    data_dir: DataDir = None,
    robots: Robots = None,
) -> None:
    """Score episodes again now, after a change of analyser or robot profile.

    A running gateway also does this by itself. Videos are always left to it.
    """
    from fleetsift_cli.serving import profiles_in_use
    from fleetsift_curator.backlog import rescore

    with open_backends(data_dir, robots) as backends:
        settings = backends.settings
        knows_profiles = bool(settings.scorer or settings.robots or profiles_in_use(settings))
        outcome = rescore(backends, job_scorer(backends), everything, knows_profiles, progress)
    for robot, count in sorted(outcome.done.items()):
        print(plain(f"Scored {count} again: {robot}"))
    for robot in sorted(outcome.deferred):
        print(plain(f"The profile of {robot} has changed. The gateway scores its episodes again when it runs."))
    if outcome.videos:
        print(f"Episodes whose videos the gateway has yet to analyse: {outcome.videos:,}")
    elif not (outcome.done or outcome.failed or outcome.kept or outcome.deferred):
        print("Every score is current.")
    if outcome.kept:
        raise FleetsiftError(
            f"the episodes of {', '.join(sorted(outcome.kept))} were scored with a robot profile that is not here, and "
            "keep their scores; give its folder to this command and to the gateway, with --robots or FLEETSIFT_ROBOTS"
        )
    if outcome.failed:
        count = outcome.failed
        raise FleetsiftError(f"{count} episodes could not be scored again; `fleetsift quarantine list` says why")


quarantine = typer.Typer(
    help="List, save and replay records that were set aside.", no_args_is_help=True, rich_markup_mode=None
)


@quarantine.command("list")
def list_records(data_dir: DataDir = None) -> None:
    """List the records, with their causes."""
    with open_backends(data_dir) as backends:
        if rows := [
            (each.id[:12], each.episode_id, each.uploader, each.cause)
            for each in backends.episodes.quarantined()
            if not each.other_labels
        ]:
            print_table(("id", "episode", "uploader", "cause"), rows)
        else:
            print("Nothing is in quarantine.")


@quarantine.command()
def save(
    record: Annotated[str, typer.Argument(metavar="ID", help="As `quarantine list` shows it.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")],
    data_dir: DataDir = None,
) -> None:
    """Write a record's bytes to a file, as they arrived."""
    from fleetsift_curator.upkeep.replay import find

    with open_backends(data_dir) as backends:
        found, *others = find(backends, [record])
        if others:
            raise FleetsiftError(
                f"{record!r} fits {1 + len(others)} records; give the id from `fleetsift quarantine list`"
            )
        data = backends.store.get(found.place.pack, found.place.offset, found.place.length)
    with out.open("xb") as file:
        file.write(data)


@quarantine.command()
def replay(
    records: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Without any, all.")] = None,
    rename: Annotated[
        bool, typer.Option("--rename", help="Take an episode whose id is taken, under a new id.")
    ] = False,
    data_dir: DataDir = None,
    robots: Robots = None,
) -> None:
    """Try records again, once the cause is mended."""
    from fleetsift_curator.upkeep import replay as job

    with open_backends(data_dir, robots) as backends:
        outcomes = list(job.replay(backends, job_scorer(backends), job.find(backends, records or ()), rename))
    rows = ((each.id[:12], each.episode_id, f"stays: {cause}" if cause else "stored") for each, cause in outcomes)
    if not outcomes:
        print("Nothing is in quarantine.")
        return
    print_table(("id", "episode", "outcome"), rows)
    if left := sum(bool(cause) for _, cause in outcomes):
        raise FleetsiftError(f"{left} of {len(outcomes)} records stay in quarantine")
