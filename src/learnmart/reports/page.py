"""Fills in templates, and writes a report as one HTML file with no script, no font and no request."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from rich.filesize import decimal

from learnmart import __version__
from learnmart.data.names import counted
from learnmart.storage import PathLike, write_whole

_STYLES = ("theme.css", "controls.css", "report.css")


@cache
def templates(*packages: str) -> jinja2.Environment:
    """The templates of these packages, and then the shared ones. Every value put into them is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (*packages, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
    )
    environment.globals["version"] = __version__
    environment.filters.update(counted=counted, percent="{:.0%}".format, commas="{:,}".format, size=decimal)
    return environment


def write_page(path: PathLike, package: str, template: str, **values: Any) -> None:
    """Fill in one of `package`'s templates, which extends `report.html`. It may hold rows."""
    style = "\n".join(files(__package__).joinpath("static", name).read_text("utf-8") for name in _STYLES)
    page = templates(package).get_template(template).render(values, style=style)
    write_whole(path, page.encode(errors="replace"), private=True)
