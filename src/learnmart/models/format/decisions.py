"""What a model stores about when to abstain and how far off it may be. Light to import."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from learnmart.data.schema import Record

Share = Annotated[float, Field(gt=0, lt=1)]
MAX_BANDS = 4


class Abstention(Record):
    """Rows whose predicted class has a probability under `cutoff` go to a person.

    With probability `level` over the `rows` that set it, at most the share `error` of the others are wrong.
    """

    cutoff: float = Field(ge=0, le=1)
    error: Share
    level: Share
    rows: PositiveInt


class Margins(Record):
    """For each coverage, how far the true value may lie from a prediction in each band between `edges`."""

    edges: tuple[float, ...] = Field(max_length=MAX_BANDS - 1)
    widths: dict[Share, tuple[NonNegativeFloat, ...]] = Field(min_length=1, max_length=20)
    rows: PositiveInt

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if {len(each) for each in self.widths.values()} != {len(self.edges) + 1}:
            raise ValueError("each coverage needs one width for each band")
        if list(self.edges) != sorted(self.edges):
            raise ValueError("the edges are out of order")
        return self
