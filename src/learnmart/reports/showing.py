"""How a result shows itself in a notebook. Light to import."""

from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class Shown:
    """A class that inherits this has its view and its table in `learnmart.notebook.results`."""

    def to_frame(self) -> "pd.DataFrame":
        """The result as a DataFrame."""
        return _results().frame(self)

    def _repr_html_(self) -> str:
        return _results().html(self)


def _results() -> ModuleType:
    from learnmart.notebook import results

    return results
