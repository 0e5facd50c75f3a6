"""A site's pages and static files as responses, each site's own before the shared ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from learnmart.reports.page import templates
from learnmart.server.frontend.safety import HEADERS


@dataclass(frozen=True)
class Site:
    """The templates in `package`, and the headers that go with them."""

    package: str
    headers: Mapping[str, str]

    def html(self, name: str, values: Mapping[str, Any], status: int = 200) -> Response:
        page = templates(self.package, __package__).get_template(name).render(values)
        # A stranger's JSON may hold half of a surrogate pair, which UTF-8 cannot.
        return Response(page.encode(errors="replace"), status, self.headers, "text/html")

    def json(self, values: Mapping[str, Any], status: int = 200) -> Response:
        return Response(to_json(values, inf_nan_mode="null"), status, self.headers, "application/json")


class Static(StaticFiles):
    """One site's styles and scripts. Pages ask for them by release, so browsers may keep them."""

    def __init__(self, site: Site) -> None:
        packages = (site.package, __package__, "learnmart.reports")
        super().__init__(packages=[(package, "static") for package in packages])

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update({**HEADERS, "Cache-Control": "max-age=3600"})
        return response


def wants_json(request: Request) -> bool:
    """Whether a page's JSON twin is asked for."""
    return request.query_params.get("format") == "json"
