"""`fleetsift pull`: a release or a training set from the bucket, as datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_cli.options import exports, require_complete
from fleetsift_cli.releases import Bucket
from fleetsift_cli.sets import chooses, describe, narrows
from fleetsift_cli.summary import print_report
from fleetsift_cli.terminal import note, progress
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift.datasets.export import ExportReport
    from fleetsift.datasets.options import ExportOptions
    from fleetsift.releases.definition import Narrowing
    from fleetsift.releases.opening import Choice, Opener
    from fleetsift.releases.training_set import TrainingSet


@chooses
@narrows
@exports
def command(
    bucket: Bucket,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or one from an earlier pull.")],
    choice: "Choice",
    narrowing: "Narrowing",
    export: "ExportOptions",
    name: Annotated[str | None, typer.Option("--set", metavar="NAME", help="A pinned training set.")] = None,
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", envvar="FLEETSIFT_CACHE", help="Keep downloads here.  [default: .fleetsift-cache beside DIR]"
        ),
    ] = None,
    robots: Annotated[
        Path | None,
        typer.Option(metavar="DIR", envvar="FLEETSIFT_ROBOTS", help="Your own robot profiles, for converting units."),
    ] = None,
) -> None:
    """Download the releases of one or many tasks, as a dataset for each robot model."""
    from fleetsift.datasets import destination
    from fleetsift.datasets.pull import pull
    from fleetsift.releases.opening import Opener
    from fleetsift.robots.profiles import Profiles

    destination.check_apart(out, [] if bucket.startswith("s3://") else [Path(bucket)])
    if cache and cache.resolve().is_relative_to(out.resolve()):
        raise FleetsiftError(f"the cache {cache} is inside --out {out}, which each pull replaces")
    opener = Opener(bucket, cache or destination.workspace(out) / destination.CACHE, note)
    if name is None:
        chosen = opener.training_set(choice, narrowing)
    else:
        chosen, export = _pinned(opener, name, choice, narrowing, export)
    first, *others = (each.info for each in chosen.releases)
    note(f"Pulling {describe(chosen)}" if others else f"Release {first.number} of {first.cohort}")
    reports = pull(chosen, out, Profiles(robots), export, progress)
    note(f"Downloaded {_transfers(chosen)} to {opener.cache}")
    _print_reports(reports, out, export.format, bool(chosen.definition.narrowing.validation))
    require_complete(reports.values(), export)


def _pinned(opener: "Opener", name: str, *options: object) -> "tuple[TrainingSet, ExportOptions]":
    from fleetsift.datasets.options import ExportOptions

    if any(each != type(each)() for each in options):
        raise FleetsiftError("a pinned set has its own tasks, filter, split and export options; give --set alone")
    chosen = opener.pinned(name)
    return chosen, ExportOptions(**chosen.definition.export)


def _print_reports(reports: "dict[Path, ExportReport]", out: Path, format: str, is_split: bool) -> None:
    from fleetsift.datasets.export import left_out_warning
    from fleetsift.datasets.pull import MIXTURE

    for folder, report in reports.items():
        print_report(report, out / folder, format)
        if report.left_out:
            note(left_out_warning(report, out / folder))
    for folder in sorted({each.parent for each in reports if is_split}):
        if len(sides := [each.name for each in reports if each.parent == folder]) == 1:
            note(f"{out / folder} has only the part {sides[0]}: its tasks have too few episodes for that --validation")
    if len(reports) > 1:
        note(f"{out / MIXTURE} lists the datasets and their shares")


def _transfers(chosen: "TrainingSet") -> str:
    sizes = [size for each in chosen.releases for size in each.cache.downloaded.values()]
    files = sum(len(each.cache.verified) for each in chosen.releases)
    return f"{len(sizes):,} of {files:,} files ({sum(sizes) / 1e6:,.1f} MB)"
