"""Sign-in with an admin's token, which opens a session.

The cookie holds only the session's random secret. A session ends at sign-out, after 12 hours, or with its token.
"""

import asyncio
import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from fleetsift.report.views.words import sentence
from fleetsift_client.channel import is_loopback
from fleetsift_common.auth import Caller, Credentials
from fleetsift_common.catalog.sessions import LIFETIME, Sessions
from fleetsift_common.catalog.tokens import LOCAL, hash_token
from fleetsift_common.rpc import Refused, is_forwarded
from fleetsift_curator.console.guard import host_name
from fleetsift_curator.console.respond import fill, page
from fleetsift_curator.console.sources import LINKS

_OWN_PAGE = re.compile(r"/(?!/)[\w/.?&=%+~:-]*", re.ASCII)


class SignedOut(Exception):
    pass


class SignIn:
    def __init__(self, credentials: Credentials, sessions: Sessions) -> None:
        self._credentials, self._sessions = credentials, sessions
        self.router = APIRouter()
        self.router.get("/sign-in")(self._form)
        self.router.post("/sign-in")(self._sign_in)
        self.router.post("/sign-out")(self._sign_out)

    async def require(self, request: Request) -> None:
        """Sets `request.state.caller`, or raises SignedOut."""
        request.state.caller = Caller(LOCAL, admin=True)
        if self._is_needed(request):
            if not (token := await asyncio.to_thread(self._sessions.token_of, _session_secret(request))):
                raise SignedOut
            try:
                request.state.caller = await self._credentials.authenticate_hash(token, admin=True)
            except Refused:
                raise SignedOut from None
            request.state.signed_in = request.state.caller.name

    def _is_needed(self, request: Request) -> bool:
        """Only a browser on the gateway's own machine may do without. Any other host name means a proxy or tunnel."""
        is_local = is_loopback(host_name(request.headers)) and not is_forwarded(request.headers)
        return self._credentials.required or not is_local

    def _form(self, request: Request, then: str = "/") -> Response:
        if not self._is_needed(request):
            return RedirectResponse("/", 303)
        return page(request, fill("sign_in", then=then, cause=""))

    async def _sign_in(
        self, request: Request, token: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/"
    ) -> Response:
        try:
            await self._credentials.authenticate_hash(sha256 := hash_token(token.strip()), admin=True)
        except Refused as error:
            return page(request, fill("sign_in", then=then, cause=sentence(str(error))), status=403)
        response = RedirectResponse(then if _OWN_PAGE.fullmatch(then) else "/", 303)
        name, secure = _cookie(request)
        secret = await asyncio.to_thread(self._sessions.start, sha256)
        response.set_cookie(name, secret, int(LIFETIME.total_seconds()), secure=secure, httponly=True, samesite="lax")
        return response

    def _sign_out(self, request: Request) -> Response:
        self._sessions.end(_session_secret(request))
        response = RedirectResponse("/sign-in", 303)
        name, secure = _cookie(request)
        response.delete_cookie(name, secure=secure, httponly=True)
        return response


def to_sign_in(request: Request, _: Exception) -> Response:
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?") if request.method == "GET" else ""
    return RedirectResponse(LINKS.to("/sign-in", then=wanted), 303)


def _session_secret(request: Request) -> str:
    return request.cookies.get(_cookie(request)[0], "")


def _cookie(request: Request) -> tuple[str, bool]:
    """The cookie's name, and whether it is limited to HTTPS. Plain HTTP is allowed only on loopback."""
    secure = request.url.scheme == "https" or not is_loopback(host_name(request.headers))
    return "__Host-fleetsift" if secure else "fleetsift", secure
