"""Signing in with a token, which then lives in a cookie that scripts cannot read."""

import re
from contextlib import suppress

from starlette.responses import Response

from learnmart.errors import AuthenticationError, LearnmartError
from learnmart.server.pages.context import Visit

# Browsers read "//host" and "/\host" as another site, also with a tab or a line break between.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def recognise(visit: Visit) -> None:
    """Find the visitor's token. A script's bad one is an error; a lapsed cookie only signs out."""
    request = visit.request
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        visit.token = visit.market.tokens.authenticate(bearer)
    elif secret := request.cookies.get(_cookie_name(visit)):
        with suppress(AuthenticationError):
            visit.token = visit.market.tokens.authenticate(secret)
    if visit.token is not None:
        request.state.actor = visit.token.actor


def ask_to_sign_in(visit: Visit, error: LearnmartError) -> Response:
    lapsed = _cookie_name(visit) in visit.request.cookies
    if lapsed:
        error = AuthenticationError("Your token has expired or was revoked. Sign in with a new one.")
    return visit.failure("sign_in.html", error, destination=visit.here, mistake=lapsed)


def sign_in_form(visit: Visit) -> Response:
    content = {"token": visit.token, "private": visit.private}
    return visit.page("sign_in.html", content, destination=_destination(visit))


def sign_in(visit: Visit) -> Response:
    secret = visit.fields.get("token", "").strip()
    try:
        token = visit.market.tokens.authenticate(secret)
    except AuthenticationError as error:
        return visit.failure("sign_in.html", error, destination=_destination(visit), mistake=True)
    visit.request.state.actor = token.actor
    response = visit.redirect(_destination(visit))
    # Behind a proxy that ends TLS, only the Origin may tell that the browser uses it.
    secure = visit.request.headers.get("origin", visit.address).startswith("https:")
    response.set_cookie(
        _cookie_name(visit), secret, path=visit.root or "/", secure=secure, httponly=True, samesite="lax"
    )
    return response


def sign_out(visit: Visit) -> Response:
    response = visit.redirect(f"{visit.root}/")
    response.delete_cookie(_cookie_name(visit), path=visit.root or "/")
    return response


def _cookie_name(visit: Visit) -> str:
    # Cookies know nothing of ports, so two markets on one host would sign each other out.
    port = re.search(r":([0-9]+)$", visit.request.headers.get("host", ""))
    return f"learnmart_token_{port[1]}" if port else "learnmart_token"


def _destination(visit: Visit) -> str:
    wanted = visit.fields.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else f"{visit.root}/"
