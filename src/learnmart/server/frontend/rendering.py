"""Templates and static files, each site's own before the shared ones."""

from collections.abc import Mapping
from typing import Any

import jinja2
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from learnmart import __version__
from learnmart.server.frontend.safety import HEADERS

_SHARED = "learnmart.server.frontend"


class Templates:
    """One site's templates. Every value put into them is escaped."""

    def __init__(self, package: str, headers: Mapping[str, str]) -> None:
        self.headers = {**HEADERS, **headers}
        self.environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(_SHARED)]),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            auto_reload=False,
        )
        self.environment.globals["version"] = __version__
        self.environment.filters.update(counted=counted, percent="{:.0%}".format, commas="{:,}".format)

    def html(self, name: str, values: Mapping[str, Any], status: int = 200) -> Response:
        # Text read from JSON may hold half of a surrogate pair, which UTF-8 cannot.
        content = self.environment.get_template(name).render(values).encode(errors="replace")
        return Response(content, status, self.headers, "text/html")

    def json(self, values: Mapping[str, Any], status: int = 200) -> Response:
        return Response(to_json(values, inf_nan_mode="null"), status, self.headers, "application/json")


class Static(StaticFiles):
    """One site's styles and scripts. Pages ask for them by release, so browsers may keep them."""

    def __init__(self, package: str) -> None:
        super().__init__(packages=[(package, "static"), (_SHARED, "static")])

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update({**HEADERS, "Cache-Control": "max-age=3600"})
        return response


def wants_json(request: Request) -> bool:
    """Whether a page's JSON twin is asked for."""
    return request.query_params.get("format") == "json"


def counted(number: int, one: str, several: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"
