"""The generators and encoders that a market serves to its owners and users."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import unquote

import sqlalchemy as sa

from learnmart.data.schema import Kind
from learnmart.encoders.spaces import RESNET_SPACE, TEXT_SPACE
from learnmart.market.store import catalog, filters
from learnmart.market.store.database import Change
from learnmart.market.store.tables import LISTED, resources, terms, versions
from learnmart.specs.specnet.fusion import Calibration
from learnmart.storage import digest

if TYPE_CHECKING:
    from learnmart.specs.specnet.generator import Generator

MAX_SPACES = 100
GENERATOR = "generator"
ENCODER = "encoder"
# The one encoder that is the market's own choice for pictures.
IMAGE_ENCODER = "image-encoder"


def in_use(connection: sa.Connection, role: str) -> list[str]:
    """The digest of the newest resource in each slot, newest first."""
    newest = sa.select(sa.func.max(resources.c.id)).where(resources.c.role == role).group_by(resources.c.slot)
    query = sa.select(resources.c.digest).where(resources.c.id.in_(newest)).order_by(resources.c.id.desc())
    return list(connection.scalars(query))


def calibrations(connection: sa.Connection) -> dict[str, Calibration]:
    """How far to trust each SpecNet space, retired ones included: older specifications still use them."""
    rows = connection.execute(
        sa.select(resources).where(resources.c.calibration.is_not(None)).order_by(resources.c.id)
    )
    return {row.space: Calibration.model_validate_json(row.calibration) for row in rows}


def add_generator(change: Change, name: str, generator: "Generator") -> None:
    columns = sorted(column.key for column in generator.inputs.columns)
    slot = digest(repr((generator.inputs.kind, generator.encoder_space, columns)).encode())
    calibration = generator.calibration and generator.calibration.model_dump_json()
    _add(
        change, [name], role=GENERATOR, slot=slot, digest=name, space=generator.space, calibration=calibration
    )


def encoders(connection: sa.Connection) -> dict[str, str]:
    """The name of each encoder by its space, newest first."""
    query = sa.select(resources).where(resources.c.role == ENCODER).order_by(resources.c.id.desc())
    return {row.digest: row.slot for row in connection.execute(query)}


def image_encoder(connection: sa.Connection) -> str | None:
    return next(iter(in_use(connection, IMAGE_ENCODER)), None)


def add_encoder(change: Change, role: str, name: str, space: str, parts: Iterable[str]) -> None:
    _add(change, [space, *parts], role=role, slot=name, digest=space)


def spaces(connection: sa.Connection) -> dict[Kind, tuple[str, ...]]:
    """The spaces that listed learnwares of text and of pictures are compared in, commonest first."""
    # Without the offset, SQLite walks all the marks for each version.
    marks = sa.select(terms).where(filters.IS_SPACE).offset(0).subquery()
    query = sa.select(versions.c.kind, marks.c.term, sa.func.count()).where(
        LISTED, versions.c.kind != "table"
    )
    query = query.outerjoin_from(versions, marks, marks.c.holder == versions.c.id).group_by("kind", "term")
    # Release 0.1 marked no version with its space, since each kind had only one.
    unmarked = {"text": TEXT_SPACE, "image": image_encoder(connection) or RESNET_SPACE}
    counts: dict[Kind, Counter[str]] = defaultdict(Counter)
    for kind, term, count in connection.execute(query.order_by("term")):
        counts[kind][unquote(term.removeprefix(filters.SPACE)) if term else unmarked[kind]] += count
    return {kind: tuple(space for space, _ in used.most_common(MAX_SPACES)) for kind, used in counts.items()}


def _add(change: Change, blobs: Iterable[str], **row: object) -> None:
    change.connection.execute(resources.insert(), {"id": change.number, **row})
    for name in blobs:
        catalog.hold(change.connection, catalog.THE_MARKET, name)
