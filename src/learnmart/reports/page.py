"""One HTML file that needs nothing else: no script, no font and no request."""

from importlib.resources import files
from typing import Any

import jinja2

from learnmart import __version__
from learnmart.storage import PathLike, write_whole

# The market's pages and the reports share one look.
_STYLES = ("server/frontend/static/theme.css", "server/frontend/static/controls.css", "reports/report.css")


def write_page(path: PathLike, package: str, template: str, **values: Any) -> None:
    """Fill in one of `package`'s templates, which extends `report.html`. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    style = "\n".join(files("learnmart").joinpath(name).read_text(encoding="utf-8") for name in _STYLES)
    page = environment.get_template(template).render(values, style=style, version=__version__)
    write_whole(path, page.encode(errors="replace"))
