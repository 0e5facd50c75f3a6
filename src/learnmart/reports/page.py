"""Fills in templates: a report as one file or as a notebook's cell, with no script, font or request."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from rich.filesize import decimal

from learnmart import __version__
from learnmart.data.names import counted
from learnmart.data.text import clean_text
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


@cache
def static(packages: tuple[str, ...], *names: str) -> str:
    """These static files in one text, each from the first of the packages that has it, or else shared."""
    folders = [files(each) / "static" for each in (*packages, __package__)]
    found = (next(folder / name for folder in folders if (folder / name).is_file()) for name in names)
    return "\n".join(each.read_text("utf-8") for each in found)


def write_page(path: PathLike, package: str, template: str, **values: Any) -> None:
    """Fill in one of `package`'s templates, which extends `frame`. It may hold rows."""
    page = templates(package).get_template(template)
    html = page.render(values, frame="report.html", style=static((), *_STYLES))
    write_whole(path, html.encode(errors="replace"), private=True)


def cell(packages: tuple[str, ...], template: str, **values: Any) -> str:
    """The same for a notebook."""
    page = templates(*packages).get_template(template)
    return clean_text(page.render(values, frame="cell.html", style=cell_style(packages)))


def cell_style(packages: tuple[str, ...], *more: str) -> str:
    """The shared styles and `more`, nested so that they leave the rest of the notebook alone."""
    return f".learnmart {{\n{static(packages, *_STYLES, 'cell.css', *more)}}}"
