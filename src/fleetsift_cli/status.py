"""`fleetsift status`: a gateway's cohorts, and all their verdicts as a file."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetsift_cli.remote import TIMEOUT_S, calls_gateway
from fleetsift_cli.terminal import plain, print_table
from fleetsift_client.errors import FleetsiftError

if TYPE_CHECKING:
    import pyarrow as pa

    from fleetsift_api.v1.curator_pb2 import Cohort, StatusResponse
    from fleetsift_client.gateway import Gateway, Remote


@calls_gateway
def command(
    remote: Remote,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every verdict, as .csv or .parquet.")] = None,
) -> None:
    """Show a gateway's cohorts and their provisional verdicts."""
    from fleetsift_api.v1.curator_pb2 import StatusRequest
    from fleetsift_client.gateway import Gateway

    if out:
        from fleetsift.analysers.score_tables import check_table_path

        check_table_path(out)
    with Gateway(remote) as gateway:
        _print_status(gateway.call(gateway.curator.Status, StatusRequest(), TIMEOUT_S))
        if out:
            _write_verdicts(gateway, out)


def _print_status(status: StatusResponse) -> None:
    if status.cohorts:
        rows = (
            (each.task, each.robot, each.accepted, each.rejected, each.invalid, each.release or "none", _reasons(each))
            for each in status.cohorts
        )
        print_table(("task", "robot", "accepted", "rejected", "invalid", "release", "reasons"), rows)
    else:
        print("No episodes yet.")
    for each in status.cohorts:
        if each.held:
            print(plain(f"{each.task} on {each.robot} cannot be released: {each.held}"))
    if waiting := sum(each.waiting for each in status.cohorts):
        print(f"Episodes that wait for an analyser, and are in no new release until then: {waiting:,}")
    if status.quarantined:
        print(f"Records in quarantine: {status.quarantined}. `fleetsift quarantine list` says why.")


def _reasons(cohort: Cohort) -> str:
    commonest = sorted(cohort.reasons.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{reason} {count}" for reason, count in commonest)


def fetch_verdicts(gateway: Gateway, names: Collection[str] = ()) -> pa.Table:
    """Every cohort's verdicts, with the named columns or else all."""
    import pyarrow as pa

    from fleetsift_api.v1.curator_pb2 import ListVerdictsRequest

    responses = gateway.stream(gateway.curator.ListVerdicts, ListVerdictsRequest())
    pieces = (pa.ipc.open_stream(response.arrow).read_all() for response in responses)
    chosen = [piece.select([name for name in piece.column_names if not names or name in names]) for piece in pieces]
    return pa.concat_tables(chosen) if chosen else pa.table({})


def _write_verdicts(gateway: Gateway, out: Path) -> None:
    from fleetsift.analysers.score_tables import write_table

    if not len(verdicts := fetch_verdicts(gateway)):
        raise FleetsiftError(f"there are no verdicts to write to {out}")
    order = [(name, "ascending") for name in ("task", "robot", "source", "episode_id")]
    write_table(verdicts.sort_by(order), out)
