"""The demo's steps: fill a market, then measure what it saves a user."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from learnmart.adapt.active import ActiveReuse
from learnmart.demo.digits import Digits, deal
from learnmart.encoders.pictures import pixel_encoder
from learnmart.market.client import Market
from learnmart.models.model import Model
from learnmart.progress import track
from learnmart.specs.specnet.generator import Generator
from learnmart.storage import write_whole

GENERATOR = Path(__file__).with_name("digits-generator.safetensors")
OWNERS = {
    "bank/cheque-cents": "059",
    "bank/round-digits": "0689",
    "post/north-codes": "0123",
    "post/south-codes": "4567",
    "post/west-codes": "789",
    "school/even": "02468",
    "school/odd": "13579",
    "school/primes": "2357",
    "survey/bits": "01",
    "survey/ratings": "12345",
}
USER_DIGITS = "35789"
BUDGETS = (0, 5, 10, 20, 30)
REPEATS = 5
_POOL_ROWS = 200
_PICTURES_PER_DIGIT = 6


def fill(market: Market) -> None:
    """Install the shipped generator, and publish a model for each owner."""
    _, owners, _ = deal()
    market.install_image_encoder(pixel_encoder())
    market.install_generator(Generator.from_bytes(GENERATOR.read_bytes()))
    for name, digits in track(OWNERS.items(), "Publishing"):
        own = owners.only(digits)
        market.publish(
            name,
            own.pictures,
            own.labels,
            exact=True,
            description=f"Reads handwritten {', '.join(digits)}. Trained on the UCI optical digits.",
            license="CC-BY-4.0",
            tags=["digits", "handwriting"],
        )


def user_rows() -> tuple[Digits, Digits]:
    """The user's pool and held-out pictures. No owner has all of these digits."""
    own = deal()[2].only(USER_DIGITS)
    return own.take(slice(_POOL_ROWS)), own.take(slice(_POOL_ROWS, None))


def leave_pictures(digits: Digits, folder: Path) -> int:
    """Write a few pictures of each digit into a folder named after it, and return how many."""
    rows = [
        row
        for digit in np.unique(digits.labels)
        for row in np.flatnonzero(digits.labels == digit)[:_PICTURES_PER_DIGIT]
    ]
    for row in rows:
        content = io.BytesIO()
        Image.fromarray(digits.pictures[row]).save(content, "PNG")
        write_whole(folder / str(digits.labels[row]) / f"{row:03}.png", content.getvalue())
    return len(rows)


def start_adapting(
    pool: Digits, models: Sequence[Model], seed: int = 0, state: Path | None = None
) -> ActiveReuse:
    classes = np.unique(pool.labels).tolist()
    return ActiveReuse(
        pool.pictures, models, classes=classes, seed=seed, state=state, encoder=pixel_encoder()
    )


def learning_curve(pool: Digits, held_out: Digits, models: Sequence[Model]) -> list[float]:
    """The mean held-out accuracy at each of `BUDGETS`."""
    accuracies = np.zeros((REPEATS, len(BUDGETS)))
    for seed in track(range(REPEATS), "Adapting"):
        reuse = start_adapting(pool, models, seed)
        for position, budget in enumerate(BUDGETS):
            while len(reuse.answers) < budget:
                reuse.tell({row: pool.labels[row] for row in reuse.ask(1)})
            # With no label and no model, there is nothing but a guess.
            said = reuse.model().predict(held_out.pictures) if budget or models else reuse.classes[0]
            accuracies[seed, position] = np.mean(said == held_out.labels)
    return accuracies.mean(axis=0).tolist()
