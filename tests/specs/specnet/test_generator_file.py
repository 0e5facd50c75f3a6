import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from learnmart.errors import FormatError, LimitError
from learnmart.specs.specnet.fusion import Calibration
from learnmart.specs.specnet.generator import Generator
from learnmart.specs.specnet.layout import MAX_BYTES, MAX_MAGNITUDE

HEADER = {
    "format": 1,
    "network": "features",
    "inputs": {"kind": "text"},
    "encoder_space": "e",
    "set_size": 10,
}
SHAPES = {"h0": (4, 5), "h1": (5, 3), "t0": (3, 6), "t1": (6, 2)}


def handmade(fields=None, tensors=None, fill=None):
    """A file written from the format's description alone."""
    shapes = {"class_means": (3, 4)}
    for layer, shape in SHAPES.items():
        shapes |= {f"{layer}.weight": shape, f"{layer}.bias": shape[1:]}
    arrays = {
        name: waves(shape) if fill is None else np.full(shape, fill, "f4") for name, shape in shapes.items()
    }
    arrays = {name: values for name, values in (arrays | (tensors or {})).items() if values is not None}
    return safetensors.numpy.save(arrays, {"generator": json.dumps(HEADER | (fields or {}))})


def waves(shape):
    return np.sin(np.arange(np.prod(shape))).reshape(shape).astype("f4")


def vector_from(content):
    generator, rows = Generator.from_bytes(content), waves((25, 4)) ** 3 + 0.5
    return generator.vector(generator.traits(rows), rows)


def test_format_1_keeps_giving_the_same_vector():
    assert vector_from(handmade()) == pytest.approx([-0.5125, -0.8587, 0.1543], abs=1e-4)


def test_the_space_names_the_file():
    generator = Generator.from_bytes(handmade())
    assert Generator.from_bytes(generator.to_bytes()).space == generator.space
    assert Generator.from_bytes(handmade({"set_size": 11})).space != generator.space
    calibration = Calibration(novelty_limit=0.1, seen_weight=2)
    assert Generator.from_bytes(generator.calibrated(calibration).to_bytes()).calibration == calibration


DAMAGED = {
    "empty": b"",
    "pickle": pickle.dumps({"h0.weight": [1.0]}),
    "cut short": handmade()[:-4],
    "no header": safetensors.numpy.save({"class_means": waves((3, 4))}),
    "deep header": (200_000).to_bytes(8, "little") + b"[" * 200_000,
    "unknown field": handmade({"code": "print()"}),
    "sets that show rows": handmade({"set_size": 1}),
    "convolutions on text": handmade({"network": "conv"}),
    "negative weight": handmade({"calibration": {"seen_weight": -1}}),
    "missing layer": handmade(tensors={"t1.weight": None}),
    "extra tensor": handmade(tensors={"rows": waves((9, 4))}),
    "wrong shape": handmade(tensors={"h1.weight": waves((4, 3))}),
    "wrong type": handmade(tensors={"h1.weight": waves((5, 3)).astype("f8")}),
    "too wide": handmade(tensors={"t1.weight": waves((6, 513)), "t1.bias": waves((513,))}),
    "not a number": handmade(fill=np.nan),
    "huge numbers": handmade(fill=1e30),
}


@pytest.mark.parametrize("fault", DAMAGED)
def test_a_damaged_file_is_refused_in_one_line(fault):
    with pytest.raises(FormatError, match=r"^[^\n]*damaged[^\n]*$"):
        Generator.from_bytes(DAMAGED[fault])


def test_newer_and_oversized_files_say_so():
    with pytest.raises(FormatError, match="newer"):
        Generator.from_bytes(handmade({"format": 2, "more": True}))
    with pytest.raises(LimitError, match="64 MiB"):
        Generator.from_bytes(bytes(MAX_BYTES + 1))


@pytest.mark.parametrize("fill", [0, MAX_MAGNITUDE, -MAX_MAGNITUDE])
def test_the_most_extreme_weights_allowed_give_a_finite_vector(fill):
    assert np.isfinite(vector_from(handmade(fill=fill))).all()


@given(st.integers(0, len(handmade()) - 1), st.integers(0, 255))
def test_any_changed_byte_is_refused_or_harmless(position, value):
    content = bytearray(handmade())
    content[position] = value
    try:
        vector = vector_from(bytes(content))
    except FormatError:
        return
    assert vector is None or np.isfinite(vector).all()
