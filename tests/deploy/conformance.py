"""The rule for every way of running a model: it gives `predict`'s answer, or refuses as `predict` does.

A way subclasses `Conformance` and writes `answer`, which sends a frame as its users would.
"""

import io
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from learnmart.data.mapping import ColumnMapping, ColumnRule
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import DataError
from learnmart.mapping.models import apply_mapping
from tests.models.building import train_model
from tests.models.samples import bands, reviews

# A double holds only the first of these.
ACCOUNTS = [str(2**53), str(2**53 + 1)]


def orders(rows, seed):
    """A table in which every column matters, and the month and the hour of its dates."""
    random = np.random.default_rng(seed)
    days = pd.to_datetime(
        {"year": 2024, "month": random.integers(1, 13, rows), "day": 1 + np.arange(rows) % 12}
    )
    frame = pd.DataFrame(
        {
            "placed.at": days + pd.to_timedelta(random.integers(4, 24, rows), "h"),
            "zone": random.choice(["01", "02", "10", "X"], rows),
            "account": random.choice(ACCOUNTS, rows),
            "plan": random.choice(["basic", "Gold plus"], rows),
            "price": random.integers(1, 40, rows) / 4,
        }
    )
    placed = frame["placed.at"].dt
    amount = placed.month / 4 + placed.hour / 8 + frame.price / 4 + 2 * frame.zone.isin(["01", "02"])
    return frame, amount + (frame.account == ACCOUNTS[0]) + (frame.plan == "basic")


@cache
def table_model():
    frame, amount = orders(400, seed=0)
    return train_model(frame, bands(amount))


@cache
def mapped_model():
    """It takes other codes for the zones."""
    rule = ColumnRule(column="zone", source="zone", values={"01": "10", "02": "X", "10": "01"})
    return apply_mapping(table_model(), ColumnMapping(rules=(rule,)))


ROWS = orders(60, seed=1)[0].query("zone != 'X'")[:30].reset_index(drop=True)
PLACED = ROWS["placed.at"]
GAPS = ROWS.mask(np.eye(*ROWS.shape, dtype=bool))


def placed(cells):
    return ROWS.assign(**{"placed.at": cells})


def decimals(cells):
    return [Decimal(cell).quantize(Decimal("1e-10")) for cell in cells]


# Rows as they are sent, and the plain rows that they mean.
SAME = {
    "plain": (ROWS, ROWS),
    "dates in UTC": (placed(PLACED.dt.strftime("%Y-%m-%dT%H:%M:%SZ")), ROWS),
    "dates in a zone": (placed((PLACED + pd.Timedelta(hours=8)).dt.strftime("%Y-%m-%d %H:%M+08:00")), ROWS),
    "days": (placed(PLACED.dt.date), placed(PLACED.dt.normalize())),
    "codes without zeros": (ROWS.astype({"zone": int, "account": int}), ROWS),
    "codes as fractions": (ROWS.astype({"zone": float}), ROWS),
    "codes with more zeros": (ROWS.assign(zone="00" + ROWS.zone + ".0"), ROWS),
    "decimals": (ROWS.assign(**{name: decimals(ROWS[name]) for name in ("zone", "account", "price")}), ROWS),
    "other case, and numbers as text": (ROWS.assign(plan=" " + ROWS.plan.str.upper()).astype(str), ROWS),
    "gaps": (GAPS, GAPS),
    "gaps among whole numbers": (GAPS.astype({"zone": "Int64"}), GAPS),
    "gaps among long numbers": (GAPS.astype({"account": "Int64"}), GAPS),
    "gaps as marks": (GAPS.astype(str).fillna({"placed.at": "", "price": "NA", "plan": ""}), GAPS),
    "categories": (GAPS.astype({"zone": "category", "plan": "category"}), GAPS),
    "other order, and another column": (ROWS.iloc[:, ::-1].assign(note="x"), ROWS),
}
# Rows that `predict` refuses, and the column that is at fault.
REFUSED = {
    "day first": (placed(PLACED.dt.strftime("%d/%m/%Y")), "placed.at"),
    "seconds since 1970": (placed((PLACED - pd.Timestamp(0)) // pd.Timedelta(seconds=1)), "placed.at"),
    "a decimal comma": (ROWS.assign(price="1,5"), "price"),
    "unknown codes": (ROWS.assign(plan=ROWS.plan.map({"basic": "Starter", "Gold plus": "Team"})), "plan"),
}
TEXTS = ["", " ", "GREAT!! not\tgood", "Nai\u0308ve CAFÉ", "5", "NA", "2024-03-01", *reviews(3)[0]]


def stripes(count, seed):
    """Grey pictures that are light at the top or at the left."""
    random = np.random.default_rng(seed)
    slope = np.linspace(200, 0, 24)[:, None] + random.integers(0, 50, (count, 24, 24))
    return [(each.T if at % 2 else each).astype(np.uint8) for at, each in enumerate(slope)]


@cache
def picture_model():
    pictures = [Image.fromarray(each) for each in stripes(30, seed=0)]
    return train_model(pictures, ["top", "left"] * 15, encoder=pixel_encoder(32))


def file_of(levels, form="PNG", **options):
    Image.fromarray(levels).save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def awkward_files(levels):
    """One picture in 16 bits, stored on its side, and as black ink on a clear ground."""
    sideways = Image.Exif()
    sideways[0x0112] = 6
    return [
        file_of(levels.astype(np.uint16) * 257),
        file_of(levels.astype(np.uint16) * 257, "TIFF"),
        file_of(np.rot90(levels), exif=sideways),
        file_of(np.dstack([0 * levels, 255 - levels])),
    ]


class Conformance:
    cannot_send = ()
    """The cases whose meaning is lost before learnmart's code gets them."""

    @pytest.fixture
    def answer(self):
        """A function from a model and a frame to probabilities."""
        raise NotImplementedError

    def pytest_generate_tests(self, metafunc):
        for name, cases in (("same", SAME), ("refused", REFUSED)):
            if name in metafunc.fixturenames:
                metafunc.parametrize(name, [case for case in cases if case not in self.cannot_send])

    def test_a_table_gets_the_answer_for_what_it_means(self, answer, same):
        sent, meant = SAME[same]
        expected = table_model().predict_proba(meant)
        np.testing.assert_allclose(table_model().predict_proba(sent), expected, atol=1e-5)
        np.testing.assert_allclose(answer(table_model(), sent), expected, atol=1e-5)

    def test_so_do_codes_in_a_mapping(self, answer):
        expected = table_model().predict_proba(ROWS.replace({"zone": {"01": "10", "02": "X", "10": "01"}}))
        np.testing.assert_allclose(answer(mapped_model(), ROWS.astype({"zone": int})), expected, atol=1e-5)

    def test_what_predict_refuses_is_refused_by_its_column(self, answer, refused):
        sent, column = REFUSED[refused]
        with pytest.raises(DataError, match=f"'{column}'"):
            table_model().predict(sent)
        with pytest.raises(Exception, match=f"(Column|codes in) '{column}'"):
            answer(table_model(), sent)

    def test_texts_stay_texts(self, answer, text_model):
        found = answer(text_model, pd.DataFrame({"text": TEXTS}))
        np.testing.assert_allclose(found, text_model.predict_proba(TEXTS), atol=1e-5)

    def test_a_picture_gets_one_answer_however_it_is_stored(self, answer):
        pictures = stripes(2, seed=1)
        files = [file for each in pictures for file in awkward_files(each)]
        expected = picture_model().predict_proba(list(map(file_of, pictures)))
        assert expected.argmax(axis=1).tolist() == [1, 0]
        found = answer(picture_model(), pd.DataFrame({"image": files}))
        np.testing.assert_allclose(found, expected.repeat(4, axis=0), atol=1e-4)
