"""The labelling page's question and panel in a notebook's cell. Messages to the kernel stand in for HTTP."""

import re
import threading
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from learnmart.adapt.active import ActiveReuse
from learnmart.data.dataset import Images
from learnmart.errors import DataError, LearnmartError, MissingExtraError
from learnmart.notebook.results import PACKAGES
from learnmart.reports.page import cell_style, static, templates
from learnmart.reports.pictures import QUESTION_PIXELS, picture_address
from learnmart.reports.rows import Excerpt
from learnmart.server.labelling import pages
from learnmart.server.labelling.requests import LabelRequest
from learnmart.server.labelling.session import LabellingSession, Visitor

try:
    import anywidget
except ImportError as error:
    raise MissingExtraError(
        "The widget needs anywidget. Run pip install 'learnmart[notebook]', and reload the notebook's tab."
    ) from error

_SCRIPTS = ("desk.js", "search.js", "keys.js", "panel.js", "widget.js")
_PAGES = pages.PAGES | {"": ("widget.html", pages.label)}


class _Session(LabellingSession):
    """No server hands out the pictures, so a row holds its own."""

    def show(self, visitor: Visitor, row: int, *, whole: bool = False) -> Excerpt:
        shown = super().show(visitor, row, whole=whole)
        if not isinstance(self.reuse.data, Images):
            return shown
        try:
            return replace(shown, picture=picture_address(self.reuse.data, row, QUESTION_PIXELS))
        except DataError:  # the script says so of a picture that it cannot decode
            return replace(shown, picture="data:,")


class LabellingWidget(anywidget.AnyWidget):
    """Asks for the labels of `reuse`, under the name `labeller`.

    It has no state of its own, so a saved notebook holds none of the rows that it showed.
    """

    # A widget has one module, so the page's are joined.
    _esm = re.sub(r"(?m)^import .*", "", static(PACKAGES, *_SCRIPTS))

    def __init__(self, reuse: ActiveReuse, labeller: str | None = None) -> None:
        self._session = _Session(reuse, labeller=labeller)
        super().__init__()
        self.on_msg(self._receive)

    def _receive(self, _: object, message: dict[str, Any], buffers: object) -> None:
        if message["address"] == "progress":  # which can take seconds, and must not hold up an answer
            threading.Thread(target=self._reply, kwargs=message, daemon=True).start()
        else:
            self._reply(**message)

    def _reply(self, id: str, address: str, body: str | None) -> None:
        reply: dict[str, Any] = {"ok": False, "notice": "That failed. The kernel's log has the cause."}
        try:
            reply = self._page(address, body)
        except LearnmartError as error:
            reply["notice"] = str(error)
        finally:
            self.send({"id": id, **reply})

    def _page(self, address: str, body: str | None) -> dict[str, Any]:
        session, (name, _, query) = self._session, address.partition("?")
        template, contents = _PAGES[name]
        posted = LabelRequest.from_form(parse_qsl(body)) if body else None
        values, status = pages.visit(session, session.owner, contents, dict(parse_qsl(query)), posted)
        style = cell_style(PACKAGES, "labelling.css", "widget.css")
        around = {"session": session, "visitor": session.owner, "root": None, "style": style}
        page = templates(*PACKAGES).get_template(template)
        html = page.render(values, **around, estimate_plot=pages.estimate_plot)
        return {"ok": status == 200, "html": html, "notice": values.get("notice") or ""}
