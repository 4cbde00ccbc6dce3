"""How quickly commands start, and how their time and memory grow with ten times the input."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import FLEETSIFT, best_in_turns, run
from tools.gateways import Embedded

USUAL = 1000


def starting(gateway):
    commands = {
        "importing grpc and numpy": (sys.executable, "-c", "import grpc, numpy"),
        "--help": (FLEETSIFT, "--help"),
        "status": (FLEETSIFT, "status", "--to", gateway.address),
        "importing the client": (sys.executable, "-c", "from fleetsift_client import Recorder, Uploader"),
    }
    costs = dict(zip(commands, best_in_turns(9, *(partial(run, *each) for each in commands.values())), strict=True))
    base_s = costs.pop("importing grpc and numpy").seconds
    ratios = (f"{name} {cost.seconds / base_s:.2f}x" for name, cost in costs.items())
    print(f"Time to start, against {base_s:.3f} s to import grpc and numpy: {', '.join(ratios)}")


def every_command(folder, episodes):
    files, scores = folder / "files", folder / "scores.csv"
    with Embedded(folder) as gateway:
        to, beside = ("--to", gateway.address), ("--data-dir", gateway.data_dir)
        commands = {
            "simulate": ("--episodes", episodes, "--operators", 20, "--out", files),
            "score": (files, "--out", scores),
            "select": (scores, "--out", folder / "verdicts.csv"),
            "curate": (files, "--out", folder / "curated"),
            "evaluate": (files,),
            "push": (files, *to, "--wait"),
            "status": (*to, "--out", folder / "status.csv"),
            "release": to,
            "pull": (gateway.bucket, "--out", folder / "pulled"),
            "rescore": ("--all", *beside),
            "rebuild": beside,
            "gc": ("--yes", *beside),
            "forget": ("sim-operator-01", "--yes", *beside),
        }
        costs = {name: run(FLEETSIFT, name, *arguments) for name, arguments in commands.items()}
        if episodes == USUAL:
            run(FLEETSIFT, "status", *to)
            starting(gateway)
        return costs, gateway.peak_memory_mb()


def main():
    with tempfile.TemporaryDirectory() as folder:
        (usual, usual_mb), (large, large_mb) = (every_command(Path(folder) / str(n), n) for n in (USUAL, 10 * USUAL))
    print(f"From {USUAL:,} to {10 * USUAL:,} episodes:")
    for name, small in usual.items():
        big = large[name]
        print(
            f"  {name:9} {small.seconds:5.1f} to {big.seconds:5.1f} s ({big.seconds / small.seconds:.1f}x), "
            f"{small.megabytes:4.0f} to {big.megabytes:4.0f} MB ({big.megabytes / small.megabytes:.1f}x)"
        )
    print(f"  serve     {usual_mb:.0f} to {large_mb:.0f} MB ({large_mb / usual_mb:.1f}x)")


if __name__ == "__main__":
    main()
