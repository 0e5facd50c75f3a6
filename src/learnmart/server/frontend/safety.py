"""What a browser is told about every page, and how a post from another site is recognised."""

from starlette.requests import Request

from learnmart.errors import ForbiddenError

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under "no-referrer", browsers would also hide the Origin of the site's own posts.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def require_same_origin(request: Request) -> None:
    """Refuse what a page of another site made the browser send. Other programs send neither header."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        own = site in ("same-origin", "none")
    else:
        own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not own:
        raise ForbiddenError(
            "That request came from another site, so nothing was done. Use this site's own page."
        )
