"""`fleetsift evaluate`: does curation help on this data?"""

import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fleetsift
from fleetsift_cli.options import SelectKeywords, reads_episodes, selects
from fleetsift_cli.terminal import note, plain, print_table, progress
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift.readers.read import Reader

_FOR_A_RELEASE = ("paths", "release", "task", "robot", "out", "radius", "segment", "seed")


def _or_a_release(on_files: Callable[..., None]) -> Callable[..., None]:
    """With --release, PATH is a bucket, which must not be searched for recordings."""

    @wraps(on_files)
    def run(**options: Any) -> None:
        if options["out"] and (options["out"].suffix.lower() != ".json" or options["out"].is_dir()):
            raise FleetsiftError(f"{options['out']}: --out must name a .json file")
        if options["release"] is None:
            return on_files(**options)
        if extra := [name for name, value in options.items() if value not in (None, []) and name not in _FOR_A_RELEASE]:
            raise FleetsiftError(f"--{extra[0].replace('_', '-')} is for recordings, and does not go with --release")
        return _on_a_release(*(options[name] for name in _FOR_A_RELEASE))

    return run


@_or_a_release
@reads_episodes
@selects
def command(
    reader: "Reader",
    selecting: SelectKeywords,
    out: Annotated[Path | None, typer.Option(help="Write every figure to this .json file.")] = None,
    radius: Annotated[float, typer.Option(metavar="METRES", help="How near to the goal counts as success.")] = 0.02,
    segment: Annotated[bool, typer.Option(help="Learn a model for each stretch between stops.")] = True,
    seed: Annotated[int, typer.Option(help="For the folds and the random subsets.")] = 0,
    outcomes: Annotated[
        str | None,
        typer.Option(metavar="FILE|learners", help="Instead, relate operators' consistency to these success rates."),
    ] = None,
    release: Annotated[
        str | None, typer.Option(metavar="N|TAG|latest", help="PATH is a bucket: try the learners on this release.")
    ] = None,
) -> None:
    """Train small learners with and without curation, and say whether it helps."""
    from fleetsift.evaluate import Settings, evaluate
    from fleetsift.evaluate.outcomes.study import Rates

    if out:
        reader.refuse_to_overwrite(out)
    settings = Settings(radius, segment, seed)
    rates = Rates(Path(outcomes)) if outcomes not in (None, "learners") else None
    verdicts = fleetsift.select(fleetsift.score(reader, progress=progress), **selecting)
    if outcomes is None:
        return _deliver(evaluate(reader.episodes(), verdicts, reader.profiles, settings, progress), out)
    from fleetsift.evaluate.outcomes.study import study_learners, study_rates

    if rates:
        return _deliver(study_rates(rates, verdicts, selecting["policy"]), out)
    result = study_learners(reader.episodes(), verdicts, reader.profiles, selecting["policy"], settings, progress)
    return _deliver(result, out)


def _on_a_release(
    paths: list[Path], name: str, task: str | None, robot: str | None, out: Path | None, *settings: Any
) -> None:
    from fleetsift.evaluate import Settings, evaluate
    from fleetsift.readers.robots import Robots
    from fleetsift.releases.opening import open_release
    from fleetsift.releases.reader import release_verdicts

    if len(paths) > 1:
        raise FleetsiftError("with --release, PATH is one bucket: a folder or s3://...")
    bucket = str(paths[0]).replace("s3:/", "s3://", 1)  # a Path drops the second slash
    robots = Robots(robot)
    release = open_release(bucket, task, robots.chosen or None, None if name == "latest" else name)
    note("A release holds only accepted episodes. To compare with the rejected, run evaluate on the recordings.")
    episodes, verdicts = release.episodes(videos=False), release_verdicts(release)
    _deliver(evaluate(episodes, verdicts, robots.profiles, Settings(*settings), progress), out)


def _deliver(result: dict[str, Any], out: Path | None) -> None:
    from fleetsift.evaluate.tables import headline, tables
    from fleetsift.util.disk import replacing

    cohorts = result["cohorts"]
    if all(cohort["conclusion"]["verdict"] == "not_evaluated" for cohort in cohorts):
        raise FleetsiftError(plain(" ".join(map(headline, cohorts[:3]))) or "there are no episodes to evaluate")
    if out:  # first, since a reader such as `head` may end the printing
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as file:
            file.write(f"{json.dumps(result, indent=1, allow_nan=False)}\n".encode())
        note(f"Wrote {out}")
    for cohort in cohorts:
        print(plain(headline(cohort)), end="\n\n")
        for table in tables(cohort):
            print_table(*table)
            print()
        for line in cohort["notes"]:
            print(line)
        print()
