import numpy as np
import pandas as pd
import pytest

from learnmart.data.dataset import as_dataset
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import ConflictError, DataError, FormatError, LearnmartWarning, LimitError, UsageError
from learnmart.search.specnet.training import train_generator
from learnmart.specs.specify import specify
from learnmart.specs.specnet.fusion import specnet_distances

# These corpora are too small to calibrate on, which keeps them quick.
pytestmark = pytest.mark.filterwarnings("ignore:Calibrating SpecNet")


def shops(rows=40, seed=0, names="abc"):
    """A table with two classes in each shop."""
    random = np.random.default_rng(seed)
    shop, label = np.repeat(list(names), 2 * rows), np.tile(np.repeat([0, 1], rows), len(names))
    price = random.normal([ord(name) - 96 for name in shop], 0.1) ** 3
    return pd.DataFrame({"price": price, "colour": np.where(label, "red", "blue")}), label, shop


def vector(generator, data, **options):
    specification = specify(as_dataset(data), generators=[generator], exact=True, **options)
    return np.array(specification.specnet[generator.space]) if specification.specnet else None


def test_groups_make_classes_of_a_binary_corpus():
    table, label, shop = shops()
    with pytest.raises(DataError, match=r"needs 3 classes.*has 2.*--group"):
        train_generator(table, label)
    generator = train_generator(table, label, groups=shop, steps=30)
    assert len(generator.class_means) == 6
    owners = np.array([vector(generator, table[shop == name]) for name in "abc"])
    assert specnet_distances(vector(generator, shops(15, seed=1, names="b")[0]), owners).argmin() == 1


def test_a_table_needs_the_generators_columns_in_any_order_and_may_have_more():
    table, label, shop = shops()
    generator = train_generator(table, label, groups=shop, steps=1)
    wider = table[["colour", "price"]].rename(columns={"price": "Price"}).assign(age=range(len(table)))
    assert vector(generator, wider) == pytest.approx(vector(generator, table), abs=1e-4)
    assert vector(generator, table[["price"]]) is None


def test_texts_find_their_topics():
    random = np.random.default_rng(0)

    def about(*topics):
        return [" ".join(f"{topic}{n}" for n in random.integers(30, size=8)) for topic in topics * 25]

    topics = ("sport", "music", "travel", "food")
    generator = train_generator(about(*topics), topics * 25, steps=40)
    owners = np.array([vector(generator, about("sport", other)) for other in topics[1:]])
    assert specnet_distances(vector(generator, about("sport", "travel")), owners).argmin() == 1


def test_the_convolutional_network_learns_from_pixels(digits, fresh_rows):
    pictures, _, labels = digits
    rows, encoder = np.flatnonzero(labels[:500] < 4), pixel_encoder()
    generator = train_generator(pictures.take(rows), labels[rows], encoder=encoder, network="conv", steps=40)

    def of(pair, step):
        return vector(generator, pictures.take(fresh_rows(dict.fromkeys(pair, 20), step)), encoder=encoder)

    pairs = [(0, 1), (0, 2), (1, 2), (2, 3)]
    owners = np.array([of(pair, 1) for pair in pairs])
    assert [specnet_distances(of(pair, -1), owners).argmin() for pair in pairs] == [0, 1, 2, 3]


def test_training_pictures_move_a_little_in_every_direction_and_keep_their_colours():
    from learnmart.search.specnet import fitting

    pictures = np.zeros((1000, 32, 32, 3), np.uint8)
    pictures[:, 10, 20] = 1, 2, 3
    moved = fitting.shifted(pictures, np.random.default_rng(0))
    _, down, across = np.nonzero(moved.any(axis=3))
    assert {*zip(down, across, strict=True)} == {(y, x) for y in range(7, 14) for x in range(17, 24)}
    assert (moved.sum(axis=(1, 2)) == [1, 2, 3]).all()


def test_the_seed_decides_the_generator_and_leaves_torchs_own_alone():
    import torch

    table, _, shop = shops()
    before = torch.get_rng_state()
    first, again, other = (train_generator(table, shop, steps=3, seed=seed).space for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("network", ["features", "conv"])
def test_an_interrupted_run_resumes_to_the_same_generator(digits, tmp_path, monkeypatch, network):
    from learnmart.search.specnet import fitting

    monkeypatch.setattr(fitting, "VALIDATE_EVERY", 2)
    corpus = digits[0].take(np.arange(200)), digits[2][:200]
    options = {"encoder": pixel_encoder(), "network": network, "steps": 6}
    unbroken, taken = train_generator(*corpus, **options), []

    def stop_once_at_step_5(steps, _description):
        for step in steps:
            taken.append(step)
            if len(taken) == 5:
                raise KeyboardInterrupt
            yield step

    monkeypatch.setattr(fitting, "track", stop_once_at_step_5)
    with pytest.raises(KeyboardInterrupt):
        train_generator(*corpus, **options, checkpoint=tmp_path)
    assert train_generator(*corpus, **options, checkpoint=tmp_path).space == unbroken.space
    assert taken == [1, 2, 3, 4, 5, 5, 6]


def test_a_foreign_or_damaged_checkpoint_is_refused_and_kept(tmp_path):
    table, _, shop = shops()
    train_generator(table, shop, steps=1, checkpoint=tmp_path)
    (path,) = tmp_path.iterdir()
    saved = path.read_bytes()
    with pytest.raises(ConflictError, match="other data or settings"):
        train_generator(shops(seed=1)[0], shop, steps=1, checkpoint=tmp_path)
    assert path.read_bytes() == saved
    path.write_bytes(saved[:-10])
    with pytest.raises(FormatError, match="damaged"):
        train_generator(table, shop, steps=1, checkpoint=tmp_path)


def test_small_classes_are_left_out_with_a_warning():
    table, _, shop = shops()
    shop[:9] = "z"
    with pytest.warns(LearnmartWarning, match="Left out 1 of 4 classes"):
        assert len(train_generator(table, shop, steps=1).class_means) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [({"network": "conv"}, "needs images"), ({"network": "big"}, "no network"), ({"steps": 0}, "1 step")],
)
def test_settings_that_make_no_sense_are_refused(options, message):
    table, _, shop = shops()
    with pytest.raises(UsageError, match=message):
        train_generator(table, shop, **options)


def test_amounts_are_no_classes():
    table, _, _ = shops()
    with pytest.raises(DataError, match="amounts"):
        train_generator(table, table.price)


def test_a_table_too_wide_for_the_file_is_refused_before_training():
    with pytest.raises(LimitError, match="fewer columns"):
        train_generator(np.zeros((30, 5000)), np.arange(30) % 3)


def test_rows_that_are_all_alike_train_a_generator_without_a_say():
    generator = train_generator(np.ones((210, 3)), np.arange(210) % 3, steps=2)
    assert generator.calibration.seen_weight == 0
