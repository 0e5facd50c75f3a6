import base64
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnmart.errors import FormatError, LearnmartError, LimitError, PrivacyError, UsageError
from learnmart.specs.specification import MAX_BYTES, MAX_SPECNET_SPACES, Specification
from tests.specs.samples import index_of, owner, patients, spec_of

GOLDEN = (
    b'{"format":1,"inputs":{"kind":"table","columns":[{"name":"x","type":"number"}]},"rows":24,"summary":'
    b'{"space":"b56e413bbbbb0179a2b4248d22d5e555868aba2cd7435555ca330870bc322bd0","labels":["a","b"],'
    b'"counts":[12,12],"vectors":"AAAAAII0pLNVK9alvbDJKaMnbDP7JvoseiYCK08uRDAAAAAAZjRItBKn9abPKVgvlCvnM6cm'
    b'CC73qbShbqhdHw=="},"specnet":{},"rkme":null,"privacy":null}'
)
FULL = spec_of(*patients(0, 40), rkme=True).model_copy(update={"specnet": {"net": (0.5, 0.25)}})
JUNK = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        1,
        2,
        10**30,
        1e308,
        0.5,
        "",
        "AAAA",
        "text",
        "image",
        "raw-columns:64",
        [],
        {},
        [1],
        "\x1b\n",
    ]
)


def changed(path, value):
    document = holder = json.loads(FULL.to_bytes())
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    return json.dumps(document).encode()


def paths(node, prefix=()):
    steps = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [path for step, child in steps for path in [(*prefix, step), *paths(child, (*prefix, step))]]


def vectors(value, count=128):
    return base64.b64encode(np.full(count, value, "<f2").tobytes()).decode()


def read_and_search(content):
    """Whatever is read must be safe to index and to search with; anything else is one clear line."""
    try:
        read = Specification.from_bytes(content)
        for method in ("auto", "rkme", "specnet"):
            for query in (read, FULL):
                ranking = index_of([read, FULL]).search(query, method=method)
                assert np.isfinite([match.distance for match in ranking.matches]).all()
                assert np.isfinite([weight for _, weight in ranking.mixture]).all()
    except LearnmartError as error:
        assert str(error).isprintable() and len(str(error)) < 400


def test_the_first_format_is_read_and_keeps_its_bytes():
    stored = Specification.from_bytes(GOLDEN)
    fresh = spec_of(pd.DataFrame({"x": np.arange(24.0)}), ["a", "b"] * 12)
    assert stored.to_bytes() == GOLDEN
    assert stored.summary.space == fresh.summary.space
    assert stored.summary.means == pytest.approx(fresh.summary.means, abs=3e-4)


@pytest.mark.parametrize("classes", [("a", "1"), (0, 1), (False, True), (0.5, 2.0)])
def test_a_file_comes_back_equal_with_its_labels_types(tmp_path, classes):
    made = spec_of(patients(0, 40)[0], list(classes) * 20, rkme=True)
    made.save(tmp_path / "spec.json")
    loaded = Specification.load(tmp_path / "spec.json")
    assert loaded == made
    assert {type(label) for label in loaded.summary.labels} == {type(classes[0])}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a whole specification"),
        (GOLDEN[:-9], "not a whole specification"),
        (b"[" * 50_000, "not a whole specification"),
        (b'{"format": 4, "novelty": 1}', "newer format"),
        (changed(["summary"], None), "no summary"),
        (changed(["summary", "vectors"], "not base64!"), "summary"),
        (changed(["summary", "vectors"], vectors(np.nan)), "must be numbers"),
        (changed(["summary", "vectors"], vectors(60_000)), "no larger"),
        (changed(["summary", "vectors"], vectors(0, 64)), "does not belong"),
        (changed(["summary", "labels"], ["ill"]), "one label and one count"),
        (changed(["inputs", "columns", 1, "name"], "age"), "same name"),
        (changed(["inputs", "kind"], "text"), "only tables"),
        (changed(["privacy"], {"epsilon": 1, "delta": 1e-5, "noise": 4}), "has no RKME"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(content, cause):
    with pytest.raises(FormatError, match=cause):
        Specification.from_bytes(content)


def test_oversized_files_are_refused_unparsed(tmp_path):
    with (tmp_path / "huge").open("wb") as stream:
        stream.truncate(100 * MAX_BYTES)
    with pytest.raises(LimitError):
        Specification.load(tmp_path / "huge")
    with pytest.raises(LimitError):
        Specification.from_bytes(b"[" + b"1," * 200_000 + b"1]")
    with pytest.raises(FormatError, match="Cannot read"):
        Specification.load(tmp_path / "absent")


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=400)
@given(st.sampled_from(paths(json.loads(FULL.to_bytes()))), JUNK)
def test_fuzzed_fields(path, value):
    read_and_search(changed(path, value))


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(
    st.integers(0, len(FULL.to_bytes())), st.binary(max_size=3) | st.sampled_from([b"AA", b"/", b"9", b"e9"])
)
def test_fuzzed_bytes(place, junk):
    content = FULL.to_bytes()
    read_and_search(content[:place] + junk + content[place + len(junk) :])


def test_new_specnet_spaces_are_added_and_old_vectors_stay():
    old = owner({0: 20, 1: 20}, specnet={"old": np.array([1.0, 2.0])})
    new = owner({2: 20}, specnet={"old": np.array([9.0, 9.0]), "new": np.array([3.0, 4.0])})
    merged = old.with_specnet(new)
    assert merged.specnet == {"new": (3, 4), "old": (1, 2)}
    assert merged.summary == old.summary
    with pytest.raises(UsageError, match="not table"):
        old.with_specnet(FULL)
    with pytest.raises(PrivacyError):
        owner({0: 200}, epsilon=10).with_specnet(new)
    noised = owner({0: 200}, epsilon=1)
    both = noised.with_specnet(noised.model_copy(update={"specnet": new.specnet}))
    assert (both.privacy.epsilon, both.privacy.delta, both.noise[:2]) == (
        pytest.approx(1.46, abs=0.01),
        2e-5,
        noised.noise[:2],
    )
    with pytest.raises(LimitError):
        old.with_specnet(owner({0: 20}, specnet={str(n): np.ones(2) for n in range(MAX_SPECNET_SPACES)}))
