"""The generators and the image encoder that a market serves to its owners and users."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import sqlalchemy as sa

from learnmart.market.store import catalog
from learnmart.market.store.database import Change
from learnmart.market.store.tables import resources
from learnmart.specs.specnet.fusion import Calibration
from learnmart.storage import digest

if TYPE_CHECKING:
    from learnmart.specs.specnet.generator import Generator

GENERATOR = "generator"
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


def add_image_encoder(change: Change, name: str, parts: Iterable[str]) -> None:
    _add(change, [name, *parts], role=IMAGE_ENCODER, slot="", digest=name)


def _add(change: Change, blobs: Iterable[str], **row: object) -> None:
    change.connection.execute(resources.insert(), {"id": change.number, **row})
    for name in blobs:
        catalog.hold(change.connection, catalog.THE_MARKET, name)
