"""`fleetsift simulate`: a made-up fleet, to files or to a gateway."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_cli.push import Wait, send
from fleetsift_cli.remote import may_call_gateway
from fleetsift_cli.terminal import plain, progress
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from fleetsift_client.episode import Episode
    from fleetsift_client.gateway import Remote


@may_call_gateway
def command(
    remote: Remote | None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the episodes here, as Parquet.")] = None,
    episodes: Annotated[int, typer.Option("--episodes", "--count", help="How many episodes to make.")] = 240,
    robot: Annotated[str, typer.Option(help="A built-in profile.")] = "panda",
    task: Annotated[str, typer.Option(help="The task's name.")] = "simulated-reach",
    operators: Annotated[int, typer.Option(help="How many operators take turns.")] = 6,
    skill: Annotated[str, typer.Option(help="mixed, even, or everyone's skill from 0 to 1.")] = "mixed",
    variants: Annotated[int, typer.Option(help="How many goal positions there are.")] = 3,
    defects: Annotated[float, typer.Option(help="The share of episodes with a planted defect.")] = 0.05,
    far: Annotated[float, typer.Option(help="The share of episodes that reach half as far again.")] = 0.0,
    second_route: Annotated[float, typer.Option(help="The share that go round the other way.")] = 0.0,
    recoveries: Annotated[float, typer.Option(help="The share that back off and try again.")] = 0.0,
    cameras: Annotated[int, typer.Option(help="How many cameras film it: top, wrist and side.")] = 0,
    camera_faults: Annotated[float, typer.Option(help="The share of filmed episodes with a planted fault.")] = 0.05,
    command_faults: Annotated[float, typer.Option(help="The share whose commands have a planted fault.")] = 0.0,
    faulty_rigs: Annotated[int, typer.Option(help="How many rigs have such a fault in every episode.")] = 0,
    missed_grasps: Annotated[float, typer.Option(help="Add a gripper, and the share in which it misses.")] = 0.0,
    rate: Annotated[float, typer.Option(help="Samples per second.")] = 30.0,
    frames: Annotated[int | None, typer.Option(help="Give every episode this many samples.")] = None,
    seed: Annotated[int, typer.Option(help="The same options and seed give the same episodes.")] = 0,
    wait: Wait = False,
) -> None:
    """Make up a fleet's demonstrations, labelled as simulated. Needs --out or --to."""
    if (out is None) == (remote is None):
        raise FleetsiftError("give either --out DIR or --to HOST:PORT")
    from fleetsift.simulate import film_fleet, simulate_fleet

    fleet = simulate_fleet(
        episodes,
        robot=robot,
        task=task,
        operators=operators,
        skill=skill,
        variants=variants,
        defects=defects,
        rate_hz=rate,
        frames=frames,
        seed=seed,
        far=far,
        second_route=second_route,
        recoveries=recoveries,
        command_faults=command_faults,
        faulty_rigs=faulty_rigs,
        missed_grasps=missed_grasps,
    )
    with TemporaryDirectory(prefix="fleetsift-") as scratch:
        if cameras:
            fleet = film_fleet(fleet, Path(scratch), cameras, camera_faults, seed)
        if remote:
            send(fleet, remote, wait, Path(scratch))
        elif out:
            _write(progress(fleet, "Simulating", episodes), out)
            print(plain(f"Wrote {episodes} simulated episodes to {out}"))


def _write(fleet: Iterable[Episode], out: Path) -> None:
    """The videos are copied beside each episode's table, so the scratch files can go."""
    from fleetsift.datasets.parquet import write_parquet

    for episode in fleet:
        write_parquet(episode, out, ("task", "robot", "operator"))
        for path in filter(None, (video.path for video in episode.videos.values())):
            path.unlink()
