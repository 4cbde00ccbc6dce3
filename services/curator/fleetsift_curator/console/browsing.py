"""The pages that summarise the fleet, a cohort or an operator. A report has them too."""

from fastapi import APIRouter, Request, Response

from fleetsift.errors import Missing
from fleetsift.report.views.fleet import fleet_page
from fleetsift.report.views.operators import operator_page, operators_page
from fleetsift_curator.console.respond import fill, page
from fleetsift_curator.console.sources import LINKS, Sources

COHORT = "/cohorts/{task}/{robot}"


def not_ready(sources: Sources, request: Request, _: Exception) -> Response:
    """Stands in for a page whose verdicts are still being worked out. It asks for that page again by itself."""
    cohorts = sources.verdict_cache.names() if request.url.path in ("/", "/episodes") else []
    return page(request, fill("not_ready", cohorts=cohorts, done=sources.cohorts_done()), status=202)


def browsing(sources: Sources) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    def fleet(request: Request, q: str = "") -> Response:
        """`q` is text to find in the names of the cohorts."""
        (summaries, answers, arrivals), stale = sources.front_page()
        lines, quarantined = sources.cohort_lines(summaries), sources.backends.episodes.count_quarantined()
        return page(request, fleet_page(LINKS, lines, answers, arrivals, quarantined, q), stale)

    @router.get(COHORT)
    def overview(request: Request, task: str, robot: str) -> Response:
        snapshot, stale = sources.snapshot(sources.cohort(task, robot))
        return page(request, snapshot.overview, stale)

    @router.get(f"{COHORT}/operators")
    def operators(request: Request, task: str, robot: str) -> Response:
        snapshot, stale = sources.snapshot(sources.cohort(task, robot))
        answers, answers_stale = sources.answers(snapshot)
        return page(request, operators_page(LINKS, snapshot.view, snapshot.operators, answers), stale or answers_stale)

    @router.get(f"{COHORT}/operator")
    def operator(request: Request, task: str, robot: str, name: str = "", robot_id: str = "") -> Response:
        snapshot, stale = sources.snapshot(sources.cohort(task, robot))
        for each in snapshot.operators:
            if (each.name, each.robot_id) == (name, robot_id):
                answers, answers_stale = sources.answers(snapshot)
                return page(request, operator_page(LINKS, snapshot.peers, each, answers), stale or answers_stale)
        raise Missing(f"{snapshot.view.cohort} has no such operator")

    return router
