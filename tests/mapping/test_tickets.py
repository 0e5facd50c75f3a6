"""A table with free text in it."""

import numpy as np
import pandas as pd
import pytest

from learnmart import ActiveReuse, Market, Model

pytestmark = pytest.mark.slow

SAID = {
    "billing": [
        "I was charged twice this month",
        "the invoice shows the wrong amount",
        "please refund my payment",
    ],
    "delivery": [
        "my parcel has not arrived yet",
        "the courier left it at another house",
        "tracking says it is lost",
    ],
}
UNSEEN = ["why did you take money from my card", "the package never reached me"]


def tickets(bodies):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "subject": [f"help needed with case {n}" for n in range(len(bodies))],
            "body": bodies,
            "priority": random.integers(1, 4, len(bodies)),
            "opened": pd.date_range("2024", periods=len(bodies), freq="7h"),
        }
    )


LABELS = [name for _ in range(15) for name in SAID for _ in SAID[name]]
TABLE = tickets([f"{text}, order {n}" for n in range(15) for name in SAID for text in SAID[name]])


def test_adapting_reads_the_meaning_of_a_tables_text_from_the_start(tmp_path):
    ActiveReuse(TABLE, classes=list(SAID), encoder="english").model().save(tmp_path / "tickets.lw")
    model = Model.load(tmp_path / "tickets.lw")
    assert model.predict(tickets(UNSEEN)).tolist() == list(SAID)


def test_the_fields_still_count_beside_the_text():
    urgent = np.where(TABLE["priority"] == 3, "urgent", "routine")
    reuse = ActiveReuse(TABLE, labels={row: urgent[row] for row in range(0, 90, 2)}, encoder="english")
    # The text says nothing of urgency, so by it alone the commoner class is the best guess.
    by_text = (urgent[1::2] == "routine").mean()
    assert (reuse.predictions()[1::2] == urgent[1::2]).mean() > by_text + 0.1


def test_a_published_model_encodes_each_column_of_text(tmp_path):
    with Market(tmp_path) as market:
        model = market.load(market.publish("acme/tickets", TABLE, LABELS, encoder="english").ref)
    assert (model.encoder.name, list(model.feature_names_in_)) == ("english", list(TABLE))
    assert model.predict(tickets(UNSEEN)).tolist() == list(SAID)
