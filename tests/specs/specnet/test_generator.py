import subprocess
import sys
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnmart.data.schema import Schema
from learnmart.errors import UsageError
from learnmart.specs.specnet.fusion import specnet_distances


@given(st.integers(0, 2**32 - 1), st.integers(20, 400), st.integers(1, 30))
def test_a_vector_depends_on_neither_order_nor_chunks(vector_of, seed, count, chunks):
    random = np.random.default_rng(seed)
    rows = random.choice(1797, count, replace=False)
    shuffled = np.array_split(random.permutation(rows), min(chunks, count))
    assert vector_of(*shuffled) == pytest.approx(vector_of(rows), abs=1e-3)


@pytest.mark.parametrize("counts", [(10, 10), (30, 30), (30, 6)])
def test_users_of_any_size_and_shares_find_their_pair(vector_of, fresh_rows, counts):
    pairs = list(combinations(range(7), 2))
    owners = np.array([vector_of(fresh_rows(dict.fromkeys(pair, 40))) for pair in pairs])
    users = [vector_of(fresh_rows(dict(zip(pair, counts, strict=True)), step=-1)) for pair in pairs]
    found = [specnet_distances(user, owners).argmin() for user in users]
    assert np.mean(found == np.arange(len(pairs))) >= 0.9


def test_too_few_rows_to_hide_one_give_no_vector(vector_of):
    assert vector_of() is None
    assert vector_of(np.arange(19)) is None
    assert vector_of(np.arange(20)).shape == (65,)


def test_memory_does_not_grow_with_the_rows(vector_of):
    def peak(chunks):
        tracemalloc.start()
        vector_of(*[np.arange(500)] * chunks)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(30) < 1.2 * peak(2)


def test_only_the_same_kind_and_encoder_are_accepted(generator, digits):
    assert generator.accepts(Schema(kind="image"), generator.encoder_space)
    assert not generator.accepts(Schema(kind="image"), "another")
    assert not generator.accepts(Schema(kind="text"), generator.encoder_space)
    with pytest.raises(UsageError, match="another encoder"):
        generator.pooler().add(digits[0], digits[1][:, :5])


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
features, pooler = np.load("features.npy"), generator.pooler()
pooler.add_traits(generator.traits(features), features)
np.save("vector.npy", pooler.vector())
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "vector.npy") == pytest.approx(vector_of(np.arange(50)))
