"""Signing in with a token, which then lives in a cookie that scripts cannot read."""

import re
from contextlib import suppress

from starlette.responses import Response

from learnmart.errors import AuthenticationError, LearnmartError
from learnmart.server.pages.context import Context

# Browsers read "//host" and "/\host" as another site, also with a tab or a line break between.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def recognise(context: Context) -> None:
    """Find the visitor's token. A script's bad one is an error; a lapsed cookie only signs out."""
    request = context.request
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        context.token = context.market.tokens.authenticate(bearer)
    elif secret := request.cookies.get(_cookie_name(context)):
        with suppress(AuthenticationError):
            context.token = context.market.tokens.authenticate(secret)
    if context.token is not None:
        request.state.actor = context.token.actor


def ask_to_sign_in(context: Context, error: LearnmartError) -> Response:
    lapsed = _cookie_name(context) in context.request.cookies
    if lapsed:
        error = AuthenticationError("Your token has expired or was revoked. Sign in with a new one.")
    return context.failure("sign_in.html", error, destination=context.here, mistake=lapsed)


def sign_in_form(context: Context) -> Response:
    content = {"token": context.token, "private": context.private}
    return context.page("sign_in.html", content, destination=_destination(context))


def sign_in(context: Context) -> Response:
    secret = context.fields.get("token", "").strip()
    try:
        token = context.market.tokens.authenticate(secret)
    except AuthenticationError as error:
        return context.failure("sign_in.html", error, destination=_destination(context), mistake=True)
    context.request.state.actor = token.actor
    response = context.redirect(_destination(context))
    # Behind a proxy that ends TLS, only the Origin may tell that the browser uses it.
    secure = context.request.headers.get("origin", context.address).startswith("https:")
    response.set_cookie(
        _cookie_name(context), secret, path=context.root or "/", secure=secure, httponly=True, samesite="lax"
    )
    return response


def sign_out(context: Context) -> Response:
    response = context.redirect(f"{context.root}/")
    response.delete_cookie(_cookie_name(context), path=context.root or "/")
    return response


def _cookie_name(context: Context) -> str:
    # Cookies know nothing of ports, so two markets on one host would sign each other out.
    port = re.search(r":([0-9]+)$", context.request.headers.get("host", ""))
    return f"learnmart_token_{port[1]}" if port else "learnmart_token"


def _destination(context: Context) -> str:
    wanted = context.fields.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else f"{context.root}/"
