"""Places comparable specifications on a plane. The work is bounded whatever the market's size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import get_args

import numpy as np

from learnmart.data.schema import Kind
from learnmart.encoders.spaces import BLOCK
from learnmart.errors import FormatError, NotFoundError
from learnmart.market.protocol import Backend, Filters, Hit, Listing, every_listing
from learnmart.reports.plots import Dot, Plot
from learnmart.specs.specification import Specification, column_keys
from learnmart.specs.summary import Summary
from learnmart.storage import digest

MOST_PLACED = 200
MOST_GROUPED = 5_000
MOST_BYTES = 64 * 2**20
LONGEST_NAME = 28


@dataclass(frozen=True)
class Place:
    """A learnware on the plane, or with no `ref`, the query."""

    ref: str | None
    x: float
    y: float
    fits: bool | None = None

    @property
    def name(self) -> str:
        name = (self.ref or "Your data").removesuffix("@1")
        return name if len(name) <= LONGEST_NAME else f"…{name[1 - LONGEST_NAME :]}"


@dataclass(frozen=True)
class Map:
    """`kept` is the share of the variation between the specifications that the plane shows."""

    places: tuple[Place, ...]
    kept: float

    def drawn(self, width: int, height: int, mark: str | None) -> tuple[Plot, list[tuple[Place, Dot]]]:
        """The query or `mark` comes first. The direction of most variation runs along the longer side."""
        places = sorted(self.places, key=lambda place: place.ref not in (None, mark))
        points = np.array([(each.x, each.y) if width >= height else (each.y, each.x) for each in places])
        plot = Plot.plane("Map of specifications", points, width, height)
        return plot, list(zip(places, plot.named_dots(points, [each.name for each in places]), strict=True))


def space_name(listing: Listing) -> str:
    """The same for learnwares that can be compared with each other."""
    if listing.kind == "table":
        return "table-" + digest(ascii(sorted(column.key for column in listing.inputs.columns)).encode())[:12]
    return f"{listing.kind}-{digest(str(listing.space).encode())[:12]}" if listing.encoder else listing.kind


def spaces(market: Backend, filters: Filters) -> dict[str, list[Listing]]:
    """Each kind's first `MOST_GROUPED` learnwares by `space_name`, the fullest space first."""
    found: dict[str, list[Listing]] = {}
    for kind in [filters.kind] if filters.kind else get_args(Kind):
        listings = every_listing(market, filters.model_copy(update={"kind": kind}))
        for listing in islice(listings, MOST_GROUPED):
            found.setdefault(space_name(listing), []).append(listing)
    return dict(sorted(found.items(), key=lambda space: -len(space[1])))


def of(market: Backend, listings: Sequence[Listing]) -> Map | None:
    """The map of these learnwares."""
    return _map(list(specifications(market, listings)))


def around(market: Backend, query: Specification, hits: Sequence[Hit]) -> Map | None:
    """The map of a query and its hits. A query from the learnware package has no summary to place."""
    if hits and hits[0].kind == "text":
        query = query.as_text() or query
    members = [] if query.summary is None else list(specifications(market, hits))
    return _map([*members, (None, query)]) if members else None


def specifications(market: Backend, listings: Sequence[Listing]) -> Iterator[tuple[Listing, Specification]]:
    left = MOST_BYTES
    for listing in listings:
        try:
            content = market.blob(listing.specification)
            yield listing, Specification.from_bytes(content)
        except (FormatError, NotFoundError):
            continue  # damaged, or purged just now: the others still have their map
        if (left := left - len(content)) < 0:
            return


def _map(members: Sequence[tuple[Listing | None, Specification]]) -> Map | None:
    """Those that can be compared with the first, over the columns that it shares with the last."""
    if not members:
        return None
    first, last = members[0][1], members[-1][1]
    columns = sorted(set(column_keys(first.inputs)) & set(column_keys(last.inputs)))
    # Of the spaces that those two share, the one that shows the most members; their own wins a tie.
    shared = [each for each in first.summaries if last.in_space(each.space)] or list(first.summaries)
    if not shared:
        return None
    like = max(shared, key=lambda each: sum(bool(other.in_space(each.space)) for _, other in members))
    means = [_mean(specification, like, columns) for _, specification in members]
    comparable = [
        (listing, mean) for (listing, _), mean in zip(members, means, strict=True) if mean is not None
    ]
    if not comparable:
        return None
    points, kept = principal_plane(np.array([mean for _, mean in comparable], dtype=float))
    places = (
        Place(listing.ref if listing else None, x, y, listing.fits if isinstance(listing, Hit) else None)
        for (listing, _), (x, y) in zip(comparable, points.round(6).tolist(), strict=True)
    )
    return Map(tuple(places), kept)


def _mean(specification: Specification, like: Summary, columns: Sequence[str]) -> np.ndarray | None:
    summary = next((each for each in specification.summaries if each.space == like.space), None)
    if summary is None:
        return None
    if specification.kind != "table":
        return summary.mean if summary.dimensions == like.dimensions else None
    blocks = dict(zip(column_keys(specification.inputs), summary.mean.reshape(-1, BLOCK), strict=True))
    if not columns or not blocks.keys() >= set(columns):
        return None
    return np.concatenate([blocks[column] for column in columns])


def principal_plane(vectors: np.ndarray) -> tuple[np.ndarray, float]:
    """The vectors' first two principal components, and the share of their variance that these hold."""
    centred = vectors - vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    if variances.sum() < 1e-12:
        return np.zeros((len(vectors), 2)), 1.0
    points = axes[:, :2] * np.sqrt(variances[:2])
    # An axis's sign is arbitrary. Fixing it keeps the map from flipping between visits.
    farthest = points[np.abs(points).argmax(axis=0), [0, 1]]
    return points * np.where(farthest < 0, -1, 1), float(variances[:2].sum() / variances.sum())
