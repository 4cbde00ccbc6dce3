"""Puts the console together."""

from functools import partial

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from fleetsift.errors import Missing
from fleetsift.report.views.render import assets
from fleetsift_client.errors import FleetsiftError
from fleetsift_common.auth import Credentials
from fleetsift_curator.console.browsing import browsing, not_ready
from fleetsift_curator.console.cache import NotReady
from fleetsift_curator.console.deciding import deciding
from fleetsift_curator.console.guard import Guard
from fleetsift_curator.console.lists import Lists
from fleetsift_curator.console.releases import releases
from fleetsift_curator.console.respond import asset_version, failure, notice
from fleetsift_curator.console.reviewing import Reviewing
from fleetsift_curator.console.signin import SignedOut, SignIn, to_sign_in
from fleetsift_curator.console.sources import Sources
from fleetsift_curator.console.video import videos


def console(sources: Sources, credentials: Credentials) -> ASGIApp:
    """Only the static files and the sign-in itself are open to all."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    sign_in = SignIn(credentials, sources.backends.sessions)
    app.get("/static/{version}/{name}")(_static)
    app.include_router(sign_in.router)
    pages = (browsing(sources), Lists(sources).router, Reviewing(sources).router, releases(sources))
    for router in (*pages, deciding(sources), videos(sources)):
        app.include_router(router, dependencies=[Depends(sign_in.require)])
    app.exception_handler(SignedOut)(to_sign_in)
    app.exception_handler(NotReady)(partial(not_ready, sources))
    app.exception_handler(HTTPException)(_no_such_page)
    app.exception_handler(RequestValidationError)(_bad_address)
    app.exception_handler(FleetsiftError)(failure)
    app.exception_handler(Exception)(failure)
    return Guard(app, sources.backends.settings)


def _static(version: str, name: str) -> Response:
    """During an upgrade, a replica may be asked for another's version, which a browser must not then keep."""
    if name not in (files := assets()):
        raise Missing("there is no such file")
    keeping = "max-age=31536000, immutable" if version == asset_version() else "no-store"
    return FileResponse(files[name], headers={"cache-control": keeping})


def _no_such_page(request: Request, error: HTTPException) -> Response:
    return notice(request, error.status_code, error.detail.capitalize(), "there is no page for this request")


def _bad_address(request: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    return notice(request, 400, "That cannot be done", f"{fault['loc'][-1]}: {fault['msg']}")
