"""Puts a page in the console's frame, and a failure in words."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import grpc
from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from fleetsift.report.views.render import assets, render, templates_with
from fleetsift.report.views.words import sentence
from fleetsift_common.rpc import refusal
from fleetsift_curator.console.sources import LINKS

_TEMPLATES = templates_with(Path(__file__).parent / "templates")
_FAILURES = {
    grpc.StatusCode.INVALID_ARGUMENT: (400, "That cannot be done"),
    grpc.StatusCode.NOT_FOUND: (404, "Not found"),
    grpc.StatusCode.UNAVAILABLE: (503, "Not available just now"),
}


def fill(template: str, /, **values: Any) -> Markup:
    """Renders one of the console's own templates."""
    return render(_TEMPLATES.get_template(f"{template}.html"), LINKS, **values)


@cache
def asset_version() -> str:
    """A hash of the static files. It is part of their addresses, so a browser can cache them for good."""
    return hashlib.sha256(b"".join(path.read_bytes() for _, path in sorted(assets().items()))).hexdigest()[:12]


def page(request: Request, content: Markup, stale: bool = False, status: int = 200) -> HTMLResponse:
    signed_in = getattr(request.state, "signed_in", "")
    values = {"content": content, "stale": stale, "signed_in": signed_in, "version": asset_version()}
    return HTMLResponse(fill("console", **values), status)


def notice(request: Request, status: int, title: str, cause: str) -> HTMLResponse:
    return page(request, fill("failure", title=title, cause=sentence(cause)), status=status)


def failure(request: Request, error: Exception) -> HTMLResponse:
    """The page for an error. It gives away no more than a gRPC caller would be told."""
    refused = refusal(error)
    return notice(request, *_FAILURES.get(refused.code, (500, "Something went wrong")), str(refused))
