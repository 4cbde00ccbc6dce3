"""Groups of options that several commands share: for reading, selecting and exporting."""

import inspect
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

import typer

from fleetsift.util.plural import counted
from fleetsift_cli.terminal import note
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from fleetsift.datasets.export import ExportReport
    from fleetsift.datasets.options import ExportOptions
    from fleetsift.readers.read import Reader
    from fleetsift.selection.policy import Policy

Command = Callable[..., None]
Conditions = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="KEY=VALUE", help="A condition on a label, tag, verdict or date. All must hold."),
]


def option_group(name: str, build: Callable[..., Any], required: Collection[str] = ()) -> Callable[[Command], Command]:
    """A decorator that replaces a command's parameter `name` with the parameters of `build`, and passes its result."""

    def decorate(command: Command) -> Command:
        shared = [
            option.replace(default=option.empty) if option.name in required else option for option in _parameters(build)
        ]

        @wraps(command)
        def run(**values: Any) -> None:
            built = build(**{option.name: values.pop(option.name) for option in shared})
            command(**values, **{name: built})

        options = [*(option for option in _parameters(command) if option.name != name), *shared]
        run.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
        run.__annotations__ = {option.name: option.annotation for option in options}
        return run

    return decorate


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """A function's parameters, with their annotations evaluated. One that names a type not imported yet stays text."""
    scope = inspect.unwrap(function).__globals__
    return [
        option.replace(kind=option.KEYWORD_ONLY, annotation=_resolve(option.annotation, scope))
        for option in inspect.signature(function).parameters.values()
    ]


def _resolve(annotation: Any, scope: dict[str, Any]) -> Any:
    try:
        return eval(annotation, scope) if isinstance(annotation, str) else annotation
    except NameError:
        return annotation


def _open_reader(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...",
            help="LeRobot datasets, CSV, Parquet, HDF5, NPZ or ROS bag files, folders, or hf://OWNER/NAME.",
        ),
    ],
    robot: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="A name from `fleetsift robots`, a profile or a URDF.")
    ] = None,
    task: Annotated[str | None, typer.Option(help="Label every episode with this task.")] = None,
    operator: Annotated[str | None, typer.Option(help="Label every episode with this operator.")] = None,
    robot_id: Annotated[str | None, typer.Option(help="Label every episode with this physical robot.")] = None,
    variant: Annotated[str | None, typer.Option(help="Label every episode with this variant of its task.")] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Tag every episode. Repeatable.")] = None,
    rate: Annotated[float | None, typer.Option(metavar="HZ", help="Samples per second, if there are no times.")] = None,
    time_unit: Annotated[str | None, typer.Option(metavar="s|ms|us|ns", help="The time column's unit.")] = None,
    joint_unit: Annotated[
        str | None, typer.Option(metavar="rad|deg|percent|ticks", help="The joints' unit. percent is -100..100.")
    ] = None,
    position_unit: Annotated[str | None, typer.Option(metavar="m|mm", help="The tool position's unit.")] = None,
    calibration: Annotated[Path | None, typer.Option(metavar="FILE", help="The arm's LeRobot calibration.")] = None,
    topic: Annotated[list[str] | None, typer.Option(help="A ROS topic to read. Repeat it for several.")] = None,
    role: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS=ROLE", help="What columns are, such as 'wheel*=base'. Repeatable."),
    ] = None,
    array: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=KEY", help="For HDF5 and NPZ: joints=arm/q, and likewise position, action, time."),
    ] = None,
    jpeg_colours: Annotated[
        str | None, typer.Option(metavar="rgb|bgr", help="bgr if an HDF5 file's JPEGs swap red and blue.")
    ] = None,
) -> "Reader":
    from fleetsift.readers.read import Reader, ReadOptions

    options = ReadOptions(
        *(robot, task, operator, rate, time_unit, joint_unit, position_unit, calibration, topic or (), role or ()),
        arrays=_pairs("--array", "NAME=KEY, such as joints=arm/q", array),
        jpeg_colours=jpeg_colours,
        robot_id=robot_id,
        variant=variant,
        tags=_pairs("--tag", "KEY=VALUE, such as site=lab", tag),
    )
    return Reader(paths, options, note, require_episodes=True)


def reads_episodes(command: Command) -> Command:
    """Replace the command's `reader` parameter with PATH... and the reading options.

    The command does its work on what can be read. Each file that cannot is then named, and the exit status is 1.
    """

    @wraps(command)
    def run(reader: "Reader", **arguments: Any) -> None:
        from fleetsift.readers.read import NoEpisodes

        try:
            command(reader=reader, **arguments)
        except NoEpisodes:
            reader.errors.clear()
            raise
        finally:
            for error in reader.errors:
                note(f"fleetsift: {error}")
        if reader.errors:
            raise typer.Exit(1)

    return option_group("reader", _open_reader)(run)


class SelectKeywords(TypedDict):
    """The options for selecting, as `fleetsift.select` and `fleetsift.curate` take them."""

    policy: "Policy"
    overrides: Path | None
    note: Callable[[str], None]


def _select_options(
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE|paper", help="A policy file, or 'paper' for the rule of Sojib et al."),
    ] = None,
    discard: Annotated[
        str | None,
        typer.Option(
            metavar="auto|FRACTION",
            help="Reject only what is clearly worse, or exactly this share.  [default: the policy's, or auto]",
        ),
    ] = None,
    overrides: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV file with the columns episode_id and decision."),
    ] = None,
) -> SelectKeywords:
    from fleetsift.selection.policy import load_policy, parse_discard

    return SelectKeywords(policy=load_policy(policy, parse_discard(discard)), overrides=overrides, note=note)


selects = option_group("selecting", _select_options)
"""Replaces a command's parameter `selecting` with the options above."""


def _export_options(
    format: Annotated[
        Literal["lerobot-v3", "lerobot-v2.1", "robomimic", "parquet"],
        typer.Option(help="openpi reads lerobot-v2.1. parquet keeps each episode bit for bit."),
    ] = "lerobot-v3",
    fps: Annotated[float | None, typer.Option(help="Resample to this rate.  [default: that of most episodes]")] = None,
    keep_idle: Annotated[
        bool,
        typer.Option("--keep-idle/--trim-idle", help="Keep the pauses in which nothing happens, or cut them out."),
    ] = False,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Rename a key, such as action=actions. Repeatable.")
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave out a camera, a series or joints.NAME. Repeatable.")
    ] = None,
    skip_mismatched: Annotated[
        bool, typer.Option("--skip-mismatched", help="Succeed even if some episodes have to be left out.")
    ] = False,
    exact_image_stats: Annotated[
        bool, typer.Option("--exact-image-stats", help="Decode every frame for the cameras' statistics.")
    ] = False,
) -> "ExportOptions":
    from fleetsift.datasets.options import ExportOptions

    keys = _pairs("--rename", "OLD=NEW, such as action=actions", rename)
    return ExportOptions(format, fps, keep_idle, keys, frozenset(drop or ()), skip_mismatched, exact_image_stats)


exports = option_group("export", _export_options)
"""Replaces a command's parameter `export` with the options above."""


def require_complete(reports: "Iterable[ExportReport]", export: "ExportOptions") -> None:
    """A dataset that lacks accepted episodes is written, but is not a success unless the person allowed that."""
    if (count := sum(len(report.left_out) for report in reports)) and not export.skip_mismatched:
        raise FleetsiftError(f"the dataset lacks {counted(count, 'accepted episode')}; --skip-mismatched allows that")


def _pairs(option: str, form: str, given: list[str] | None) -> dict[str, str]:
    pairs = {}
    for pair in given or ():
        name, _, value = pair.partition("=")
        if not (name and value):
            raise FleetsiftError(f"{option} takes {form}, not {pair!r}")
        pairs[name] = value
    return pairs
