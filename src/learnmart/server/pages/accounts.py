"""Signing in with a token, which then lives in a cookie that scripts cannot read.

Browsers send a cookie to every port of its host, but only under its path. So a signed-in visitor's pages are
under a random path, which other servers cannot guess. `signed-in.js` remembers it for this origin alone.
"""

import re
import secrets
from contextlib import suppress

from starlette.responses import Response

from learnmart.errors import AuthenticationError, LearnmartError
from learnmart.server.pages.context import SIGNED_IN, Context

# Browsers read "//host" and "/\host" as another site, also with a tab or a line break between.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
_COOKIE = "learnmart_session"


def recognise(context: Context) -> None:
    """Find the visitor's token. A script's bad one is an error; a lapsed cookie only signs out."""
    request = context.request
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        context.token = context.market.authenticate(bearer)
    elif secret := _kept_secret(context):
        with suppress(AuthenticationError):
            context.token = context.market.authenticate(secret)
    context.looked_for_token = True
    if context.token is not None:
        request.state.actor = context.token.actor


def ask_to_sign_in(context: Context, error: LearnmartError) -> Response:
    lapsed = bool(_kept_secret(context))
    if lapsed:
        error = AuthenticationError("Your token has expired or was revoked. Sign in with a new one.")
    return context.failure("sign_in.html", error, destination=context.here, mistake=lapsed)


def sign_in_form(context: Context) -> Response:
    content = {"token": context.token, "private": context.private}
    return context.page("sign_in.html", content, destination=_destination(context))


def sign_in(context: Context) -> Response:
    secret = context.fields.get("token", "").strip()
    try:
        token = context.market.authenticate(secret)
    except AuthenticationError as error:
        return context.failure("sign_in.html", error, destination=_destination(context), mistake=True)
    context.request.state.actor = token.actor
    own = context.base + SIGNED_IN.format(visit=secrets.token_hex(16))
    response = context.redirect(own + _destination(context).removeprefix(context.base))
    if _kept_secret(context):
        response.delete_cookie(_COOKIE, path=context.root)
    # Behind a proxy that ends TLS, only the Origin may tell that the browser uses it.
    secure = context.request.headers.get("origin", context.address).startswith("https:")
    response.set_cookie(_COOKIE, secret, path=own, secure=secure, httponly=True, samesite="lax")
    return response


def sign_out(context: Context) -> Response:
    response = context.redirect(f"{context.root}/")
    response.delete_cookie(_COOKIE, path=context.root or "/")
    return response


def _kept_secret(context: Context) -> str | None:
    return context.request.cookies.get(_COOKIE) if context.root != context.base else None


def _destination(context: Context) -> str:
    wanted = context.fields.get("next", "")
    is_own = _OWN_PATH.fullmatch(wanted) and wanted.startswith(f"{context.base}/")
    return wanted if is_own else f"{context.base}/"
