"""The pages that a report has too, but for an episode's."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from fleetsift_common.spreadsheet import csv_bytes
from fleetsift_curator.console.respond import page
from fleetsift_curator.console.sources import LINKS, Sources
from fleetsift_curator.views.fleet import fleet_page
from fleetsift_curator.views.listing import Query, list_page, matching

COHORT = "/cohorts/{task}/{robot}"


def browsing(sources: Sources) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    def fleet(request: Request) -> Response:
        lines, stale = sources.lines()
        quarantined = sources.backends.episodes.count_quarantined()
        return page(request, fleet_page(LINKS, lines, sources.arrivals(), quarantined), stale)

    @router.get(COHORT)
    def overview(request: Request, task: str, robot: str) -> Response:
        snapshot, stale = sources.snapshot(sources.cohort(task, robot))
        return page(request, snapshot.overview, stale)

    @router.get(f"{COHORT}/episodes")
    def episodes(request: Request, task: str, robot: str, query: Annotated[Query, Depends()]) -> Response:
        snapshot, stale = sources.snapshot(sources.cohort(task, robot))
        return page(request, list_page(LINKS, snapshot.roster, query), stale)

    @router.get(f"{COHORT}/verdicts.csv")
    def verdicts(task: str, robot: str, query: Annotated[Query, Depends()]) -> Response:
        table = sources.board.view(sources.cohort(task, robot)).table
        saving = {"content-disposition": 'attachment; filename="verdicts.csv"'}
        return Response(csv_bytes(table.take(matching(table, query))), headers=saving, media_type="text/csv")

    @router.get(f"{COHORT}/operators")
    def operators(request: Request, task: str, robot: str) -> Response:
        snapshot, stale = sources.snapshot(sources.cohort(task, robot))
        return page(request, snapshot.operators.list_page(LINKS), stale)

    @router.get(f"{COHORT}/operator")
    def operator(request: Request, task: str, robot: str, name: str = "", robot_id: str = "") -> Response:
        snapshot, stale = sources.snapshot(sources.cohort(task, robot))
        return page(request, snapshot.operators.page(LINKS, name, robot_id), stale)

    return router
