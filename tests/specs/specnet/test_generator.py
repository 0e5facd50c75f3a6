import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.schema import Schema
from learnmart.encoders.pictures import pixel_encoder
from learnmart.errors import UsageError
from learnmart.specs.specify import specify
from learnmart.specs.specnet.fusion import specnet_distances

pytestmark = pytest.mark.slow  # the generator is trained


@given(st.integers(0, 2**32 - 1), st.integers(20, 200), st.integers(1, 10))
def test_a_vector_depends_on_neither_order_nor_chunks(generator, digits, vector_of, seed, count, chunks):
    random = np.random.default_rng(seed)
    rows = random.choice(1797, count, replace=False)
    pieces = map(digits[0].take, np.array_split(random.permutation(rows), chunks))
    made = specify(pieces, encoder=pixel_encoder(), generators=[generator], exact=True)
    assert made.specnet[generator.space] == pytest.approx(vector_of(rows), abs=2e-3)


def test_a_noised_vector_takes_many_rows_and_half_of_the_budget(generator, digits, vector_of):
    pictures, _, labels = digits
    rows = np.flatnonzero(labels < 5)
    few, many = (
        specify(pictures.take(each), encoder=pixel_encoder(), generators=[generator], epsilon=8)
        for each in (rows[:400], rows)
    )
    assert few.specnet == {} and many.privacy.noise == pytest.approx(few.privacy.noise * 2**0.5)
    exact = np.array([vector_of(np.flatnonzero((labels >= low) & (labels < low + 5))) for low in (0, 2)])
    own, other = specnet_distances(np.array(many.specnet[generator.space]), exact)
    assert 0.01 < own < other


@pytest.mark.parametrize("counts", [(10, 10), (30, 30), (30, 6)])
def test_users_of_any_size_and_shares_find_their_pair(vector_of, fresh_rows, counts):
    pairs = list(combinations(range(7), 2))
    owners = np.array([vector_of(fresh_rows(dict.fromkeys(pair, 40))) for pair in pairs])
    users = [vector_of(fresh_rows(dict(zip(pair, counts, strict=True)), step=-1)) for pair in pairs]
    found = [specnet_distances(user, owners).argmin() for user in users]
    assert np.mean(found == np.arange(len(pairs))) >= 0.9


def test_too_few_rows_to_hide_one_give_no_vector(vector_of):
    assert vector_of(np.arange(19)) is None
    assert vector_of(np.arange(20)).shape == (65,)


def test_only_the_same_kind_and_encoder_are_accepted(generator, digits):
    assert generator.accepts(Schema(kind="image"), generator.encoder_space)
    assert not generator.accepts(Schema(kind="image"), "another")
    assert not generator.accepts(Schema(kind="text"), generator.encoder_space)
    with pytest.raises(UsageError, match="another encoder"):
        generator.own_part(digits[1][:, :5], digits[0].schema)


def test_a_generator_gives_the_same_vector_without_torch(generator, digits, vector_of, tmp_path):
    (tmp_path / "generator").write_bytes(generator.to_bytes())
    np.save(tmp_path / "features.npy", digits[1][:50])
    script = """
import pathlib, sys
sys.modules["torch"] = None
import numpy as np
from learnmart.specs.specnet.generator import Generator
generator = Generator.from_bytes(pathlib.Path("generator").read_bytes())
assert not {"scipy", "pandas", "PIL"} & set(sys.modules)
features = np.load("features.npy")
np.save("vector.npy", generator.vector(generator.traits(features), features))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "vector.npy") == pytest.approx(vector_of(np.arange(50)))
