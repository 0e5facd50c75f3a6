import codecs
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnmart.data.dataset import as_dataset
from learnmart.errors import FormatError, LearnmartError, LimitError
from learnmart.specs.peer_files import (
    format_peer_table,
    is_specification_file,
    parse_specification,
    read_specification,
)
from learnmart.specs.rkme.embedding import squared_mmd
from learnmart.specs.specification import Specification
from learnmart.specs.specify import specify

PEER = {
    "z": [[0.0, 1 / 3], [2.0, 1.0]],
    "beta": [0.25, 0.75],
    "gamma": 0.1,
    "num_points": 40,
    "type": "RKMETableSpecification",
}


def parsed(**changes):
    return parse_specification(json.dumps(PEER | changes).encode())


def test_distances_are_the_squared_mmd_of_the_raw_points():
    one = parsed(z=[[0, 0]], beta=[1])
    two = parsed(z=[[3, 4], [0, 0]], beta=[0.5, 0.5])
    assert squared_mmd(one.rkme, two.rkme) == pytest.approx((1 - math.exp(-2.5)) / 2, abs=1e-15)


def test_no_digit_is_lost_on_the_way_to_a_market_and_back():
    sent = Specification.from_bytes(parsed().to_bytes())
    assert [column.name for column in sent.inputs.columns] == ["0", "1"]
    assert json.loads(format_peer_table(sent.rkme, sent.rows)) == PEER


@pytest.mark.parametrize("prefix", [b"", codecs.BOM_UTF8, b"\r\n"])
@pytest.mark.parametrize("style", [{}, {"indent": 4, "sort_keys": True}])
def test_both_formats_are_recognised_however_they_were_saved(tmp_path, prefix, style):
    ours = specify(as_dataset(np.arange(60.0).reshape(30, 2)))
    path = tmp_path / "specification"
    for content, expected in [(PEER, parsed()), (json.loads(ours.to_bytes()), ours)]:
        path.write_bytes(prefix + json.dumps(content, **style).encode())
        assert is_specification_file(path)
        assert read_specification(path) == expected


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_specification_far_longer_than_what_is_looked_at_is_recognised(tmp_path, sort_keys):
    long = PEER | {"z": [[1 / 3] * 20] * 2000, "beta": [1 / 3] * 2000}
    (tmp_path / "a.json").write_text(json.dumps(long, indent=4, sort_keys=sort_keys))
    assert is_specification_file(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "z,beta\n1,2\n"),
        ("a.json", '[{"z": [1]}]'),
        ("a.json", '{"z": 1}'),
        ("a.jsonl", '{"format": 1}'),
        ("a.json", '{"inputs":{"age":45},"label":"disease"}\n' * 3),
        ("a.txt", '{"inputs":{"kind":"text"},"label":"disease"}\n' * 3),
        ("a.json", '{"format": 1, "rows": 2, "data": [{"inputs": {"kind": "table"}}]}'),
        ("a.json", '{"z": [1.2, 0.3], "beta": [0.5, 0.1], "gamma": [1, 2]}'),
        ("a.json", '{"z": [[1, 2]], "beta": [0.5]}'),
    ],
)
def test_data_files_are_not_taken_for_specifications(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert not is_specification_file(tmp_path / name)
    assert not is_specification_file(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"type": "RKMETextSpecification"}, "only its RKMETableSpecification"),
        ({"type": "RKMEImageSpecification", "z": [[[[0.0]]]]}, "only its RKMETableSpecification"),
        ({"type": "Other"}, "its type is 'Other'"),
        ({"z": [[1, 2], [3]]}, "one width"),
        ({"z": [[], []]}, "not a whole"),
        ({"beta": [1.0]}, "a weight for each"),
        ({"beta": [0, 0]}, "no weight"),
        ({"z": [[math.nan, 0], [0, 0]]}, "finite"),
        ({"z": [[1e200, 0], [0, 0]]}, "no larger than"),
        ({"gamma": -1}, "gamma"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(changes, cause):
    with pytest.raises(FormatError, match=cause):
        parsed(**changes)


@pytest.mark.parametrize("points", [[[0]] * 2001, [[0] * 1_500_001]])
def test_oversized_files_are_refused(points):
    with pytest.raises(LimitError, match="reduced_set_size"):
        parsed(z=points)


def test_deep_nesting_is_refused():
    with pytest.raises(FormatError):
        parse_specification(b'{"z": ' + b"[" * 100_000)


@pytest.mark.slow
@settings(max_examples=300)
@given(st.integers(0, 130), st.integers(0, 3), st.text('0123456789-e.,[]{}":', max_size=4))
def test_damaged_files_open_or_fail_cleanly(at, removed, inserted):
    whole = json.dumps(PEER)
    try:
        rkme = parse_specification((whole[:at] + inserted + whole[at + removed :]).encode()).rkme
    except LearnmartError as error:
        assert "\n" not in str(error)
    else:
        assert squared_mmd(rkme, rkme) == 0
