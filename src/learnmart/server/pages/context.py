"""One request for a page: who asks, what they sent, and the ways to answer."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from learnmart.errors import LearnmartError
from learnmart.market.protocol import Token
from learnmart.market.store.stored import StoredMarket
from learnmart.server.frontend.rendering import Site, wants_json
from learnmart.server.frontend.safety import HEADERS
from learnmart.server.problems import problem_response

# Not "no-store" for all: Back could then not return to a search's results, which exist only in the browser.
SITE = Site(__package__, {**HEADERS, "Cache-Control": "private, no-cache", "Vary": "Cookie"})
SIGNED_IN = "/signed-in/{visit}"


class Context:
    """`fields` are the query's, or a posted form's. `token` is None until the visitor is recognised.

    The market is at the path `base`. Links start with `root`, which is longer for one who has signed in.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.market: StoredMarket = request.app.state.backend
        self.private: bool = request.app.state.private
        self.base = self.root = str(request.scope.get("root_path", ""))
        if visit := request.path_params.get("visit"):
            self.root += SIGNED_IN.format(visit=quote(visit, safe=""))
        self.fields: dict[str, str] = dict(request.query_params)
        self.file: tuple[str, bytes] | None = None
        self.token: Token | None = None
        self.looked_for_token = False

    @property
    def address(self) -> str:
        """The market's address, as `--market` takes it."""
        return str(self.request.base_url).removesuffix("/")

    @property
    def here(self) -> str:
        """The path to come back to after signing in."""
        path = self.base + self.request.url.path.removeprefix(self.root)
        if self.request.method == "GET":
            return f"{path}?{self.request.url.query}".removesuffix("?")
        # A form posts to one step below its page.
        page = path.rpartition("/")[0]
        return f"{page}/" if page == self.base else page

    def page(self, template: str, content: Mapping[str, Any], **extras: Any) -> Response:
        """The page, or `content` without the `extras` as its JSON twin."""
        if wants_json(self.request):
            return SITE.json(content)
        return self._html(template, {**content, **extras}, 200)

    def failure(
        self, template: str, error: LearnmartError, status: int | None = None, **extras: Any
    ) -> Response:
        """A page with the `problem`, in the API's words, which keep the server's own paths out."""
        answer = problem_response(error, status)
        if wants_json(self.request):
            return answer
        problem = json.loads(bytes(answer.body))["detail"]
        return self._html(template, {"problem": problem, **extras}, answer.status_code)

    def redirect(self, path: str) -> Response:
        return RedirectResponse(path, 303, SITE.headers)

    def _html(self, template: str, values: Mapping[str, Any], status: int) -> Response:
        around = {"context": self, "root": self.root, "problem": None, "status": status}
        return SITE.html(template, {**around, **values}, status)
